"""Find a switch's state, and an instrument's type, by their names."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from dialmark.scoring.parsing.answers import Answer
from dialmark.scoring.parsing.normalise import normalise_reply
from dialmark.scoring.parsing.numbers import in_figures, is_no_reading
from dialmark.scoring.parsing.prose import (
    Mention,
    Strength,
    choose,
    declines,
    find_claims,
    join_mentions,
)

Names = tuple[tuple[str, ...], ...]  # for each thing its names, the one to report first

_LETTER = r"[^\W_\u3040-\u9fff]"  # or digit, of a script that puts spaces between its words
_EVERYDAY_WORDS = ("on", "in", "at", "a", "i", "no", "to")
# What may follow one of those where it is a state: "is on now", but not "is on the left".
_AS_A_STATE = re.compile(
    r"""\ *+(?: $ | [^\w\ ] | (?: position(?!\ \d) | state | mode | setting | and | or | but
    | because | since | as | so | now | right\ now | with | at | while | based | according | rather
    | not | when | here | in )\b )""",
    re.IGNORECASE | re.VERBOSE,
)
# "off-white", "3-position", "OFF is at the top", "the ON label is printed", "I means on"
_NO_STATE = re.compile(
    r"""["']?(?: -(?!position\b|state\b)[a-z] | (?<=\d)[ -](?:positions|way|pole)\b
    | (?<=\d)-position | \ ?% | [:?]\ ?(?:false|no\b|0) | \ to\ the\ (?:left|right|side)\b
    | \ (?:(?:label|marking|mark|position|side|text)\ )?(?:is|are)
      \ (?:at|on|to|up|down|printed|located|written|visible|not)\b
    | \ (?:would|means|stands\ for|represents)\b )""",
    re.IGNORECASE | re.VERBOSE,
)
_QUALIFIED = re.compile(r"(?:[a-z]-|% )$")  # "right-hand", "non-ON", "50% open"
_SINGLED_OUT = re.compile(r"""["']|(?: \w+)? is (?:selected|active|engaged|lit)\b""")
_KIND_OF_SWITCH = re.compile(r" (?:\w+ )?(?:switch|selector|toggle|rocker|control)\b", re.I)

_TYPES: Names = (
    ("pressure", "manometer", "barometer", "vacuum", "压力表"),
    ("temperature", "thermometer", "温度计", "温度表"),
    ("current", "ammeter", "amperemeter", "amp meter", "milliammeter", "amperage", "电流表"),
    ("voltage", "voltmeter", "电压表"),
    ("humidity", "hygrometer", "湿度计"),
    ("weight", "weighing", "kitchen scale", "bathroom scale", "spring scale"),
    ("speed", "speedometer"),
    ("rpm", "tachometer", "rev counter"),
    ("flow", "flowmeter", "rotameter"),
)
_GENERIC = re.compile(r" (?:gauge|meter|switch|dial|indicator)$")
_NOT_A_TYPE = re.compile(r" (?:reading|value|state|position|setting|status|image)\b", re.I)
_NEGATED = re.compile(r"(?:\bnot|n't|\bnor|\bneither|than|instead of)(?: an?| the)? $", re.I)
_FINALLY = re.compile(r"\W*(?:so|therefore|thus|actually|(?:final )?answer)\b", re.I)


def _name_key(name: str) -> str:
    """Drop a name's case, spacing and punctuation, but keep signs and marks inside numbers."""
    name = name.casefold()
    if name.isalpha():
        return name
    return re.sub(r"(?!^[-+]\d|(?<=\d)[-./]\d)[\W_]", "", name) or name.strip()


def _spelling(key: str) -> str:
    """Return a pattern in which spacing or punctuation may part the letters, but not numbers."""
    return "[-_ ./&+()]{0,3}".join(map(re.escape, re.findall(r"[-+]?\d[-./\d]*|.", key)))


@lru_cache(maxsize=4096)
def _name_matcher(things: Names) -> tuple[re.Pattern[str], Callable[[str], str | None]]:
    """Return a pattern for the names as whole words, and a function from a match to its meaning."""
    exact = {normalise_reply(name) or name: names[0] for names in things[::-1] for name in names}
    by_key = {_name_key(name): thing for name, thing in exact.items()}
    spellings = "|".join(map(_spelling, sorted(filter(None, by_key), key=len, reverse=True)))
    before = rf"(?<!{_LETTER})(?<!\d[.,])(?<!{_LETTER}')"
    after = rf"(?!{_LETTER}|[.,]\d|'[a-z]{{1,2}}\b)"
    pattern = re.compile(f"{before}(?:{spellings or '(?!)'}){after}", re.IGNORECASE)
    return pattern, lambda written: exact.get(written) or by_key.get(_name_key(written))


def _state_mentions(text: str, states: Names, in_field: bool) -> Iterator[Mention]:
    pattern, meaning = _name_matcher(states)
    end = 0
    for match in pattern.finditer(text):
        lead = text[max(end, match.start() - 2) : match.start()]
        written, (start, end) = match[0], match.span()
        shouted = written.isupper() and len(written) > 1
        if written.lower() in _EVERYDAY_WORDS and not shouted and not _AS_A_STATE.match(text, end):
            continue
        negative = re.search(r"(?<!\w)-\d$", text[max(0, start - 2) : start + 1])
        if not negative and (found := meaning(written)):
            stands_out = in_field or shouted or bool(_SINGLED_OUT.match(text, end))
            dismissed = bool(_NO_STATE.match(text, end) or _QUALIFIED.match(lead))
            dismissed |= written.isdigit() and is_no_reading(text, end)
            yield Mention(start, end, [found], dismissed=dismissed, stands_out=stands_out)


def find_state(text: str, bold: str, least: Strength, states: Names, in_field: bool) -> Answer:
    """Return the one of `states` that the text gives. `least` is how firm a claim must be."""
    if exact := _name_matcher(states)[1](text.strip()):
        return Answer("ok", state=exact)
    if any(names[0].isdigit() for names in states):
        text = in_figures(text)
    mentions = join_mentions(text, _state_mentions(text, states, in_field or text.count(" ") < 2))
    for mention in mentions:
        mention.dismissed |= mention.is_open and bool(_KIND_OF_SWITCH.match(text, mention.end))
    chosen = choose(text, find_claims(text, mentions, bold), least)
    if not isinstance(chosen, str):
        return Answer("ok", state=str(chosen.values[0]))
    if chosen == "no_answer" and in_field and not declines(text):
        return Answer("unknown_state")
    return Answer(chosen)


@lru_cache(maxsize=64)
def _type_names(labelled: tuple[str, ...]) -> Names:
    """Return the labelled types with their other names, then the common types that no label has."""
    things, unused = [], list(_TYPES)
    for label in labelled:
        short = _GENERIC.sub("", label.casefold().replace("_", " "))
        synonyms = next((names for names in _TYPES if short in names), ())
        things.append((label, short, *synonyms))
        unused = [names for names in unused if names is not synonyms]
    # A label's own name comes before any other label's synonym.
    return (*((label,) for label in labelled), *things, *unused)


@lru_cache(maxsize=256)  # a type field holds the same few words again and again
def instrument_type(text: str, labelled: tuple[str, ...]) -> str | None:
    """Return the type that the text concludes on, else the one that it names first and alone."""
    pattern, meaning = _name_matcher(_type_names(labelled))
    named: set[str | None] = set()
    for sentence in text.replace(". ", "\n").split("\n"):
        if named and not _FINALLY.match(sentence):
            continue
        named = {
            meaning(match[0])
            for match in pattern.finditer(sentence)
            if not _NEGATED.search(sentence, max(0, match.start() - 16), match.start())
            and not (match[0].lower() == "current" and _NOT_A_TYPE.match(sentence, match.end()))
        } or named
    return named.pop() if len(named) == 1 else None
