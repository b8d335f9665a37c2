"""Read the unit, tell which scale it belongs to, and name the instrument's type by it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, compress

import numpy as np

from dialmark_backends.geometry.numerals import Numeral
from dialmark_backends.geometry.plane import from_view, length, turn
from dialmark_backends.geometry.readings import unwrap_angle, value_at
from dialmark_backends.geometry.scales import PrintedScale, find_scales
from dialmark_backends.geometry.words import Word


@dataclass(frozen=True)
class PrintedUnit:
    name: str
    type: str
    spelling: str  # a pattern for the ways that it is printed and misread
    size: float = 1.0  # in the type's first unit
    zero: float = 0.0
    multiplier: int = 1  # as in "×1000 rpm"

    def convert(self, values: np.ndarray, other: "PrintedUnit") -> np.ndarray:
        """Convert numerals in this unit to numerals in another."""
        amount = (values * self.multiplier - self.zero) * self.size
        return (amount / other.size + other.zero) / other.multiplier


UNITS = (
    PrintedUnit("kPa", "pressure", r"kpa"),
    PrintedUnit("MPa", "pressure", r"mp[aso]", 1000),
    PrintedUnit("bar", "pressure", r"bar[sg]?", 100),
    PrintedUnit("psi", "pressure", r"p\.?s\.?[il1]\.?g?|[l1i]bf?s?\.?(/|per)(in|sq).*", 6.894757),
    PrintedUnit("kgf/cm²", "pressure", r"k[gp]f?([/1l]?c.{0,3}|/.{1,3})", 98.0665),
    PrintedUnit("mbar", "pressure", r"mbar|millibars?", 0.1),
    PrintedUnit("hPa", "pressure", r"hpa", 0.1),
    PrintedUnit("Pa", "pressure", r"(?-i:Pa)|pascals?", 0.001),
    PrintedUnit("mmHg", "pressure", r"mm\.?hg", 0.133322),
    PrintedUnit("cmHg", "pressure", r"cm\.?hg", 1.33322),
    PrintedUnit("inHg", "pressure", r"[il]n\.?hg(vac)?", 3.386389),
    PrintedUnit("inH2O", "pressure", r"in\.?(h2[o0]|w\.?c)|inchesofwater", 0.249089),
    PrintedUnit("°C", "temperature", r"[°o'\"*]c|(?-i:C)°?|celsius|centigrade"),
    PrintedUnit("°F", "temperature", r"[°o'\"*]f|(?-i:F)°?|fahrenheit", 5 / 9, 32),
    PrintedUnit("A", "current", r"(?-i:A)|amps?|amp[eè]res?"),
    PrintedUnit("mA", "current", r"(?-i:mA)|milliamp(ere)?s?", 1e-3),
    PrintedUnit("µA", "current", r"[μu](?-i:A)|microamp(ere)?s?", 1e-6),
    PrintedUnit("kA", "current", r"k(?-i:A)", 1e3),
    PrintedUnit("V", "voltage", r"v|volts?"),
    PrintedUnit("mV", "voltage", r"(?-i:mV)|millivolts?", 1e-3),
    PrintedUnit("kV", "voltage", r"kv|kilovolts?", 1e3),
    PrintedUnit("kW", "power", r"kw|kilowatts?"),
    PrintedUnit("Hz", "frequency", r"hz|hertz"),
    PrintedUnit("km/h", "speed", r"km/h"),
    PrintedUnit("mph", "speed", r"mph", 1.609344),
    PrintedUnit("rpm", "rotation", r"r\.?p\.?m|r/min"),
    PrintedUnit("kg", "weight", r"kg|kilograms?"),
    PrintedUnit("lb", "weight", r"lbs?|pounds", 0.453592),
    PrintedUnit("L/min", "flow", r"l/min|lpm"),
    PrintedUnit("%RH", "humidity", r"%rh|rh%"),
)
BY_NAME = {unit.name: unit for unit in UNITS}
# Dials print these together so often that two scales' ratio names a unit whose print is unread.
# The first two need neither to be read.
USUAL_PAIRS = (("°C", "°F"), ("bar", "psi"), ("MPa", "psi"), ("kPa", "psi"), ("MPa", "bar"))
MIN_DEGREES = 10  # a shorter scale is no thermometer's, whatever looks like a C or an F
MULTIPLIER = re.compile(r"[x×] ?(10{1,3})(?!\d)|(?<!\d)(10{1,3}) ?[x×]", re.IGNORECASE)
CURRENT_KIND = re.compile(r"^[AD]\.?C\.?(?=.)|(?<=.)[AD]\.?C\.?$")


def units_in(text: str) -> list[PrintedUnit]:
    """Return the units that a line names, except those in a quantity such as "max 250 V"."""
    times = MULTIPLIER.search(text)
    text = MULTIPLIER.sub("", text)
    whole = CURRENT_KIND.sub("", text.replace(" ", "")).strip("()[]-_~.,")
    if unit := _unit_spelled_as(whole):
        return [replace(unit, multiplier=int(times[1] or times[2])) if times else unit]
    remark = re.sub(r"(?<![A-Za-z])\d[\d.]*\W*[A-Za-z]+", " ", text)
    parts = re.findall(r"k[gp]f?/cm|lbf?/in|°[CF]|[A-Za-z]{3,}", remark, re.IGNORECASE)
    return [unit for part in parts if (unit := _unit_spelled_as(part))]


def _unit_spelled_as(text: str) -> PrintedUnit | None:
    return next((unit for unit in UNITS if re.fullmatch(unit.spelling, text, re.IGNORECASE)), None)


def printed_units(words: Sequence[Word], scale: PrintedScale) -> list[PrintedUnit]:
    """Return the units on the dial, the most prominent first."""
    height = np.median([numeral.word.box.height for numeral in scale.numerals])
    spelled = [word for word in words if _is_spelled_out(word)]
    taken = [word.box for word in spelled] + [numeral.word.box for numeral in scale.numerals]
    # Any mark can pass for a letter, so a lone one must be clear, large, upright and off the scale.
    letters = [
        word
        for word in words
        if word.confidence > 0.85
        and word.box.height > (0.7 if np.ptp(scale.angles) < 150 else 0.9) * height
        and np.abs(length(from_view(word.box.centre)) - [1, scale.radius]).min() > 0.12
        and abs(turn(word.box.tilt)) < 35
        and not any(box.holds(word.box.centre) for box in taken)
    ]
    ranked = sorted(spelled + letters, key=_prominence, reverse=True)
    units = list(dict.fromkeys(unit for word in ranked for unit in units_in(word.text)))
    if any(unit.type == "pressure" for unit in units):
        units = [unit for unit in units if unit.type == "pressure"]
    if np.ptp(scale.values) < MIN_DEGREES:
        units = [unit for unit in units if unit.type != "temperature"]
    for times in filter(None, (MULTIPLIER.fullmatch(word.text) for word in words)):
        if len(units) == 1:  # a multiplier on a line of its own
            return [replace(units[0], multiplier=int(times[1] or times[2]))]
    return units


def _prominence(word: Word) -> float:
    """Score large print near the pivot highest. Distant print may be another instrument's."""
    distance = max(float(length(from_view(word.box.centre))), 1)
    return word.confidence * word.box.height * (1 if _is_spelled_out(word) else 0.7) / distance


def _is_spelled_out(word: Word) -> bool:
    return word.confidence > 0.6 and len(word.text.strip("()[]-_~., ")) > 1


def agreement(
    scale: PrintedScale, unit: PrintedUnit, off_scale: Sequence[Numeral], other: PrintedUnit
) -> float:
    """Count, by confidence, the numerals off the scale that match it if read in `other`."""
    angles = unwrap_angle(np.array([numeral.angle for numeral in off_scale]), scale.angles)
    expected = np.array([value_at(angle, scale.angles, scale.values) for angle in angles])
    converted = other.convert(np.array([numeral.value for numeral in off_scale]), unit)
    from_zero = np.abs(expected - other.convert(np.zeros(1), unit))  # at zero, any two units agree
    agree = np.abs(expected - converted) < np.minimum(0.035 * np.ptp(scale.values), 0.2 * from_zero)
    by_value = {numeral.value: numeral.confidence for numeral in compress(off_scale, agree)}
    return sum(by_value.values())


def possible_pairs(printed: Sequence[PrintedUnit]) -> list[tuple[PrintedUnit, PrintedUnit]]:
    """Return the units that two scales on this dial could have, in either order."""
    pairs = [pair for pair in combinations(printed, 2) if pair[0].type == pair[1].type]
    usual = [(BY_NAME[one], BY_NAME[other]) for one, other in USUAL_PAIRS]
    pairs += [pair for pair in usual if set(pair) & set(printed)] if printed else usual[:2]
    return pairs + [(other, one) for one, other in pairs]


def unit_of(
    scale: PrintedScale, numerals: Sequence[Numeral], printed: Sequence[PrintedUnit]
) -> PrintedUnit | None:
    """Return the scale's unit, or None where there is doubt: a wrong unit is worse than none."""
    off_scale = scale.numerals_off_scale(numerals)
    pairs = possible_pairs(printed)
    matches = [agreement(scale, unit, off_scale, other) for unit, other in pairs]
    evidence = [
        count - 0.8 - 0.9 * len({*pair} - {*printed})
        for pair, count in zip(pairs, matches, strict=True)
    ]
    if max(evidence, default=0) > 0:
        return pairs[int(np.argmax(evidence))][0]
    if not printed:
        return None
    first = printed[0]
    rivals = [unit for unit in printed if unit.type == first.type]
    rivals += [unit for (unit, _), count in zip(pairs, matches, strict=True) if count > 0.9]
    sizes = [unit.size * unit.multiplier for unit in rivals]
    # A meter's second scale is another range; a gauge's or a thermometer's is another unit.
    has_second = any(other.merit > 3 for other in find_scales(off_scale))
    unexplained = has_second and first.type in ("pressure", "temperature")
    return None if unexplained or max(sizes) > 1.03 * min(sizes) else first
