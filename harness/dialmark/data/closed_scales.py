"""Tell whether a scale closes on itself, as a compass's does, so that its two ends meet."""

import re
from functools import lru_cache

FULL_CIRCLE = 360.0

_DEGREES = re.compile(r"[°º]|deg\.?|degrees?")
_COMPASS = re.compile(
    r"(?:\w+ )?compass|heading(?: indicator)?|azimuth|wind (?:vane|direction)|weather ?vane"
)
_ANGLE = re.compile(r"\b(?:angles?|protractor|direction|bearing|rotation|position|phase)$")
_COUNTER = re.compile(r"(?:water|gas) ?meter(?: dial| pointer)?")
_VOLUME = re.compile(r"[x×\d., ]*(?:m\^?[3³]|l|lit(?:er|re)s?|gal(?:lons?)?|ft\^?[3³])?")
_OTHER_CIRCLES = (400, 6000, 6400)  # a compass in gradians or in mils


@lru_cache(maxsize=4096)
def period_of(
    wraps: bool | None, type: str | None, unit: str | None, low: float | None, high: float | None
) -> float | None:
    """Return one full turn of a closed scale in its own unit, or None if the scale has two ends.

    `wraps` is what the label says. Where it says nothing, only a type or a unit that leaves no
    doubt closes the scale.
    """
    if wraps is False:
        return None
    type, unit = re.sub(r"[\s_-]+", " ", (type or "").lower()), (unit or "").lower()
    span = None if low is None or high is None else high - low
    in_degrees, compass = _DEGREES.fullmatch(unit), _COMPASS.fullmatch(type)
    if span is None:
        return (
            FULL_CIRCLE if (compass and not unit) or (in_degrees and (compass or wraps)) else None
        )
    # "0 to 360 degrees" may also be an oven's thermometer, which its type gives away.
    angle = compass or (in_degrees and (wraps or not type or _ANGLE.search(type)))
    if angle and low in (0, 1, -180) and FULL_CIRCLE - 1 <= span <= FULL_CIRCLE:
        return FULL_CIRCLE
    counter = _COUNTER.fullmatch(type) and _VOLUME.fullmatch(unit) and (low, high) == (0, 10)
    return span if wraps or counter or (compass and span in _OTHER_CIRCLES) else None
