"""One line of a leaderboard table, cell by cell."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from dialmark.reporting.descriptions import (
    CONSTANT,
    UNDEFINED,
    Metric,
    dollars,
    seconds,
)
from dialmark.reporting.page.costs import is_local, price
from dialmark.reporting.page.names import Names
from dialmark.scoring.boards import Board
from dialmark.scoring.entries import Entry
from dialmark.scoring.rows import Row
from dialmark.text import plural


@dataclass(frozen=True)
class Cell:
    text: str = UNDEFINED
    value: float | str = ""  # to sort by
    link: str | None = None
    tip: str | None = None
    aside: str = ""
    bar: str = ""  # the style that draws the value and its interval


@dataclass(frozen=True)
class Tag:
    text: str
    meaning: str
    tone: str = ""


@dataclass(frozen=True)
class Line:
    result: int
    model: str
    variant: str
    style: str
    tags: list[Tag]
    cells: dict[str, Cell]
    rank: Cell = Cell()
    link: str | None = None


def line_of(board: Board, row: Row, names: Names, metrics: dict[str, Metric]) -> Line:
    entry, name, rank = row.entry, names.of[row.entry], board.standing(row).rank
    cells = {key: _metric_cell(row, metrics[key]) for key in row.metrics if key in metrics}
    cells[board.ranked_by] = _with_bar(cells[board.ranked_by], row, metrics[board.ranked_by])
    cells |= _usage_cells(row)
    line = Line(name.index, name.model, name.variant, "reference", list(_tags(board, row)), cells)
    if entry.role != "model":
        return line

    for key in row.metrics.keys() & cells.keys():
        cells[key] = replace(cells[key], link=names.samples_link(board, entry, **_behind(key)))
    line = replace(line, style="unranked", link=names.samples_link(board, entry))
    if rank is None:
        return line
    tied = sum(board.standing(other).rank == rank for other in board.rows) > 1
    first = rank == 1 and board.standing(row).beats_constant
    return replace(line, style="first" if first else "", rank=Cell(f"{rank}{'=' * tied}", rank))


def _behind(key: str) -> dict[str, str]:
    """The samples that explain a metric."""
    statuses = {"coverage": "invalid", "out_of_range_rate": "out_of_range"}
    return {"status": statuses[key]} if key in statuses else {"order": "largest"}


def _metric_cell(row: Row, metric: Metric) -> Cell:
    value = row.metrics[metric.key]
    if value is None:
        return Cell()
    tips = []
    if interval := row.intervals.get(metric.key):
        tips.append(f"95% interval: {' to '.join(map(metric.format, interval))}.")
    if metric.valid_only and (coverage := row.metrics["coverage"]) is not None:
        tips.append(f"Over the {coverage:.1%} of the samples with a valid answer.")
    if metric.key == "mae" and len(row.mae_by_unit) > 1:
        by_unit = ", ".join(
            f"{metric.format(mae)} {unit}"
            for unit, mae in row.mae_by_unit.items()
            if mae is not None
        )
        tips.append(f"It mixes units: {by_unit}.")
    if spread := row.over_repeats.get(metric.key):
        tips.append(f"Over the repeats: {metric.format(spread.mean)} ± {metric.digits(spread.sd)}.")
    return Cell(metric.format(value), value, tip=" ".join(tips) or None)


def _with_bar(cell: Cell, row: Row, metric: Metric) -> Cell:
    if row.headline is None:
        return cell
    low, high = row.interval or (row.headline, row.headline)
    bar = f"--value: {row.headline:.2%}; --low: {low:.2%}; --high: {high:.2%}"
    aside = metric.between(row.interval) if row.interval else ""
    return replace(cell, bar=bar, aside=aside, tip=f"{plural(row.n, 'sample')}. {cell.tip or ''}")


def _usage_cells(row: Row) -> dict[str, Cell]:
    usage = row.entry.usage
    cost = latency = Cell()
    if usage.cost_per_1000 is not None:
        tip = f"{dollars(usage.cost)} for {plural(usage.readings, 'reading')}."
        cost = Cell(dollars(usage.cost_per_1000), usage.cost_per_1000, tip=tip)
    elif row.entry.role == "model" and not is_local(row.entry.setup):
        cost = Cell("unknown", tip="No price is known for this model.")
    elif row.entry.role == "model" and price(row.entry) == 0:
        cost = Cell("local", 0, tip="No provider bills for it. Your own hardware isn't counted.")
    if usage.latency_p50 is not None:
        tip = f"95% of the readings took at most {seconds(usage.latency_p95)}."
        latency = Cell(seconds(usage.latency_p50), usage.latency_p50, tip=tip)
    return {"cost": cost, "latency": latency}


def _tags(board: Board, row: Row) -> Iterator[Tag]:
    standing = board.standing(row)
    if row.entry.role != "model":
        ensemble = "The repeats of one result, combined. A reference, not a competitor."
        yield Tag("reference", CONSTANT if row is board.constant else ensemble)
        return
    if row.entry.setup.trained:
        yield Tag("trained", "Trained for this task. The untagged results are zero-shot.", "good")
    if row.errors:
        meaning = f"{plural(row.errors, 'sample')} got no reply. Run the same command again."
        if row.bounds:
            meaning += " The score lies between {:.1%} (all wrong) and {:.1%} (all right).".format(
                *row.bounds
            )
        yield Tag(f"incomplete: {plural(row.errors, 'error')}", meaning, "bad")
    if standing.unranked:
        yield Tag("unranked", f"No rank: {standing.unranked}.", "bad")
    if same := row.same_answer:
        yield Tag("one answer", f"{same.share:.0%} of its answers are {same.answer}.", "bad")


def not_applicable(entry: Entry, names: Names, keys: list[str]) -> Line:
    name = names.of[entry]
    tag = Tag("not applicable", "It reads gauges only, so it wasn't asked about switches.")
    return Line(
        name.index, name.model, name.variant, "unranked", [tag], dict.fromkeys(keys, Cell())
    )
