"""Read the rows of a table, in whichever format and however a spreadsheet saved it."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from io import StringIO
from itertools import chain, islice
from pathlib import Path
from typing import Any

from dialmark.data.files import read_text, restored
from dialmark.data.labels import json_records
from dialmark.data.labels.columns import ESSENTIAL_FIELDS, LABEL_FIELDS, column_name, field_of
from dialmark.data.samples import BadRow
from dialmark.errors import InputError

MAX_TABLE_BYTES = 500_000_000
MAX_PARQUET_BYTES = 8_000_000_000  # these may hold the photos
_TITLE_ROWS = 50  # how far down a header is looked for
_TWO_OBJECT_LINES = re.compile(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")


csv.field_size_limit(MAX_TABLE_BYTES)


class Row(dict[str, Any]):
    """Cells by `column_name`: text from a CSV, and the file's own types otherwise."""

    __slots__ = ("origin",)
    origin: str  # "labels.csv, row 7"


@dataclass
class Table:
    name: str
    rows: list[Row] = field(default_factory=list)
    bad_rows: list[BadRow] = field(default_factory=list)
    semicolons: bool = False  # as saved where 1.200 may mean twelve hundred

    def add(self, number: int, cells: Iterable[tuple[str, Any]]) -> None:
        row = Row(cells)
        row.origin = f"{self.name}, row {number}"
        self.rows.append(row)

    def reject(self, number: int, problem: str) -> None:
        self.bad_rows.append(BadRow(f"{self.name}, row {number}", problem))


def read_rows(path: Path | str) -> list[Row]:
    """The rows of any table. The keys of a JSON object keyed by file name become `image`."""
    table = read_table(Path(path), known=("reply", "response", "answer", "prediction"))
    if table.bad_rows:
        raise InputError("\n".join(map(str, table.bad_rows[:20])))
    return table.rows


def read_table(path: Path, known: Sequence[str] = ("value",)) -> Table:
    """`known` names columns, besides the usual ones, by which the header can be recognised.

    The first of them takes the values of a JSON object such as {"a.jpg": 4.2}. With none, an
    object is one row.
    """
    suffix = path.suffix.lower()
    if not path.exists():
        raise InputError(f"{path} doesn't exist. Check the path.")
    if suffix not in _READERS or not path.is_file():
        raise InputError(f"{path} is not a table. Give a file ending in {', '.join(_READERS)}.")
    limit = MAX_PARQUET_BYTES if suffix == ".parquet" else MAX_TABLE_BYTES
    if path.stat().st_size > limit:
        raise InputError(f"{path} is over the limit of {limit // 10**6:,} MB. Split it.")
    table = Table(path.name)
    _READERS[suffix](path, table, known)
    return table


def _header_rank(cells: Sequence[Any], known: Sequence[str]) -> tuple[int, int]:
    names = [cell for cell in cells if isinstance(cell, str) and cell.strip()]
    short = {name for name in names if len(name) < 100}
    return sum(bool(field_of(name)) or column_name(name) in known for name in short), len(names)


def _best_header(rows: Iterable[Sequence[Any]], known: Sequence[str]) -> tuple[int, int]:
    return max((_header_rank(cells, known) for cells in rows), default=(0, 0))


def _sheet_rank(grid: Sequence[Sequence[Any]], known: Sequence[str]) -> float:
    """Highest, however few its other columns, where a header names both a photo and a label."""
    top = grid[:_TITLE_ROWS]
    for cells in top:
        names = {column_name(cell) for cell in cells if isinstance(cell, str) and len(cell) < 100}
        fields = {*map(field_of, names)}
        chosen = sum(name in known and field_of(name) not in ESSENTIAL_FIELDS for name in names)
        if ("image" in fields) + (not fields.isdisjoint(LABEL_FIELDS)) + chosen > 1:
            return math.inf
    return _best_header(top, known)[0]


def _add_grid(table: Table, grid: Iterator[Sequence[Any]], known: Sequence[str]) -> None:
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


def _read_delimited(path: Path, table: Table, known: Sequence[str]) -> None:
    text = read_text(path)

    def reader(text: str, delimiter: str, strict: bool = False) -> Any:
        lines = StringIO(text, newline="")
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)

    def rank(delimiter: str) -> tuple[int, int]:
        return _best_header(islice(reader(text[:100_000], delimiter), _TITLE_ROWS), known)

    delimiter = max(",;\t|", key=rank)
    table.semicolons = delimiter == ";"

    def grid() -> Iterator[list[str]]:
        number, quoted = 0, "'" in text
        try:
            for cells in reader(text, delimiter, strict=True):
                number += 1
                yield [restored(cell) for cell in cells] if quoted else cells
        except csv.Error as error:
            raise InputError(
                f"{table.name}, row {number + 1}: a quote is not closed where its cell ends "
                f'({error}). Close it, and write "" for a quote inside a cell.'
            ) from None

    _add_grid(table, grid(), known)


def _read_workbook(path: Path, table: Table, known: Sequence[str]) -> None:
    """Every sheet of labels, or failing that the sheets with the likeliest header."""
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


def _read_parquet(path: Path, table: Table, known: Sequence[str]) -> None:
    import pyarrow
    from pyarrow import parquet

    try:
        batches = parquet.ParquetFile(path).iter_batches(batch_size=1024)
        for number, record in enumerate(chain.from_iterable(b.to_pylist() for b in batches), 1):
            _add_record(table, number, record)
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} can't be read as Parquet: {error}") from None


def _add_record(table: Table, number: int, record: Any) -> None:
    if problem := json_records.record_problem(record):
        table.reject(number, problem)
    elif any(cell is not None and cell != "" for cell in record.values()):
        table.add(number, zip(map(column_name, record), record.values(), strict=True))


def _read_json(path: Path, table: Table, known: Sequence[str]) -> None:
    """One document, or a record a line: people give either kind either extension."""
    text = read_text(path).rstrip()
    named_lines = path.suffix.lower() != ".json" and not text.lstrip().startswith("[")
    if named_lines or _TWO_OBJECT_LINES.match(text):
        # Not splitlines, which also splits at U+2028 inside a string.
        for number, line in enumerate(re.split("\r\n|\r|\n", text), 1):
            try:
                _add_record(table, number, json_records.parse(line.strip() or "{}"))
            except ValueError as error:
                table.reject(number, f"not valid JSON ({getattr(error, 'msg', error)}).")
        return
    try:
        document = json_records.parse(text or "[]")
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}. Correct it.") from None
    for number, record in enumerate(json_records.records(document, next(iter(known), None)), 1):
        _add_record(table, number, record)


_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), _read_delimited),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _read_workbook),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), _read_json),
    ".parquet": _read_parquet,
}
TABLE_SUFFIXES = frozenset(_READERS)
