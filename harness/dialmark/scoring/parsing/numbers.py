"""Numbers as they are written, in figures or in words."""

import math
import re

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: number for number, word in enumerate(_SMALL.split())}
_WORDS |= {word: 10 * number for number, word in enumerate(_TENS.split(), 2)}
_PARTS = {"a half": 0.5, "1/2": 0.5, "a quarter": 0.25, "three quarters": 0.75}
_ANY_WORD = "|".join(sorted(_WORDS, key=len, reverse=True))

_WORD_START = "|".join(sorted({word[:3] for word in _WORDS}))  # fails sooner than all the words
_INITIALS = "".join(sorted({word[0] for word in _WORDS}))
NUMBER = re.compile(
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
_GROUPED = re.compile(
    r"[1-9]\d{0,2}(?P<mark>[ ,'.])\d{3}(?:(?P=mark)\d{3})*+(?P<decimals>[.,]\d+)?"
)


def magnitude(match: re.Match[str]) -> float | None:
    """The value of a match of NUMBER. None where it spells no one number, as "0,2,4" or "3/2"."""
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
    """For states that are numbers: "position three" and "Three." name state 3."""
    return _SPELLED_POSITION.sub(lambda found: f"{found[1]}{_WORDS[found[2].lower()]}", text)


def _from_figures(figures: str) -> float | None:
    grouped = _GROUPED.fullmatch(figures)
    if grouped and (grouped["mark"] != "." or grouped["decimals"] or figures.count(".") > 1):
        if (grouped["decimals"] or "x")[0] == grouped["mark"]:
            return None
        figures = figures.replace(grouped["mark"], "")
    try:
        value = float(figures.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _from_words(text: str) -> float | None:
    whole, _, decimals = text.lower().replace("-", " ").replace(" and", "").partition(" point")
    digits = [_WORDS.get(word) for word in decimals.split()]
    if None in digits:
        return None
    total = part = 0
    room = math.inf  # "twenty five" adds up; "five twenty" doesn't
    for word in whole.split():
        if word == "thousand":
            total, part, room = total + 1000 * part, 0, 1000
        elif word == "hundred":
            part, room = 100 * part, 100
        elif _WORDS[word] < room:
            part, room = part + _WORDS[word], 10 if _WORDS[word] >= 20 else 0
        else:
            return None
    return float(f"{total + part}.{''.join(map(str, digits))}")
