"""Keys and folders reach no stored file, and ordinary names are left alone."""

import pytest

import dialmark
from dialmark.text import redact, redact_command
from support.gauges import right_answer, write_dataset
from support.pages import Page


def stored(done):
    files = (file for file in done.out.rglob("*.*") if file.suffix not in (".html", ".jpg"))
    return "\n".join(file.read_text() for file in files) + Page.read(done.page).everything


@pytest.mark.parametrize(
    ("message", "private", "kept"),
    [
        ("Invalid header value b'Bearer abc123def456ghi\\n'", "abc123", "Invalid header"),
        ("Incorrect API key provided: sk-proj-abcdefgh12345678", "abcdefgh", "Incorrect API key"),
        ("407, url='http://kim:hunter2@proxy:3128'", "hunter2", "proxy:3128"),
        ("the proxy refused p@ss/word", "ss/word", "the proxy refused"),
        ("No such file: '/data/Plant North/line 2/a.jpg'", "North", "a.jpg"),
    ],
)
def test_a_functions_error(run, monkeypatch, message, private, kept):
    monkeypatch.setenv("HTTPS_PROXY", "http://kim:p%40ss%2Fword@proxy:3128")

    def reader(photo, prompt):
        raise ValueError(message)

    text = stored(run(reader, photos=False))
    assert private not in text and kept in text


def test_the_command_and_extra_columns_name_no_folder(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_dataset(tmp_path / "Plant North/gauges", 4, scan="/data/Plant North/scan.pdf")
    (tmp_path / "Plant North/ask.txt").write_text("Read it.")
    for prefix in ("", "./", f"{tmp_path}/"):
        place = f"{prefix}Plant North"
        done = dialmark.run(right_answer, f"{place}/ask.txt", f"{place}/gauges", photos=False)
        text = stored(done)
        assert "North" not in text and "scan.pdf" in text and "--dataset gauges" in text


def test_ordinary_ids_stay(run, gauges):
    (gauges / "0.jpg").rename(gauges / "key=on.jpg")
    labels = gauges / "labels.csv"
    labels.write_text(labels.read_text().replace("\n0.jpg", "\nkey=on.jpg"))
    assert (
        "(hidden)" not in stored(done := run(right_answer))
        and "key=on.jpg" in Page.read(done.page).everything
    )
    assert redact("key=on.jpg is missing") == "key=on.jpg is missing"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("--models a,vllm:Qwen/Qwen3-VL,./runs/x/lora", "--models a,vllm:Qwen/Qwen3-VL,lora"),
        ("--models vllm:../x/weights,runs/cnn/", "--models vllm:weights,cnn"),
        ("--models endpoint:a/b@https://host/v1", "--models endpoint:a/b@https://host/v1"),
        ("--models openai:ft:gpt-4o:acme::B4", "--models openai:ft:gpt-4o:acme::B4"),
        (r"--dataset 'C:\Plant North\labels.csv'", "--dataset labels.csv"),
        ("--dataset hf://datasets/owner/name", "--dataset hf://datasets/owner/name"),
        ("--set api_key=abc --set max_tokens=9", "--set 'api_key=(hidden)' --set max_tokens=9"),
    ],
)
def test_commands(given, expected):
    assert redact_command(f"bench run {given}") == f"bench run {expected}"
