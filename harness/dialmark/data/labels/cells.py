"""Read one cell of a label: text, a quantity, a range, a list or a box."""

import ast
import datetime
import json
import math
import re
import unicodedata
from functools import lru_cache
from typing import Any

from dialmark.data.numbers import AmbiguousNumberError, DecimalMark, parse_number
from dialmark.data.samples import Box, UnitInterval

Quantity = tuple[float, str | None]

LONGEST_CELL = 10_000  # characters, in a column that holds a field

_PLACEHOLDERS = {"", "-", "--", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"}
# "1 250" is one number, but "100 200" may well be two unless its space is a typographer's.
_WHOLE = r"\d{1,3}(?:['’]\d{3})+|\d(?: \d{3})+"
_DIGITS = rf"(?:(?:{_WHOLE})(?:[.,]\d+)?|\d+(?:[.,]\d+)*|[.,]\d+)(?:[eE][+-]?\d+)?"
_NUMBER = rf"(?:[+-] ?)?{_DIGITS}"
# Starts with a letter or a sign of its own; its only digits are those of m3/h, cm^2, H2O or 1/min.
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_BARE_UNIT = (
    rf"(?:[^\W\d_{_SUPERSCRIPTS}]|[°%‰]|1/(?=[^\W\d]))(?:[^\d]|(?<=[^\W\d]|\^)[23](?![\d.,]))*?"
)
# A dial's multiplier, as in x1000 r/min or rpm ×10³, is part of its unit.
_TIMES = rf"\(?[xX×*] ?(?:10(?:\^-?\d|[{_SUPERSCRIPTS}]+|0*(?:[,']000)?)|0[.,]0*1)(?!\d)\)?"
_UNIT = rf"(?:{_TIMES}(?: ?{_BARE_UNIT})?|{_BARE_UNIT}(?:{_TIMES})?)"
_ABOUT = r"(?:(?:~|≈|about|around|approx\.?|approximately|ca\.?|约|大约) ?)?"
_QUANTITY = re.compile(rf"{_ABOUT}({_NUMBER}) ?({_UNIT})?\.?", re.IGNORECASE)
_RANGE = re.compile(
    rf"[\[(]?({_NUMBER}) ?({_UNIT})?? ?(?:-|~|\.\.\.?|to|bis|;|, |/) ?({_NUMBER})[\])]? ?({_UNIT})?"
)
_BRACKETED = re.compile(rf"\(({_DIGITS})(?: ?{_UNIT})?\)(?: ?{_UNIT})?")
_MINUS_BEHIND = re.compile(rf"^({_DIGITS})-(?=$| {_UNIT}$)")  # as SAP and some loggers write it
_MONTH = "(?:jan|feb|m[aä]r|mrz|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])"
_DATE = re.compile(
    rf"\d\d?[. -]+{_MONTH}|{_MONTH}[ -]\d\d|\d{{4}}-\d\d-\d\d(?: 00:00:00)?", re.IGNORECASE
)
_MADE_A_DATE = "was turned into a date by the spreadsheet. Format the column as text"
_FORMULA_ERROR = re.compile(r"Err:\d{3}|#[A-Z/0]+[!?]")
_YES = {"yes", "y", "true", "1", "x", "ja", "oui", "wahr", "vrai", "verdadero", "prawda"}
_NO = {"no", "n", "false", "0", "nein", "non", "falsch", "faux", "falso", "fałsz"}
_PLAIN = re.compile(r"\d{1,15}(?:\.\d+)?")
_SIGNS = str.maketrans(dict.fromkeys("−–—‐‑", "-") | {"º": "°", "˚": "°"})


class CellError(ValueError):
    """A cell can't be read, which makes its row a bad one."""


class AmbiguousCellError(CellError):
    """A cell holds a number that can be read in two ways."""


class SpoiledCellError(AmbiguousCellError):
    """A spreadsheet has put a date or an error where the number was."""


def clipped(cell: str) -> str:
    """Return as much of a cell as a message should show."""
    return cell if len(cell) <= 120 else f"{cell[:60]}…"


def text(cell: Any) -> str:
    """Return a cell as it would stand in a CSV file."""
    if type(cell) is str:
        return cell.strip()
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return str(int(cell))  # a spreadsheet's 7 arrives as 7.0
    if isinstance(cell, list | dict | bool):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return "" if isinstance(cell, bytes) else str(cell)


def is_blank(cell: Any) -> bool:
    """Return whether a cell is empty or a placeholder such as "n/a". Not for states or ids."""
    return cell is None or text(cell).lower() in _PLACEHOLDERS


@lru_cache(maxsize=4096)
def fold_name(name: str) -> str:
    """Return a name without its case, width and spaces, for comparing."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def _normalise(cell: str) -> str:
    if not cell.isascii():
        cell = re.sub(r"(?<=\d)[\xa0\u2009\u202f](?=\d{3})", "'", cell)
        # Superscripts stay, or 10³ would become 103.
        cell = "".join(
            sign if sign in f"{_SUPERSCRIPTS}µ" else unicodedata.normalize("NFKC", sign)
            for sign in cell.translate(_SIGNS)
        )
    return " ".join(cell.split())


def _number(written: str, mark: DecimalMark) -> float:
    try:
        return _finite(parse_number(re.sub("[ '’]", "", written), mark))
    except AmbiguousNumberError as error:
        raise AmbiguousCellError(f"{error}. Write it as one of those") from None
    except ValueError:
        raise CellError("is not one number") from None


def _finite(number: float) -> float:
    if not abs(number) < 1e100:
        raise CellError("is not a finite number")
    return float(number) + 0.0  # -0 is 0


def quantity(cell: Any, mark: DecimalMark) -> Quantity | None:
    """Read one number, and its unit if the cell has one."""
    if type(cell) is str:
        if mark == "." and _PLAIN.fullmatch(cell):  # nearly every cell of a large file
            return float(cell), None
        return _written_quantity(cell, mark)
    if type(cell) in (int, float) and cell == cell:
        return _finite(cell), None
    if is_blank(cell):
        return None
    if isinstance(cell, datetime.date | datetime.time | datetime.timedelta):
        raise SpoiledCellError(_MADE_A_DATE)
    return _written_quantity(text(cell), ".")


@lru_cache(maxsize=8192)
def _written_quantity(cell: str, mark: DecimalMark) -> Quantity | None:
    if is_blank(cell):
        return None
    cell = _normalise(cell)
    if _DATE.fullmatch(cell):
        raise SpoiledCellError(_MADE_A_DATE)
    if _FORMULA_ERROR.fullmatch(cell):
        raise SpoiledCellError("is a spreadsheet's error. Correct its formula")
    if len(cell) < 100:
        if match := _QUANTITY.fullmatch(_MINUS_BEHIND.sub(r"-\1", cell)):
            return _number(match[1], mark), match[2]
        if match := _BRACKETED.fullmatch(cell):  # a spreadsheet's way to show a negative number
            raise AmbiguousCellError(
                f"could be -{match[1]} or {match[1]}. Write it as one of those"
            )
    count = len(re.findall(r"\d+(?:[.,]\d+)*", cell))
    problems = {0: "holds no number", 1: "is not a plain number with an optional unit"}
    raise CellError(problems.get(count, f"holds {count} numbers, not one"))


def scale(cell: Any, mark: DecimalMark) -> tuple[Quantity | None, Quantity] | None:
    """Read a range as its two ends, or as None and its span where only that is given."""
    if isinstance(cell, dict):
        cell = [cell.get("min"), cell.get("max")]
    elif isinstance(cell, str) and cell.lstrip().startswith("["):
        cell = _literal(cell)
    if isinstance(cell, list):
        ends = [quantity(end, mark) for end in cell]
        if len(ends) != 2 or ends[0] is None or ends[1] is None:
            raise CellError("is not a range such as 0-1.6")
        return ends[0], ends[1]
    written = _normalise(text(cell))
    if type(cell) is str and len(written) < 100:
        if match := _RANGE.fullmatch(written):
            return (_number(match[1], mark), match[2]), (_number(match[3], mark), match[4])
        if written.startswith(("±", "+/-")) and (end := quantity(written.lstrip("±+/-"), mark)):
            return (-end[0], end[1]), end
    span = quantity(cell, mark)
    return span and (None, span)


def _literal(cell: str) -> Any:
    """Parse a list as JSON or pandas writes it into a cell. Anything else stays text."""
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(cell.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return cell


def items(cell: Any, separators: str = "|;,") -> tuple[str, ...]:
    """Read a list, or split text at the first of `separators` that it holds."""
    if type(cell) is str:
        return _written_items(cell.strip(), separators)
    return tuple(filter(None, map(text, cell if isinstance(cell, list) else [cell])))


@lru_cache(maxsize=8192)
def _written_items(cell: str, separators: str) -> tuple[str, ...]:
    if cell.startswith("[") and isinstance(listed := _literal(cell), list):
        return items(listed)
    separator = next((sign for sign in separators if sign in cell), "|")
    return items(cell.split(separator))


def box(cell: Any) -> Box | None:
    """Read a box as left, top, right and bottom in whole pixels."""
    if is_blank(cell):
        return None
    if isinstance(cell, dict):
        cell = [cell.get(edge) for edge in ("left", "top", "right", "bottom")]
    written = text(cell).strip("[]() ").replace('"', "")
    try:
        left, top, right, bottom = (_finite(float(n)) for n in re.split(r"[\s,;|]+", written))
    except ValueError:
        raise CellError("is not four numbers: left top right bottom") from None
    if max(right, bottom) <= 1:
        raise CellError("is in fractions of the photo. Give it in pixels")
    if left >= right or top >= bottom:
        raise CellError("is empty. Give left top right bottom, not a width and a height")
    return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)


def intervals(cell: Any) -> tuple[UnitInterval, ...]:
    """Read the accepted readings, written as [[low, high], ...] or [[low, high, "unit"], ...]."""
    if is_blank(cell):
        return ()
    if re.search(r"\d:\d", text(cell)):
        raise CellError("is a time of day, which can't be scored as a reading")
    try:
        listed = _literal(cell) if isinstance(cell, str) else cell
        return tuple(_interval(*each) for each in listed)
    except (ValueError, TypeError):
        raise CellError("is not a list of intervals such as [[4.1, 4.3]]") from None


def _interval(one: Any, other: Any, *units: Any) -> UnitInterval:
    low, high = sorted(_finite(float(end)) for end in (one, other))
    return low, high, tuple(filter(None, map(str.strip, units)))


def yes_or_no(cell: Any) -> bool | None:
    """Read a cell that says yes or no, in the ways that spreadsheets and people do."""
    word = text(cell).lower()
    if word not in _YES | _NO and not is_blank(cell):
        raise CellError("is neither yes nor no")
    return None if is_blank(cell) else word in _YES
