"""An output folder that is used for weeks loses no result, and ranks only like with like."""

import csv
import json
import random
import shutil

import pytest
from PIL import Image

import dialmark
from dialmark.store.loading import load_results
from support.commands import bench
from support.gauges import label_of, number_of, right_answer

COLUMNS = ["image", "value", "unit", "range_min", "range_max", "question"]


def gauge(number):
    """The number of the n-th photo that shows a gauge."""
    return number + number // 3


class Plant:
    """A user's folder of photos and labels, and the things that happen to it."""

    def __init__(self, folder, count):
        self.folder, self.file, self.made = folder, "labels.csv", 0
        self.rows = {}  # by photo number
        folder.mkdir(parents=True)
        self.add(count)

    def add(self, count):
        for number in map(gauge, range(self.made, self.made + count)):
            taken = {row["image"] for row in self.rows.values()}
            name = next(f"{n}.jpg" for n in range(10_000) if f"{n}.jpg" not in taken)
            size = (32 + number % 100, 32 + number // 100)
            Image.new("RGB", size, "gray").save(self.folder / name)
            self.rows[number] = {"image": name, **label_of(number)}
        self.made += count
        self.save()

    def drop(self, numbers):
        for number in list(numbers):
            (self.folder / self.rows.pop(number)["image"]).unlink()
        self.save()

    def rename(self):
        for row in self.rows.values():
            name = f"x{row['image']}"
            (self.folder / row["image"]).rename(self.folder / name)
            row["image"] = name
        self.save()

    def move(self, folder):
        self.folder = shutil.move(self.folder, folder)

    def relabel(self, number, **cells):
        self.rows[number] |= cells
        self.save()

    def save_as(self, file):
        (self.folder / self.file).unlink()
        self.file = file
        self.save()

    def save(self):
        with (self.folder / self.file).open("w", newline="") as file:
            if self.file.endswith(".json"):
                json.dump(list(self.rows.values()), file)
            else:
                writer = csv.DictWriter(file, COLUMNS, extrasaction="ignore")
                writer.writeheader()
                writer.writerows(self.rows.values())


@pytest.fixture
def plant(tmp_path):
    return Plant(tmp_path / "plant", 20)


@pytest.fixture
def ask(server, run, plant):
    """Runs models of the server on the plant as it is now, and gives (n, right) by result."""

    def ask(*names, **options):
        done = run([server.model(name) for name in names], dataset=plant.folder, **options)
        return table(done.out)

    return ask


def table(out):
    return {
        (r["dataset"], r["model"][9]): (r["continuous"]["n"], r["continuous"]["acc_eps"])
        for r in json.loads((out / "scores.json").read_text())["results"]
    }


@pytest.mark.parametrize("limit", [None, 3])
def test_renamed_photos_keep_every_result(server, ask, plant, limit):
    ask("a", "b")
    plant.rename()
    assert ask("a", limit=limit) == {("plant", "a"): (20, 1), ("plant", "b"): (20, 1)}
    assert len(server.seen) == 40


def test_photos_that_swap_names_keep_their_own_replies(server, ask, plant):
    ask("a", "b")
    first, second = plant.rows[0], plant.rows[1]
    for old, new in (("0.jpg", "t"), ("1.jpg", "0.jpg"), ("t", "1.jpg")):
        (plant.folder / old).rename(plant.folder / new)
    first["image"], second["image"] = second["image"], first["image"]
    plant.save()
    assert set(ask("a").values()) == {(20, 1)} and len(server.seen) == 40


def test_new_photos_in_the_same_folder_get_a_table_beside_the_old_one(ask, plant, caplog):
    ask("a")
    plant.drop(plant.rows)
    plant.add(10)
    assert ask("b") == {("plant", "a"): (20, 1), ("plant-2", "b"): (10, 1)}
    assert "Earlier results stay in plant" in caplog.text


def test_a_deleted_row_leaves_the_table_and_counts_again_when_it_is_back(server, ask, plant):
    ask("a", "b")
    row = plant.rows.pop(0)
    plant.save()
    assert set(ask("a").values()) == {(19, 1)}
    plant.rows[0] = row
    plant.save()
    assert set(ask("a").values()) == {(20, 1)} and len(server.seen) == 40


def test_photos_that_were_missing_for_one_run_leave_no_second_table(ask, plant, tmp_path):
    ask("a")
    away = [plant.folder / f"{n}.jpg" for n in range(10)]
    for photo in away:
        photo.rename(tmp_path / photo.name)
    assert ask("b") == {
        ("plant", "a"): (20, 1),
        ("plant-2", "a"): (10, 1),
        ("plant-2", "b"): (10, 1),
    }
    for photo in away:
        (tmp_path / photo.name).rename(photo)
    assert ask("a") == {("plant", "a"): (20, 1), ("plant", "b"): (10, 1)}


def test_a_replaced_photo_is_a_new_sample(server, ask, plant):
    ask("a", "b")
    Image.new("RGB", (32, 32), "red").save(plant.folder / "0.jpg")
    assert ask("a") == {("plant", "a"): (20, 1), ("plant", "b"): (19, 1)}
    assert len(server.seen) == 41


def test_a_small_trial_with_repeats_shrinks_nothing(server, ask):
    ask("a")
    assert ask("a", limit=2, repeats=3) == {("plant", "a"): (20, 1)}
    assert ask("a", repeats=3) == {("plant", "a"): (60, 1)} and len(server.seen) == 60
    assert ask("a", limit=2) == {("plant", "a"): (60, 1)}
    assert ask("a") == {("plant", "a"): (20, 1)}


@pytest.mark.parametrize("change", ["move", "format"])
def test_a_corrected_label_reaches_every_result_wherever_the_file_went(
    server, ask, plant, tmp_path, change
):
    ask("a", "b")
    plant.move(tmp_path / "north") if change == "move" else plant.save_as("labels.json")
    plant.relabel(1, value=9)
    name = plant.folder.name
    assert ask("a") == {(name, "a"): (20, 0.95), (name, "b"): (20, 0.95)}
    assert len(server.seen) == 40


def test_a_corrected_label_reaches_another_table_that_has_the_photo(ask, plant):
    ask("a")
    plant.drop(list(plant.rows)[10:])
    plant.relabel(1, value=9)
    assert ask("a") == {("plant", "a"): (20, 0.95), ("plant-2", "a"): (10, 0.9)}


def test_a_part_saved_as_another_dataset_and_the_whole_each_keep_their_table(
    server, ask, run, tmp_path
):
    part = Plant(tmp_path / "part", 18)
    run(server.model("a"), dataset=part.folder)
    ask("a")
    found = table(run(server.model("b"), dataset=part.folder).out)
    assert found["plant", "a"] == (20, 1) and found["part", "a"] == found["part", "b"] == (18, 1)


def test_labels_saved_under_another_name_are_the_same_dataset(server, run, ask, plant):
    ask("a", "b")
    plant.save_as("labels_v2.csv")
    assert len(table(run(server.model("a"), dataset=plant.folder / plant.file).out)) == 2


def test_one_photo_in_two_splits_keeps_both_labels(server, run, plant):
    shutil.copy(plant.folder / "0.jpg", plant.folder / "copy.jpg")
    (plant.folder / "labels.csv").write_text(
        "image,value,split\n0.jpg,1,test\ncopy.jpg,9,train\n1.jpg,2,train\n"
    )
    for split in ("all", "test", "train"):
        out = run(server.model(), dataset=plant.folder, split=split).out
    labels = {r.dataset.name: [s.value for s in r.dataset.samples] for r in load_results(out)}
    assert labels == {"plant": [1, 9, 2], "plant/test": [1], "plant/train": [9, 2]}


def test_a_result_with_hints_stays_when_its_hints_change(ask, run, plant):
    ask("a", hints="range")
    for number in plant.rows:
        plant.relabel(number, range_max=12)
    a, b = sorted(load_results(run(right_answer, dataset=plant.folder).out), key=lambda r: r.id)
    assert len(a.attempts) == 20 and "hints have changed" in a.attempts[0].error
    assert not any(attempt.error for attempt in b.attempts)


@pytest.mark.parametrize("fate", ["moved", "deleted"])
def test_an_output_folder_that_disappears_during_a_run_is_made_again(
    server, run, plant, tmp_path, caplog, fate
):
    Image.new("RGB", (2000, 1500), "gray").save(plant.folder / "19.jpg")  # which waits shrunk
    out = tmp_path / "out"

    def answer(seen):
        if len(server.answered) == 8:
            out.rename(tmp_path / "elsewhere") if fate == "moved" else shutil.rmtree(out)
        return right_answer(seen.photo)

    server.answer = answer
    options = {"dataset": plant.folder, "concurrency": 2}
    done = run("openai:gpt-4o", **options)
    assert done.complete and done.page.exists() and "moved or deleted" in caplog.text
    assert done.scores.table()["n"].iloc[0] == 20
    assert run("openai:gpt-4o", **options).complete and len(server.seen) == 20


def test_remove_takes_a_result_off_the_board_and_keeps_its_replies(server, ask, tmp_path):
    out = tmp_path / "out"
    ask("alpha", "beta", photos=False)
    done = bench("remove", out, "beta")
    assert done.returncode == 0 and "beta" in done.stdout and list(table(out)) == [("plant", "a")]
    page = (out / "leaderboard.html").read_text()
    assert "/beta" not in page and "data:image/jpeg" not in page
    assert list(ask("alpha")) == [("plant", "a")]
    assert len(ask("beta")) == 2 and len(server.seen) == 40
    dialmark.remove(out, "beta")
    assert "data:image/jpeg" in (out / "leaderboard.html").read_text()


def test_remove_changes_nothing_unless_every_name_is_clear(ask, tmp_path):
    ask("alpha", "beta", prompt="direct,vqa")
    for names, message in ((["alpha/vqa", "gamma"], "no result called"), (["beta"], "fits 2")):
        done = bench("remove", tmp_path / "out", *names)
        assert done.returncode == 2 and message in done.stderr
    assert len(load_results(tmp_path / "out")) == 4
    assert "doesn't exist" in bench("remove", tmp_path / "nowhere", "alpha").stderr
    assert not (tmp_path / "nowhere").exists()


def test_remove_takes_a_whole_table_and_the_last_one_takes_the_reports(ask, plant, tmp_path):
    out = tmp_path / "out"
    ask("a")
    plant.drop(plant.rows)
    plant.add(10)
    ask("b")
    dialmark.remove(out, "plant")
    assert list(table(out)) == [("plant-2", "b")]
    assert list(ask("b")) == [("plant", "b")]
    dialmark.remove(out, "plant")
    assert not (out / "scores.json").exists() and len(list(out.glob("replies/*"))) == 2


@pytest.mark.parametrize("seed", range(12))
def test_random_histories_lose_no_answer_and_rank_only_like_with_like(
    server, run, plant, tmp_path, seed
):
    chance, out = random.Random(seed), tmp_path / "out"
    skill = {"a": 10, "b": 7, "c": 3}

    def answer(seen):
        able = number_of(seen.photo) * 7 % 10 < skill[seen.body["model"]]
        return right_answer(seen.photo) if able else "<result>unknown</result>"

    server.answer = answer
    moves = (tmp_path / f"moved-{n}" for n in range(100))
    changes = [
        lambda: plant.add(chance.randint(1, 25)),
        lambda: plant.drop(chance.sample(list(plant.rows), min(2, len(plant.rows) - 1))),
        lambda: (plant.drop(list(plant.rows)[chance.randint(0, 6) :]), plant.add(12)),
        plant.rename,
        lambda: plant.move(next(moves)),
        lambda: plant.save_as(chance.choice(["labels.csv", "labels.json"])),
        lambda: plant.relabel(chance.choice(list(plant.rows)), value=chance.randint(0, 10)),
    ]
    answered = {name: set() for name in skill}  # photo numbers, since the model was last removed
    for _ in range(10):
        for change in chance.sample(changes, chance.randint(0, 2)):
            change()
        name, limit = chance.choice("abc"), chance.choice([None, None, 2, 5])
        options = {
            "limit": limit,
            "seed": chance.randint(0, 2),
            "repeats": chance.choice([1, 1, 2]),
        }
        before = len(server.seen)
        done = run(server.model(name), dataset=plant.folder, photos=False, **options)
        answered[name] |= {number_of(seen.photo) for seen in server.seen[before:]}
        assert done.complete

        # Every sample that is still in the labels shows each answer that it ever got.
        today = {row["image"]: number for number, row in plant.rows.items()}
        results = [r for r in load_results(out) if r.id in ids_on_todays_table(done, plant)]
        for model, numbers in answered.items():
            shown = {
                today[attempt.sample_id]
                for result in results
                for attempt in result.attempts
                if result.setup.model == server.model(model) and attempt.calls
            }
            assert shown >= numbers & plant.rows.keys(), model
        for sample in results[0].dataset.samples:
            assert sample.value == plant.rows[today[sample.id]]["value"]
        # No model that has answered anything has left the board.
        on_board = {row.setup.model for row in done.scores.entries}
        assert on_board >= {server.model(model) for model in answered if answered[model]}
        check_like_with_like(done.scores)

        if chance.random() < 0.15:
            dialmark.remove(
                out, *{r.label for r in done.scores.entries if r.setup.model == server.model(name)}
            )
            answered[name].clear()
    asked = [(seen.body["model"], seen.photo) for seen in server.seen]
    assert max(map(asked.count, asked)) <= 2  # once for each repeat


def ids_on_todays_table(done, plant):
    (name,) = {row.dataset for row in done.scores.entries if row.result.dataset.photos}
    return {row.result.id for row in done.scores.entries if row.dataset == name}


def check_like_with_like(scores):
    document, samples = scores.to_dict(), scores.samples()
    for answer in document["answers"]:
        here = samples[samples["dataset"] == answer["dataset"]]
        everything = set(here["id"])
        assert answer["samples"] == len(everything)
        ranked = set()
        for result in (r for r in document["results"] if r["dataset"] == answer["dataset"]):
            missing = everything - set(here[here["label"] == result["label"]]["id"])
            assert (result["continuous"]["rank"] is None) == (len(missing) > 0.02 * len(everything))
            if result["continuous"]["rank"]:
                ranked.add(result["label"])
        assert {answer["best"], answer["cheapest"], *answer["ties"]} <= ranked | {None}
        assert (answer["best"] is None) == (not ranked)
