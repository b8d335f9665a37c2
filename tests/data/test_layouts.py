"""Published layouts, those of public projects, and finding the photos."""

import json

import pandas as pd
import pytest

from dialmark.data.labels import load_dataset
from dialmark.data.photos import open_photo
from dialmark.errors import InputError
from support.datasets import encoded, loaded, put, scene


@pytest.fixture
def rpm(tmp_path):
    def label(number, reading, range):
        put(tmp_path / f"RPM/images/{number}_img.jpg", "")
        return {
            "image": f"{number}_img.jpg",
            "query": "What does it read?",
            "reading": reading,
            "range": range,
            "meter_type": "biao3",
            "environment_conditions": "blur,low_light",
        }

    test = [label(1, "0.45", 1.6), label(2, "0.4 0.5", 1), label(3, "none", 1), label(4, "9", 3)]
    put(tmp_path / "RPM/labels/test.json", json.dumps(test))
    train = [label(1, "0.45", "0-1.6"), label(5, "2", None)]
    put(tmp_path / "RPM/labels/train.json", json.dumps(train))
    return tmp_path / "RPM"


@pytest.mark.parametrize("path", [".", "labels", "labels/test.json"])
def test_rpm_10k_defaults_to_its_test_split(rpm, path):
    dataset = load_dataset(rpm / path)
    (sample,) = dataset.samples
    assert (dataset.name, dataset.layout, len(dataset.bad_rows)) == ("RPM/test", "rpm-10k", 3)
    assert (sample.value, sample.range_min, sample.range_max) == (0.45, 0, 1.6)
    assert (sample.type, sample.extra) == (None, {"meter_type": "biao3"})
    assert (sample.question, sample.conditions) == ("What does it read?", ("blur", "low_light"))
    assert dataset.photos[sample.id] == rpm / "images/1_img.jpg"


def test_rpm_10k_by_split(rpm):
    assert [sample.span for sample in load_dataset(rpm, split="train").samples] == [1.6, None]
    ids = [sample.id for sample in load_dataset(rpm, split="all").samples]
    assert ids == ["1_img.jpg", "train/1_img.jpg", "5_img.jpg"]
    with pytest.raises(InputError, match="It has: 'test', 'train'"):
        load_dataset(rpm, split="val")


def test_without_row_checks_every_label_keeps_its_text_and_range(rpm):
    dataset = load_dataset(rpm, check_rows=False)
    kept = [(sample.raw_value, sample.span) for sample in dataset.samples]
    assert kept == [("0.45", 1.6), ("0.4 0.5", 1), ("none", 1), ("9", 3)]
    assert dataset.bad_rows == ()


CONTROLS = {
    "a.jpg": {"annotated_value": 0.22, "range_min": 0, "range_max": 1},
    "b.jpg": {"annotated_state": "OFF", "available_states": ["OFF", "ON"]},
}
LISTED = [{"image": name, **label} for name, label in CONTROLS.items()]


@pytest.mark.parametrize(
    "files",
    [
        {"annotations.json": LISTED},
        {"controls.json": CONTROLS},
        {"controls.json": {"version": "1", "items": LISTED}},
        {"controls.json": {"info": {"year": 2025}, "items": CONTROLS}},
        {"images/a.json": CONTROLS["a.jpg"], "images/b.jpg.json": CONTROLS["b.jpg"]},
        {"labels/a.json": CONTROLS["a.jpg"], "labels/b.json": CONTROLS["b.jpg"]},
    ],
)
def test_the_controls_layout_in_any_container(tmp_path, files):
    photos = [put(tmp_path / "images" / name, "") for name in CONTROLS]
    for name, content in files.items():
        put(tmp_path / name, json.dumps(content))
    dataset = load_dataset(tmp_path)
    gauge, switch = dataset.samples
    assert (gauge.value, gauge.span) == (0.22, 1)
    assert (switch.state, switch.states) == ("OFF", (("OFF",), ("ON",)))
    assert (dataset.layout, list(dataset.photos.values())) == ("controls", photos)


def test_a_file_beside_a_photo_that_is_broken_or_has_lost_its_photo(tmp_path):
    label = '{"scale_min": 0, "scale_max": 10, "reading_gt": 4.5, "unit": "bar"}'
    files = {"a.jpg": "", "a.json": label, "b.jpg": "", "b.json": "{", "c.json": label}
    for name, content in {**files, "settings.json": '{"camera": "x"}'}.items():
        put(tmp_path / name, content)
    dataset = load_dataset(tmp_path)
    assert [(s.image, s.value) for s in dataset.samples] == [("a.jpg", 4.5), ("c", 4.5)]
    assert [row.origin for row in dataset.bad_rows] == ["b.json"]


def test_measurebench(tmp_path):
    photo = encoded(scene(1), "PNG")
    evaluators = [
        {"interval": [4.1, 4.3], "units": ["A", "Ampere"]},
        {"intervals": [[19, 21], [66, 70]], "units": [["Celsius", "°C"], ["°F"]]},
        {"intervals": [[1, 2], [5, 6]], "units": []},
        {"intervals": [["10:07", "10:09"], ["22:07", "22:09"]], "units": []},
    ]
    rows = [
        {
            "question_id": f"q{number}",
            "question": "Reading?",
            "image": {"bytes": photo, "path": None},
            "image_type": "ammeter",
            "design": "dial",
            "evaluator": "interval_matching",
            "evaluator_kwargs": json.dumps(arguments),
        }
        for number, arguments in enumerate(evaluators)
    ]
    (tmp_path / "data").mkdir()
    for shard in range(2):
        frame = pd.DataFrame(rows[2 * shard : 2 * shard + 2])
        frame.to_parquet(tmp_path / f"data/real_world-0000{shard}-of-00002.parquet")
    dataset = load_dataset(tmp_path)
    assert [(s.id, s.value, s.unit, s.intervals) for s in dataset.samples] == [
        ("q0", 4.2, "A", ((4.1, 4.3),)),
        ("q1", 20, "Celsius", ((19, 21),)),
        ("q2", 1.5, None, ((1, 2), (5, 6))),
    ]
    assert dataset.samples[1].unit_intervals == ((19, 21, ("Celsius", "°C")), (66, 70, ("°F",)))
    assert "time of day" in dataset.bad_rows[0].problem
    assert (dataset.layout, dataset.samples[0].split) == ("measurebench", "real_world")
    assert open_photo(dataset.photos["q2"]).size == (320, 240)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("l.csv", "filename,min_value,max_value,reading_value,units\n2.png,0,10,4.5,bar"),
        ("l.csv", "file,value,min,max\n2.png,4.5,0,10"),
        ("l.csv", "image_path,value,rangeMin,rangeMax\n2.png,4.5,0,10"),
        ("l.json", '[{"image": "2.png", "min": "0", "max": "10", "reading": "4.5"}]'),
        ("l.json", '{"2.png": {"reading": 4.5, "range": 10, "unit": "bar"}}'),
    ],
)
def test_layouts_of_public_projects(tmp_path, name, content):
    (sample,) = loaded(tmp_path, content, name).samples
    assert (sample.image, sample.value, sample.range_min, sample.range_max) == ("2.png", 4.5, 0, 10)


@pytest.mark.parametrize(
    ("written", "file"),
    [
        ("2.png", "2.jpeg"),
        ("2", "images/2.jpeg"),
        ("img_2.jpg", "images/IMG_2.JPG"),
        ("2.jpg", "Photos/2.jpg"),
        ("IMG_2", "Fotos/IMG_2.HEIC"),
        ("Hall\\2.jpg", "hall/2.jpg"),
        ("Köln.jpg", "Ko\u0308ln.jpg"),
        ("C:\\Users\\me\\Pictures\\2.jpg", "images/2.jpg"),
    ],
)
def test_a_photo_is_found_under_a_slightly_different_name(tmp_path, written, file):
    path = put(tmp_path / file, "")
    (photo,) = loaded(tmp_path, f"image,value\n{written},1").photos.values()
    assert photo.samefile(path)


def test_a_missing_photo_is_never_replaced_by_a_guess(tmp_path):
    for name in ("1.jpg", "2.jpg", "2.webp"):
        put(tmp_path / name, "")
    dataset = loaded(tmp_path, "image,value\n1.jpg,1\n1.png,2\n2.png,3\n3.png,4")
    assert [path.name for path in dataset.photos.values()] == ["1.jpg", "1.png", "2.png", "3.png"]


def test_an_absolute_path_finds_its_photo_and_stays_out_of_the_sample(tmp_path):
    photos = [put(tmp_path / name, "") for name in ("set/a/1.jpg", "far/b/1.jpg", "far/c/1.jpg")]
    dataset = loaded(tmp_path / "set", "image,value\n" + "".join(f"{p},1\n" for p in photos))
    assert [sample.image for sample in dataset.samples] == ["a/1.jpg", "b/1.jpg", "c/1.jpg"]
    assert list(dataset.photos.values()) == photos


def test_a_dataset_is_named_after_what_tells_it_apart(tmp_path):
    content = "image,value,split\na,1,Test\nb,1,train"
    assert loaded(tmp_path / "plant", content).name == "plant"
    assert loaded(tmp_path / "plant", content, split="test").name == "plant/test"
    assert loaded(tmp_path / "plant", content, "night.csv").name == "plant/night"
    assert load_dataset(tmp_path / "plant").source.name == "labels.csv"


def test_labels_one_folder_down_are_pointed_out(tmp_path):
    put(tmp_path / "unzipped/labels.csv", "image,value\na,1")
    with pytest.raises(InputError, match=r"Did you mean .*unzipped/labels\.csv"):
        load_dataset(tmp_path)


def test_a_folder_without_one_clear_label_file(tmp_path):
    with pytest.raises(InputError, match="no dataset at"):
        load_dataset(tmp_path / "absent")
    with pytest.raises(InputError, match="no label file"):
        load_dataset(tmp_path)
    with pytest.raises(InputError, match="has no splits"):
        loaded(tmp_path, "image,value\na,1", "day.csv", split="test")
    put(tmp_path / "night.csv", "image,value\na,1")
    with pytest.raises(InputError, match=r"day\.csv, night\.csv"):
        load_dataset(tmp_path)
