"""`bench report` on output folders that `bench run` wrote."""

import shutil

import pytest
from click.testing import CliRunner

from dialmark.api.report import report
from dialmark.api.run import run
from dialmark.api.score import score
from dialmark.cli.main import main
from support.gauges import right_answer, write_dataset
from support.pages import Page


def stubborn(photo, prompt):
    return "<result>5 bar</result>"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Two output folders on one dataset, whose photos have since gone."""
    home = tmp_path_factory.mktemp("private-home")
    dataset = write_dataset(home / "plant", 16)
    for model, name in ((right_answer, "first"), (stubborn, "second")):
        run(model, "htp", dataset, out=home / name, quiet=True)
    shutil.rmtree(dataset)
    return home


def bench_report(*arguments):
    return CliRunner().invoke(main, ["report", *map(str, arguments)])


def test_a_report_goes_into_its_folder_and_needs_no_photo(home):
    path = home / "first/leaderboard.html"
    path.unlink()
    outcome = bench_report(home / "first")
    assert (outcome.exit_code, outcome.stdout) == (0, f"{path}\n")
    page = Page.read(path)
    assert len(page.photos) == 16
    assert "100.0%" in page.verdicts[0]
    assert "--dataset plant" in page.markup
    assert "private-home" not in page.everything


def test_folders_merge_into_one_table_in_the_current_folder(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert bench_report(home / "first", home / "second", "--no-photos").exit_code == 0
    page = Page.read(tmp_path / "leaderboard.html")
    assert "right_answer" in page.downloads[0] and "stubborn" in page.downloads[0]
    assert page.photos == []


def test_out_never_replaces_another_kind_of_file(home, tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text("precious")
    outcome = bench_report(home / "first", "--out", labels)
    assert (outcome.exit_code, labels.read_text()) == (2, "precious")
    assert "end --out in .html" in outcome.stderr


def test_a_folder_without_results_is_refused(tmp_path):
    outcome = bench_report(tmp_path)
    assert outcome.exit_code == 2
    assert "not an output folder" in outcome.stderr
    assert list(tmp_path.iterdir()) == []


def test_scored_predictions_get_a_page(tmp_path):
    (labels := tmp_path / "labels.csv").write_text("image,value,range\na.jpg,4,10\nb.jpg,,10\n")
    (theirs := tmp_path / "theirs.csv").write_text("image,reply\na.jpg,4\n")
    page = Page.read(report(score(dataset=labels, predictions=theirs), out=tmp_path))
    assert "theirs reads 100.0%" in page.verdicts[0]
    assert "1 bad row of labels" in page.markup


def test_predictions_beside_a_shorter_run_get_their_photos(tmp_path):
    dataset = write_dataset(tmp_path / "plant", 8)
    out = run(right_answer, "htp", dataset, out=tmp_path / "out", limit=3, quiet=True).out
    theirs = tmp_path / "theirs.csv"
    theirs.write_text("image,reply\n" + "".join(f"{n}.jpg,1\n" for n in range(8)))
    page = report(score(out, dataset=dataset, predictions=theirs), out=tmp_path / "page.html")
    assert "No thumbnail" not in page.read_text() and page.read_text().count('id="photo-') == 8
