"""List and read users' files, and write new ones that are safe to open in a spreadsheet."""

import csv
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from io import StringIO
from pathlib import Path
from typing import IO, Any

from dialmark.errors import InputError

PHOTO_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .webp .tif .tiff .bmp .gif .avif .heic .heif".split()  # noqa: SIM905
)
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
# Chinese or Cyrillic read as Windows-1252 gives whole words of accents and signs: "ÌÏà", "¿ª".
# A word made only of the commonest accented letters is taken as meant.
_GARBLED_WORD = re.compile(r"(?<![A-Za-z¡-ÿ])(?![ÄÖÜÅÆØäöüßåæøàéèêëçñ]+\b)[¡-ÿ]{2,}+(?![A-Za-z])")


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Return the files with these suffixes in a folder and below it, sorted, but no hidden ones."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        found += [Path(parent, name) for name in files if not name.startswith(".")]
    return sorted((path for path in found if path.suffix.lower() in suffixes), key=str)


def photos_under(folder: Path) -> list[Path]:
    """Return the photos in a folder and below it, sorted by path."""
    return files_under(folder, PHOTO_SUFFIXES)


def read_text(path: Path) -> str:
    """Read a text file in any of the encodings that Excel and Notepad save."""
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
    """Return whether the text looks like another code page that was read as Windows-1252.

    A few words of labels are too little for a detector to name the code page that was meant.
    """
    foreign = len(text) - len(text.encode("ascii", "ignore"))
    return sum(map(len, _GARBLED_WORD.findall(text))) > foreign / 2


def escape_formula(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = _FORMULA.match(cell) and not (cell == "-" or _NUMBER.fullmatch(cell))
    return f"'{cell}" if is_formula else cell


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `escape_formula` added."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def write_csv(file: IO[str], header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write to a text file opened with newline="". None is an empty cell.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_rows`
    takes off again.
    """
    writer = csv.writer(file)
    writer.writerow(map(escape_formula, header))
    writer.writerows(
        [escape_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )


def require_new(path: Path) -> Path:
    """Return the path, or refuse it if something is there already."""
    if os.path.lexists(path):
        raise InputError(f"{path} already exists. Move it, or choose another --out.")
    return path


@contextmanager
def new_file(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that must not exist yet, and remove it if writing fails."""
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
