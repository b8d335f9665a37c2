"""Reading users' text files, and writing new ones that are safe to open in a spreadsheet."""

import csv
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from io import StringIO
from pathlib import Path
from typing import IO, Any

from dialmark.errors import InputError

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


# Chinese or Cyrillic read as Windows-1252 gives whole words of accents and signs: "ÌÏà", "¿ª".
# A word made only of the commonest accented letters is taken as meant.
_GARBLED_WORD = re.compile(r"(?<![A-Za-z¡-ÿ])(?![ÄÖÜÅÆØäöüßåæøàéèêëçñ]+\b)[¡-ÿ]{2,}+(?![A-Za-z])")


def read_text(path: Path) -> str:
    """A text file in any of the encodings that Excel and Notepad save."""
    data = path.read_bytes()
    with suppress(UnicodeDecodeError):  # a detector takes UTF-8 with odd signs for Windows-1252
        return data.decode().lstrip("\ufeff")
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=["utf_16", "cp1252"], threshold=1.0).best()
    if match is None or (match.encoding == "cp1252" and _is_garbled(str(match))):
        raise InputError(
            f"{path} is not in UTF-8, UTF-16 or Windows-1252, so its letters would come out wrong. "
            'Save it as UTF-8, which Excel calls "CSV UTF-8".'
        )
    return str(match).lstrip("\ufeff")


def _is_garbled(text: str) -> bool:
    """A few words of labels are too little for a detector to name the code page that was meant."""
    foreign = len(text) - len(text.encode("ascii", "ignore"))
    return sum(map(len, _GARBLED_WORD.findall(text))) > foreign / 2


def write_csv(file: IO[str], header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write to a text file opened with newline="". None is an empty cell.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_rows`
    takes off again.
    """
    writer = csv.writer(file)
    writer.writerow(map(defused, header))
    writer.writerows(
        [defused(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )


def require_new(path: Path) -> Path:
    if os.path.lexists(path):
        raise InputError(f"{path} already exists. Move it, or choose another --out.")
    return path


@contextmanager
def new_file(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that must not exist yet."""
    require_new(path).parent.mkdir(parents=True, exist_ok=True)
    file = path.open("xb")
    try:
        with file:
            yield file
    except BaseException:  # half a label file would pass for a whole one
        path.unlink()
        raise


def write_new(path: Path, data: bytes) -> None:
    with new_file(path) as file:
        file.write(data)


def write_new_csv(
    path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]], encoding: str = "utf-8"
) -> None:
    file = StringIO(newline="")
    write_csv(file, header, rows)
    write_new(path, file.getvalue().encode(encoding, "replace"))
