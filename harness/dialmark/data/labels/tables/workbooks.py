"""Read a workbook: its sheets of labels, joined with any sheet that describes the instruments."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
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
from dialmark.text import name_list, printable

log = logging.getLogger(__name__)

_DESCRIBING_FIELDS = {*SCALE_FIELDS, "type", "box", "question"}
_STATISTICS = {"mean", "average", "avg", "median", "count", "sum", "std", "stdev"}


def read_workbook(path: Path, table: RawTable, options: ReadOptions) -> None:
    """Read every sheet of labels, or failing that the sheets with the likeliest header."""
    (grids, hidden), known = read_sheets(path), options.known
    ranks = {name: _sheet_rank(grid, known) for name, grid in grids.items() if name not in hidden}
    best = [name for name in ranks if ranks[name] == max(ranks.values())]
    for name in best:
        place = f"{table.name}, sheet {name}" if len(best) > 1 else table.name
        add_grid(replace(table, name=place), iter(grids[name]), known)  # adds to the same lists
    named = (*known, *options.chosen.values())
    chosen = {column: field for field, column in options.chosen.items()}
    for name in (name for name in grids if name not in best):
        sheet = RawTable(f"{table.name}, sheet {name}")
        try:
            add_grid(sheet, iter(grids[name]), named)
        except InputError as error:
            log.warning("%s Until then it is not used.", printable(str(error)))
        # A hidden sheet may be a lookup table of instruments, or an old copy of the labels.
        is_old_copy = name in hidden and _sheet_rank(grids[name], known) == math.inf
        is_table = sheet.rows and len(sheet.header) > 1
        if is_table and not is_old_copy and not _join(table, sheet, chosen):
            log.warning(
                "%s is not used. Its columns are: %s. To describe instruments it needs a column "
                "that the readings have too, such as a tag, and one such as the range or the unit.",
                printable(sheet.name),
                name_list(map(clipped, filter(None, sheet.header))),
            )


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


def _join(table: RawTable, sheet: RawTable, chosen: dict[str, str]) -> bool:
    """Complete each row from its instrument's row in `sheet`. Return whether that could be done."""
    fields = {name: _field(name, chosen) for name in table.columns() + sheet.header}
    described = {fields[name] for name in sheet.header} & _DESCRIBING_FIELDS
    # In a sheet of statistics, min and max are no scale's ends.
    if not (described and table.rows) or _STATISTICS.intersection(sheet.header):
        return False
    shared = [name for name in table.columns() if name in sheet.header]
    keys = [name for name in shared if fields[name] not in (*SCALE_FIELDS, "value", "state")]
    if (key := _joining_column(table, sheet, keys)) is None:
        return False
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
            kept, lacking = own | {"image", "id", "value", "state"}, _lacking_end(row, chosen)
            for name, cell in found[0].items() if found else ():
                if fields[name] not in kept or _exact_field(name, chosen) in lacking:
                    row[name] = cell
            joined.append(row)
    table.rows[:] = joined
    _name_instruments(table, key, fields)
    return True


def _joining_column(table: RawTable, sheet: RawTable, shared: Sequence[str]) -> str | None:
    """Return the shared column that names the instruments, and refuse to guess between two."""
    places = {name: {_key(row, name): n for n, row in enumerate(sheet.rows)} for name in shared}
    pairings = {
        name: [places[name].get(_key(row, name) or "?") for row in table.rows] for name in shared
    }
    matched = {name: sum(n is not None for n in pairings[name]) for name in shared}
    keys = [name for name in shared if matched[name]]
    counting = [str(number) for number in range(1, len(table.rows) + 1)]
    keys = [name for name in keys if [_key(row, name) for row in table.rows] != counting] or keys
    keys = [name for name in keys if "tag" in name] or keys
    keys = [name for name in keys if len(places[name]) == len(sheet.rows)] or keys
    for one, other in combinations(keys, 2):
        pairs = zip(pairings[one], pairings[other], strict=True)
        if any(a != b and a is not None and b is not None for a, b in pairs):
            raise InputError(
                f"{sheet.name} could be joined to the readings by {one!r} or by {other!r}. On "
                "one of the sheets, rename the column that doesn't name the instrument."
            )
    return max(keys, key=matched.__getitem__, default=None)


def _lacking_end(row: RawRow, chosen: dict[str, str]) -> set[str]:
    """Return the other end of the scale, if a row gives only one."""
    filled = {_exact_field(name, chosen) for name in row if not is_blank(row[name])}
    ends = {"range_min", "range_max"}
    return ends - filled if ends & filled and "range" not in filled else set()


def _exact_field(column: str, chosen: dict[str, str]) -> str | None:
    return chosen.get(column) or field_of(column)


def _field(column: str, chosen: dict[str, str]) -> str:
    """Return a column's field, with "range" for either end, or else a name of its own."""
    field = _exact_field(column, chosen) or f"other {column}"
    return "range" if field in ("range_min", "range_max") else field


def _key(row: RawRow, column: str) -> str:
    return fold_name(text(row.get(column)))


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
