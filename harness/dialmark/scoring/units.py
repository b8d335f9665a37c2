"""Recognise units as people and models spell them, and convert between them with pint."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

# pint's name, and the spellings that running text is searched for. Asking pint about every word
# after a number won't do: "at", "in", "a" and "point" are all units to it.
_SPELLINGS = {
    "Pa": "pa, pascal, pascals, 帕",
    "hPa": "hpa, hectopascal, hectopascals",
    "kPa": "kpa, kilopascal, kilopascals, kilo pascal, kilo pascals, кпа, 千帕",
    "MPa": "mpa, megapascal, megapascals, mega pascal, mega pascals, мпа, 兆帕",
    "bar": "bar, bars, barg, bara, bares, бар, 巴",
    "mbar": "mbar, millibar, millibars",
    "psi": "psi, psig, psia, p.s.i, lb/in2, lbs/in2, lbf/in2, pounds per square inch",
    "kgf/cm**2": "kg/cm2, kgf/cm2, kp/cm2, kg/cm, kgf/cm, kg/sq cm, кгс/см2, "
    "kilograms per square centimeter, kilograms per square centimetre",
    "atm": "atm, atmosphere, atmospheres",
    "torr": "torr",
    "mmHg": "mmhg, mm hg, millimeters of mercury, millimetres of mercury",
    "cmHg": "cmhg, cm hg",
    "inHg": "inhg, in hg, in.hg, inches hg, inches of mercury",
    "inch_H2O_4C": "inh2o, in h2o, inwc, in wc, inches of water",
    "cmH2O": "cmh2o, cm h2o",
    "millimeter_H2O": "mmh2o, mm h2o",
    "degC": "°c, c, degc, celsius, centigrade, °с, 摄氏度",
    "degF": "°f, f, degf, fahrenheit, 华氏度",
    "K": "kelvin, kelvins",
    "A": "amp, amps, ampere, amperes, ampère, ampères, amperios, 安培, 安",
    "mA": "ma, milli amps, milliamp, milliamps, milliampere, milliamperes, ма, 毫安",
    "uA": "ua, μa, microamp, microamps, microampere, microamperes, 微安",
    "kA": "ka, kiloamp, kiloamps, kiloampere, kiloamperes, 千安",
    "V": "v, volt, volts, vac, vdc, voltios, вольт, 伏特, 伏",
    "mV": "mv, millivolt, millivolts, 毫伏",
    "kV": "kv, kilovolt, kilovolts, кв, 千伏",
    "W": "w, watt, watts",
    "kW": "kw, kilowatt, kilowatts, 千瓦",
    "mW": "milliwatt, milliwatts",
    "MW": "mw, megawatt, megawatts",
    "ohm": "ω, ohm, ohms",
    "kohm": "kω, kohm, kohms",
    "Hz": "hz, hertz",
    "kHz": "khz",
    "1/min": "rpm, r/min, rev/min, u/min, revolutions per minute",
    "percent": "%, %rh, % rh, rh, percent, per cent, prozent",
    "kg": "kg, kgs, kilo, kilos, kilogram, kilograms, 千克, 公斤",
    "g": "g, gram, grams, 克",
    "lb": "lb, lbs, pound, pounds",
    "oz": "oz, ounce, ounces",
    "N": "newton, newtons",
    "N*m": "nm, n·m",
    "mm": "mm, millimeter, millimeters, millimetre, millimetres, 毫米",
    "cm": "cm, centimeter, centimeters, centimetre, centimetres, 厘米",
    "m": "m, meters, metres",
    "km": "km, kilometers, kilometres",
    "mile": "miles",
    "inch": "inch, inches",
    "ft": "ft, feet",
    "L": "l, liter, liters, litre, litres",
    "mL": "ml, milliliter, milliliters, millilitre, millilitres, 毫升",
    "m**3": "m3, cubic meters, cubic metres",
    "L/min": "l/min, lpm, liters per minute, litres per minute",
    "L/h": "l/h, lph, liters per hour, litres per hour",
    "m**3/h": "m3/h, cubic meters per hour, cubic metres per hour",
    "gal/min": "gpm, gal/min, gallons per minute",
    "km/h": "km/h, kph, kmh, kilometers per hour, kilometres per hour",
    "mph": "mph, miles per hour",
    "m/s": "m/s",
}
_BY_SPELLING = {text: name for name, texts in _SPELLINGS.items() for text in texts.split(", ")}
# Where the case tells two real dials apart, or a unit from a word.
_BY_EXACT_SPELLING = {name: name for name in ("A", "K", "N", "MV", "mW")} | {"А": "A", "В": "V"}
DEGREES = "°"  # of temperature or of angle: no unit to convert, but it belongs to its number

_DEGREE_WORD = re.compile(r"(?:°|deg(?:rees?|rés?)?\b\.?|grados\b|grad\b|度) ?", re.IGNORECASE)
_WORD_END = re.compile(r"[^\W\d_]+(?:\^?\d)?|[%°]")
_AHEAD = re.compile(
    r"(?:[^\W\d_]{1,16}(?:\^?\d)?|[%°])(?:(?:\. |[ ./·])?(?:[^\W\d_]{1,16}(?:\^?\d)?|%)){0,3}"
)


def unit_at(text: str, start: int, also: str | None = None) -> int:
    """Return where the unit at `start` ends, or `start` if there is none.

    `also` is a spelling to accept besides the listed ones.
    """
    ahead = _AHEAD.match(text, start)
    return start + _unit_length(ahead[0], also) if ahead else start


@lru_cache(maxsize=4096)
def _unit_length(text: str, also: str | None) -> int:
    length = 0
    extra_spelling = also and unicodedata.normalize("NFKC", also)
    for word in _WORD_END.finditer(text):
        spelling = text[: word.end()]
        # "kg/h" is not listed, but it isn't "kg" either.
        goes_on = length and text[length : word.start()] == "/"
        if _listed(spelling) or spelling == extra_spelling or goes_on:
            length = word.end()
    return length


def _listed(spelling: str) -> str | None:
    if degrees := _DEGREE_WORD.match(spelling):
        rest = spelling[degrees.end() :].lower()
        scale = _BY_SPELLING.get(rest) if rest else DEGREES
        return scale if scale in (DEGREES, "degC", "degF") else None
    plain = spelling.lower().replace("^", "")
    return _BY_EXACT_SPELLING.get(spelling) or _BY_SPELLING.get(plain)


@lru_cache(maxsize=1024)
def canonical(spelling: str) -> str:
    """Return pint's name for a listed spelling. Any other stays as it is."""
    spelling = unicodedata.normalize("NFKC", spelling.replace("º", "°")).strip()
    return _listed(spelling) or _listed(spelling.upper()) or spelling


def same(one: str | None, other: str | None) -> bool:
    """Return whether two spellings name one unit."""
    if one is None or other is None:
        return False
    only_lowercased = one.islower() and one == other.lower()
    return only_lowercased or canonical(one) == canonical(other)


def convert(value: float, source: str | None, target: str | None) -> float | None:
    """Convert a value, or return None if the units are of different dimensions.

    Where either unit is absent or unknown, the number stands.
    """
    if source is None or target is None or same(source, target):
        return value
    line = _conversion(canonical(source), canonical(target))
    if line is None:
        return None
    factor, offset = line
    return float(f"{value * factor + offset:.12g}") if line != (1, 0) else value


@lru_cache(maxsize=1024)
def _conversion(source: str, target: str) -> tuple[float, float] | None:
    """Return a conversion's factor and offset, since pint takes far longer over each value."""
    if DEGREES in (source, target):
        return 1, 0
    units = [_pint_unit(name) for name in (source, target)]
    if units[0] is None or units[1] is None:
        return 1, 0
    try:
        zero, hundred = (_registry().convert(value, *units) for value in (0.0, 100.0))
    except TypeError:  # the base of pint's errors about dimensions and offsets
        return None
    return float(f"{(hundred - zero) / 100:.14g}"), float(f"{zero:.14g}")


def _pint_unit(name: str) -> Any:
    # pint evaluates expressions, and a reply is free text: let through only what looks like a unit.
    if name not in _SPELLINGS:
        if not re.fullmatch(r"[^\W\d]{1,24}(\^?[23])?(/[^\W\d]{1,12}(\^?[23])?)?", name):
            return None
        name = re.sub(r"\^?([23])", r"**\1", name)
    try:
        return _registry().parse_units(name)
    except (AttributeError, TypeError, ValueError):  # the bases of pint's own errors
        return None


@cache
def _registry() -> Any:
    import pint  # a third of a second, so only once a unit really differs

    return pint.UnitRegistry()
