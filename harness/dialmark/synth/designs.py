"""The designs of instrument that the generator draws, and how often."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random

from dialmark.synth import dials, meters
from dialmark.synth.canvas import Canvas
from dialmark.synth.labels import Reading, State
from dialmark.synth.scales import Scale
from dialmark.synth.shapes import Point


@dataclass(frozen=True)
class Design:
    # Draws the reading or state that lies a given share of the way through all possible ones.
    draw: Callable[[Canvas, Random, float], Reading | State]
    weight: int
    groups: tuple[str, ...]
    extent: Point  # half the width and height that must be in the picture
    on_panel: bool = True


def _round(draw: Callable[..., Reading], weight: int, *groups: str) -> Design:
    return Design(draw, weight, ("continuous", *groups), (1.12, 1.12), on_panel=False)


def _meter(draw: Callable[..., Reading], weight: int, *groups: str) -> Design:
    return Design(draw, weight, ("continuous", "meter", *groups), (1.28, 1.08))


def _rpm(draw: Callable[..., Reading], type: str, unit: str, high: int) -> Callable[..., Reading]:
    """RPM-10K's paper gives each layout's range and tick size. The rest is our choice."""
    major, minor = {10: (2, 0.2), 6: (1, 0.2), 3: (0.5, 0.1)}[high]
    return partial(draw, scale=Scale(type, unit, 0, high, major, minor))


DESIGNS = {
    "dial": _round(dials.dial, 7, "round"),
    "dual_scale": _round(dials.dual_scale, 2, "round"),
    "below_zero": _round(dials.below_zero, 2, "round"),
    "panel_meter": _meter(meters.panel_meter, 4),
    "square_meter": _meter(meters.square_meter, 3),
    "non_linear": _meter(meters.non_linear, 2),
    "dual_range": _meter(meters.dual_range, 1),
    "rpm_1": _round(_rpm(dials.round_dial, "pressure", "MPa", 10), 1, "round", "rpm"),
    "rpm_2": _round(_rpm(dials.round_meter, "current", "mA", 3), 1, "meter", "rpm"),
    "rpm_3": _round(_rpm(dials.round_dial, "pressure", "bar", 3), 1, "round", "rpm"),
    "rpm_4": _meter(_rpm(meters.wide_meter, "current", "A", 3), 1, "rpm"),
    "rpm_5": _round(_rpm(dials.round_meter, "current", "mA", 6), 1, "meter", "rpm"),
    "rpm_6": _round(_rpm(dials.round_dial, "pressure", "bar", 6), 1, "round", "rpm"),
}

GROUPS = {
    group: [name for name, design in DESIGNS.items() if group in design.groups]
    for design in DESIGNS.values()
    for group in design.groups
}
