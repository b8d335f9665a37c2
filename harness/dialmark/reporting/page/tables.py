"""The leaderboard tables, cell by cell, and the filters that they need."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from io import StringIO

from dialmark.data.writing import write_csv
from dialmark.reporting.descriptions import (
    COLUMN_SETS,
    CONSTANT,
    UNDEFINED,
    Metric,
    describe,
    dollars,
    seconds,
)
from dialmark.reporting.notes import board_notes
from dialmark.reporting.page.embedding import data_url
from dialmark.reporting.page.names import Names, counted
from dialmark.reporting.page.privacy import public
from dialmark.scoring import records
from dialmark.scoring.boards import Board
from dialmark.scoring.entries import Entry
from dialmark.scoring.rows import Row
from dialmark.scoring.scores import Scores
from dialmark.store.files import slug


@dataclass(frozen=True)
class Column:
    key: str
    name: str
    meaning: str
    descending: bool = False  # the order that puts the best first
    style: str = ""


@dataclass(frozen=True)
class Sheet:
    """A set of columns."""

    key: str
    name: str
    columns: list[Column]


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


@dataclass(frozen=True)
class Table:
    id: str
    title: str
    size: str
    sheets: list[Sheet]
    rows: list[Line]
    notes: list[str]
    file_name: str
    csv: str


_RANK = Column(
    "rank",
    "Rank",
    "1 plus the number of results that beat this one at p < 0.05, after Holm's correction. "
    "Results that the samples can't tell apart share a rank, marked =.",
    style="rank",
)
_MODEL = Column("model", "Model", "The model and its prompt.", style="model")
_USAGE = [
    Column("cost", "Cost per 1,000", "US dollars per 1,000 readings, from the tokens used."),
    Column("latency", "Latency", "Median seconds per reading, with every call of a chain."),
]


def table(scores: Scores, board: Board, names: Names) -> Table:
    metrics = describe(scores.rules)
    rows = [_line(board, row, names, metrics) for row in (*board.rows, *board.references)]
    rows[len(board.rows) : len(board.rows)] = [
        _not_applicable(entry, names, list(rows[0].cells)) for entry in board.not_applicable
    ]
    return Table(
        id=names.board_id(board),
        title=names.board_title(board),
        size=counted(len({j.sample.id for row in board.rows for j in row.judged}), "sample"),
        sheets=list(_sheets(board, metrics)),
        rows=rows,
        notes=[names.rewritten(note) for note in board_notes(board)],
        file_name=f"{slug(public(board.dataset.name))}-{board.kind}.csv",
        csv=_csv(board),
    )


def _sheets(board: Board, metrics: dict[str, Metric]) -> Iterator[Sheet]:
    seen = set()
    for key, column_set in COLUMN_SETS.items():
        keys = column_set.keys(board.kind, board.ranked_by)
        if keys in seen:  # a paper that has no table of switches
            continue
        seen.add(keys)
        headline, *others = (
            Column(
                m.key,
                m.title,
                f"{m.explanation} {m.better.capitalize()} is better.",
                m.better == "higher",
            )
            for m in map(metrics.__getitem__, keys)
        )
        meaning = f"{headline.meaning} It decides the rank; the whisker is its 95% interval."
        headline = replace(headline, meaning=meaning, style="headline")
        usage = _USAGE if key == "default" else []
        yield Sheet(key, column_set.title, [_RANK, _MODEL, headline, *others, *usage])


def _line(board: Board, row: Row, names: Names, metrics: dict[str, Metric]) -> Line:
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
    return replace(line, style="first" if first else "", rank=Cell(f"{'=' * tied}{rank}", rank))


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
    return replace(cell, bar=bar, aside=aside, tip=f"{counted(row.n, 'sample')}. {cell.tip or ''}")


def _usage_cells(row: Row) -> dict[str, Cell]:
    usage, setup = row.entry.usage, row.entry.setup
    cost = latency = Cell()
    if usage.cost_per_1000 is not None:
        tip = f"{dollars(usage.cost)} for {counted(usage.readings, 'reading')}."
        cost = Cell(dollars(usage.cost_per_1000), usage.cost_per_1000, tip=tip)
    elif row.entry.role == "model" and setup.hosted:
        cost = Cell("unknown", tip="No price is known for this model.")
    elif row.entry.role == "model" and setup.backend:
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
        meaning = f"{counted(row.errors, 'sample')} got no reply. Run the same command again."
        if row.bounds:
            meaning += " The score lies between {:.1%} (all wrong) and {:.1%} (all right).".format(
                *row.bounds
            )
        yield Tag(f"incomplete: {counted(row.errors, 'error')}", meaning, "bad")
    if standing.unranked:
        yield Tag("unranked", f"No rank: {standing.unranked}.", "bad")
    if same := row.same_answer:
        yield Tag("one answer", f"{same.share:.0%} of its answers are {same.answer}.", "bad")


def _not_applicable(entry: Entry, names: Names, keys: list[str]) -> Line:
    name = names.of[entry]
    tag = Tag("not applicable", "It reads gauges only, so it wasn't asked about switches.")
    return Line(
        name.index, name.model, name.variant, "unranked", [tag], dict.fromkeys(keys, Cell())
    )


def _csv(board: Board) -> str:
    lines = records.table_lines([board])
    header = list(dict.fromkeys(key for line in lines for key in line))
    cells = ([line.get(key) for key in header] for line in lines)
    file = StringIO(newline="")
    write_csv(
        file, header, ([public(c) if isinstance(c, str) else c for c in row] for row in cells)
    )
    return data_url("text/csv", file.getvalue().encode("utf-8-sig", "replace"))


@dataclass(frozen=True)
class Filter:
    key: str
    name: str
    options: list[tuple[str, str]]


def filters(scores: Scores, names: Names) -> list[Filter]:
    """Those that would make a difference."""
    found = []
    prompts = sorted({names.of[entry].prompt for entry in scores.entries})
    if len(prompts) > 1:
        options = [(prompt, prompt) for prompt in prompts if prompt]
        found.append(Filter("prompt", "Prompt", [("", "All prompts"), *options]))
    if len({entry.setup.hosted for entry in scores.entries}) > 1:
        options = [("", "Local and hosted"), ("local", "Local"), ("hosted", "Hosted")]
        found.append(Filter("where", "Local or hosted", options))
    if len({entry.setup.trained for entry in scores.entries}) > 1:
        options = [
            ("", "Zero-shot and trained"),
            ("zero-shot", "Zero-shot"),
            ("trained", "Trained"),
        ]
        found.append(Filter("training", "Zero-shot or trained", options))
    return found
