"""Bring a reply into plain text, without thinking, Markdown, LaTeX or look-alike characters."""

import html
import re
import unicodedata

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
    (r"\{,\}", ","),
]
# Each pattern starts with a plain character, which lets the search skip ahead.
_MARKUP = [
    ("*", re.compile(r"\*(?:(?<=[\d)]\*)|(?<=[\d)] \*) )(?=[\d(])"), " × "),
    ("~~", re.compile(r"~~[^~\n]{1,80}~~"), ""),
    ("_", re.compile(r"_(?:(?<!\w_)_*|(?<!__)_*+(?!\w))"), ""),
    ("\n2. ", re.compile(r"\n\d{1,2}\.\s*+\Z"), ""),  # a list that breaks off at its next number
    (" . ", re.compile(r" \. (?<=\d \. )(?=\d)"), "."),
    ("\n", re.compile(r"\n(?:[ \t#]|>+ )*+(?:[-•+*] +|\(?\d{1,2}[.)] +(?=\S))?"), "\n"),
    (".", re.compile(r"\.(?:(?<=pprox\.)|(?<=\b(?:[Mm]ax|[Mm]in)\.)|(?<=\bca\.))"), ""),
]
_REPLACEMENTS = {
    **dict.fromkeys("*`$\r", ""),
    **{"i.e.": "so", "e.g.": "for example", " a hundred": " one hundred"},
    **{" a thousand": " one thousand", "no longer": "not"},
}
_SPLIT_NUMBER = re.compile(r" ?(\d++)\. (\d[^.\n]*+\.?)")
_RULE = re.compile(r"[ |:-]*--[ |:-]*")

_CJK_TO_ENGLISH = {
    word: english
    for english, foreign in {
        "answer": "答案 答え 回答 结果 結果",
        "final": "最终 最終 最后",
        "reading": "读数 讀數 示数 示值 数值 压力值 読み取り値 指示値 測定値 値 状态 측정값",
        "reads": "显示 读取 读作",
        "needle": "指针 指針 针 針 바늘 开关 旋钮",
        "points to": "指向 指在 指示",
        "is": "为 為 是 は 处于 位于 在 等于",
        "about": "大约 约 約 大概 약",
        "to": "到 至 から",
        "and": "和 与 と",
        "or": "或者 或 または",
        "between": "介于",
        "near": "接近 靠近",
        "past": "超过 略高于 略低于 高于 低于 大于 小于",
        "after": "之后 之前 以上 以下",
        "range": "量程 范围 範囲 範圍 目盛 범위",
        "mark": "刻度线 刻度",
        "each": "每 分度值 1目盛",
        "ticks": "个小格 小格 个刻度 格",
        "maximum": "最大 满量程",
        "minimum": "最小",
        "accuracy": "精度 准确度 误差",
        "confidence": "置信度",
        "therefore": "因此 所以 综上 したがって",
        "not": "不是 而非 没有 并非 不在 未",
        "cannot read": "无法 不能 看不清 読み取れません できません",
        "minus": "零下 负 マイナス",
        "step": "第 步骤",
    }.items()
    for word in foreign.split()
}


def without_thinking(text: str) -> str:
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
    words = "|".join(sorted(_CJK_TO_ENGLISH, key=len, reverse=True))
    text = re.sub(words, lambda word: f" {_CJK_TO_ENGLISH[word[0]]} ", text)
    return re.sub(" +", " ", re.sub(f"{_CJK}+", r" \g<0> ", text))


def _without_latex(text: str) -> str:
    for pattern, replacement in _LATEX:
        text = re.sub(pattern, replacement, text)
    text = re.sub(r"\\([a-zA-Z]+|.)", lambda name: _LATEX_SYMBOLS.get(name[1], " "), text)
    return re.sub(r"(?<=\d)~(?=[^\d\s])| +", " ", text)


def _tables_as_lines(text: str) -> str:
    """Rewrite Markdown tables as "heading: cell" lines, or as "first cell: the others"."""
    lines: list[str] = []
    headings: list[str] = []
    rows = text.split("\n")
    for row, below in zip(rows, [*rows[1:], ""], strict=True):
        cells = [cell.strip() for cell in row.strip().strip("|").split("|")]
        if len(cells) < 2 or "<|" in row:
            headings = []
            lines.append(row)
        elif _RULE.fullmatch(below):
            headings = [cell[:40] for cell in cells]
        elif _RULE.fullmatch(row):
            continue
        elif len(headings) == len(cells) and (len(cells) > 2 or cells[0][:1].isdigit()):
            subject = "" if re.search(r"\d", cells[0]) or len(cells) > 3 else cells[0][:40]
            lines += [f"{subject} {h}: {c}".strip() for h, c in zip(headings, cells, strict=True)]
        elif row.lstrip().startswith("|") or headings:
            lines.append(f"{cells[0]}: {', '.join(cells[1:])}")
        else:
            lines += cells
    return "\n".join(lines)
