"""Scores in the terminal, laid out for 80 columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import ceil

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from dialmark.reporting import tables
from dialmark.reporting.descriptions import (
    CAUSES,
    STATUSES,
    UNDEFINED,
    Metric,
    describe,
    dollars,
    seconds,
)
from dialmark.reporting.markup import printable
from dialmark.reporting.tables import Table
from dialmark.scoring.boards import Board
from dialmark.scoring.comparing import Comparison
from dialmark.scoring.scores import Scores
from dialmark.text import name_list

_PER_TABLE = 5  # metrics that fit beside a result's name
_MOST_UNITS = 6


def print_scores(
    scores: Scores, metrics: str | None = None, console: Console | None = None
) -> None:
    """`metrics` is "default", "dialbench", "controls", "peft", "all", or keys with commas."""
    console = console or Console()
    for board, chosen in [
        (board, tables.chosen_metrics(board, metrics)) for board in scores.boards
    ]:
        parts = list(_in_parts(chosen))
        for number, part in enumerate(parts, 1):
            table = tables.leaderboard(board, part)
            title = table.title + (f" ({number} of {len(parts)})" if len(parts) > 1 else "")
            notes = tables.leaderboard_notes(board, chosen) if number == len(parts) else ()
            _print(console, replace(table, title=title, notes=notes))
        if any(metric.key == "mae" for metric in chosen):
            _print(console, _mae_by_unit(board))
        for column in scores.by:
            brief = [m for m in chosen if m.key in (board.ranked_by, "nmae", "mcc", "coverage")]
            for part in _in_parts(chosen, 4) if metrics else [brief]:
                _print(console, tables.breakdown(board, column, part))
        _print(console, _faults(board))
        _print(console, _labels_to_recheck(board))
    _print(console, _usage(scores))


def print_comparison(
    pairs: Sequence[tuple[Board, Comparison]],
    metrics: str | None = None,
    console: Console | None = None,
) -> None:
    for table in tables.comparison_tables(pairs, metrics):
        _print(console or Console(), table)


def _in_parts(metrics: Sequence[Metric], size: int = _PER_TABLE) -> Iterator[list[Metric]]:
    """Several narrow tables in place of a wide one, with coverage wherever it is needed."""
    if len(metrics) <= size:
        yield list(metrics)
        return
    coverage = [metric for metric in metrics if metric.key == "coverage"]
    others = [metric for metric in metrics if metric.key != "coverage"]
    each = ceil(len(others) / ceil(len(others) / (size - 2)))
    for start in range(0, len(others), each):
        part = others[start : start + each]
        yield part + coverage if not start or any(m.valid_only for m in part) else part


def _print(console: Console, table: Table) -> None:
    lines = [line for section in table.sections for line in section]
    if not lines and not table.notes:
        return
    columns = zip(table.header, *lines, strict=True)
    widths = [max(cell_len(cell) for cell in column) for column in columns]
    roomy = sum(widths) + 2 * len(widths) <= console.width
    grid = Grid(box=box.HORIZONTALS, show_edge=False, pad_edge=False, padding=(0, 0, 0, int(roomy)))
    for index, title in enumerate(table.header):
        # Names fold when space runs out; a number is never cut.
        if index < table.names and title != "#":
            grid.add_column(Text(printable(title)), overflow="fold")
        else:
            side = "left" if title == "#" else "right"
            grid.add_column(Text(title), justify=side, no_wrap=True, min_width=widths[index])  # type: ignore[arg-type]
    for index, section in enumerate(table.sections):
        for i, line in enumerate(section):
            styles = (
                "bold" if not index and (i, j) in table.best else "" for j in range(len(line))
            )
            grid.add_row(*(Text(printable(c), s) for c, s in zip(line, styles, strict=True)))
        grid.add_section()

    console.print(Text(printable(table.title), "bold"))
    console.print(grid)
    notes = Grid.grid(padding=(0, 1))
    notes.add_column()
    notes.add_column(overflow="fold")
    for note in table.notes:
        notes.add_row("•", Text(printable(note)))
    if table.notes:
        console.print(notes)
    console.print()


def _mae_by_unit(board: Board) -> Table:
    sizes = {part.value: part.n for part in board.constant.breakdown("unit")}
    units = sorted(sizes, key=lambda unit: -sizes[unit])[:_MOST_UNITS]
    mae = describe()["mae"]
    lines = tuple(
        (row.label, *(mae.format(row.mae_by_unit.get(unit)) for unit in units))
        for row in board.rows
        if len(units) > 1 and row.metrics["mae"] is not None
    )
    title = "MAE by unit" + (
        f", the {len(units)} commonest of {len(sizes)}" if len(sizes) > len(units) else ""
    )
    return Table(title, ("Result", *map(printable, units)), (lines,), 1)


def _faults(board: Board) -> Table:
    def commonest(
        counts: Mapping[str, int], names: Mapping[str, str], skip: tuple[str, ...]
    ) -> str:
        named = [f"{count:,} {names[key]}" for key, count in counts.items() if key not in skip]
        return "; ".join(named[:3]) or UNDEFINED

    lines = []
    for row in board.rows:
        cells = [commonest(row.statuses, STATUSES, ("ok", "error"))]
        cells += [commonest(row.causes, CAUSES, ())] if board.kind == "continuous" else []
        if set(cells) != {UNDEFINED}:
            lines.append((row.label, *cells))
    header = ("Result", "Invalid replies", "Wrong readings")[
        : 3 if board.kind == "continuous" else 2
    ]
    return Table("Commonest faults", header, (tuple(lines),), len(header))


def _labels_to_recheck(board: Board) -> Table:
    def shown(value: float | None, state: str | None) -> str:
        return state or (UNDEFINED if value is None else f"{value:g}")

    doubts = board.recheck
    lines = tuple(
        (d.sample.id, shown(d.sample.value, d.sample.state), shown(d.value, d.state))
        for d in doubts[:10]
    )
    panel = name_list(dict.fromkeys(label for doubt in doubts for label in doubt.agreeing))
    notes = [f"The best models agree with each other and not with the label: {panel}."]
    notes += [f"--format json lists all {len(doubts):,}."] if len(doubts) > len(lines) else []
    header = ("Sample", "Label", "They read")
    return Table("Labels to check again", header, (lines,), 1, tuple(notes) if doubts else ())


def _usage(scores: Scores) -> Table:
    def tokens(count: int | None, readings: int) -> str:
        return UNDEFINED if count is None else f"{count / readings:,.0f}"

    several = len({entry.dataset for entry in scores.entries}) > 1
    lines = []
    for entry in scores.entries:
        usage = entry.usage
        cost = dollars(usage.cost_per_1000)
        cells = (
            "unknown" if usage.cost is None and entry.setup.hosted else cost,
            *(tokens(count, usage.readings) for count in (usage.input_tokens, usage.output_tokens)),
            *map(seconds, (usage.latency_p50, usage.latency_p95)),
        )
        if usage.readings and set(cells) != {UNDEFINED}:
            lines.append((f"{entry.label} on {entry.dataset}" if several else entry.label, *cells))
    header = ("Result", "Cost per 1,000", "Tokens in", "out", "Latency p50", "p95")
    return Table("Cost and speed per reading", header, (tuple(lines),), 1)
