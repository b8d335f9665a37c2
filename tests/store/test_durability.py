"""Nothing is lost but the calls in flight."""

import json
import random
import resource
import signal

import pytest

import dialmark
from dialmark.store.loading import load_results
from support.commands import bench, start, wait_until
from support.gauges import number_of, right_answer, write_dataset
from support.server import DROP, error


def metrics(out):
    (result,) = json.loads((out / "scores.json").read_text())["results"]
    return result["complete"], result["continuous"], result["discrete"]


def reply_file(out):
    (file,) = (out / "replies").iterdir()
    return file


def test_2000_samples_with_30_percent_faults_and_ten_kills_score_as_a_clean_run(
    server, run, tmp_path
):
    dataset = write_dataset(tmp_path / "many", 2000)
    server.answer = lambda s: right_answer(s.photo) if number_of(s.photo) % 3 else "4 bar"
    clean = run(server.model(), dataset=dataset, out=tmp_path / "clean")
    server.seen.clear()
    chance = random.Random(4)
    faults = [lambda: error(429), lambda: error(500), lambda: error(200), lambda: DROP]
    server.fault = lambda seen: chance.choice(faults)() if chance.random() < 0.3 else None
    arguments = ["--prompt", "direct", "--dataset", dataset, "--out", tmp_path / "out"]
    for kill in range(1, 11):
        process = start("run", "--models", server.model(), *arguments)
        wait_until(lambda goal=kill * 150: len(server.answered) >= goal)
        process.kill()
        process.communicate()
    done = run(server.model(), dataset=dataset)

    assert metrics(done.out) == metrics(clean.out) and metrics(done.out)[0]
    assert len(reply_file(done.out).read_text().splitlines()) == 2000
    print(f"repeated calls: {len(server.answered) - 2000}")


def test_a_second_ctrl_c_quits_and_keeps_the_first_calls_of_chains(server, run, gauges, tmp_path):
    server.delay = lambda seen: 60 if len(seen.turns) == 5 else 0
    arguments = ["--prompt", "cot", "--dataset", gauges, "--out", tmp_path / "out"]
    process = start("run", "--models", server.model(), *arguments)
    wait_until(lambda: len(server.seen) == 36)
    process.send_signal(signal.SIGINT)
    while "Interrupt again" not in process.stderr.readline():
        assert process.poll() is None
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=30)[1] and process.returncode == 130
    assert not dialmark.score(tmp_path / "out").complete
    server.delay = lambda seen: 0
    assert run(server.model(), "cot").complete and len(server.seen) == 48


@pytest.mark.parametrize(("cut", "asked_again"), [(1, 0), (20, 1)])
def test_a_torn_last_line_is_repaired(server, run, cut, asked_again):
    file = reply_file(run(server.model(), limit=6).out)
    file.write_bytes(file.read_bytes()[:-cut])
    assert run(server.model()).complete and len(server.seen) == 12 + asked_again
    assert len([json.loads(line) for line in file.read_text().splitlines()]) == 12


def test_repeated_and_damaged_lines_count_for_nothing(server, run):
    server.answer = lambda seen: "line\u2028break " + right_answer(seen.photo)
    done = run(server.model())
    before, file = metrics(done.out), reply_file(done.out)
    file.write_bytes(file.read_bytes() + b"\xff\0<<<<<<< HEAD\n" + file.read_bytes())
    assert metrics(run(server.model()).out) == before and len(server.seen) == 12


def test_a_full_disk_stops_the_asking_and_loses_only_calls_in_flight(server, run, gauges, tmp_path):
    server.answer = lambda seen: " " * 10_000 + right_answer(seen.photo)
    arguments = ["--prompt", "direct", "--dataset", gauges, "--out", tmp_path / "out"]
    done = bench(
        "run",
        "--models",
        server.model(),
        "--concurrency",
        1,
        *arguments,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (45_000, 45_000)),
    )
    assert done.returncode == 2 and "make room" in done.stderr and len(server.seen) <= 6
    server.seen.clear()
    assert run(server.model()).complete and len(server.seen) == 8


def test_two_runs_on_one_folder_take_turns(server, gauges, tmp_path):
    server.delay = lambda seen: 0.3
    arguments = ["run", "--models", server.model(), "--dataset", gauges, "--out", tmp_path / "out"]
    both = [start(*arguments), start(*arguments)]
    assert [process.communicate(timeout=120) and process.returncode for process in both] == [0, 0]
    assert len(server.seen) == 12


def test_a_newer_format_is_refused(run):
    out = run(right_answer).out
    (out / "dialmark.json").write_text('{"format": 3}')
    with pytest.raises(dialmark.InputError, match="Upgrade dialmark"):
        load_results(out)


def test_folders_merge_on_the_same_data_only(server, run, tmp_path):
    a = run(server.model("a"), out=tmp_path / "a", limit=6).out
    b = run(server.model("b"), out=tmp_path / "b").out
    server.answer = lambda seen: "1 bar"
    rerun = run(server.model("b"), out=tmp_path / "rerun").out
    other = write_dataset(tmp_path / "other" / "gauges", 12, group="one")
    c = run(server.model("a"), dataset=other, out=tmp_path / "c").out
    merged = load_results(a, b, b, rerun, c)
    assert [result.dataset.name for result in merged] == ["gauges"] * 3 + ["gauges (c)"]
    assert (
        len({(r.setup.model, r.dataset.name) for r in merged}) == len({r.id for r in merged}) == 4
    )
    assert len(merged[0].dataset.samples) == 12 and len(merged[0].attempts) == 6


def test_folders_merge_by_photo_whatever_the_photos_are_called(server, run, gauges, tmp_path):
    before = run(server.model("a"), out=tmp_path / "before").out
    labels = gauges / "labels.csv"
    header, *rows = labels.read_text().splitlines()
    for photo in list(gauges.glob("*.jpg")):
        photo.rename(photo.with_name(f"new-{photo.name}"))
    labels.write_text("\n".join([header, *(f"new-{row}" for row in rows)]))
    after = run(server.model("b"), out=tmp_path / "after").out
    scores = dialmark.score(before, after)
    assert [pair.n for _, pair in scores.pair_up("a", "b")] == [b.size for b in scores.boards]
    assert [[row.headline for row in board.rows] for board in scores.boards] == [[1, 1], [1, 1]]
