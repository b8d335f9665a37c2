"""Keep a spreadsheet from running a CSV cell as a formula, in a way that can be undone."""

import re

_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)


def defused(cell: str) -> str:
    return (
        f"'{cell}"
        if _FORMULA.match(cell) and not (cell == "-" or _NUMBER.fullmatch(cell))
        else cell
    )


def restored(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell
