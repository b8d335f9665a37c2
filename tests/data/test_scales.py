"""Scales that close on themselves, and dials with two scales, from the label to the judgement."""

import json

import pandas as pd
import pytest

import dialmark
from dialmark import Rules
from dialmark.data.labels import load_dataset
from dialmark.data.samples import Sample
from dialmark.scoring import score_results
from dialmark.scoring.judge import judge_result
from dialmark.store.files import digest
from dialmark.toolkit import Example, Examples
from support.datasets import encoded, loaded, scene
from support.scoring import gauge, result


def judged(dataset, reply, **rules):
    (found,) = judge_result(result(dataset.samples, [reply]), Rules(**rules))
    return found


def label(folder, cells):
    return loaded(folder, f"image,value,unit,range,type,wraps\na.jpg,{cells}")


@pytest.mark.parametrize(
    ("cells", "reply", "error", "correct"),
    [
        ("359,°,0-360,,", "1°", 2, True),
        ("1,deg,0-359,wind direction,", "359", -2, True),
        ("179,°,-180-180,angle,", "-179", 2, True),
        ("270,°,0-360,compass,", "-90°", 0, True),
        ("0,,,Compass,", "360", 0, True),
        ("1,°,,compass,", "359", -2, True),
        ("350,°,,compass,", "340", -10, False),
        ("10,mil,0-6400,compass,", "6390", -20, True),
        ("0,,0-10,water_meter,", "9.95", -0.05, True),
        ("9.9,x0.001 m³,0-10,water meter,", "0.3", 0.4, False),
        ("99.5,mm,0-100,dial indicator,yes", "0", 0.5, True),
        ("0,bar,0-10,pressure,", "9.95", 9.95, False),
        ("0,,0-10,,", "9.95", 9.95, False),
        ("0,L/min,0-10,water meter,", "9.95", 9.95, False),
        ("0,bar,0-10,water meter,", "9.95", 9.95, False),
        ("1,°C,0-360,,", "359", 358, False),
        ("1,°,0-360,oven thermometer,", "359", 358, False),
        ("1,°,0-180,protractor,", "179", 178, False),
        ("1,°,0-360,compass,no", "359", 358, False),
    ],
)
def test_only_a_closed_scale_is_judged_the_short_way_round(tmp_path, cells, reply, error, correct):
    found = judged(label(tmp_path, cells), reply)
    assert (found.status, found.error, found.correct) == ("ok", pytest.approx(error), correct)


@pytest.mark.parametrize(
    ("cells", "reply"), [("5,,0-10,,yes", "45"), ("40,°,,compass,", "400"), ("0,°,360,,", "720")]
)
def test_a_reading_far_off_a_closed_scale_does_not_come_round_again(tmp_path, cells, reply):
    assert judged(label(tmp_path, cells), reply).status == "out_of_range"
    assert not judged(label(tmp_path, cells), reply, gate="off").correct


@pytest.mark.parametrize(
    ("cells", "reply", "cause"),
    [("0.1", "9.85", "near_miss"), ("9.8", "0", "round_number"), ("3", "7", "backwards")],
)
def test_causes_on_a_closed_scale(tmp_path, cells, reply, cause):
    assert judged(label(tmp_path, f"{cells},,0-10,,yes"), reply).cause == cause


def test_dialbench_rules_never_wrap(tmp_path):
    found = judged(label(tmp_path, "359,°,360,compass,yes"), "1", name="dialbench")
    assert (found.error, found.correct) == (-358, False)


def test_a_training_run_keeps_its_hash_unless_a_newer_field_is_set():
    def hash(**more):
        sample = Sample("a", "a.jpg", 4.0, 0.0, 10.0, "bar", type="compass", **more)
        return Examples("d", (Example(sample, b"", "photo", ""),), ()).hash

    first = ["a", "", 4.0, 0.0, 10.0, "bar", [], None, [], "compass", [], *[None] * 5, {}, ""]
    assert hash() == digest([["photo", first]], [])
    assert len({hash(), hash(wraps=True), hash(wraps=False)}) == 3


def measurebench(folder, evaluator, split="real_world"):
    row = {
        "question_id": f"{split}_1",
        "image": {"bytes": encoded(scene(1)), "path": None},
        "evaluator_kwargs": json.dumps(evaluator),
    }
    pd.DataFrame([row]).to_parquet(folder / f"{split}-00000-of-00001.parquet")
    return load_dataset(folder)


TWO_SCALES = {"intervals": [[1.5, 1.7], [24, 27]], "units": [["bar"], ["psi", "lbf/in2"]]}
TWO_DIALS = {"intervals": [[19, 21], [40, 44]], "units": [["°C"], ["%"]]}
ONE_NAME_EACH = {"intervals": [[19, 21], [40, 44]], "units": ["°C", "%"]}


@pytest.mark.parametrize(
    ("evaluator", "reply", "correct", "as_written"),
    [
        (TWO_SCALES, "1.6 bar", True, True),
        (TWO_SCALES, "26.5 psi", True, True),  # which is 1.83 bar
        (TWO_SCALES, "23 psi", False, False),  # though that is 1.59 bar
        (TWO_SCALES, "25 bar", False, False),
        (TWO_SCALES, "1.6 psi", False, False),
        (TWO_SCALES, "160 kPa", True, False),
        (TWO_SCALES, "1.6", True, False),
        (TWO_DIALS, "42%", True, True),
        (TWO_DIALS, "20%", False, False),
        (ONE_NAME_EACH, "42%", True, True),
        (ONE_NAME_EACH, "42 °C", False, False),
        ({"intervals": [[1, 2], [5, 6]], "units": []}, "6", True, True),
    ],
)
def test_any_listed_pair_of_interval_and_unit_counts(
    tmp_path, evaluator, reply, correct, as_written
):
    dataset = measurebench(tmp_path, evaluator)
    found = judged(dataset, reply)
    assert (found.status, found.correct, found.in_interval) == ("ok", correct, correct)
    assert judged(dataset, reply, units="as-written").correct == as_written


def test_real_and_synthetic_photos_are_pooled_only_on_request(tmp_path, caplog):
    measurebench(tmp_path, TWO_SCALES)
    dataset = measurebench(tmp_path, TWO_DIALS, "synthetic_test")
    assert [sample.id for sample in dataset.samples] == ["real_world_1"]
    assert dataset.name.endswith("/real_world") and "synthetic_test" in caplog.text
    assert len(load_dataset(tmp_path, split="all").samples) == 2


def test_second_scales_survive_the_output_folder(tmp_path, run):
    measurebench(tmp_path, TWO_DIALS)
    done = run(lambda photo, prompt: "42%", dataset=tmp_path)
    assert dialmark.score(done.out).samples()["correct"].tolist() == [True]


def test_the_ensemble_and_the_constant_go_round_a_closed_scale():
    labels = [359, 1, 0, 358.5, 1.5] * 2 + [90] * 7
    samples = [gauge(n, label, 0, 360, "°") for n, label in enumerate(labels)]
    (board,) = score_results([result(samples, ["359"] * 17, ["1"] * 17)]).boards
    assert {judged.value for judged in board.ensembles[0].judged} == {0}
    assert board.constant.headline == 10 / 17


def test_the_ensemble_takes_no_mean_of_two_scales():
    accepted = ((4, 6, ("V",)), (45, 55, ("mA",)))
    sample = gauge(0, 5, None, None, "V", intervals=((4, 6),), unit_intervals=accepted)
    (board,) = score_results([result([sample], ["5 V"], ["48 mA"], ["52 mA"])]).boards
    (merged,) = board.ensembles[0].judged
    assert (merged.value, merged.sample.unit, merged.correct) == (50, "mA", True)
