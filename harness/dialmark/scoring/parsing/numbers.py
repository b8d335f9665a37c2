"""Find the numbers in a text, with their signs and units, and the reading among them."""

import math
import re
from collections.abc import Iterator, Sequence

from dialmark.data.numbers import parse_number
from dialmark.scoring import units
from dialmark.scoring.parsing import vocabulary
from dialmark.scoring.parsing.answers import Answer
from dialmark.scoring.parsing.prose import (
    Claim,
    Mention,
    Strength,
    choose,
    find_claims,
    join_mentions,
)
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

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBER_WORDS = {word: number for number, word in enumerate(_SMALL.split())}
_NUMBER_WORDS |= {word: 10 * number for number, word in enumerate(_TENS.split(), 2)}
_PARTS = {"a half": 0.5, "1/2": 0.5, "a quarter": 0.25, "three quarters": 0.75}
_ANY_WORD = "|".join(sorted(_NUMBER_WORDS, key=len, reverse=True))

_WORD_START = "|".join(
    sorted({word[:3] for word in _NUMBER_WORDS})
)  # fails sooner than all the words
_INITIALS = "".join(sorted({word[0] for word in _NUMBER_WORDS}))
_NUMBER = re.compile(
    rf"""(?=(?-i:[\d.{_INITIALS}{_INITIALS.upper()}]))(?<![a-z\d_^])(?=[\d.]|{_WORD_START})
    (?: (?P<figures>
          (?<!\d\ )[1-9](?:\d\d(?=\ 0)|\d?)(?:\ \d{{3}})++(?:[.,]\d++)?(?!\d|\ \d)
        | \d++(?:[.,']\d++)*+
        | (?<![.)])\.\d++ )
        (?: e(?P<exponent>[-+]?\d{{1,3}})\b | \ ?[x×]\ ?10\^\(?(?P<power>[-+]?\d{{1,2}})\)?
          | (?:[ -](?P<numerator>\d{{1,2}}))?/(?P<denominator>\d{{1,2}})(?![\d/]|[.,]\d) )?
      | (?P<words>(?:{_ANY_WORD})\b
          (?:[ -](?:{_ANY_WORD}|hundred(?:\ and)?|thousand(?:\ and)?|point)\b){{0,9}})
    )
    (?:\ and\ (?P<part>a\ half|a\ quarter|three[ -]quarters|1/2)\b)?
    (?P<thousands>(?-i:k)\b|\ thousand\b|\ ?[x×]\ ?1,?000\b(?!\ ?=))?""",
    re.IGNORECASE | re.VERBOSE,
)
_SPELLED_POSITION = re.compile(
    rf"(\A|\b(?:position|setting|set to|is at) )({_ANY_WORD})(?=[.,]|\Z)", re.IGNORECASE
)


def find_reading(text: str, least: Strength, unit: str | None, in_field: bool = False) -> Answer:
    """Return the text's reading. `unit` is the label's, and `least` how firm a claim must be."""
    mentions = join_mentions(text, _find_quantities(text, unit))
    if len(mentions) == 1 and (bare := _bare_reading(text, mentions[0])):
        return bare
    for mention in mentions:
        mention.stands_out |= in_field
    found = [claim for claim in find_claims(text, mentions) if not _is_angle(claim, unit)]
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
    """Return the unit that a text speaks of."""
    return _first_unit(text, list(_find_quantities(text, unit)))


def _bare_reading(text: str, only: Mention) -> Answer | None:
    """Read a number and at most one word. Only here may the word be a unit that isn't listed."""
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
    """Return whether a claim such as "at 45°" is the needle's angle, on a dial not in degrees."""
    if claim.mention.unit is None or unit is None or claim.strength >= Strength.STATED:
        return False
    in_degrees = units.canonical(unit) in (units.DEGREES, "degC", "degF")
    return units.canonical(claim.mention.unit) == units.DEGREES and not in_degrees


def _unit_nearby(text: str, reading: Mention) -> str | None:
    """Find a unit set apart, as in "Reading (bar): 5" or "68 degrees on the Fahrenheit scale"."""
    before = _UNIT_BEFORE.search(text, max(0, reading.start - 45), reading.start)
    for named in (_UNIT_AFTER.match(text, reading.end), before):
        if named and len(named[1]) > 1 and units.unit_at(named[1], 0) == len(named[1]):
            return named[1]
    return None


def _unit_of_scale(value: float, mentions: Sequence[Mention]) -> str | None:
    """Return the unit of the only scale named: on "0 to 10 bar", a needle "at 4" is at 4 bar."""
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


def _find_quantities(text: str, label_unit: str | None = None) -> Iterator[Mention]:
    """Yield each number with its sign and unit. `label_unit` counts even if it isn't listed."""
    position = 0
    while match := _NUMBER.search(text, position):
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

        value = _magnitude(match)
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
    """Return whether the next words make a number a count, operand, confidence or dial part."""
    following = _NEXT_WORDS.match(text, end)
    if following is None or following[1] == "x":
        return _OPERATOR.match(text, end) is not None
    words = following[1].lower().replace("-", " ").split()
    core = [word for word in words if word not in vocabulary.SIZES]
    if len(core) < len(words) and core[:1] in (["tick"], ["mark"]):
        return True  # "1 small mark"; "the 0.4 mark" is a place
    if core[:1] and core[0] in ("tick", "mark", "line", "unit", "units"):
        core = core[1:] if core[1:2] and core[1] in vocabulary.OFFSETS | vocabulary.COUNTED else []
    first, second = [*core, "", ""][:2]
    if first in vocabulary.OFFSETS:
        return second not in ("atmospheric", "ambient", "on", "at")
    return first in vocabulary.COUNTED or (second in vocabulary.NO_READING_AFTER.get(first, ()))


def _is_a_code(text: str, number: re.Match[str], lead: str) -> bool:
    """Return whether a number is part of a model's name, a date or a time, or numbers a list."""
    start, end = number.span()
    if _IN_A_CODE.match(text, end) or _CODE_SO_FAR.search(lead, max(0, len(lead) - 8)):
        return True
    closes_nothing = text.startswith(") ", end) and "(" not in text[max(0, start - 60) : start]
    return closes_nothing and number[0].isdigit()


def _means_a_value(number: re.Match[str], text: str) -> bool:
    """Return whether a number word without a unit is a value, not a count or "this one"."""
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


def _magnitude(match: re.Match[str]) -> float | None:
    """Return the value of a match of _NUMBER, or None if it is no one number, as "0,2,4"."""
    value = _from_words(match["words"]) if match["words"] else _from_figures(match["figures"])
    if value is None or match.lastgroup in ("figures", "words"):
        return value
    if exponent := match["exponent"] or match["power"]:
        value = float(f"{value:.12f}e{exponent}")
    if match["denominator"]:
        whole, top = (value, int(match["numerator"])) if match["numerator"] else (0, value)
        bottom = int(match["denominator"])
        if top % 1 or not top < bottom or bottom not in (2, 3, 4, 5, 8, 16, 32):
            return None  # "4.5/10" is a reading on its scale, or a choice
        value = whole + top / bottom
    value += _PARTS[match["part"].lower().replace("-", " ")] if match["part"] else 0
    value = round(1000 * value, 9) if match["thousands"] else value
    return value if math.isfinite(value) else None


def in_figures(text: str) -> str:
    """Write a spelled position in figures, so that "position three" names the state 3."""
    return _SPELLED_POSITION.sub(lambda found: f"{found[1]}{_NUMBER_WORDS[found[2].lower()]}", text)


def _from_figures(figures: str) -> float | None:
    try:
        value = parse_number(figures, ".")
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _from_words(text: str) -> float | None:
    whole, _, decimals = text.lower().replace("-", " ").replace(" and", "").partition(" point")
    digits = [_NUMBER_WORDS.get(word) for word in decimals.split()]
    if None in digits:
        return None
    total = part = 0
    room = math.inf  # "twenty five" adds up; "five twenty" doesn't
    for word in whole.split():
        if word == "thousand":
            total, part, room = total + 1000 * part, 0, 1000
        elif word == "hundred":
            part, room = 100 * part, 100
        elif _NUMBER_WORDS[word] < room:
            part, room = part + _NUMBER_WORDS[word], 10 if _NUMBER_WORDS[word] >= 20 else 0
        else:
            return None
    return float(f"{total + part}.{''.join(map(str, digits))}")
