"""Finds the quantities in a text, and among them the reading."""

import re
from collections.abc import Iterator

from dialmark.scoring import units
from dialmark.scoring.parsing.answers import Answer
from dialmark.scoring.parsing.choosing import choose
from dialmark.scoring.parsing.joining import joined
from dialmark.scoring.parsing.mentions import Mention, Strength, claims
from dialmark.scoring.parsing.numbers import NUMBER, magnitude

_SIGN = re.compile(r"(?:(?<![\w%°)-])[-+]|(?<![\d%] )\b(?:minus|negative|moins|menos) |±)$", re.I)
_TOLERANCE = re.compile(r" ?\(? ?(?:±|\+/?-) ?\d++(?:[.,]\d+)?(?: ?%)?\)?")
_BEFORE_UNIT = re.compile(r"[ \t-]{0,3}(?P<bracket>[(\[])?")
_BELOW_ZERO = re.compile(r" below (?:zero|0\b(?![.,]\d))", re.IGNORECASE)
# What a number is when these words follow: a count, an operand, a confidence, a part of the dial.
_NO_READING = re.compile(
    r"""[ -]{0,2}
    (?: (?:(?:small|smaller|minor|major|large|short|long|equal|more|sub|full|main|of\ the)[ -]?){0,2}
        (?: ticks | tick\ marks | marks | divisions? | subdivisions? | graduations? | increments?
          | intervals? | steps? | segments? | notch(?:es)? | lines | parts | spaces | needles?
          | pointers? | hands | scales | dials | gauges | screws | digits | decimals? | numbers
          | positions | ways | teilstriche? | striche? | divisiones )
      | (?:small|minor|major|large)\ (?:tick|mark)
      | (?:(?:tick|mark|line|unit)s?\ )?
        (?:past|above|beyond|below|before|after|short\ of|away|apart|onwards|plus|times|more|less)
        (?!\ (?:atm|amb|on|at))
      | o'?\ ?clock | sure | certain | confiden\w+ | accura\w+ | per | each | angle | (?:counter-?)?clockwise
      | of\ (?:the\ )?(?:way|full|scale|range|span|dial|distance|max\w*) | from\ (?:the\ )?(?:vert|hor|top|start|zero)\w*
      | full[ -]scale | max(?:imum)? | min(?:imum)? | range | (?:pressure\ )?gauge(?!\ pressure) | diameter
      | (?:is|being)\ (?:at|on|located|printed|the\ (?:max|min|high|low|top|end|start)\w*)
    )\b
    | \ ?(?:[+×÷]|[x/]\ ?[\d(](?![\d.]*\ ?[a-z°]))""",
    re.IGNORECASE | re.VERBOSE,
)
_ATTACHED = re.compile(r"[A-Za-z]|:\d")  # "3rd", "304SS", "10:30"
_UNIT_NAMED = re.compile(r"\b(?:units?(?: of \w+)?(?: is| are|:)?|in) ['\"]?", re.IGNORECASE)
_OTHER_UNIT = re.compile(r" ?([^\W\d_]{1,16}(?:/[^\W\d_]{1,8}\d?)?)\.?")
_NOT_UNITS = ("point", "points", "mark", "in", "at", "a", "unit", "units", "turn", "turns")


def read(text: str, least: Strength, unit: str | None) -> Answer:
    """`unit` is the label's, for replies that give two different quantities."""
    mentions = list(joined(text, quantities(text)))
    if len(mentions) == 1 and least is Strength.WEAK and (bare := _bare(text, mentions[0])):
        return bare
    chosen = choose(text, list(claims(text, mentions, of_state=False)), least, unit)
    if isinstance(chosen, str):
        return Answer(chosen, unit_used=_first_unit(text, mentions))
    value = float(chosen.values[0])
    written = chosen.unit or _unit_of_scale(value, mentions)
    return Answer("ok", value, written, unit_used=written or _first_unit(text, mentions))


def _bare(text: str, only: Mention) -> Answer | None:
    """A number and at most one word: here alone may a word be a unit that isn't listed."""
    if (
        only.is_open
        or only.dismissed
        and not text[only.end :].isalpha()
        or text[: only.start].strip()
    ):
        return None
    rest, unit = text[only.end :].rstrip(), only.unit
    if rest not in ("", "."):
        word = _OTHER_UNIT.fullmatch(rest)
        if unit or not word or word[1].lower() in (*_NOT_UNITS, "st", "nd", "rd", "th"):
            return None
        unit = word[1]
    return Answer("ok", float(only.values[0]), unit, unit_used=unit)


def quantities(text: str) -> Iterator[Mention]:
    position = 0
    while match := NUMBER.search(text, position):
        start, end = match.span()
        value = magnitude(match)
        lead = text[max(0, start - 12) : start]
        sign = _SIGN.search(lead) if lead[-1:] in "-+±" or lead[-2:] in ("s ", "e ") else None
        start -= len(sign[0]) if sign else 0
        negative = sign is not None and sign[0] not in "+±"

        end = _skip(_TOLERANCE, text, end)
        unit, end = _unit_after(text, end)
        if (tolerance_end := _skip(_TOLERANCE, text, end)) > end:
            end = _unit_after(text, tolerance_end)[1]
        if (below_end := _skip(_BELOW_ZERO, text, end)) > end:
            negative, end = True, below_end
        position = end

        if match["words"] and not (unit or _reads_as_number(match["words"], text, end)):
            continue
        dismissed = bool(_NO_READING.match(text, end) or (not unit and _ATTACHED.match(text, end)))
        dismissed |= (sign is not None and sign[0] == "±") or bool(re.search(r"[A-Z]-$", lead[-2:]))
        number = -value if negative and value else value or 0.0
        yield Mention(start, end, [number], unit, value is None, dismissed, unit is not None)


def _reads_as_number(words: str, text: str, end: int) -> bool:
    """Without a unit, "one" and "two" mostly count things."""
    ends_phrase = re.match(r"[.,;!)]|$| (?:and|or|to|mark|on)\b|\n", text[end : end + 6])
    return words.lower() == "zero" or (ends_phrase is not None and (words != "one" or end == 3))


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def _unit_after(text: str, position: int) -> tuple[str | None, int]:
    gap = _BEFORE_UNIT.match(text, position)
    assert gap is not None  # it may be empty
    end = units.unit_at(text, gap.end())
    closed = text[end : end + 1] in (")", "]")
    if end == gap.end() or (gap["bracket"] and not closed):
        return None, position
    return text[gap.end() : end], end + bool(gap["bracket"])


def _unit_of_scale(value: float, mentions: list[Mention]) -> str | None:
    """On "a scale of 0 to 10 bar", a needle "at 4" is at 4 bar, if no other unit is in play."""
    scales = [m for m in mentions if m.unit and units.canonical(m.unit) not in ("percent", "°")]
    if len({units.canonical(m.unit or "") for m in scales}) != 1:
        return None
    ends = ([float(end) for end in m.values] for m in scales if m.is_open)
    return scales[0].unit if any(min(e) <= value <= max(e) for e in ends) else None


def _first_unit(text: str, mentions: list[Mention]) -> str | None:
    for mention in mentions:
        if mention.unit and not (mention.dismissed and mention.unit == "%"):
            return mention.unit
    for named in _UNIT_NAMED.finditer(text):
        if (end := units.unit_at(text, named.end())) > named.end():
            return text[named.end() : end]
    return None


def unit_used(text: str) -> str | None:
    """The unit that a text speaks of."""
    return _first_unit(text, list(quantities(text)))
