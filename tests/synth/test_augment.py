import json
from collections import Counter

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from dialmark.api.synth import augment_data
from dialmark.cli.main import main
from dialmark.data.labels import load_dataset
from dialmark.errors import InputError

ROWS = [
    {"image": "0.45.png", "value": 0.45, "unit": "MPa", "range_max": 1, "range_min": 0,
     "conditions": "blur", "site": "north", "split": "test"},
    {"image": "0.45.png", "id": "../../left", "state": "ON", "states": "ON=I|OFF=O",
     "box": "0 0 60 80", "question": "The left one?", "split": "test"},
    {"image": "other.png", "value": 3, "group": "video 1", "split": "train"},
]  # fmt: skip


@pytest.fixture
def plant(tmp_path):
    folder = tmp_path / "plant"
    folder.mkdir()
    image = Image.new("RGB", (120, 80), "blue")
    image.paste("red", (0, 0, 60, 80))
    for name in ("0.45.png", "other.png"):
        image.save(folder / name)
    (folder / "labels.json").write_text(json.dumps(ROWS))
    return folder


def test_each_photo_gets_every_grade_with_its_label_and_group(plant, tmp_path):
    dataset = load_dataset(augment_data(plant, tmp_path / "out", workers=1))
    assert not dataset.bad_rows
    assert Counter(s.group for s in dataset.samples) == {"0.45.png": 74, "video 1": 37}
    assert not any("0.45" in path.name for path in dataset.photos.values())
    assert {path.parent for path in dataset.photos.values()} == {tmp_path / "out" / "images"}

    copies = {s.id: s for s in dataset.samples}
    tilted = copies["0.45.png~tilted-2"]
    assert (tilted.value, tilted.unit, tilted.span, tilted.split) == (0.45, "MPa", 1, "test")
    assert tilted.conditions == ("blur", "tilted")
    assert (tilted.extra["site"], tilted.extra["severity"]) == ("north", "2")
    assert copies["0.45.png~normal"].conditions == ("blur",)
    assert copies["other.png~normal"].conditions == ("normal",)
    switch = copies["../../left~noise-1"]
    assert (switch.state, switch.states) == ("ON", (("ON", "I"), ("OFF", "O")))
    assert switch.question == "The left one?"


def test_only_the_box_is_copied(plant, tmp_path):
    out = augment_data(plant, tmp_path / "out", conditions="rotation,blur", severities=3)
    dataset = load_dataset(out)
    boxed = [s for s in dataset.samples if s.state]
    assert [s.box for s in boxed] == [None, None]
    for sample in boxed:
        assert np.asarray(Image.open(dataset.photos[sample.id]))[..., 2].max() < 40


def test_copies_are_the_same_whatever_else_is_asked_for(plant, tmp_path):
    def photos(name, **options):
        dataset = load_dataset(augment_data(plant, tmp_path / name, copies=2, **options))
        return {id: path.read_bytes() for id, path in dataset.photos.items()}

    whole, part = photos("whole"), photos("part", split="train")
    assert (len(whole), len(part)) == (9, 3)
    assert part.items() <= whole.items()
    assert photos("reseeded", seed=1) != whole


def test_a_bad_photo_is_named_and_left_out(plant, tmp_path, caplog):
    (plant / "0.45.png").write_text("not a photo")
    out = augment_data(plant, tmp_path / "out", conditions="blur")
    assert {s.group for s in load_dataset(out).samples} == {"video 1"}
    assert "0.45.png is not a photo" in caplog.text

    (plant / "other.png").unlink()
    with pytest.raises(InputError, match="no readable photo"):
        augment_data(plant, tmp_path / "none", conditions="blur")
    assert not list((tmp_path / "none").iterdir())


def test_the_command_never_writes_into_the_dataset(plant, tmp_path):
    def bench(*arguments):
        return CliRunner().invoke(main, ["data", "augment", *map(str, arguments)])

    before = sorted(plant.iterdir())
    assert bench(plant, "--out", plant).exit_code == 2
    assert bench("--out", tmp_path / "out").exit_code == 2
    assert sorted(plant.iterdir()) == before
    result = bench("--dataset", plant, "--out", tmp_path / "out", "--copies", 1, "--limit", 2)
    assert (result.exit_code, result.stdout[:14]) == (0, "Wrote 4 photos")
