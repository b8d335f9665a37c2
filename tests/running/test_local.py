"""Local models: their processes, plugins, catalog rows and download consent."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from PIL import Image, ImageDraw

import dialmark
from dialmark.conformance import check_backend
from dialmark.models import catalog
from support.commands import bench, start, wait_until

EXAMPLE = Path(__file__).parents[2] / "examples" / "dialmark-needle"

pytestmark = pytest.mark.usefixtures("oracle")


@pytest.fixture
def trace(tmp_path):
    (tmp_path / "pids").mkdir()
    return tmp_path / "pids"


def alive(trace):
    running = {p.pid for p in psutil.process_iter(["status"]) if p.info["status"] != "zombie"}
    return running & {int(file.name) for file in trace.iterdir()}


def test_a_model_has_its_own_process_which_a_finished_run_never_starts(run, trace):
    for _ in range(2):
        assert run("oracle:engine", "cot", settings={"trace": str(trace)}).complete
        assert len(list(trace.iterdir())) == 2 and not (trace / str(os.getpid())).exists()
    wait_until(lambda: not alive(trace))


def test_one_models_crash_ends_only_its_own_results(run):
    done = run("oracle:crashing,oracle:unloadable,oracle:sloppy,oracle:good")
    problems = {model.model: model.problem for model in done.planned}
    assert not done.complete and problems["oracle:good"] is None
    assert "status 3" in problems["oracle:crashing"]
    assert "no weights here" in problems["oracle:unloadable"]
    assert "Reply" in problems["oracle:sloppy"]
    answered = done.scores.samples().query("status == 'ok'")["model"].value_counts()
    assert answered["oracle:good"] == 12 and 4 <= answered["oracle:crashing"] <= 7


@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_run_leaves_no_process(gauges, tmp_path, trace, how, status):
    settings = ["--set", f"trace={trace}", "--set", "delay=100"]
    process = start(
        "run", "--models", "oracle:engine", "--dataset", gauges, *settings, cwd=tmp_path
    )
    wait_until(lambda: len(alive(trace)) == 2)
    process.send_signal(how)
    assert "Traceback" not in process.communicate(timeout=60)[1] and process.returncode == status
    wait_until(lambda: not alive(trace))


def test_a_weights_folder_is_known_by_its_content(run, tmp_path):
    folder = tmp_path / "my-model"
    folder.mkdir()
    (folder / "dialmark-model.json").write_text('{"backends": ["oracle"]}')
    for weights, log, calls in (("1 bar", "a", 12), ("1 bar", "b", 0), ("2 bar", "b", 12)):
        (folder / "weights.txt").write_text(weights)
        (folder / "log.csv").write_text(log)
        done = run(folder)
        assert (done.planned[0].model, done.planned[0].calls) == ("my-model", calls)
    assert str(tmp_path) not in done.page.read_text()


def test_a_trained_model_sets_the_default_prompt(gauges, tmp_path):
    (tmp_path / "lora").mkdir()
    (tmp_path / "lora/dialmark-model.json").write_text('{"backends": ["oracle"], "prompt": "vqa"}')
    done = dialmark.run([tmp_path / "lora", "oracle:good"], dataset=gauges, dry_run=True)
    assert [model.calls for model in done.planned] == [24, 24]


def test_a_group_downloads_at_most_2_gb_without_a_yes(run, tmp_path, monkeypatch):
    monkeypatch.setattr(catalog, "_shipped_files", list)
    rows = tmp_path / "models.toml"
    row = '[models.{0}]\nid = "{0}"\nbackends = ["oracle"]\ndownload_gb = {1}\n'
    rows.write_text("".join(row.format(*pair) for pair in {"big": 1.6, "a": 0.5, "b": 1}.items()))

    def skipped(models, **options):
        planned = run(models, catalog=rows, dry_run=True, **options).planned
        return {model.model: model.problem for model in planned if model.problem}

    assert list(skipped("all")) == ["big"] and "--yes" in skipped("all")["big"]
    assert not skipped("all", yes=True) and not skipped("all,big")


def test_own_rows_override_shipped_ones_and_bad_ones_are_named(tmp_path):
    rows = tmp_path / "models.toml"
    rows.write_text('[models."smolvlm-256m"]\nsettings = { max_tokens = 7 }\n')
    settings = catalog.load_catalog(rows)["smolvlm-256m"].row["settings"]
    assert settings["max_tokens"] == 7 and "processor" in settings
    rows.write_text('[models.qwen2.5]\nid = "x"\nbackends = ["vllm"]\n')
    with pytest.raises(dialmark.InputError, match="needs quotes"):
        catalog.load_catalog(rows)


def test_a_broken_plugin_is_named_and_skipped(run):
    done = bench("models", "--format", "json")
    listing = json.loads(done.stdout)
    assert done.returncode == 0 and "'broken'" in done.stderr
    assert [b["name"] for b in listing["backends"] if b["error"]] == ["broken"]
    luna = next(model for model in listing["models"] if model["name"] == "gpt-6-luna")
    assert not luna["runs_here"] and luna["reason"] == "set OPENAI_API_KEY"
    mixed = run("broken:x,oracle:good")
    assert not mixed.complete and mixed.scores.complete


def test_the_conformance_check_fails_a_backend_that_breaks_the_contract():
    with pytest.raises(AssertionError, match=r"must return dialmark\.backend\.Reply"):
        check_backend("oracle:sloppy")


def test_the_example_plugin_installs_conforms_and_reads(tmp_path):
    assert len((EXAMPLE / "dialmark_needle.py").read_text().splitlines()) < 40
    target = tmp_path / "installed"
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
    ]
    subprocess.run([*pip, "--target", target, EXAMPLE], check=True, capture_output=True)
    environment = os.environ | {"PYTHONPATH": str(target)}
    own_test = "import runpy, sys; runpy.run_path(sys.argv[1])['test_conforms']()"
    subprocess.run(
        [sys.executable, "-c", own_test, EXAMPLE / "test_needle.py"], env=environment, check=True
    )

    photo = Image.new("RGB", (200, 200), "white")
    ImageDraw.Draw(photo).line((100, 100, 180, 100), fill="red", width=5)
    photo.save(tmp_path / "dial.png")
    done = bench("ask", tmp_path / "dial.png", "--models", "needle", env=environment)
    assert "answer  8.33 bar" in done.stdout
