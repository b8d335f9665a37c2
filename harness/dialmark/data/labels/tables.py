"""Read the rows of a table, in whichever format and however a spreadsheet saved it."""

import csv
import json
import math
import re
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from io import StringIO
from itertools import chain, islice
from pathlib import Path
from typing import Any

from dialmark.data.files import read_text, unescape_formula
from dialmark.data.labels.columns import ESSENTIAL_FIELDS, LABEL_FIELDS, column_name, field_of
from dialmark.data.samples import BadRow
from dialmark.errors import InputError

MAX_TABLE_BYTES = 500_000_000
MAX_PARQUET_BYTES = 8_000_000_000  # these may hold the photos
_TITLE_ROWS = 50  # how far down a header is looked for
_TWO_OBJECT_LINES = re.compile(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")
_CSV_LIMIT_LOCK = threading.Lock()


class RawRow(dict[str, Any]):
    """A row's cells by `column_name`: text from a CSV, and the file's own types otherwise."""

    __slots__ = ("origin",)
    origin: str  # "labels.csv, row 7"


@dataclass
class RawTable:
    """The rows of one file, before any cell is interpreted."""

    name: str
    rows: list[RawRow] = field(default_factory=list)
    bad_rows: list[BadRow] = field(default_factory=list)
    semicolons: bool = False  # as saved where 1.200 may mean twelve hundred

    def add(self, number: int, cells: Iterable[tuple[str, Any]]) -> None:
        row = RawRow(cells)
        row.origin = f"{self.name}, row {number}"
        self.rows.append(row)

    def reject(self, number: int, problem: str) -> None:
        self.bad_rows.append(BadRow(f"{self.name}, row {number}", problem))


def read_rows(path: Path | str) -> list[RawRow]:
    """Read the rows of any table. The keys of a JSON object keyed by file name become `image`."""
    table = read_table(Path(path), known=("reply", "response", "answer", "prediction"))
    if table.bad_rows:
        raise InputError("\n".join(map(str, table.bad_rows[:20])))
    return table.rows


def read_table(path: Path, known: Sequence[str] = ("value",)) -> RawTable:
    """Read a table, setting aside the rows that are malformed.

    `known` names columns, besides the usual ones, by which the header can be recognised. The first
    of them takes the values of a JSON object such as {"a.jpg": 4.2}. With none, an object is one
    row.
    """
    suffix = path.suffix.lower()
    if not path.exists():
        raise InputError(f"{path} doesn't exist. Check the path.")
    if suffix not in _LOADERS or not path.is_file():
        raise InputError(f"{path} is not a table. Give a file ending in {', '.join(_LOADERS)}.")
    limit = MAX_PARQUET_BYTES if suffix == ".parquet" else MAX_TABLE_BYTES
    if path.stat().st_size > limit:
        raise InputError(f"{path} is over the limit of {limit // 10**6:,} MB. Split it.")
    table = RawTable(path.name)
    _LOADERS[suffix](path, table, known)
    return table


def _header_rank(cells: Sequence[Any], known: Sequence[str]) -> tuple[int, int]:
    names = [cell for cell in cells if isinstance(cell, str) and cell.strip()]
    short = {name for name in names if len(name) < 100}
    return sum(bool(field_of(name)) or column_name(name) in known for name in short), len(names)


def _best_header(rows: Iterable[Sequence[Any]], known: Sequence[str]) -> tuple[int, int]:
    return max((_header_rank(cells, known) for cells in rows), default=(0, 0))


def _sheet_rank(grid: Sequence[Sequence[Any]], known: Sequence[str]) -> float:
    """Rank a sheet as a source of labels. A header that names a photo and a label ranks highest."""
    top = grid[:_TITLE_ROWS]
    for cells in top:
        names = {column_name(cell) for cell in cells if isinstance(cell, str) and len(cell) < 100}
        fields = {*map(field_of, names)}
        chosen = sum(name in known and field_of(name) not in ESSENTIAL_FIELDS for name in names)
        if ("image" in fields) + (not fields.isdisjoint(LABEL_FIELDS)) + chosen > 1:
            return math.inf
    return _best_header(top, known)[0]


def _add_grid(table: RawTable, grid: Iterator[Sequence[Any]], known: Sequence[str]) -> None:
    top = list(islice(grid, _TITLE_ROWS))
    if not top:
        return
    start = max(range(len(top)), key=lambda index: _header_rank(top[index], known))
    header = [column_name(str(cell)) for cell in top[start]]
    while header and not header[-1]:
        header.pop()
    for name, count in Counter(filter(None, header)).items():
        if count > 1:
            raise InputError(f"{table.name} has {count} columns called {name!r}. Rename one.")
    width, saved_width = len(header), len(top[start])
    for number, cells in enumerate(chain(top[start + 1 :], grid), start + 2):
        if not "".join(map(str, cells)).strip() or cells == top[start]:
            continue
        if len(cells) > saved_width and any(str(cell).strip() for cell in cells[width:]):
            advice = "Put quotes around a cell that holds the separator, such as a decimal comma."
            table.reject(number, f"{len(cells)} cells under {width} headers. {advice}")
            continue
        table.add(number, zip(header, chain(cells, [""] * (width - len(cells))), strict=False))
        table.rows[-1].pop("", None)


def _read_delimited(path: Path, table: RawTable, known: Sequence[str]) -> None:
    text = read_text(path)

    def split_cells(text: str, delimiter: str, strict: bool = False) -> Any:
        lines = StringIO(text, newline="")
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)

    def rank(delimiter: str) -> tuple[int, int]:
        return _best_header(islice(split_cells(text[:100_000], delimiter), _TITLE_ROWS), known)

    def grid(delimiter: str) -> Iterator[list[str]]:
        number, quoted = 0, "'" in text
        try:
            for cells in split_cells(text, delimiter, strict=True):
                number += 1
                yield [unescape_formula(cell) for cell in cells] if quoted else cells
        except csv.Error as error:
            raise InputError(
                f"{table.name}, row {number + 1}: a quote is not closed where its cell ends "
                f'({error}). Close it, and write "" for a quote inside a cell.'
            ) from None

    with _long_cells_allowed():
        delimiter = max(",;\t|", key=rank)
        table.semicolons = delimiter == ";"
        _add_grid(table, grid(delimiter), known)


@contextmanager
def _long_cells_allowed() -> Iterator[None]:
    """Lift `csv`'s limit on a cell for one thread at a time, since the whole process shares it."""
    with _CSV_LIMIT_LOCK:
        users_limit = csv.field_size_limit(MAX_TABLE_BYTES)
        try:
            yield
        finally:
            csv.field_size_limit(users_limit)


def _read_workbook(path: Path, table: RawTable, known: Sequence[str]) -> None:
    """Read every sheet of labels, or failing that the sheets with the likeliest header."""
    import python_calamine as calamine

    merges = path.suffix.lower() != ".ods"
    try:
        book = calamine.CalamineWorkbook.from_path(path)
        grids = {
            sheet.name: _sheet_cells(book.get_sheet_by_name(sheet.name, load_merged_cells=merges))
            for sheet in book.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
        }
    except calamine.CalamineError as error:
        raise InputError(f"{path} can't be read as a workbook: {error}. Save it again.") from None
    ranks = {name: _sheet_rank(grid, known) for name, grid in grids.items()}
    best = [name for name in grids if ranks[name] == max(ranks.values())]
    for name in best:
        place = f"{table.name}, sheet {name}" if len(best) > 1 else table.name
        _add_grid(replace(table, name=place), iter(grids[name]), known)  # adds to the same lists


def _sheet_cells(sheet: Any) -> list[list[Any]]:
    grid = sheet.to_python(skip_empty_area=False)
    # A cell merged down several rows, a shared range say, holds for each of them.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for cells in grid[top + 1 : bottom + 1]:
            cells[left : left + 1] = grid[top][left : left + 1]
    return grid


def _read_parquet(path: Path, table: RawTable, known: Sequence[str]) -> None:
    import pyarrow
    from pyarrow import parquet

    try:
        batches = parquet.ParquetFile(path).iter_batches(batch_size=1024)
        for number, record in enumerate(chain.from_iterable(b.to_pylist() for b in batches), 1):
            _add_record(table, number, record)
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} can't be read as Parquet: {error}") from None


def _add_record(table: RawTable, number: int, record: Any) -> None:
    if problem := _record_problem(record):
        table.reject(number, problem)
    elif any(cell is not None and cell != "" for cell in record.values()):
        table.add(number, zip(map(column_name, record), record.values(), strict=True))


def _read_json(path: Path, table: RawTable, known: Sequence[str]) -> None:
    """Read one document, or a record a line: people give either kind either extension."""
    text = read_text(path).rstrip()
    named_lines = path.suffix.lower() != ".json" and not text.lstrip().startswith("[")
    if named_lines or _TWO_OBJECT_LINES.match(text):
        # Not splitlines, which also splits at U+2028 inside a string.
        for number, line in enumerate(re.split("\r\n|\r|\n", text), 1):
            try:
                _add_record(table, number, _parse_json(line.strip() or "{}"))
            except ValueError as error:
                table.reject(number, f"not valid JSON ({getattr(error, 'msg', error)}).")
        return
    try:
        document = _parse_json(text or "[]")
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}. Correct it.") from None
    for number, record in enumerate(_json_records(document, next(iter(known), None)), 1):
        _add_record(table, number, record)


class _RepeatedKeys(dict[str, Any]):
    """An object that repeats a key, of which a dict would silently keep the last."""

    pairs: list[tuple[str, Any]]


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(plain := dict(pairs)) == len(pairs):
        return plain
    repeating = _RepeatedKeys(plain)
    repeating.pairs = pairs
    return repeating


_DECODER = json.JSONDecoder(object_pairs_hook=_json_object)


def _parse_json(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _record_problem(record: Any) -> str | None:
    if isinstance(record, _RepeatedKeys):
        keys = [key for key, _ in record.pairs]
        return f"the key {max(record, key=keys.count)!r} is given twice. Keep one."
    if not isinstance(record, dict):
        return 'not an object such as {"image": "a.jpg", "value": 4.2}.'
    return None


def _json_records(document: Any, value_column: str | None) -> list[Any]:
    """Return the records of a list, one object, named lists, or an object keyed by file name.

    `value_column` is the column for the last of these where its values are not objects. Without it,
    an object is always one record.
    """
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    fields = {field_of(key): key for key, value in document.items() if not _holds_records(value)}
    if value_column is None or fields.keys() & {"image", "value", "state"}:
        return [document]
    lists = {
        key: value for key, value in document.items() if _holds_records(value) and "." not in key
    }
    if len(lists) == 1 or lists.keys() & {"train", "test"}:
        shared = {key: document[key] for field, key in fields.items() if field and field != "id"}
        by_split = lists.keys() & {"train", "test"}
        return [
            _with_defaults({**shared, **({"split": key} if by_split else {})}, record)
            for key, listed in lists.items()
            for record in _json_records(listed, value_column)
        ]
    pairs = document.pairs if isinstance(document, _RepeatedKeys) else document.items()
    return [_keyed_record(key, record, value_column) for key, record in pairs]


def _holds_records(value: Any) -> bool:
    """Return whether this is a list of objects, or an object keyed by file name."""
    if isinstance(value, dict):
        return bool(value) and all("." in key for key in value)
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _with_defaults(defaults: dict[str, Any], record: Any) -> Any:
    return record if _record_problem(record) else defaults | record


def _keyed_record(key: str, record: Any, value_column: str) -> Any:
    if not isinstance(record, dict):
        return {"image": key, value_column: record}
    names_photo = any(field_of(name) == "image" for name in record)
    return _with_defaults({"id" if names_photo else "image": key}, record)


_LOADERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), _read_delimited),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _read_workbook),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), _read_json),
    ".parquet": _read_parquet,
}
TABLE_SUFFIXES = frozenset(_LOADERS)
