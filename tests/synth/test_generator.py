import subprocess
import sys
from collections import Counter
from random import Random

import numpy as np
import pint
import pytest
from click.testing import CliRunner
from PIL import Image

from dialmark.api import synth as api
from dialmark.api.synth import synth_data
from dialmark.cli.main import main
from dialmark.data.labels import load_dataset
from dialmark.errors import InputError
from dialmark.synth import builtin
from dialmark.synth.designs import DESIGNS, GROUPS
from dialmark.synth.disturbances import CONDITIONS
from dialmark.synth.generator import SynthOptions, draw, render
from dialmark.synth.instruments import scales


def files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    return synth_data(tmp_path_factory.mktemp("synth"), 96, 7, size=224, workers=1)


def test_the_default_mix_has_every_design_and_condition_and_no_bad_row(rendered):
    dataset = load_dataset(rendered)
    assert not dataset.bad_rows
    assert Counter(s.kind for s in dataset.samples) == {"continuous": 64, "discrete": 32}
    assert {s.extra["design"] for s in dataset.samples} == set(DESIGNS)
    assert {name for s in dataset.samples for name in s.conditions} == set(CONDITIONS)
    for sample in dataset.samples:
        assert (sample.extra["severity"] == "0") == (sample.conditions == ("normal",))
        assert bool(sample.question) == sample.extra["design"].startswith("dual")
        assert sample.state or sample.range_min <= sample.value <= sample.range_max
        with Image.open(dataset.photos[sample.id]) as photo:
            assert max(photo.size) == 224
            assert not photo.getexif()


def test_a_photo_depends_on_its_seed_and_index_only(rendered, tmp_path):
    # From a script without a main guard, with other workers, another hash seed and another count.
    script = tmp_path / "script.py"
    call = f"synth_data({str(tmp_path / 'again')!r}, 12, 7, size=224, workers=2)"
    script.write_text(f"from dialmark.api.synth import synth_data\n{call}\n")
    subprocess.run([sys.executable, script], check=True, timeout=120)
    assert len(again := files(tmp_path / "again" / "images")) == 12
    assert again.items() <= files(rendered / "images").items()
    assert load_dataset(tmp_path / "again").samples == load_dataset(rendered).samples[:12]

    other = files(synth_data(tmp_path / "other", 12, 8, size=224) / "images")
    assert not other.keys() & again.keys()
    assert not set(other.values()) & set(again.values())


def test_readings_and_states_are_spread_evenly():
    def labels(design):
        options = SynthOptions(3, (design,), ("normal",), size=64)
        return [render(options, index)[0] for index in range(60)]

    positions = [(s.value - s.range_min) / s.span for s in labels("non_linear")]
    assert np.histogram(positions, 6, (0, 1))[0] == pytest.approx([10] * 6, abs=2)
    assert Counter(s.state for s in labels("breaker")) == pytest.approx({"ON": 30, "OFF": 30}, 0.05)


def test_rpm_layouts_have_the_papers_ranges_and_ticks():
    drawn = [draw(DESIGNS[name], Random(0), 0.5, 64)[1].scale for name in GROUPS["rpm"]]
    layouts = Counter((scale.low, scale.high, scale.minor) for scale in drawn)
    assert layouts == {(0, 10, 0.2): 1, (0, 3, 0.1): 3, (0, 6, 0.2): 2}


def test_every_scale_has_a_tick_at_each_numeral_and_numerals_at_its_ends():
    tables = [table for name, table in vars(scales).items() if name.isupper() and name[0] != "_"]
    for scale in (row[0] if isinstance(row, tuple) else row for table in tables for row in table):
        numerals = scale.marks(scale.major)
        assert (numerals[0], numerals[-1]) == (scale.low, scale.high), scale
        assert set(numerals) <= set(scale.marks(scale.minor)), scale


@pytest.mark.parametrize("design", GROUPS["discrete"])
def test_states_differ_plainly_in_the_photo(design):
    (first, one, _), (second, other, _) = (
        draw(DESIGNS[design], Random(4), share, 320) for share in (0, 0.99)
    )
    assert one.states == other.states
    assert one.index != other.index
    change = np.abs(np.asarray(first, int) - np.asarray(second, int)).max(axis=2)
    assert (change > 40).sum() > 200


def test_a_lamp_labelled_on_is_the_brighter():
    drawn = [draw(DESIGNS["indicator"], Random(2), share, 224) for share in (0, 0.99)]
    light = {label.states[label.index][0]: np.mean(image) for image, label, _ in drawn}
    assert light["ON"] > light["OFF"]


def test_options_narrow_the_mix_whatever_their_order(tmp_path):
    options = {"count": 8, "size": 224, "severities": 3}
    one = synth_data(tmp_path / "one", designs="rpm, Knob", conditions="blur,low-light", **options)
    two = synth_data(
        tmp_path / "two", designs=["knob", "rpm"], conditions=["low_light", "blur"], **options
    )
    assert files(one) == files(two)
    samples = load_dataset(one).samples
    assert {s.extra["design"] for s in samples} == {"knob", *GROUPS["rpm"]}
    assert {(*s.conditions, s.extra["severity"]) for s in samples} == {
        ("blur", "3"),
        ("low_light", "3"),
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"designs": "clock"}, "no design 'clock'. Choose from dial"),
        ({"conditions": ","}, "No condition was named"),
        ({"severities": [4]}, "no severity '4'"),
        ({"count": 0}, "--count must be from 1"),
        ({"size": 100_000}, "--size must be from 224 to 2,048"),
        ({"workers": 0}, "--workers"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        synth_data(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_users_files_are_left_alone(tmp_path):
    (tmp_path / "labels.csv").write_text("mine")
    for out in (tmp_path, tmp_path / "labels.csv"):
        with pytest.raises(InputError, match="not an empty folder"):
            synth_data(out, 1)
    assert list(files(tmp_path).values()) == [b"mine"]


def test_the_same_call_works_after_an_interruption(tmp_path, monkeypatch):
    render_jpeg = api.render_jpeg

    def interrupted(options, index):
        if index == 2:
            raise KeyboardInterrupt
        return render_jpeg(options, index)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(api, "render_jpeg", interrupted)
        synth_data(tmp_path, 3, size=224)
    assert len(load_dataset(synth_data(tmp_path, 3, size=224)).samples) == 3


def test_the_command_renders_and_its_help_names_every_choice(tmp_path):
    arguments = ["--out", str(tmp_path), "--count", "2", "--seed", "5", "--conditions", "clean"]
    result = CliRunner().invoke(main, ["data", "synth", *arguments])
    assert result.exit_code == 0, result.output
    assert [s.id for s in load_dataset(tmp_path).samples] == ["s5-00000", "s5-00001"]
    manual = CliRunner().invoke(main, ["data", "synth", "--help"]).output
    names = {*DESIGNS, *GROUPS, *CONDITIONS} - set(GROUPS["rpm"])
    assert [name for name in names if name not in manual] == []


def test_the_builtin_dataset_is_rendered_once_and_mended(tmp_path, monkeypatch):
    monkeypatch.setattr(builtin, "user_cache_path", lambda name: tmp_path)
    folder = builtin.builtin_dataset()
    dataset = load_dataset(folder)
    assert dataset.name == "builtin"
    assert Counter(s.kind for s in dataset.samples) == {"continuous": 32, "discrete": 16}
    assert not any(s.id.startswith(f"s{SynthOptions().seed}-") for s in dataset.samples)

    monkeypatch.setattr(builtin, "COUNT", 2)
    written = (folder / "labels.csv").stat().st_mtime_ns
    assert builtin.builtin_dataset() == folder
    assert (folder / "labels.csv").stat().st_mtime_ns == written

    first = min(dataset.photos.values()).read_bytes()
    for photo in dataset.photos.values():
        photo.unlink()
    assert min(load_dataset(builtin.builtin_dataset()).photos.values()).read_bytes() == first

    monkeypatch.setattr(builtin, "_generator_digest", lambda: "changed")
    assert builtin.builtin_dataset() != folder


def test_both_scales_of_a_dual_gauge_show_the_same_quantity():
    quantity = pint.UnitRegistry().Quantity
    for outer, inner in scales.TWO_UNITS:
        ends = [quantity(end, outer.unit).m_as(inner.unit) for end in (outer.low, outer.high)]
        assert ends == pytest.approx([inner.low, inner.high], abs=0.005)
