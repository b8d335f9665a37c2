"""Finds the parts of a reply that name themselves: tags, JSON keys, boxes and labelled lines."""

import re
from dataclasses import dataclass

from dialmark.scoring import units
from dialmark.scoring.parsing.vocabulary import CUES, Cue

_NAME = r"""(?:(?:final|gauge|meter|current|estimated|measured|indicated|corrected)[_\ ]?){0,2}
    (?:result|answer|reading|value|state|position)"""
_OPENER = re.compile(
    rf"""[<"'\\]
    (?: (?<=<)\ ?(?P<tag>{_NAME})(?:\ [^<>]{{0,80}})?>(?!\ tag)
      | (?<=["'])(?P<key>{_NAME})["']\s{{0,9}}:\s*+(?!\{{)
      | (?<=\\)(?P<box>boxed\ ?\{{)
      | (?<=<)\|begin_of_box\|> )""",
    re.IGNORECASE | re.VERBOSE,
)
_LABELLED_LINE = re.compile(
    r"""(?:\n|[.!?,]\ )[^\w\n]{0,4}(?:(?:the|my)\ )?
    (?: (?:final|corrected)\ (?:\w+\ )?(?:answer|reading|result|value|state|position|estimate)
      | answer | result | antwort | ergebnis | réponse | respuesta | resposta | risposta | ответ
      | (?:reading|value|state)(?=:\ ?(?:unknown|unreadable|n/a|none|null)\b)
    )(?:\ is)?\ ?(?:[:=]|(?<!is)(?<!is\ )$)""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
_ASIDE = re.compile(r"<(reason\w*|explanation|confidence|\w*type|category)>[^<]*+</\1>", re.I)
_TAG = re.compile(r"</?[A-Za-z_|][^<>]{0,80}>")
_JSON_VALUE = re.compile(r"""(["'])(.*?)(\1|$)|(\[[^\]]*+|(?:[^,}\n]|,(?=\d))*+)(.?)""", re.DOTALL)
_SIDE_START = re.compile(
    r"""(?:^|[<"'(\n]|[,.;] )(?:(?:control|instrument|gauge|meter)[_ ])?\Z""", re.I
)
_SIDE_VALUE = re.compile(r"""(?:>|["']? ?[:=])\s{0,20}["']?((?:[^<>"\n,})]|,(?=\d)){0,80})""")
_PARENT_KEY = re.compile(r"""(\w+)["']\s*:[\s\[]*\{[^{}]*$""")


@dataclass(frozen=True, slots=True)
class Field:
    text: str
    closed: bool  # if not, a token limit may have cut it short
    siblings: str  # where to look for its unit


def result_field(text: str, of_state: bool) -> Field | None:
    """The last field that holds the answer. "state" and "position" do so only for switches."""
    text = _ASIDE.sub("\n", f"\n{text}")
    openers = [match for match in _OPENER.finditer(text) if _is_result(text, match, of_state)]
    field = _opened_by(openers[-1], text) if openers else None
    after = openers[-1].end() + len(field.text) if field else 0
    lines = list(_LABELLED_LINE.finditer(text, after))
    return _rest_of_line(text, lines[-1].end()) if lines else field


def _is_result(text: str, opener: re.Match[str], of_state: bool) -> bool:
    if (opener["tag"] or opener["key"] or "").lower().endswith(("state", "position")):
        return of_state
    return not (opener["key"] and _describes_dial(text, opener))


def _describes_dial(text: str, key: re.Match[str]) -> bool:
    """As the "value" in {"max": {"value": 10}} does."""
    parent = _PARENT_KEY.search(text[max(0, key.start() - 80) : key.start()].rpartition("}")[2])
    names = parent[1].lower().split("_") if parent else []
    return any(CUES.get(name) in (Cue.PART, Cue.FACT) for name in names)


def _opened_by(opener: re.Match[str], text: str) -> Field:
    rest = text[opener.end() :]
    if opener["key"]:
        value = _JSON_VALUE.match(rest)
        assert value is not None  # its second branch matches anything
        siblings = text[: opener.start()].rpartition("{")[2] + rest.partition("}")[0]
        if value[1]:
            return Field(value[2], bool(value[3]), siblings)
        return Field(value[4], bool(value[5]), siblings)
    if opener["box"]:
        inside, brace, after = rest.partition("}")
        return Field(
            inside + after[: units.unit_at(after, len(after) - len(after.lstrip()))],
            bool(brace),
            "",
        )
    if end := _TAG.search(rest):
        return Field(rest[: end.start()], True, text)
    return Field(rest, bool(re.search(r"\S[^\n]*+\n", rest)), text)


def _rest_of_line(text: str, start: int) -> Field:
    """Under a heading, or after a colon that ends the line, the answer is what comes below."""
    rest = _TAG.split(text[start:], maxsplit=1)[0]
    line, newline, _ = rest.partition("\n")
    if not line.strip() or line.rstrip().endswith(":"):
        line = rest
        newline = "\n" if "\n" in rest.strip() else ""
    return Field(line, bool(newline or re.search(r"[^\d\s]\.( |$)|\d\. ", line)), text)


def side_field(text: str, name: re.Pattern[str]) -> str | None:
    """A short field beside the result, as a tag, a JSON key or a labelled line: the last one."""
    value = None
    for match in name.finditer(text):
        start = match.start()
        if (found := _SIDE_VALUE.match(text, match.end())) and _SIDE_START.search(
            text[max(0, start - 14) : start]
        ):
            value = found[1].strip(" .'")
    return value


def has_tags(text: str) -> bool:
    return _TAG.search(text) is not None


def prose(text: str) -> str:
    """The reply's sentences: a tag becomes a label, so that <min>0</min> reads "min: 0"."""
    if "<" not in text:
        return text
    return _TAG.sub(lambda tag: "\n" if tag[0][1] in "/|" else f"\n{tag[0][1:-1]}: ", text)
