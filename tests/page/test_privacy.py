import pytest

from dialmark.reporting.page.privacy import public, public_value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/kim/weights/cnn", "cnn"),
        ("/home/kim/weights/", "weights/"),
        ("~/weights/cnn", "cnn"),
        ("/data", "data"),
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
        ("api_key=abc123", "api_key=(hidden)"),
        ('headers={"Authorization": "Bearer abc"}', 'headers={"Authorization": (hidden)}'),
    ],
)
def test_folders_and_credentials_go(text, expected):
    assert public(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Qwen/Qwen2.5-VL-7B",
        "images/a.jpg",
        "../photos/labels.csv",
        "gpt/htp",
        "12 L/min",
        "<b>bold</b>",
        "http://127.0.0.1:8000/v1/chat",
        "endpoint:llava@http://[::1]:8000/v1",
        "max_tokens=64",
        "api_key_env=MY_KEY",
    ],
)
def test_other_text_stays(text):
    assert public(text) == text


def test_nested_settings():
    settings = {"max_tokens": 9, "headers": {"X-Api-Key": "abc"}, "adapters": ["/home/kim/lora"]}
    assert public_value(settings) == "max_tokens 9, headers (X-Api-Key (hidden)), adapters lora"
