"""Read the unit, tell which scale it belongs to, and name the instrument's type by it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, compress

import numpy as np

from dialmark_backends.geometry.numerals import Numeral
from dialmark_backends.geometry.plane import from_view, length, turn
from dialmark_backends.geometry.readings import on_scale, value_at
from dialmark_backends.geometry.scales import Scale, find_scales
from dialmark_backends.geometry.words import Word


@dataclass(frozen=True)
class Unit:
    name: str
    type: str
    spelling: str  # a pattern for the ways that it is printed and misread
    size: float = 1.0  # in the type's first unit
    zero: float = 0.0
    multiplier: int = 1  # as in "×1000 rpm"

    def convert(self, values: np.ndarray, other: "Unit") -> np.ndarray:
        """From numerals in this unit to numerals in another."""
        amount = (values * self.multiplier - self.zero) * self.size
        return (amount / other.size + other.zero) / other.multiplier


UNITS = (
    Unit("kPa", "pressure", r"kpa"),
    Unit("MPa", "pressure", r"mp[aso]", 1000),
    Unit("bar", "pressure", r"bar[sg]?", 100),
    Unit("psi", "pressure", r"p\.?s\.?[il1]\.?g?|[l1i]bf?s?\.?(/|per)(in|sq).*", 6.894757),
    Unit("kgf/cm²", "pressure", r"k[gp]f?([/1l]?c.{0,3}|/.{1,3})", 98.0665),
    Unit("mbar", "pressure", r"mbar|millibars?", 0.1),
    Unit("hPa", "pressure", r"hpa", 0.1),
    Unit("Pa", "pressure", r"(?-i:Pa)|pascals?", 0.001),
    Unit("mmHg", "pressure", r"mm\.?hg", 0.133322),
    Unit("cmHg", "pressure", r"cm\.?hg", 1.33322),
    Unit("inHg", "pressure", r"[il]n\.?hg(vac)?", 3.386389),
    Unit("inH2O", "pressure", r"in\.?(h2[o0]|w\.?c)|inchesofwater", 0.249089),
    Unit("°C", "temperature", r"[°o'\"*]c|(?-i:C)°?|celsius|centigrade"),
    Unit("°F", "temperature", r"[°o'\"*]f|(?-i:F)°?|fahrenheit", 5 / 9, 32),
    Unit("A", "current", r"(?-i:A)|amps?|amp[eè]res?"),
    Unit("mA", "current", r"(?-i:mA)|milliamp(ere)?s?", 1e-3),
    Unit("µA", "current", r"[μu](?-i:A)|microamp(ere)?s?", 1e-6),
    Unit("kA", "current", r"k(?-i:A)", 1e3),
    Unit("V", "voltage", r"v|volts?"),
    Unit("mV", "voltage", r"(?-i:mV)|millivolts?", 1e-3),
    Unit("kV", "voltage", r"kv|kilovolts?", 1e3),
    Unit("kW", "power", r"kw|kilowatts?"),
    Unit("Hz", "frequency", r"hz|hertz"),
    Unit("km/h", "speed", r"km/h"),
    Unit("mph", "speed", r"mph", 1.609344),
    Unit("rpm", "rotation", r"r\.?p\.?m|r/min"),
    Unit("kg", "weight", r"kg|kilograms?"),
    Unit("lb", "weight", r"lbs?|pounds", 0.453592),
    Unit("L/min", "flow", r"l/min|lpm"),
    Unit("%RH", "humidity", r"%rh|rh%"),
)
BY_NAME = {unit.name: unit for unit in UNITS}
# Dials print these together so often that two scales' ratio names a unit whose print is unread.
# The first two need neither to be read.
USUAL_PAIRS = (("°C", "°F"), ("bar", "psi"), ("MPa", "psi"), ("kPa", "psi"), ("MPa", "bar"))
MIN_DEGREES = 10  # a shorter scale is no thermometer's, whatever looks like a C or an F
MULTIPLIER = re.compile(r"[x×] ?(10{1,3})(?!\d)|(?<!\d)(10{1,3}) ?[x×]", re.IGNORECASE)
CURRENT_KIND = re.compile(r"^[AD]\.?C\.?(?=.)|(?<=.)[AD]\.?C\.?$")


def units_in(text: str) -> list[Unit]:
    """The units that a line names. One in a quantity, as in "max 250 V", is not the scale's."""
    times = MULTIPLIER.search(text)
    text = MULTIPLIER.sub("", text)
    whole = CURRENT_KIND.sub("", text.replace(" ", "")).strip("()[]-_~.,")
    if unit := _spelled(whole):
        return [replace(unit, multiplier=int(times[1] or times[2])) if times else unit]
    remark = re.sub(r"(?<![A-Za-z])\d[\d.]*\W*[A-Za-z]+", " ", text)
    parts = re.findall(r"k[gp]f?/cm|lbf?/in|°[CF]|[A-Za-z]{3,}", remark, re.IGNORECASE)
    return [unit for part in parts if (unit := _spelled(part))]


def _spelled(text: str) -> Unit | None:
    return next((unit for unit in UNITS if re.fullmatch(unit.spelling, text, re.IGNORECASE)), None)


def printed_units(words: Sequence[Word], scale: Scale) -> list[Unit]:
    """The units on the dial, the most prominent first."""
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
    """Large print near the pivot names the scale; what is far from it may be a neighbour's."""
    distance = max(float(length(from_view(word.box.centre))), 1)
    return word.confidence * word.box.height * (1 if _is_spelled_out(word) else 0.7) / distance


def _is_spelled_out(word: Word) -> bool:
    return word.confidence > 0.6 and len(word.text.strip("()[]-_~., ")) > 1


def agreement(scale: Scale, unit: Unit, strays: Sequence[Numeral], other: Unit) -> float:
    """About how many of the numerals outside the scale say the same as it, in the other unit."""
    angles = on_scale(np.array([stray.angle for stray in strays]), scale.angles)
    own = np.array([value_at(angle, scale.angles, scale.values) for angle in angles])
    theirs = other.convert(np.array([stray.value for stray in strays]), unit)
    from_zero = np.abs(own - other.convert(np.zeros(1), unit))  # at zero, any two units agree
    agree = np.abs(own - theirs) < np.minimum(0.035 * np.ptp(scale.values), 0.2 * from_zero)
    return sum({stray.value: stray.belief for stray in compress(strays, agree)}.values())


def possible_pairs(printed: Sequence[Unit]) -> list[tuple[Unit, Unit]]:
    """The units that two scales on this dial could have, in either order."""
    pairs = [pair for pair in combinations(printed, 2) if pair[0].type == pair[1].type]
    usual = [(BY_NAME[one], BY_NAME[other]) for one, other in USUAL_PAIRS]
    pairs += [pair for pair in usual if set(pair) & set(printed)] if printed else usual[:2]
    return pairs + [(other, one) for one, other in pairs]


def unit_of(scale: Scale, numerals: Sequence[Numeral], printed: Sequence[Unit]) -> Unit | None:
    """The scale's unit, or None where there is doubt: a wrong unit is worse than none."""
    strays = scale.strays(numerals)
    pairs = possible_pairs(printed)
    matches = [agreement(scale, unit, strays, other) for unit, other in pairs]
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
    has_second = any(other.merit > 3 for other in find_scales(strays))
    unexplained = has_second and first.type in ("pressure", "temperature")
    return None if unexplained or max(sizes) > 1.03 * min(sizes) else first
