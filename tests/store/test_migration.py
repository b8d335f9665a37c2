"""A folder that the first release wrote: hints, repeats, two errors and an open batch."""

import json
import shutil
from pathlib import Path

import pytest

import dialmark
from dialmark.store.folder import OutputFolder
from dialmark.store.loading import load_results
from support.commands import bench
from support.pages import Page
from support.server import ModelServer

CASE = Path(__file__).parents[1] / "cases" / "format-1"
PORT = 8471  # the server's address is part of each reply's key
PRIVATE = ("Acme", "srv", "sk-abcdef")


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(CASE, tmp_path / "old")


@pytest.fixture
def server(monkeypatch):
    with ModelServer(PORT) as running:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{running.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "test")
        yield running


def files(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_it_opens_whole_and_reading_changes_nothing(old):
    before = files(old)
    scored = {r["model"]: r for r in dialmark.score(old / "out").to_dict()["results"]}
    (published,) = json.loads((old / "out/scores.json").read_text())["results"]
    for kind in ("continuous", "discrete"):
        for key in ("n", "errors", "coverage", "acc_eps" if kind == "continuous" else "accuracy"):
            assert scored["openai:gpt-4o"][kind][key] == published[kind][key]
    assert scored["openai:gpt-4o"]["usage"]["cost"] == pytest.approx(0.098)
    assert not scored["gpt-6-luna"]["complete"] and files(old) == before


def test_what_is_made_from_it_is_redacted(old, tmp_path):
    bench("score", old / "out", "--by", "source", "--samples", tmp_path / "samples.csv")
    page = dialmark.report(old / "out", out=tmp_path / "page.html", photos=False)
    samples = (tmp_path / "samples.csv").read_text()
    assert "Invalid header value" in samples and "a.jpg" in samples
    assert not any(word in samples + Page.read(page).everything for word in PRIVATE)


def test_a_run_asks_only_what_is_missing_and_leaves_nothing_private(old, server):
    options = {"out": old / "out", "hints": "range", "repeats": 2}
    assert dialmark.run("openai:gpt-4o", "vqa", old / "gauges", **options).complete
    assert len(server.seen) == 4 and len(load_results(old / "out")) == 2
    assert json.loads((old / "out/dialmark.json").read_text()) == {"format": 2}
    for file, content in files(old / "out").items():
        if file.suffix != ".html":
            assert not any(word.encode() in content for word in PRIVATE), file


def test_its_spending_counts_against_a_budget(old, server):
    options = {"out": old / "out", "hints": "range", "repeats": 2, "budget": 0.1}
    assert not dialmark.run("openai:gpt-4o", "vqa", old / "gauges", **options).complete
    assert not server.seen


def test_its_open_batch_is_collected(old, server, tmp_path, quick_retries):
    # The same command in another folder gives the server the batch that the first release made.
    dialmark.run("gpt-6-luna", "direct", old / "gauges", out=tmp_path / "twin", batch=True)
    done = dialmark.run("gpt-6-luna", "direct", old / "gauges", out=old / "out")
    assert done.complete and len(server.seen) == 8 and done.planned[0].calls == 0


def test_a_migration_that_was_cut_short_is_repeated(old, server):
    def attempts():
        return [result.attempts for result in load_results(old / "out")]

    before = attempts()
    with OutputFolder(old / "out").writing():
        pass
    (old / "out/dialmark.json").write_text('{"format": 1}')
    assert attempts() == before
