"""Label sets that don't start from our table."""

import json
import shlex

import pandas as pd
import pytest
from click.testing import CliRunner

import dialmark
from dialmark import InputError
from dialmark.cli.main import main
from dialmark.data.labels import load_dataset
from dialmark.data.labels.names import NamePattern, suggest_pattern
from support.datasets import contents, encoded, loaded, put, scene


def check(*arguments):
    arguments = ["data", "check", *map(str, arguments)]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def photos(folder, *names):
    return [put(folder / name, encoded(scene(seed))) for seed, name in enumerate(names)]


def test_photos_in_a_folder_of_any_name(tmp_path):
    files = photos(tmp_path, "inputs/a.jpg", "inputs/day 2/B.png")
    photos(tmp_path, "masks/a.png", "results/thumbnails/a.jpg", "results/dialmark.json")
    assert list(loaded(tmp_path, "image,value\na.jpg,1\nb,2").photos.values()) == files


def test_a_photo_that_two_folders_have_is_not_guessed(tmp_path, caplog):
    photos(tmp_path, "inputs/a.jpg", "outputs/a.jpg")
    assert not loaded(tmp_path, "image,value\na.jpg,1").photos["a.jpg"].exists()
    assert "inputs/a.jpg, outputs/a.jpg" in caplog.text


def test_another_rounds_photo_never_stands_in_for_a_missing_one(tmp_path):
    photos(tmp_path, "images/1.jpg", "march/1.jpg", "march/2.jpg", "hall2/3.jpg")
    dataset = loaded(tmp_path, "image,value\n1.jpg,1\n2.jpg,2\nhall1/3.jpg,3")
    assert [photo.exists() for photo in dataset.photos.values()] == [True, False, False]


def test_another_splits_or_datasets_photo_never_stands_in(tmp_path):
    photos(tmp_path, "test/1.jpg", "april/1.jpg", "april/labels.csv")
    assert not loaded(tmp_path, "image,value\n1.jpg,1", "train.csv").photos["1.jpg"].exists()


def test_a_json_file_for_each_photo_in_a_folder_of_any_name(tmp_path):
    files = photos(tmp_path, "inputs/a.jpg", "inputs/b.jpg")
    for folder, value in (("readings", 4), ("guesses", 9)):
        for name in "ab":
            put(tmp_path / folder / f"{name}.json", json.dumps({"reading": value}))
        if folder == "readings":
            assert list(load_dataset(tmp_path).photos.values()) == files
    with pytest.raises(InputError, match="Several folders"):
        load_dataset(tmp_path)
    dataset = load_dataset(tmp_path / "readings")
    assert ([s.value for s in dataset.samples], list(dataset.photos.values())) == ([4, 4], files)
    put(tmp_path / "truth.csv", "image,value\na.jpg,1")
    assert [sample.value for sample in load_dataset(tmp_path).samples] == [1]


@pytest.mark.parametrize(
    ("pattern", "path", "cells"),
    [
        ("gauge_{value}_*", "gauge_-4.5_1.jpg", {"value": "-4.5"}),
        ("gauge_{reading}_*", "hall/Gauge_4,5bar_1.jpg", {"value": "4,5bar"}),
        ("{value}", "12.5.jpg", {"value": "12.5"}),
        ("*{value}.png", "dial12.5.png", {"value": "12.5"}),
        ("*-{value}{unit}", "pump-3-45psi.jpg", {"value": "45", "unit": "psi"}),
        ("{split}/{state}/*", "test/ON/1.jpg", {"split": "test", "state": "ON"}),
        ("{Site Name}/{value}_*", "Ulm/3_a.jpg", {"site_name": "Ulm", "value": "3"}),
        ("{state}/*", "test/ON/1.jpg", {}),
        ("gauge_{value}_*", "gauge_x_1.jpg", {}),
    ],
)
def test_a_pattern_for_paths(pattern, path, cells):
    assert NamePattern(pattern).cells(path) == cells


@pytest.mark.parametrize(
    ("paths", "pattern"),
    [
        ("0.0_a_1.jpg 0.1_b_2.jpg 9.9_b_3.jpg", "{value}_*"),
        ("gauge_4.5_001.jpg gauge_3_002.jpg gauge_-0.5_003.jpg", "gauge_{value}_*"),
        ("gauge_15_a.jpg gauge_80_b.jpg gauge_140_c.jpg", "gauge_{value}_*"),
        ("a-45psi.jpg b-50psi.jpg", "*-{value}"),
        ("on/1.jpg off/1.jpg", "{state}/*"),
        ("train/open/1.jpg test/closed/1.jpg", "{split}/{state}/*"),
        ("IMG_4761.jpg IMG_4764.jpg IMG_5806.jpg", None),
        ("gauge_1.jpg gauge_2.jpg gauge_77.jpg", None),
        ("pump_1_a.jpg pump_2_a.jpg pump_3_a.jpg", None),
        ("20261006_095335_iOS.jpg 20261007_105342_iOS.jpg", None),
        ("2026-05-01_10.15.32.jpg 2026-05-12_11.15.02.jpg", None),
        ("hall1/a.jpg hall2/a.jpg", None),
        ("2025/a.jpg 2026/a.jpg", None),
        ("1a.jpg 1c.jpg 2a.jpg", None),
    ],
)
def test_a_pattern_is_suggested_only_for_paths_that_look_like_labels(paths, pattern):
    suggestion = suggest_pattern(paths.split())
    assert (suggestion and suggestion.pattern) == pattern


def test_the_suggested_command_fills_the_table(tmp_path):
    photos(tmp_path, "train/on/1.jpg", "train/off/1.jpg", "test/on/1.jpg")
    before = contents(tmp_path)
    suggested = check(tmp_path)
    assert (suggested.exit_code, contents(tmp_path)) == (2, before)
    for _ in range(2):
        assert check(*shlex.split(suggested.stderr.splitlines()[1])[3:]).exit_code == 0
    found = [(sample.split, sample.state) for sample in load_dataset(tmp_path).samples]
    assert found == [("test", "on"), ("train", "off"), ("train", "on")]


def test_names_replace_a_blank_table_and_never_a_filled_one(tmp_path):
    photos(tmp_path, "g_4_1.jpg", "g_5_2.jpg", "overview.jpg")
    dialmark.label_template(tmp_path)
    assert "No photo's path fits" in check(tmp_path, "--names", "x_{value}").stderr
    audit = dialmark.check_data(tmp_path, names="g_{value}_*")
    assert ([s.value for s in audit.dataset.samples], len(audit.dataset.bad_rows)) == ([4, 5], 1)
    before = contents(tmp_path)
    assert "already holds labels" in check(tmp_path, "--names", "g_*_{value}").stderr
    assert contents(tmp_path) == before


COCO = {
    "info": {"year": 2024},
    "images": [{"id": 1, "file_name": "a.jpg"}],
    "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 1, 9, 9]}],
    "categories": [{"id": 1, "name": "needle"}],
}
LABELME = {"shapes": [{"label": "tip", "points": [[1, 2]]}], "imagePath": "a.jpg"}


@pytest.mark.parametrize(
    ("format", "name", "content"),
    [
        ("COCO", "annotations/instances.json", json.dumps(COCO)),
        ("COCO", "train/_annotations.coco.json", json.dumps(COCO)),
        ("LabelMe", "images/a.json", json.dumps(LABELME)),
        ("YOLO", "labels/a.txt", "0 0.5 0.5 0.2 0.25\n1 0.4 0.4 0.1 0.1\n"),
        ("YOLO", "data.yaml", "train: images\nnames: [gauge]\n"),
        ("Pascal VOC", "a.xml", "<annotation><object><bndbox></bndbox></object></annotation>"),
    ],
)
def test_labels_for_detection_are_named_as_such(tmp_path, format, name, content):
    photos(tmp_path, "images/a.jpg")
    for path in (put(tmp_path / name, content), tmp_path):
        done = check(path)
        assert done.exit_code == 2
        assert f"{format} format" in done.stderr and "no readings" in done.stderr
    check(tmp_path, "--add-photos")
    assert "images/a.jpg," in (tmp_path / "labels.csv").read_text()


def test_a_labelme_file_with_a_reading_is_a_label(tmp_path):
    photos(tmp_path, "a.jpg")
    put(tmp_path / "a.json", json.dumps(LABELME | {"reading": 4}))
    assert load_dataset(tmp_path).samples[0].value == 4


def test_of_several_lists_the_one_with_labels_is_read(tmp_path):
    lists = {"cameras": [{"name": "north"}], "photos": [{"image": "a.jpg", "value": 4}]}
    assert loaded(tmp_path, json.dumps(lists), "l.json").samples[0].value == 4
    with pytest.raises(InputError, match=r"several lists \(cameras, photos, old\)"):
        loaded(tmp_path, json.dumps(lists | {"old": lists["photos"]}), "l.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_photos_without_a_row_are_reported_and_added(tmp_path, encoding):
    photos(tmp_path, "a.jpg", "bad.jpg", "day 2/Köln.jpg", "other/x.jpg")
    put(tmp_path / "other/labels.csv", "image,value\nx.jpg,1")
    text = "Round 4\r\nUnit;Photo;Reading\r\n°C;a.jpg;4,5\r\n°C;bad.jpg;broken"
    path = put(tmp_path / "labels.csv", text.encode(encoding))
    assert dialmark.check_data(tmp_path).unlabelled == ("day 2/Köln.jpg",)
    assert "1 photo: day 2/Köln.jpg" in check(tmp_path).stdout
    for _ in range(2):
        assert "without a row" not in check(tmp_path, "--add-photos").stdout
        assert path.read_bytes() == f"{text}\r\n;day 2/Köln.jpg;\r\n".encode(encoding)


def test_rows_are_not_added_to_a_file_that_would_have_to_be_rewritten(tmp_path):
    photos(tmp_path, "a.jpg", "b.jpg")
    put(tmp_path / "labels.json", '{"a.jpg": 4}')
    before = contents(tmp_path)
    assert "only to a CSV file" in check(tmp_path, "--add-photos").stderr
    assert contents(tmp_path) == before


def test_an_unfilled_table_gets_one_message(tmp_path, run):
    photos(tmp_path / "new", *(f"IMG_{n:04}.jpg" for n in range(12)))
    check(tmp_path / "new")
    assert check(tmp_path / "new").stdout.count("no value") == 1
    with pytest.raises(InputError, match="12 rows with no value and no state") as error:
        run(lambda photo, prompt: "1", dataset=tmp_path / "new")
    assert len(str(error.value).splitlines()) == 2


def test_a_run_names_the_columns_and_photos_that_it_does_not_use(tmp_path, run, caplog):
    photos(tmp_path / "set", "a.jpg", "b.jpg")
    labels = put(tmp_path / "set/labels.csv", "image,value,Einheit\na.jpg,4,bar")
    run(lambda photo, prompt: "1", dataset=labels, dry_run=True)
    assert "only kept for --by: einheit" in caplog.text
    assert "No row names 1 photo: b.jpg" in caplog.text


def test_a_frame_as_the_dataset(tmp_path, run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = photos(tmp_path, "mine/a.jpg", "mine/b.jpg", "mine/c.jpg")
    frame = pd.DataFrame(
        {
            "Photo": ["mine/a.jpg", files[1], "mine/c.jpg"],
            "value": pd.array([4, 5, None], "Int64"),
            "range": [(0, 10), [0, 10], None],
            "state": [None, None, "ON"],
            "split": pd.Categorical(["test"] * 3),
        }
    )
    done = run(lambda photo, prompt: "4", dataset=frame, split="test")
    found = done.scores.samples()
    assert found["id"].tolist() == ["mine/a.jpg", "mine/b.jpg", "mine/c.jpg"]
    assert (found["correct"].tolist(), found["dataset"][0]) == ([True, False, False], "frame/test")
    assert "--dataset '<frame frame>'" in done.scores.entries[0].result.provenance["command"]
    assert dialmark.check_data(frame).counts["range"] == {"0 to 10": 2}


def test_states_under_a_name_for_values_are_pointed_out(tmp_path, caplog):
    content = "file_name,label\na.jpg,open\nb.jpg,closed"
    assert loaded(tmp_path, content).samples == ()
    assert "--column state=NAME" in caplog.text
    assert loaded(tmp_path, content, columns={"state": "label"}).samples[1].state == "closed"


def test_a_fixed_cameras_series_is_not_one_set_of_disagreeing_labels(tmp_path):
    lines = ["image,value,range"]
    for step in range(35):
        view, share = scene(5, 0, (1600, 1200)), 0.3 + step / 560
        view.paste(scene(1, share), (1200, 900))
        put(tmp_path / f"{step}.jpg", encoded(view, comment=f"frame {step}"))
        lines.append(f"{step}.jpg,{100 * share:.1f},100")
    put(tmp_path / "copy.jpg", (tmp_path / "0.jpg").read_bytes())
    found = dialmark.check_data(put(tmp_path / "labels.csv", "\n".join(lines))).duplicates
    assert max(len(each.ids) for each in found) <= 12
    assert not any(each.conflicting for each in found)
    found = dialmark.check_data(
        put(tmp_path / "labels.csv", "\n".join([*lines, "copy.jpg,70,100"]))
    )
    (conflict,) = (each for each in found.duplicates if each.conflicting)
    assert {"0.jpg", "copy.jpg"} <= set(conflict.ids)


def test_another_rounds_photos_and_masks_dont_stand_in(tmp_path, caplog):
    photos(tmp_path, "jan/1.jpg", "jan/2.jpg", "masks/3.png")
    content = "image,value\nC:\\Fotos\\{0}\\1.jpg,1\nC:\\Fotos\\{0}\\2.jpg,2\n3.jpg,3"
    assert not any(p.exists() for p in loaded(tmp_path, content.format("feb")).photos.values())
    found = loaded(tmp_path, content.format("jan")).photos.values()
    assert [photo.exists() for photo in found] == [True, True, False]
    assert "Found 2 photos of the labels in jan/" in caplog.text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.csv", "image,value,\ng_1.5.jpg,,ask about this one\n"),
        ("labels.csv", "Round of May\nimage,value\ng_1.5.jpg,\n"),
        ("readings.csv", "image,value\ng_1.5.jpg,1.55\n"),
    ],
)
def test_names_replace_and_hide_nothing_that_a_person_wrote(tmp_path, name, content):
    photos(tmp_path, "g_1.5.jpg")
    put(tmp_path / name, content)
    done = check(tmp_path, "--names", "g_{value}")
    assert done.exit_code == 2 and "already holds labels" in done.stderr
    assert {file.name: file.read_text() for file in tmp_path.glob("*.csv")} == {name: content}


def test_a_hyphen_between_words_is_no_minus():
    cells = NamePattern("*{value}").cells
    assert [cells(name)["value"] for name in ("gauge-5.jpg", "gauge_-5.jpg")] == ["5", "-5"]


def test_another_splits_photos_are_not_added(tmp_path):
    photos(tmp_path, "images/a.jpg", "images/b.jpg", "images/c.jpg")
    put(tmp_path / "train.csv", "image,value\na.jpg,1\n")
    table = put(tmp_path / "test.csv", "image,value\nb.jpg,2\n")
    check(table, "--add-photos")
    assert table.read_text() == "image,value\nb.jpg,2\nimages/c.jpg,\n"
