"""Bring a reply into plain text, without thinking, Markdown, LaTeX or look-alike characters."""

import html
import re
import unicodedata
from itertools import pairwise

from dialmark.scoring.parsing.vocabulary import CJK_TO_ENGLISH

_KEPT = 16_000  # characters from each end of a reply
_BOLD = re.compile(r"\*\*([^*\n]{1,200})\*\*(:?)")
_HEADING = re.compile(r":$|^(?:\d\.|Step) ")
_THINKING = re.compile(r"[<\[◁](/?)(?:think|thinking|thought)[>\]▷]", re.IGNORECASE)
_LOOK_ALIKES = (
    {"º": "°", "˚": "°", "。": ". ", "、": ", ", "’": "'", "“": '"', "”": '"', "〜": "~", "٫": "."}
    | dict.fromkeys("−–‐‑‒", "-")
    | {"—": " — "}
    | {fraction: f" {fraction}" for fraction in "¼½¾⅓⅔⅛⅜⅝⅞"}
    | dict.fromkeys("\u200b\u200e\u200f\ufeff", "")
)
_LOOK_ALIKE = re.compile(f"[{''.join(_LOOK_ALIKES)}]")
_TERMINAL_CODE = re.compile(r"\x1b\[[\d;?]*+[A-Za-z]")  # or "[31m" would be 31 metres
_POWER = re.compile(r"[⁰¹²³⁴-⁹⁻](?<=\d.)")
_CJK = r"[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]"
_LATEX_SYMBOLS = {
    **{"circ": "°", "degree": "°", "approx": " ≈ ", "sim": "~", "pm": "±", "mu": "μ"},
    **{"times": " × ", "cdot": " × ", "div": " ÷ ", "Omega": "Ω", "%": "%"},
    **{"boxed": "\\boxed", "n": "\n"},
}
_LATEX = [
    (r"\\[dt]?frac\{([^{}]{1,40})\}\{([^{}]{1,40})\}", r" \1/\2"),
    (r"\^\s?\{?\s?\\circ\s?\}?", "°"),
    (r"\\(?:text|math|operator)[a-z]{0,6}\{([^{}]{0,80})\}", r"\1"),
    (r"\^\{(-?\d+)\}", r"^\1"),
    (r"\{,\}|,\\!", ","),
]
# Each pattern starts with a plain character, which lets the search skip ahead.
_MARKUP = [
    ("*", re.compile(r"\*(?:(?<=[\d)]\*)|(?<=[\d)] \*) )(?=[\d(])"), " × "),
    ("~~", re.compile(r"~~[^~\n]{1,80}~~"), ""),
    ("_", re.compile(r"_(?:(?<!\w_)_*|(?<!__)_*+(?!\w))"), ""),
    ("\n2. ", re.compile(r"\n\d{1,2}\.\s*+\Z"), ""),  # a list that breaks off at its next number
    (" . ", re.compile(r" \. (?<=\d \. )(?=\d)"), "."),
    ("\n", re.compile(r"\n(?:[ \t#]|>+ )*+(?:[-•+*] +|\(?\d{1,2}[.)] +(?=\S))?"), "\n"),
    (".", re.compile(r"\.(?:(?<=pprox\.)|(?<=(?<!/)\b(?:[Mm]ax|[Mm]in)\.)|(?<=\bca\.))"), ""),
]
_REPLACEMENTS = {
    **dict.fromkeys("*`$\r", ""),
    **{"i.e.": "so", "e.g.": "suppose", " a hundred": " one hundred"},
    **{" a thousand": " one thousand", "no longer": "not"},
    **dict.fromkeys(["For example", "for example", "For instance", "for instance"], "suppose"),
}
_SPLIT_NUMBER = re.compile(r" ?(\d++)\. (\d[^.\n]*+\.?)")
_RULE = re.compile(r"[ |:-]*--[ |:-]*")


def visible_text(reply: str) -> tuple[str, str]:
    """Return a reply in plain text, and the parts of it that were bold but no headings."""
    if len(reply) > 2 * _KEPT:  # the answer is at one end; cut between sentences if there are any
        head, tail = reply[:_KEPT], reply[-_KEPT:]
        mark = next((mark for mark in (". ", "\n") if mark in head and mark in tail), " ")
        reply = f"{head.rsplit(mark, 1)[0]}\n{tail.split(mark, 1)[-1]}"
    reply = _without_thinking(reply)
    spans = _BOLD.findall(reply) if "**" in reply else ()
    bold = (span for span, colon in spans if not (colon or _HEADING.search(span)))
    return normalise_reply(reply), "\n".join(bold)


def _without_thinking(text: str) -> str:
    """Drop thinking. An unclosed block takes the rest, and a stray closing tag all before it."""
    kept, start, thinking = [], 0, False
    for tag in _THINKING.finditer(text):
        if not tag[1] and not thinking:
            kept.append(text[start : tag.start()])
        elif tag[1] and not thinking:
            kept.clear()
        start, thinking = tag.end(), not tag[1]
    return "".join(kept if thinking else [*kept, text[start:]])


def normalise_reply(text: str) -> str:
    """Return the reply without markup, and with one spelling for each sign."""
    if "\x1b" in text:
        text = _TERMINAL_CODE.sub("", text)
    if "&" in text:
        text = html.unescape(re.sub(r"&#(?=\d{8})", "", text))
    if not text.isascii():
        text = re.sub(r"—(?<![\w)]—)(?=\d)", "-", re.sub(r"·(?<=\d·)(?=\d)", ".", text))
        text = _LOOK_ALIKE.sub(lambda sign: _LOOK_ALIKES[sign[0]], _POWER.sub(r"^\g<0>", text))
        text = unicodedata.normalize("NFKC", text).replace("\u2044", "/").replace("\u2212", "-")
        if re.search(_CJK, text):
            text = _translate_cjk(text)
    if "\\" in text:
        text = _without_latex(text)
    text = text.replace("**", "")
    if split := _SPLIT_NUMBER.fullmatch(text):  # "0. 52" is one number; "4. 5" may be a list item
        text = f"0.{split[2]}" if split[1] == "0" else f"{split[1]} or {split[2]}"
    text = f"\n{text}"
    for sign, pattern, replacement in _MARKUP:
        if sign in text:
            text = pattern.sub(replacement, text)
    for old, new in _REPLACEMENTS.items():
        text = text.replace(old, new)
    return (_tables_as_lines(text) if "|" in text else text).strip()


def _translate_cjk(text: str) -> str:
    """Put known Chinese, Japanese and Korean words into English, with spaces to find them by."""
    words = "|".join(sorted(CJK_TO_ENGLISH, key=len, reverse=True))
    text = re.sub(words, lambda word: f" {CJK_TO_ENGLISH[word[0]]} ", text)
    return re.sub(" +", " ", re.sub(f"{_CJK}+", r" \g<0> ", text))


def _without_latex(text: str) -> str:
    for pattern, replacement in _LATEX:
        text = re.sub(pattern, replacement, text)
    text = re.sub(r"\\([a-zA-Z]+|.)", lambda name: _LATEX_SYMBOLS.get(name[1], " "), text)
    return re.sub(r"(?<=\d)~(?=[^\d\s])| +", " ", text)


def _tables_as_lines(text: str) -> str:
    """Rewrite Markdown tables as "first cell: the others", or as "heading: cell" if wide."""
    lines: list[str] = []
    headings: list[str] = []
    for row, below in pairwise([*text.split("\n"), ""]):
        cells = [cell.strip() for cell in row.strip().strip("|").split("|")]
        if len(cells) < 2 or "<|" in row:
            lines.append(row)
        elif _RULE.fullmatch(below):
            headings = [cell[:40] for cell in cells]
        elif len(cells) == len(headings) and (len(cells) > 2 or cells[0][:1].isdigit()):
            lines += [f"{heading}: {cell}" for heading, cell in zip(headings, cells, strict=True)]
        else:
            lines.append(f"{cells[0]}: {', '.join(cells[1:])}" if headings else "\n".join(cells))
    return "\n".join(lines)
