"""Finds the quantities in a text: a sign, a number, a unit, and what the next words make of it."""

import re
from collections.abc import Iterator

from dialmark.scoring import units
from dialmark.scoring.parsing import vocabulary as v
from dialmark.scoring.parsing.mentions import Mention
from dialmark.scoring.parsing.numbers import NUMBER, magnitude

_SIGN = re.compile(
    r"""(?: (?<![\w%°)-])[-+] | ± | (?:^|(?<=[:=]\ )|(?<=\b(?:is|at)\ ))-\ |
    (?:(?<=about|round|ately|reads)|(?<=(?:about|round|ately|reads)\ ))-\ ? |
    (?<![\d%]\ )\b(?:minus|negative|moins|menos|meno|минус)\ )$""",
    re.IGNORECASE | re.VERBOSE,
)
_SIGN_ENDS = ("-", "+", "±", "- ", "us ", "ns ", "os ", "ve ", "no ", "ус ")  # saves a search
_TOLERANCE = re.compile(r" ?\(? ?(?:±|\+/?-) ?\d++(?:[.,]\d+)?(?: ?%)?\)?")
_BEFORE_UNIT = re.compile(r"\]?[ \t-]{0,3}([(\[]?)")
_BELOW_ZERO = re.compile(
    r" (?:below|unter|bajo|sous|sotto) (?:z[eé]ro|null|cero|0\b(?![.,]\d))", re.IGNORECASE
)
# Signs that a number is only a piece of the value: better no reading than that piece.
_PIECE_BEFORE = re.compile(r"(?:\b(?:is|at|about|reads) point|\boh|hundred|thousand)(?: and)? $")
_PIECE_AFTER = re.compile(
    r"""\.x\b | \ ?\(?[x×]\ ?\d | \ (?:hundred|million|point\ (?:\d|oh\b)|or\ (?:less|more)
    | and\ \w+[ -](?:quarter|third|tenth))""",
    re.VERBOSE,
)
_KIND_OF_THING = re.compile(r" (?:gauge|pipe|line|tank|valve|dial|meter|scale|system)\b")
_NEXT_WORDS = re.compile(r"[ -]{0,2}([^\W\d][\w']*(?:[ -][^\W\d][\w']*){0,3})")
_OPERATOR = re.compile(r" ?(?:[+×÷]|[x/] ?[\d(](?![\d.]* ?[A-Za-z°]))")
_IN_A_CODE = re.compile(r"[A-Za-z]|:\d|(?<=\d{4})-\d\d-\d|(?<=\d{4}-\d\d)-\d")
_CODE_SO_FAR = re.compile(r"(?:\b[A-Z]{1,3}-|\b(?:EN|DIN|ISO|IP|PN|DN) |\d:|\d{4}-\d\d-)$")
_PLURAL = re.compile(
    r" (?!units|points|perhaps|across|towards|seems|looks)[a-z]{3,20}(?<![ius])s\b"
)
_PHRASE_ENDS = re.compile(r"[.,;!)\n]|$| (?:and|or|to|mark|on)\b")


def quantities(text: str, label_unit: str | None = None) -> Iterator[Mention]:
    """`label_unit` is recognised even if it isn't a listed spelling."""
    position = 0
    while match := NUMBER.search(text, position):
        start, end = match.span()
        lead = text[max(0, start - 14) : start]
        sign = _SIGN.search(lead) if lead.endswith(_SIGN_ENDS) else None
        negative = sign is not None and sign[0] not in ("+", "±")

        unit, end = _unit_after(text, _skip(_TOLERANCE, text, end), label_unit)
        if tolerance := _TOLERANCE.match(text, end):
            end = _unit_after(text, tolerance.end(), label_unit)[1]
        if below := _BELOW_ZERO.match(text, end):
            negative, end = True, below.end()
        position = end
        if match["words"] and not (unit or _means_a_value(match, text)):
            continue

        value = magnitude(match)
        is_piece = _PIECE_AFTER.match(text, end) or (
            lead.endswith(("t ", "h ", "d ")) and _PIECE_BEFORE.search(lead)
        )
        dismissed = is_no_reading(text, end) or lead.endswith("±")
        dismissed |= lead.endswith((" a ", " an ")) and bool(_KIND_OF_THING.match(text, end))
        if unit is None and not dismissed:
            dismissed = _is_a_code(text, match, lead) or bool(_PLURAL.match(text, end))
        start -= len(sign[0]) if sign else 0
        signed = -value if negative and value else value or 0.0
        is_open = value is None or bool(is_piece)
        yield Mention(start, end, [signed], unit, is_open, dismissed, unit is not None)


def is_no_reading(text: str, end: int) -> bool:
    """Whether what follows makes a number a count, an operand, a confidence or part of the dial."""
    following = _NEXT_WORDS.match(text, end)
    if following is None or following[1] == "x":
        return _OPERATOR.match(text, end) is not None
    words = following[1].lower().replace("-", " ").split()
    core = [word for word in words if word not in v.SIZES]
    if len(core) < len(words) and core[:1] in (["tick"], ["mark"]):
        return True  # "1 small mark"; "the 0.4 mark" is a place
    if core[:1] and core[0] in ("tick", "mark", "line", "unit", "units"):
        core = core[1:] if core[1:2] and core[1] in v.OFFSETS | v.COUNTED else []
    first, second = [*core, "", ""][:2]
    if first in v.OFFSETS:
        return second not in ("atmospheric", "ambient", "on", "at")
    return first in v.COUNTED or (second in v.NO_READING_AFTER.get(first, ()))


def _is_a_code(text: str, number: re.Match[str], lead: str) -> bool:
    """Part of a model's name, a date or a time; or the number of an item, as in "1) find"."""
    start, end = number.span()
    if _IN_A_CODE.match(text, end) or _CODE_SO_FAR.search(lead, max(0, len(lead) - 8)):
        return True
    closes_nothing = text.startswith(") ", end) and "(" not in text[max(0, start - 60) : start]
    return closes_nothing and number[0].isdigit()


def _means_a_value(number: re.Match[str], text: str) -> bool:
    """Without a unit, "one" and "two" mostly count things, and "this one" is a pronoun."""
    ends_phrase = _PHRASE_ENDS.match(text, number.end()) is not None
    return number[0].lower() == "zero" or (
        ends_phrase and (number[0] != "one" or not number.start())
    )


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def _unit_after(text: str, position: int, label_unit: str | None) -> tuple[str | None, int]:
    gap = _BEFORE_UNIT.match(text, position)
    assert gap is not None  # it may be empty
    start, bracket = gap.end(), len(gap[1])
    end = units.unit_at(text, start, label_unit)
    if end == start or (bracket and not text.startswith((")", "]"), end)):
        return None, position
    return text[start:end], end + bracket
