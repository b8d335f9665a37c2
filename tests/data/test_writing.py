import csv
from io import StringIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialmark.data.files import write_csv
from dialmark.data.labels import load_dataset
from dialmark.data.labels.writing import write_labels
from dialmark.data.samples import Sample
from dialmark.errors import InputError
from support.datasets import loaded, put

NAMES = st.text("aB0'\"+-@,;/[] °\n", min_size=1, max_size=6).filter(lambda n: n == n.strip())
NUMBERS = st.floats(-1e20, 1e20)


@st.composite
def samples(draw):
    shared = {
        "id": draw(NAMES),
        "image": draw(st.sampled_from(["a.jpg", "=cmd.jpg", "-1, 2.png"])),
        "conditions": tuple(draw(st.lists(NAMES, max_size=2, unique_by=_spelling))),
        "group": draw(st.none() | NAMES),
        "question": draw(st.none() | NAMES),
        "box": draw(st.sampled_from([None, (-1, 0, 20, 30)])),
        "extra": draw(st.dictionaries(st.sampled_from(["site", "=sum"]), NAMES)),
    }
    if draw(st.booleans()):
        names = draw(st.lists(NAMES, min_size=1, max_size=4, unique=True))
        states = (tuple(names[:2]), *((name,) for name in names[2:]))
        return Sample(state=states[-1][0], states=states, **shared)
    low, value, high = sorted(draw(st.lists(NUMBERS, min_size=3, max_size=3, unique=True)))
    return Sample(
        value=value, range_min=low, range_max=high, unit="°C", intervals=((low, high),), **shared
    )


def test_closed_and_second_scales_read_back(tmp_path):
    scales = ((19, 21, ("°C", "Celsius")), (66, 70, ("°F",)))
    written = (
        Sample("a", "a", 20, unit="°C", intervals=((19, 21),), unit_intervals=scales),
        Sample("b", "b", 3, 0, 10, wraps=True),
        Sample("c", "c", 3, 0, 360, "°", wraps=False),
    )
    write_labels(tmp_path / "labels.csv", written)
    assert load_dataset(tmp_path).samples == written


def _spelling(name):
    return "".join(name.split())


@given(samples())
def test_labels_read_back_as_the_same_samples(tmp_path_factory, sample):
    path = tmp_path_factory.mktemp("set") / "labels.csv"
    write_labels(path, [sample])
    assert load_dataset(path).samples == (sample,)


def test_a_column_that_was_set_aside_does_not_come_back_as_a_field(tmp_path):
    first = loaded(tmp_path, "image,value,true\na.jpg,1,2", columns={"value": "true"})
    write_labels(tmp_path / "new.csv", first.samples)
    (sample,) = load_dataset(tmp_path / "new.csv").samples
    assert (sample.value, sample.extra) == (2, {"original_value": "1"})


def test_text_never_becomes_a_formula_and_numbers_stay_numbers():
    file = StringIO(newline="")
    write_csv(file, ["=h"], [["=1+1", "+A1", "-2+3", "@x", "\t=1", " =1", "-1.5", -2, None, "ok"]])
    header, cells = csv.reader(StringIO(file.getvalue()))
    assert header == ["'=h"]
    assert cells == ["'=1+1", "'+A1", "'-2+3", "'@x", "'\t=1", "' =1", "-1.5", "-2", "", "ok"]


def test_an_existing_file_is_not_overwritten(tmp_path):
    path = put(tmp_path / "labels.csv", "mine")
    with pytest.raises(InputError, match="already exists"):
        write_labels(path, [Sample("a", "a", 1)])
    assert path.read_text() == "mine"
