"""What a row's cells mean, and what makes it a bad one."""

import pytest

from dialmark.errors import InputError
from support.datasets import loaded


def one(folder, **cells):
    line = ",".join(f'"{cell}"' for cell in cells.values())
    return loaded(folder, f"image,{','.join(cells)}\na.jpg,{line}\n")


@pytest.mark.parametrize(
    ("written", "value", "unit"),
    [
        ("0,450", 0.45, None),
        ("1.250", 1.25, None),
        ("1,250.5", 1250.5, None),
        ("1.250,5", 1250.5, None),
        ("1,250,000", 1_250_000, None),
        ("1 250", 1250, None),
        ("12\u00a0500,5", 12500.5, None),
        ("-.5", -0.5, None),
        ("1E-03", 0.001, None),
        ("４.２", 4.2, None),
        ("67%", 67, "%"),
        ("~2 kgf/cm2", 2, "kgf/cm2"),
        ("12 m³/h", 12, "m³/h"),
        ("30 mmH2O", 30, "mmH2O"),
        ("900 1/min", 900, "1/min"),
        ("12.5-", -12.5, None),
        ("2.4 x1000 r/min", 2.4, "x1000 r/min"),
        ("2.4×10³ rpm", 2.4, "×10³ rpm"),
        ("24 rpm x 100", 24, "rpm x 100"),
        ("3 x1000", 3, "x1000"),
        ("7 x0.001 m³", 7, "x0.001 m³"),
    ],
)
def test_a_value_as_written(tmp_path, written, value, unit):
    (sample,) = one(tmp_path, value=written).samples
    assert (sample.value, sample.unit, sample.raw_value) == (value, unit, written)


@pytest.mark.parametrize(
    ("written", "low", "high"),
    [
        ("6", 0, 6),
        ("0-3", 0, 3),
        ("-0.1-0.9", -0.1, 0.9),
        ("-1 - -0.05", -1, -0.05),
        ("0…1,6 bar", 0, 1.6),
        ("0bar~16bar", 0, 16),
        ("[0,10]", 0, 10),
        ("±50", -50, 50),
        ("0-8 x1000 r/min", 0, 8),
    ],
)
def test_a_range_in_one_cell(tmp_path, written, low, high):
    (sample,) = one(tmp_path, value=0, range=written).samples
    assert (sample.range_min, sample.range_max) == (low, high)


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ('image,value\na,"1,200"\nb,0.5', [1200, 0.5]),
        ('image,value\na,"1,200"\nb,"0,5"', [1.2, 0.5]),
        ("image;value\na;1,200", [1.2]),
        ("image;value\na;2.400\nb;1.300,25", [2400, 1300.25]),
        ("image;value\na;1.200\nb;0.5", [1.2, 0.5]),
    ],
)
def test_the_rest_of_the_file_settles_a_comma_or_a_point(tmp_path, content, values):
    assert [sample.value for sample in loaded(tmp_path, content).samples] == values


@pytest.mark.parametrize("content", ['image,value\na,"1,200"', "image;value\na;1.200\nb;0,5"])
def test_a_number_that_can_be_read_two_ways_is_not_guessed(tmp_path, content):
    (row,) = loaded(tmp_path, content).bad_rows
    assert row.origin == "labels.csv, row 2"
    assert "could be 1200 or 1.2" in row.problem


@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        ({"value": ""}, "no value"),
        ({"value": "broken"}, "no number"),
        ({"value": "NaN"}, "no number"),
        ({"value": "1e999"}, "not one number"),
        ({"value": "0.4-0.5"}, "2 numbers"),
        ({"value": "3 bar / 44 psi"}, "2 numbers"),
        ({"value": "100 200"}, "2 numbers"),
        ({"value": "0.4,0.5"}, "not one number"),
        ({"value": "(12.5)"}, "could be -12.5 or 12.5"),
        ({"value": "3 x 4"}, "2 numbers"),
        ({"value": "2 x1000 rpm", "unit": "rpm"}, "two units"),
        ({"value": 5, "wraps": "maybe"}, "neither yes nor no"),
        ({"value": 5, "wraps": "yes"}, "needs a range"),
        ({"value": "<5"}, "not a plain number"),
        ({"value": "10³"}, "not a plain number"),
        ({"value": 5, "range_min": 5, "range_max": 5}, "not below"),
        ({"value": 11.01, "range": 10}, "outside its range"),
        ({"value": "5 bar", "unit": "MPa"}, "two units"),
        ({"value": "5 mV", "unit": "MV"}, "two units"),
        ({"value": 0, "unit": 45}, "decimal comma"),
        ({"value": 5, "state": "ON"}, "both"),
        ({"state": "AUTO", "states": "ON|OFF"}, "not among"),
        ({"value": 5, "box": "1 2 3"}, "four numbers"),
        ({"value": 5, "box": "0.1 0.1 0.9 0.9"}, "fractions"),
        ({"value": 5, "box": "300 300 80 80"}, "not a width"),
    ],
)
def test_a_bad_row(tmp_path, cells, problem):
    dataset = one(tmp_path, **cells)
    assert dataset.samples == ()
    assert problem in dataset.bad_rows[0].problem


def test_a_value_exactly_a_tenth_outside_its_range_is_kept(tmp_path):
    assert one(tmp_path, value=0.33, range=0.3).bad_rows == ()


def test_all_faults_are_reported_at_once_and_the_rest_goes_on(tmp_path):
    lines = ["a.jpg,x,1 2", "", "b.jpg,0,45,1", "c.jpg,1,", "c.jpg,2,", ",3,", "Total,6,"]
    dataset = loaded(tmp_path, "\n".join(["image,value,box", *lines]))
    assert [(sample.id, sample.value) for sample in dataset.samples] == [("c.jpg", 1)]
    assert [row.origin[-1] for row in dataset.bad_rows] == ["2", "4", "6", "7", "8"]
    assert "no number" in dataset.bad_rows[0].problem
    assert "four numbers" in dataset.bad_rows[0].problem
    assert "row 5" in dataset.bad_rows[2].problem


@pytest.mark.parametrize(
    "content",
    [
        '[{"id": 1, "image": "a", "value": 1}, {"id": "1", "image": "b", "value": 2}]',
        '{"a.jpg": {"value": 1}, "a.jpg": {"value": 2}}',
        '[{"image": "a", "value": 1}, {"image": "b", "value": 2, "value": 3}]',
    ],
)
def test_json_never_overwrites_one_label_with_another(tmp_path, content):
    dataset = loaded(tmp_path, content, "labels.json")
    assert [sample.value for sample in dataset.samples] == [1]
    assert len(dataset.bad_rows) == 1


def test_one_photo_may_have_two_labels_with_their_own_ids(tmp_path):
    content = "image,id,value,box,question\na.jpg,l,1,0 0 50 50,Left?\na.jpg,r,2,50 0 99 50,Right?"
    dataset = loaded(tmp_path, content)
    assert [sample.box for sample in dataset.samples] == [(0, 0, 50, 50), (50, 0, 99, 50)]
    assert dataset.photos["l"] == dataset.photos["r"]


def test_a_state_goes_by_its_first_name(tmp_path):
    (sample,) = one(tmp_path, state="i", states="ON=I=1 | OFF=O").samples
    assert (sample.state, sample.states) == ("ON", (("ON", "I", "1"), ("OFF", "O")))


def test_missing_states_are_those_labelled_for_the_type_in_any_split(tmp_path):
    lines = ["a,ON,toggle,test", "b,OFF,Toggle,train", "c,on,toggle,test", "d,OPEN,valve,test"]
    samples = loaded(tmp_path, "\n".join(["image,state,type,split", *lines]), split="test").samples
    toggle = ("ON", (("OFF",), ("ON",)))
    assert [(s.state, s.states) for s in samples] == [toggle, toggle, ("OPEN", (("OPEN",),))]


def test_types_and_conditions_get_their_commonest_spelling(tmp_path):
    content = "image,value,type,conditions\na,1,Flow,Blur\nb,1,flow,blur\nc,1,flow,blur"
    samples = loaded(tmp_path, content).samples
    assert {(sample.type, sample.conditions) for sample in samples} == {("flow", ("blur",))}


def test_spaces_and_underscores_make_no_new_condition_but_a_sign_does(tmp_path):
    names = ["low_light", "Low Light", "low-light", "tilt 10", "tilt -10"]
    content = "image,value,conditions\n" + "\n".join(f"{n}.jpg,1,{c}" for n, c in enumerate(names))
    found = [sample.conditions[0] for sample in loaded(tmp_path, content).samples]
    assert found == ["low_light"] * 3 + ["tilt 10", "tilt -10"]


def test_an_id_or_a_group_that_is_a_path_names_no_private_folder(tmp_path):
    content = (
        "id,image,value,group\n"
        "/home/kim/a/1.jpg,1.jpg,1,C:\\Users\\kim\\a\\film.mp4\n"
        "/home/kim/b/1.jpg,2.jpg,1,C:\\Users\\kim\\b\\film.mp4\n"
        "/m/0fm3zh,3.jpg,1,\n"
    )
    found = [(sample.id, sample.group) for sample in loaded(tmp_path, content).samples]
    assert found == [("a/1.jpg", "a/film.mp4"), ("b/1.jpg", "b/film.mp4"), ("/m/0fm3zh", None)]


def test_a_unit_in_the_header(tmp_path):
    assert loaded(tmp_path, "Photo,Reading (MPa)\na.jpg,0.4").samples[0].unit == "MPa"


def test_columns_can_be_named(tmp_path):
    content = "Rundgang\nBild;Ablesung;Reading\na.jpg;4,5;checked"
    columns = {"image": "bild", "value": "Ablesung"}
    (sample,) = loaded(tmp_path, content, columns=columns).samples
    assert (sample.image, sample.value, sample.extra) == ("a.jpg", 4.5, {"reading": "checked"})
    with pytest.raises(InputError, match="no column 'wert'"):
        loaded(tmp_path, content, columns=columns | {"value": "Wert"})
    with pytest.raises(InputError, match="can't set 'wert'"):
        loaded(tmp_path, content, columns={"wert": "Ablesung"})


@pytest.mark.parametrize(
    "field", ["image", "id", "value", "unit", "state", "states", "type", "conditions", "box"]
)
def test_a_huge_cell_is_refused_and_not_repeated(tmp_path, field):
    cells = {"image": "a.jpg", "state" if field == "states" else "value": "1", field: "x" * 2**21}
    dataset = loaded(tmp_path, f"{','.join(cells)}\n{','.join(cells.values())}\n")
    (row,) = dataset.bad_rows
    assert "2,097,152 characters" in row.problem
    assert len(row.problem) < 500


def test_a_huge_header_is_not_repeated(tmp_path):
    with pytest.raises(InputError, match="no value") as error:
        loaded(tmp_path, f"image,{'x' * 2**21}\na.jpg,1")
    assert len(str(error.value)) < 500


def test_a_chosen_column_keeps_the_unit_in_its_header(tmp_path):
    dataset = loaded(tmp_path, "image,Druck (MPa)\na.jpg,0.4", columns={"value": "Druck (MPa)"})
    assert dataset.samples[0].unit == "MPa"
