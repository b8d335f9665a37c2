"""Panel meters, whose pointers swing through 90°."""

from dataclasses import replace
from random import Random

import numpy as np

from dialmark.synth.drawing.canvas import Canvas, bevel, ridge
from dialmark.synth.drawing.materials import (
    BAKELITE,
    BLACK,
    GREY_PLASTIC,
    IVORY,
    RUBBER,
    STEEL,
    Material,
)
from dialmark.synth.drawing.shapes import Point, band, rectangle, rounded
from dialmark.synth.instruments import scales
from dialmark.synth.instruments.faces import (
    Arc,
    Face,
    other_numbers,
    pointer,
    print_scale,
    print_zones,
    random_face,
    small_print,
)
from dialmark.synth.instruments.fittings import inner_shadow, screw, side_wall, sticker
from dialmark.synth.instruments.labels import GaugeLabel, on_either_scale
from dialmark.synth.instruments.scales import Scale

WIDE, SQUARE = (1.25, 1.02), (1.05, 1.05)


def panel_meter(canvas: Canvas, rng: Random, share: float) -> GaugeLabel:
    return wide_meter(canvas, rng, share, rng.choice([*scales.ELECTRIC, *scales.CENTRE_ZERO]))


def square_meter(canvas: Canvas, rng: Random, share: float) -> GaugeLabel:
    return _corner_meter(canvas, rng, share, rng.choice(scales.ELECTRIC))


def non_linear(canvas: Canvas, rng: Random, share: float) -> GaugeLabel:
    draw = rng.choice([wide_meter, _corner_meter])
    return draw(canvas, rng, share, rng.choice(scales.NON_LINEAR))


def wide_meter(canvas: Canvas, rng: Random, share: float, scale: Scale) -> GaugeLabel:
    """Draw a meter whose pivot is at the bottom, in the middle."""
    value = scale.value_at(share)
    face, case = _open_case(canvas, rng, WIDE)
    face = replace(face, turned_numerals=rng.random() < 0.5)
    pivot = canvas.at(0, 0.6)
    arc = Arc(scale, 1.1, -45, 90, outward=True)
    if rng.random() < 0.25:
        print_zones(pivot, rng, arc, -0.05)
    elif rng.random() < 0.25:
        pivot.fill((150, 156, 162), band(1, 1.06, -45, 45))  # the mirror against parallax
    print_scale(pivot, face, arc, value, rng.uniform(0.06, 0.08))
    face.write(canvas.at(0, -0.12), scale.unit, rng.uniform(0.17, 0.24), protect=True)
    face.write(canvas.at(0.8, 0.24), small_print(rng), 0.055)
    face.write(canvas.at(-0.82, 0.24), rng.choice(["DC", "AC 50 Hz", "IEC 60051"]), 0.055)
    pointer(pivot.at(angle=arc.angle(value)), rng, face, 1.2, slim=True)
    _close_wide_case(canvas, rng, case, scale)
    return GaugeLabel(scale, value)


def dual_range(canvas: Canvas, rng: Random, share: float) -> GaugeLabel:
    upper, lower = rng.choice(scales.TWO_RANGES)
    reading = on_either_scale(rng, share, upper=upper, lower=lower)
    face, case = _open_case(canvas, rng, WIDE)
    face = replace(face, baseline=True, numeral_height=0.1)
    pivot = canvas.at(0, 0.6)
    for arc in (Arc(upper, 1.13, -45, 90, outward=True), Arc(lower, 1.11, -45, 90)):
        print_scale(pivot, face, arc, arc.scale.value_at(reading.travel), 0.055)
    face.write(canvas.at(0, 0.06), upper.unit, 0.17, protect=True)
    pointer(pivot.at(angle=-45 + 90 * reading.travel), rng, face, 1.22, slim=True)
    _close_wide_case(canvas, rng, case, upper)
    return reading


def _corner_meter(canvas: Canvas, rng: Random, share: float, scale: Scale) -> GaugeLabel:
    """Draw a square switchboard meter, with its pivot in the lower right corner."""
    value = scale.value_at(share)
    face, case = _open_case(canvas, rng, SQUARE)
    pivot = canvas.at(0.6, 0.6)
    arc = Arc(scale, 1.36, -90, 90)
    if rng.random() < 0.2:
        print_zones(pivot, rng, arc, -0.04)
    print_scale(pivot, replace(face, numeral_height=1.15 * face.numeral_height), arc, value, 0.075)
    face.write(canvas.at(-0.64, -0.68), scale.unit, 0.21, protect=True)
    face.write(canvas.at(-0.45, 0.8), small_print(rng), 0.06)
    pointer(pivot.at(angle=arc.angle(value)), rng, face, 1.31, slim=True)
    cover = rng.choice([case, Material(face.paper, 0.1)])
    place = canvas.at(0.7, 0.7)
    place.shadow(rounded(0.27, 0.27, 0.2), 0.03)
    place.solid(cover, 0.27, 0.27, 0.2, bevel(0.025))
    screw(pivot.at(0.05, 0.05), rng, 0.065, cover)
    _close_case(canvas, rng, case, SQUARE)
    return GaugeLabel(scale, value)


def _open_case(canvas: Canvas, rng: Random, half: Point) -> tuple[Face, Material]:
    case = rng.choice([BAKELITE, BAKELITE, BAKELITE, RUBBER, GREY_PLASTIC, IVORY, STEEL])
    side_wall(canvas, case, half, 0.1, 0.2)
    face = random_face(rng)
    canvas.fill(face.paper, rounded(half[0] - 0.03, half[1] - 0.03, 0.1))
    return face, case


def _close_wide_case(canvas: Canvas, rng: Random, case: Material, scale: Scale) -> None:
    half_width = WIDE[0] - 0.04
    cover = canvas.at(0, 0.69)
    cover.shadow(rectangle(-half_width, -0.31, half_width, 0), 0.03)
    cover.solid(case, half_width, 0.3, 0.03, bevel(0.03))
    if rng.random() < 0.4:
        ribs = [rectangle(-1.15, y, 1.15, y + 0.018) for y in np.arange(-0.22, 0.24, 0.055)]
        cover.fill(BLACK, *ribs, opacity=0.3)
    cover.round(case, 0.13, ridge(0.04))
    screw(cover, rng, 0.075, rng.choice([case, STEEL]))
    if rng.random() < 0.4:
        sticker(cover.at(rng.choice([-0.66, 0.66])), rng, other_numbers(rng, scale), 0.38)
    _close_case(canvas, rng, case, WIDE)


def _close_case(canvas: Canvas, rng: Random, case: Material, half: Point) -> None:
    width = rng.uniform(0.07, 0.12)
    x, y = half[0] - width, half[1] - width
    frame = rounded(x + 0.04, y + 0.04, 0.05)
    inner_shadow(canvas, frame, rounded(x - 0.02, y - 0.02, 0.05), rng.uniform(0.02, 0.06))
    left, slant = rng.uniform(-x, 0.1), rng.uniform(0.1, 0.4)
    sheen = np.array([(left + slant, -y), (left + slant + 0.45, -y), (left + 0.45, y), (left, y)])
    canvas.fill((236, 243, 255), sheen, opacity=rng.uniform(0.03, 0.16), blur=0.05)
    profile = ((0, 0.9), (0.25 * width, 0.1), (0.7 * width, 0), (width, -0.8))
    canvas.solid(case, *half, width + 0.01, profile, hollow=True)
