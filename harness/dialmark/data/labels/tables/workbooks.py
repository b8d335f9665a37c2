"""Read a workbook: its sheets of labels, joined with any sheet that describes the instruments."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dialmark.data.labels.cells import clipped, fold_name, is_blank, text
from dialmark.data.labels.columns import (
    ESSENTIAL_FIELDS,
    LABEL_FIELDS,
    SCALE_FIELDS,
    column_name,
    field_of,
)
from dialmark.data.labels.tables.raw import (
    TITLE_ROWS,
    RawRow,
    RawTable,
    ReadOptions,
    add_grid,
    best_header,
)
from dialmark.data.labels.tables.sheets import read_sheets
from dialmark.data.samples import BadRow
from dialmark.errors import InputError
from dialmark.text import printable

log = logging.getLogger(__name__)

_DESCRIBING_FIELDS = {*SCALE_FIELDS, "type", "box", "question"}
_STATISTICS = {"mean", "average", "avg", "median", "count", "sum", "std", "stdev"}


def read_workbook(path: Path, table: RawTable, options: ReadOptions) -> None:
    """Read every sheet of labels, or failing that the sheets with the likeliest header."""
    grids, known = read_sheets(path), options.known
    ranks = {name: _sheet_rank(grid, known) for name, grid in grids.items()}
    best = [name for name in grids if ranks[name] == max(ranks.values())]
    for name in best:
        place = f"{table.name}, sheet {name}" if len(best) > 1 else table.name
        add_grid(replace(table, name=place), iter(grids[name]), known)  # adds to the same lists
    named = (*known, *options.chosen.values())
    for name, grid in grids.items():
        if name not in best and best_header(grid[:TITLE_ROWS], named)[0]:
            sheet = RawTable(f"{table.name}, sheet {name}")
            try:
                add_grid(sheet, iter(grid), named)
            except InputError as error:
                log.warning("%s Until then it is not used.", printable(str(error)))
            _join(table, sheet, {column: field for field, column in options.chosen.items()})


def _sheet_rank(grid: Sequence[Sequence[Any]], known: Sequence[str]) -> float:
    """Rank a sheet as a source of labels. A header that names a photo and a label ranks highest."""
    top = grid[:TITLE_ROWS]
    for cells in top:
        names = {column_name(cell) for cell in cells if isinstance(cell, str) and len(cell) < 100}
        fields = {*map(field_of, names)}
        chosen = sum(name in known and field_of(name) not in ESSENTIAL_FIELDS for name in names)
        if ("image" in fields) + (not fields.isdisjoint(LABEL_FIELDS)) + chosen > 1:
            return math.inf
    return best_header(top, known)[0]


def _join(table: RawTable, sheet: RawTable, chosen: dict[str, str]) -> None:
    """Complete each row from the row of `sheet` that describes its instrument."""
    fields = {name: _field(name, chosen) for name in table.columns() + sheet.header}
    described = {fields[name] for name in sheet.header} & _DESCRIBING_FIELDS
    # In a sheet of statistics, min and max are no scale's ends.
    if not (described and sheet.rows and table.rows) or _STATISTICS.intersection(sheet.header):
        return
    shared = [name for name in table.columns() if name in sheet.header]
    keys = [name for name in shared if fields[name] not in (*SCALE_FIELDS, "value", "state")]
    key = max(keys, key=lambda name: _shared_values(table, sheet, name), default=None)
    if key is None or not _shared_values(table, sheet, key):
        message = "%s is not used: it shares no column, such as a tag, with the readings."
        log.warning(message, printable(sheet.name))
        return
    log.warning("%s describes the instruments, by their %r.", printable(sheet.name), key)

    instruments = defaultdict(list)
    for row in sheet.rows:
        instruments[_key(row, key)].append(row)
    instruments.pop("", None)
    needed = next((field for field in ("range", "unit") if field in described), None)
    joined = []
    for row in table.rows:
        found = instruments.get(_key(row, key), [])
        own = {fields[name] for name, cell in row.items() if not is_blank(cell)}
        tag = f"{key} {clipped(text(row.get(key)))!r}"
        if any(other != found[0] for other in found):
            problem = f"{tag} is in {found[0].origin} and again below. Keep one of those rows."
            table.bad_rows.append(BadRow(row.origin, problem))
        elif not found and needed and own.isdisjoint((needed, "state")):
            problem = f"{tag} is not in {sheet.name}. Correct it, or add it there."
            table.bad_rows.append(BadRow(row.origin, problem))
        else:
            for name in [name for name in row if fields[name] in described - own]:
                del row[name]  # an empty `unit` must not hide the sheet's `units`
            kept = own | {"image", "id", "value", "state"}
            row.update(
                item for each in found for item in each.items() if fields[item[0]] not in kept
            )
            joined.append(row)
    table.rows[:] = joined
    _name_instruments(table, key, fields)


def _field(column: str, chosen: dict[str, str]) -> str:
    """Return a column's field, with "range" for either end, or else a name of its own."""
    field = chosen.get(column) or field_of(column) or f"other {column}"
    return "range" if field in ("range_min", "range_max") else field


def _key(row: RawRow, column: str) -> str:
    return fold_name(text(row.get(column)))


def _shared_values(table: RawTable, sheet: RawTable, column: str) -> int:
    ours, theirs = ({_key(row, column) for row in each.rows} for each in (table, sheet))
    return len(ours & theirs - {""})


def _name_instruments(table: RawTable, key: str, fields: dict[str, str]) -> None:
    """Give each of several instruments in one photo an id of its own, such as panel.jpg#PI-1."""
    if fields[key] == "id":  # it names the instrument, so its next reading repeats it
        for row in table.rows:
            row["instrument_id"] = row.pop(key, "")
        key = "instrument_id"
    photo = next((name for name in table.columns() if fields.get(name) == "image"), key)
    if photo == key or any(fields.get(name) == "id" for name in table.columns()):
        return
    counts = Counter(text(row.get(photo)) for row in table.rows)
    for row in table.rows:
        if counts[name := text(row.get(photo))] > 1:
            row["id"] = f"{name}#{text(row.get(key))}"
