"""Scales with the ranges, units and divisions that instrument makers use."""

import math
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Scale:
    type: str
    unit: str
    low: float
    high: float
    major: float  # between numerals
    minor: float  # between ticks
    curve: float = 0  # from -1 to 1: above 0 the low end is crowded, below 0 the high end

    @property
    def span(self) -> float:
        return self.high - self.low

    def value_at(self, share: float) -> float:
        """Return the value that far through the range, in no more digits than can be seen."""
        digits = math.ceil(-math.log10(self.span / 500))
        return round(self.low + share * self.span, digits) + 0.0  # never -0.0

    def travel(self, value: float) -> float:
        """Return how far along the scale a value lies, from 0 to 1."""
        share = (value - self.low) / self.span
        return share - self.curve * share * (1 - share)

    def marks(self, step: float) -> list[float]:
        """Return the multiples of `step` on the scale."""
        first, last = math.ceil(self.low / step - 1e-6), math.floor(self.high / step + 1e-6)
        return [round(count * step, 6) for count in range(first, last + 1)]


def _scales(type: str, unit: str, *ranges: tuple[float, float, float, float]) -> list[Scale]:
    return [Scale(type, unit, *numbers) for numbers in ranges]


PRESSURE = [
    *_scales("pressure", "bar", (0, 1, 0.2, 0.02), (0, 2.5, 0.5, 0.05), (0, 4, 1, 0.1)),
    *_scales("pressure", "bar", (0, 10, 2, 0.2), (0, 16, 2, 0.5), (0, 25, 5, 0.5)),
    *_scales("pressure", "bar", (0, 60, 10, 2), (0, 250, 50, 5), (0, 400, 100, 10)),
    *_scales("pressure", "MPa", (0, 0.6, 0.1, 0.02), (0, 1, 0.2, 0.02), (0, 1.6, 0.4, 0.05)),
    *_scales("pressure", "MPa", (0, 2.5, 0.5, 0.05), (0, 25, 5, 0.5), (0, 40, 10, 1)),
    *_scales("pressure", "psi", (0, 30, 5, 0.5), (0, 100, 10, 2), (0, 160, 20, 5)),
    *_scales("pressure", "psi", (0, 300, 50, 10), (0, 3000, 500, 100)),
    *_scales("pressure", "kPa", (0, 100, 20, 2), (0, 600, 100, 20)),
]
TEMPERATURE = [
    *_scales("temperature", "°C", (0, 60, 10, 1), (0, 100, 10, 2), (0, 120, 20, 2)),
    *_scales("temperature", "°C", (0, 160, 20, 2), (0, 200, 20, 5), (0, 300, 50, 5)),
    *_scales("temperature", "°C", (0, 500, 100, 10), (100, 600, 100, 10)),
    *_scales("temperature", "°F", (0, 250, 50, 5), (20, 240, 20, 4), (50, 550, 50, 10)),
]
BELOW_ZERO = [
    *_scales("pressure", "bar", (-1, 0, 0.2, 0.02), (-1, 1.5, 0.5, 0.05), (-1, 5, 1, 0.2)),
    *_scales("pressure", "MPa", (-0.1, 0, 0.02, 0.002), (-0.1, 0.5, 0.1, 0.02)),
    *_scales("pressure", "MPa", (-0.1, 0.9, 0.1, 0.02)),
    *_scales("pressure", "kPa", (-100, 0, 20, 2), (-100, 300, 50, 10)),
    *_scales("pressure", "inHg", (-30, 0, 5, 0.5)),
    *_scales("temperature", "°C", (-40, 60, 10, 2), (-30, 50, 10, 1), (-20, 120, 20, 2)),
    *_scales("temperature", "°F", (-40, 120, 20, 2)),
]
GAS_DENSITY = [
    *_scales("pressure", "MPa", (-0.1, 0.9, 0.1, 0.02), (0, 1, 0.2, 0.02)),
    *_scales("pressure", "bar", (-1, 9, 1, 0.2)),
]
ELECTRIC = [
    *_scales("current", "A", (0, 1, 0.2, 0.02), (0, 5, 1, 0.1), (0, 10, 2, 0.5), (0, 30, 10, 1)),
    *_scales("current", "A", (0, 50, 10, 2), (0, 100, 20, 5), (0, 200, 50, 5), (0, 800, 200, 20)),
    *_scales("current", "mA", (0, 20, 5, 0.5), (0, 100, 20, 2), (0, 500, 100, 20)),
    *_scales("voltage", "V", (0, 10, 2, 0.2), (0, 15, 5, 0.5), (0, 30, 10, 1), (0, 50, 10, 1)),
    *_scales("voltage", "V", (0, 150, 50, 5), (0, 300, 100, 10), (0, 500, 100, 20)),
    *_scales("voltage", "kV", (0, 12, 3, 0.5)),
]
CENTRE_ZERO = [
    *_scales("current", "A", (-30, 30, 10, 2), (-100, 100, 50, 5)),
    *_scales("voltage", "V", (-15, 15, 5, 1)),
]
NON_LINEAR = [
    replace(scale, curve=curve)
    for scale in ELECTRIC
    for curve in (-0.55, 0.55)
    if scale.span / scale.major >= 4 and scale.span / scale.minor <= 40
]
SET_POINTS = [
    *_scales("temperature", "°C", (0, 40, 10, 1), (30, 110, 10, 5), (50, 300, 50, 10)),
    *_scales("voltage", "V", (0, 10, 1, 0.5), (0, 30, 5, 1), (0, 250, 50, 10)),
    *_scales("current", "A", (0, 5, 1, 0.2), (20, 200, 20, 10)),
]
LEVELS = [
    *_scales("level", "%", (0, 100, 20, 2), (0, 100, 10, 5)),
    *_scales("level", "cm", (0, 50, 10, 1), (0, 80, 10, 2), (-30, 30, 10, 2)),
    *_scales("level", "L", (0, 200, 50, 5), (0, 1000, 200, 20)),
]


def _scale_pair(
    first: Scale, unit: str, factor: float, major: float, minor: float, offset: float = 0
) -> tuple[Scale, Scale]:
    low, high = (round(end * factor + offset, 2) for end in (first.low, first.high))
    return first, Scale(first.type, unit, low, high, major, minor)


_PSI_PER_BAR = 14.50377
TWO_UNITS = [
    _scale_pair(Scale("pressure", "bar", 0, 4, 1, 0.1), "psi", _PSI_PER_BAR, 10, 2),
    _scale_pair(Scale("pressure", "bar", 0, 10, 2, 0.2), "psi", _PSI_PER_BAR, 20, 5),
    _scale_pair(Scale("pressure", "bar", 0, 25, 5, 0.5), "psi", _PSI_PER_BAR, 50, 10),
    _scale_pair(Scale("pressure", "MPa", 0, 1.6, 0.4, 0.05), "psi", 10 * _PSI_PER_BAR, 50, 10),
    _scale_pair(Scale("pressure", "psi", 0, 100, 20, 2), "kPa", 100 / _PSI_PER_BAR, 100, 20),
    _scale_pair(Scale("pressure", "psi", 0, 300, 50, 10), "bar", 1 / _PSI_PER_BAR, 5, 0.5),
    _scale_pair(Scale("temperature", "°C", 0, 120, 20, 2), "°F", 1.8, 40, 5, offset=32),
    _scale_pair(Scale("temperature", "°C", -20, 60, 10, 2), "°F", 1.8, 20, 4, offset=32),
]
TWO_RANGES = [
    _scale_pair(Scale("voltage", "V", 0, 15, 5, 0.5), "V", 0.2, 1, 0.1),
    _scale_pair(Scale("voltage", "V", 0, 250, 50, 5), "V", 0.2, 10, 2),
    _scale_pair(Scale("current", "A", 0, 3, 1, 0.1), "A", 0.2, 0.2, 0.02),
    _scale_pair(Scale("current", "mA", 0, 100, 20, 2), "mA", 0.25, 5, 1),
]
