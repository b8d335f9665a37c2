"""Finds the reading among a text's quantities."""

import re
from collections.abc import Sequence

from dialmark.scoring import units
from dialmark.scoring.parsing.answers import Answer
from dialmark.scoring.parsing.choosing import choose
from dialmark.scoring.parsing.joining import joined
from dialmark.scoring.parsing.mentions import Claim, Mention, Strength, claims
from dialmark.scoring.parsing.quantities import is_no_reading, quantities
from dialmark.scoring.parsing.vocabulary import HEDGES, words

_UNIT_NAMED = re.compile(r"\b(?:units?(?: of \w+)?(?: is| are|:)?|in) ['\"]?", re.IGNORECASE)
_UNIT_BEFORE = re.compile(
    r"""(?:[(\[_]|\bin\ |[Tt]he\ (?=\S+\ scale)) ([^\s()\[\]_"]+) [)\]"]?,?(?:\ it|\ scale)?
    (?:\ is|:|\ =|\ reads|\ shows)
    \ (?:about\ |approximately\ |[~≈]\ ?)?$""",
    re.VERBOSE,
)
_UNIT_AFTER = re.compile(r"(?: on the | in |\n(?=\S+$))([^\s,.]+)")
_OTHER_UNIT = re.compile(r" ?([^\W\d_]{1,16}(?:/[^\W\d_]{1,8}\d?)?)\.?")
_NOT_UNITS = HEDGES | words("point points mark unit units turn turns in at a to or and")


def read(text: str, least: Strength, unit: str | None, in_field: bool = False) -> Answer:
    """`unit` is the label's, and `least` how firmly the reading must be stated."""
    mentions = joined(text, quantities(text, unit))
    if len(mentions) == 1 and (bare := _bare(text, mentions[0])):
        return bare
    for mention in mentions:
        mention.stands_out |= in_field
    found = [claim for claim in claims(text, mentions) if not _is_angle(claim, unit)]
    for claim in found:
        claim.mention.unit = claim.mention.unit or _unit_nearby(text, claim.mention)
    chosen = choose(text, found, least, unit)
    if isinstance(chosen, str):
        return Answer(chosen, unit_used=_first_unit(text, mentions))
    value = float(chosen.values[0])
    written = chosen.unit
    if written is None or units.canonical(written) == units.DEGREES:
        written = _unit_nearby(text, chosen) or written or _unit_of_scale(value, mentions)
    return Answer("ok", value, written, unit_used=written or _first_unit(text, mentions))


def unit_used(text: str, unit: str | None) -> str | None:
    """The unit that a text speaks of."""
    return _first_unit(text, list(quantities(text, unit)))


def _bare(text: str, only: Mention) -> Answer | None:
    """A number and at most one word. Here alone may that be a unit that isn't listed."""
    if only.is_open or only.start:
        return None
    rest, unit = text[only.end :].rstrip(), only.unit
    if rest not in ("", "."):
        word = _OTHER_UNIT.fullmatch(rest)
        if unit or not word or word[1] in ("st", "nd", "rd", "th") or is_no_reading(text, only.end):
            return None
        unit = None if word[1].lower() in _NOT_UNITS else word[1]
    return Answer("ok", float(only.values[0]), unit, unit_used=unit)


def _is_angle(claim: Claim, unit: str | None) -> bool:
    """A needle "at 45°" gives a reading only on a dial that may be in degrees."""
    if claim.mention.unit is None or unit is None or claim.strength >= Strength.STATED:
        return False
    in_degrees = units.canonical(unit) in (units.DEGREES, "degC", "degF")
    return units.canonical(claim.mention.unit) == units.DEGREES and not in_degrees


def _unit_nearby(text: str, reading: Mention) -> str | None:
    """As in "Reading (bar): 5", "in bar it is 5" and "68 degrees on the Fahrenheit scale"."""
    before = _UNIT_BEFORE.search(text, max(0, reading.start - 45), reading.start)
    for named in (_UNIT_AFTER.match(text, reading.end), before):
        if named and len(named[1]) > 1 and units.unit_at(named[1], 0) == len(named[1]):
            return named[1]
    return None


def _unit_of_scale(value: float, mentions: Sequence[Mention]) -> str | None:
    """On "a scale of 0 to 10 bar", a needle "at 4" is at 4 bar, if no other unit is in play."""
    scales = [m for m in mentions if m.unit and m.unit not in ("%", units.DEGREES)]
    if len({units.canonical(m.unit or "") for m in scales}) != 1:
        return None
    ends = ([float(end) for end in m.values] for m in scales if m.is_open)
    return scales[0].unit if any(min(pair) <= value <= max(pair) for pair in ends) else None


def _first_unit(text: str, mentions: Sequence[Mention]) -> str | None:
    for mention in mentions:
        lead = text[max(0, mention.start - 20) : mention.start].lower()
        of_something_else = mention.unit == "%" and (mention.dismissed or "confiden" in lead)
        if mention.unit and not of_something_else:
            return mention.unit
    for named in _UNIT_NAMED.finditer(text):
        if (end := units.unit_at(text, named.end())) > named.end():
            return text[named.end() : end]
    return None
