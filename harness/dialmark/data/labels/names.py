"""Read labels from the photos' paths, with a pattern such as gauge_{value}_* or {state}/*."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dialmark.data.files import photo_stem
from dialmark.data.labels.columns import NUMBER_FIELDS, column_name, field_of
from dialmark.errors import InputError
from dialmark.text import printable

_ANY = "[^/]*?"
_NUMBER = r"(?<![\d.])-?\d+(?:[.,]\d+)?(?![.,]?\d)(?:[^\W\d_]|[°%])*?"  # and perhaps its unit
_SEPARATOR = re.compile(r"([_ =]|(?<=[^\W_])-)")
_UNITS = "bar|psi|[kmh]?pa|rpm|°[cf]|[mk][va]|deg|%"
_READING = re.compile(
    rf"-?\d{{1,5}}(?:[.,]\d{{1,4}}(?:{_UNITS}|[acfv])?|(?:{_UNITS}))", re.IGNORECASE
)
_WHOLE_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,3})")
_SAYS_READING = re.compile(r"(?:val|value|gt|label)[_ =-]$", re.IGNORECASE)
_SPLIT = re.compile(r"train(?:ing)?|test|val|valid|validation|dev", re.IGNORECASE)
_STATE = re.compile(
    r"(?:\w+[_ -])?(?:on|off|open|opened|closed?|shut|up|down|left|right|auto|manual|tripped"
    r"|locked|unlocked|pressed|released|run|stop|ein|aus|offen|zu)",
    re.IGNORECASE,
)
_MOST = 0.8  # of the photos must fit a pattern for it to be suggested


class NamePattern:
    """A pattern for a photo's path, with `*` for any text and `{column}` for a cell.

    The extension may be left out. Without a slash, it is for the file's name in any folder.
    """

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern.replace("\\", "/").removeprefix("./")
        self.columns: list[str] = []
        parts = re.split(r"(\{[^{}]*\}|\*+)", self.pattern)
        regex = "".join(map(self._translated, parts))
        # After *, the hyphen in gauge-5.jpg parts two words and is no minus.
        regex = regex.replace(f"{_ANY}({_NUMBER}", rf"{_ANY}(?!(?<=[^\W_])-)({_NUMBER}")
        self._regex = re.compile(regex, re.IGNORECASE)
        if not self.columns or len(set(self.columns)) < len(self.columns):
            raise InputError(
                "--names needs one or more columns in braces, each once, as in "
                "'gauge_{value}_*' or '{split}/{state}/*'."
            )

    def _translated(self, part: str) -> str:
        if part.startswith("*"):
            return _ANY
        if not (braced := re.fullmatch(r"\{\s*(\S.*)\}", part)):
            return re.escape(part)
        self.columns.append(column := field_of(braced[1]) or column_name(braced[1]))
        if column == "image":
            raise InputError("--names can't set {image}, which is the whole path. Use * instead.")
        if column == "unit":
            return r"((?:[^\W\d_]|[°%])[^/]*?)"
        return f"({_NUMBER})" if column in NUMBER_FIELDS and column != "range" else "([^/]+?)"

    def cells(self, path: str) -> dict[str, str]:
        """Return the cells that a path holds, or none if it doesn't fit."""
        name = path if "/" in self.pattern else path.rpartition("/")[2]
        match = self._regex.fullmatch(photo_stem(name)) or self._regex.fullmatch(name)
        return dict(zip(self.columns, match.groups(), strict=True)) if match else {}


@dataclass(frozen=True)
class Suggestion:
    pattern: str
    example: str  # "4.5_a.jpg would have value 4.5"


def suggest_pattern(paths: Sequence[str]) -> Suggestion | None:
    """Return a pattern if most paths seem to hold a reading or a state, and not just a count."""
    if len(paths) < 2:
        return None
    for pattern in (*_folder_patterns(paths), *_name_patterns(paths)):
        cells = NamePattern(pattern).cells
        fitting = [(path, found) for path in paths if (found := cells(path))]
        if len(fitting) >= _MOST * len(paths):
            path, found = fitting[len(fitting) // 2]
            labels = " and ".join(f"{column} {cell}" for column, cell in found.items())
            return Suggestion(pattern, printable(f"{path} would have {labels}"))
    return None


def _folder_patterns(paths: Sequence[str]) -> Iterator[str]:
    folders = [path.split("/")[:-1] for path in paths]
    depth = Counter(map(len, folders)).most_common(1)[0][0]
    parts = []
    for level in zip(*(each for each in folders if len(each) == depth), strict=True):
        names = set(level)
        if all(map(_SPLIT.fullmatch, names)) and "{split}" not in parts:
            parts.append("{split}")
        elif len(names) < 2 or {"{state}", "{value}"} & set(parts):
            parts.append("*")
        elif 2 * sum(bool(_STATE.fullmatch(name)) for name in names) >= len(names):
            parts.append("{state}")
        else:
            parts.append("{value}" if all(map(_READING.fullmatch, names)) else "*")
    if {"{state}", "{value}"} & set(parts):
        yield "/".join([*parts, "*"])


def _name_patterns(paths: Sequence[str]) -> Iterator[str]:
    # Words stand at the even places, and the signs between them at the odd ones.
    names = [_SEPARATOR.split(photo_stem(path.rpartition("/")[2])) for path in paths]
    for place in range(0, max(map(len, names)), 2):
        long_enough = [name for name in names if len(name) > place]
        words = [name[place] for name in long_enough]
        befores = (set(column) for column in zip(*(n[:place] for n in long_enough), strict=True))
        before = "".join(
            each.pop() if len(each) == 1 and not set("{}") & set(min(each)) else "*"
            for each in befores
        )
        after = Counter("".join(name[place + 1 : place + 2]) for name in long_enough)
        sign = after.most_common(1)[0][0]
        rest = f"{sign}*" if sign else ""
        if len(set(words)) < 2:
            continue
        if all(map(_STATE.fullmatch, words)):
            yield f"{before}{{state}}{rest}"
        elif sum(bool(_READING.fullmatch(word)) for word in words) >= len(words) / 3 or (
            all(map(_WHOLE_NUMBER.fullmatch, words))
            and (_SAYS_READING.search(before) or (sign == "_" and _is_scattered(words)))
        ):
            yield f"{before}{{value}}{rest}"


def _is_scattered(words: Sequence[str]) -> bool:
    """Return whether whole numbers lie too far apart to be a count, a day or a year."""
    numbers = set(map(int, words))
    spread = max(numbers) - min(numbers)
    return len(numbers) > 2 and spread > max(31, 2 * len(numbers), min(numbers))
