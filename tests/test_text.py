import pytest

from dialmark.text import and_list, names_a_secret, printable, redact, without_folders


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/kim/weights/cnn", "cnn"),
        ("/home/kim/weights/", "weights/"),
        ("~/weights/cnn", "cnn"),
        ("/home/o'neil/a.jpg", "a.jpg"),
        ("transformers:/home/kim/weights", "transformers:weights"),
        ("--dataset=/mnt/plant 7/labels.csv", "--dataset=labels.csv"),
        ("a,/home/kim/b,/home/kim/c", "a,b,c"),
        ("can't read '/home/Kim Lee/a.jpg': gone", "can't read 'a.jpg': gone"),
        ("copy /home/kim/a to /home/kim/b", "copy a to b"),
        ("/home/kim/a.jpg is missing and/or damaged", "a.jpg is missing and/or damaged"),
        (r"C:\Users\Kim Lee\photos\a.jpg", "a.jpg"),
        (r"'C:\\Users\\kim\\a.jpg'", "'a.jpg'"),
        ("D:/plant/a.jpg", "a.jpg"),
        (r"\\server\share\a.jpg", "a.jpg"),
        ("file:///home/kim/a.jpg", "a.jpg"),
        ("endpoint:m@https://kim:pw@host/v1?key=abc", "endpoint:m@https://host/v1"),
        ("x-api-key: 0123456789abcdef", "x-api-key: (hidden)"),
        ("api_key = 'abc', accessToken=abc", "api_key = (hidden), accessToken=(hidden)"),
        ("Invalid header value b'0123abcd\\n'", "Invalid header value b(hidden)"),
        ("api_key=abc123", "api_key=(hidden)"),
        ('headers={"Authorization": "Bearer abc"}', 'headers={"Authorization": (hidden)}'),
    ],
)
def test_folders_and_credentials_go(text, expected):
    assert redact(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Qwen/Qwen2.5-VL-7B",
        "images/a.jpg",
        "../photos/labels.csv",
        "gpt/htp",
        "12 L/min",
        "+/- 0.5 bar, 1/2 inch",
        "5 %/h or 3 /min",
        "unexpected token: comma",
        "monkey=3",
        "<b>bold</b>",
        "http://127.0.0.1:8000/v1/chat",
        "endpoint:llava@http://[::1]:8000/v1",
        "max_tokens=64",
        "api_key_env=MY_KEY",
    ],
)
def test_other_text_stays(text):
    assert redact(text) == text


def test_a_key_from_the_environment_goes_wherever_it_stands(monkeypatch):
    monkeypatch.setenv("PLANT_API_KEY", "abcdefgh1234")
    assert redact("401 for abcdefgh1234") == "401 for [PLANT_API_KEY]"


def test_an_id_loses_only_its_folders():
    assert without_folders("/home/kim/key=on.jpg") == "key=on.jpg"


def test_which_settings_hold_a_secret():
    names = ["api_key", "X-Api-Key", "Authorization", "max_tokens", "api_key_env", "monkey"]
    assert list(filter(names_a_secret, names)) == names[:3]


def test_printable_text_cannot_steer_a_terminal():
    assert printable("a\x1b[2J\nb\u202e") == "a\ufffd[2J b\ufffd"


@pytest.mark.parametrize(
    ("names", "expected"),
    [("A", "A"), ("AB", "A and B"), ("ABCD", "A, B, C and D"), ("ABCDE", "A, B, C and 2 others")],
)
def test_names_in_a_sentence(names, expected):
    assert and_list(names) == expected
