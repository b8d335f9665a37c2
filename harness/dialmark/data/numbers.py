"""Read digit grouping and decimal marks, in the same way for labels and for replies."""

import re
from collections.abc import Iterable
from typing import Literal

# What a file shows its decimal mark to be, which settles "1,200": "?" if it uses both, "" if none.
# ".," is a decimal comma in a file that also shows its points to group digits, as in 1.300,25.
DecimalMark = Literal[".", ",", ".,", "?", ""]

_GROUPED = re.compile(
    r"""[+-]?[1-9]\d{0,2} (?P<separator>[ ,'.])\d{3} (?:(?P=separator)\d{3})*+
    (?P<decimals>[.,]\d+(?:[eE][+-]?\d+)?)?""",
    re.VERBOSE,
)
_GROUPING_POINT = re.compile(r"(?<![\d.,])[1-9]\d{0,2}\.\d{3}(?:,\d|\.\d{3}(?!\d))")
_WITH_MARKS = re.compile(r"(?<!\d)\d*(?:[.,]\d+)+")


class AmbiguousNumberError(ValueError):
    """A number such as 1,200 may be grouped or may have decimals, and nothing says which."""


def parse_number(digits: str, mark: DecimalMark) -> float:
    """Return the value of digits such as "0,45", "1.200,5" or "1'250", or raise ValueError.

    `mark` matters only for one point or comma before three digits, as in "1,200". Anywhere else the
    digits themselves show which sign groups them and which is the decimal mark.
    """
    grouped = _GROUPED.fullmatch(digits)
    if grouped and not (grouped["decimals"] or "").startswith(grouped["separator"]):
        separator = grouped["separator"]
        ungrouped = digits.replace(separator, "")
        could_be_decimal = (
            separator in ".," and not grouped["decimals"] and digits.count(separator) == 1
        )
        if not could_be_decimal or (separator, mark) in ((",", "."), (".", ".,")):
            digits = ungrouped
        elif separator != (mark[-1:] or "."):
            decimal = float(digits.replace(",", "."))
            raise AmbiguousNumberError(f"could be {ungrouped} or {decimal:g}")
    return float(digits.replace(",", "."))


def decimal_mark(cells: Iterable[str], semicolons: bool) -> DecimalMark:
    """Return the decimal mark that a file's cells use. Failing that, semicolons imply a comma."""
    written = "\n".join(cell for cell in cells if not cell.lstrip().startswith(("[", "(")))
    marks = {
        mark
        for mark in ".,"
        if mark in written
        and any(_has_decimal_mark(number[0], mark) for number in _WITH_MARKS.finditer(written))
    }
    if "." in marks:
        return "?" if "," in marks else "."
    if _GROUPING_POINT.search(written):
        return ".,"
    return "," if marks or semicolons else ""


def _has_decimal_mark(number: str, mark: str) -> bool:
    if number.count(mark) != 1 or not number.rpartition(mark)[2].isdigit():
        return False
    grouped = _GROUPED.fullmatch(number)
    return not grouped or bool(grouped["decimals"])
