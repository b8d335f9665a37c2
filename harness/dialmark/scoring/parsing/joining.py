"""Joins neighbouring mentions into intervals, choices and lists."""

import re
from collections.abc import Iterable

from dialmark.scoring import units
from dialmark.scoring.parsing.mentions import Mention

_JOINER = re.compile(
    r"""["']?(?:\ (?:mark|position))?[ ,]{0,3}
    (?: (?: [-~/—&] | \.{2,3} | to | through | and | or | nor | bis | und | oder | tot | till
          | à | et | ou | a | y | o | e | до | и | или )
        (?:\ (?:the|maybe|perhaps|possibly|about|around|even)){0,2}\ {0,2} )?
    ["']?""",
    re.IGNORECASE | re.VERBOSE,
)
_COMPOUNDS = (("kg", "g"), ("lb", "oz"), ("ft", "inch"))
_EQUALS = re.compile(" ?(?:=|≈|equals|is equal to) ?")


def joined(text: str, mentions: Iterable[Mention]) -> list[Mention]:
    merged: list[Mention] = []
    in_list = False
    for mention in mentions:
        last = merged[-1] if merged else None
        gap = None if last is None else _gap(text, last, mention)
        # A comma parts two clauses in "between 4 and 5, 4.5" and in "at 4, 2 ticks on".
        if gap == "," and last and ((last.is_open and not in_list) or mention.dismissed):
            gap = None
        if last and last.values == [1] and _EQUALS.fullmatch(text, last.end, mention.start):
            last.dismissed = mention.dismissed = True  # "1 MPa = 10 bar" defines a unit
        in_list = gap == ","
        if last and (total := _compound(text, last, mention)) is not None:
            last.values, last.end = [total], mention.end
        elif last is None or gap is None:
            merged.append(mention)
        else:
            last.is_open |= mention.is_open or mention.values[0] != last.values[0]
            last.values += mention.values
            last.end, last.dismissed = mention.end, mention.dismissed
            last.unit = mention.unit or last.unit
            last.stands_out |= mention.stands_out
    return merged


def _compound(text: str, whole: Mention, part: Mention) -> float | None:
    """The sum of "2 kg 350 g" or "5 lb and 4 oz", in the first unit."""
    if not (whole.unit and part.unit) or text[whole.end : part.start] not in (" ", " and "):
        return None
    if (units.canonical(whole.unit), units.canonical(part.unit)) not in _COMPOUNDS:
        return None
    rest = units.convert(float(part.values[0]), part.unit, whole.unit)
    return float(whole.values[0]) + rest if rest and rest < 1 and not whole.is_open else None


def _gap(text: str, one: Mention, other: Mention) -> str | None:
    """The words between two mentions, if they join them."""
    if other.start - one.end > 30 or not _JOINER.fullmatch(text, one.end, other.start):
        return None
    if one.unit and other.unit and not units.same(one.unit, other.unit):
        return None  # "0.6 MPa or 87 psi" says one thing twice
    return text[one.end : other.start].strip(" \"'")
