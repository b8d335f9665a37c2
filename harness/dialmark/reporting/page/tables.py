"""A leaderboard table with its sets of columns, its notes and its CSV file."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from io import StringIO

from dialmark.data.files import write_csv
from dialmark.reporting.descriptions import (
    COLUMN_SETS,
    Metric,
    describe,
)
from dialmark.reporting.notes import board_notes
from dialmark.reporting.page.embedding import data_url
from dialmark.reporting.page.lines import Line, line_of, not_applicable
from dialmark.reporting.page.names import Names
from dialmark.reporting.page.privacy import public
from dialmark.scoring import records
from dialmark.scoring.boards import Board
from dialmark.scoring.scores import Scores
from dialmark.store.files import slug
from dialmark.text import plural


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
_MODEL = Column("model", "Result", "The model and its prompt.", style="model")
_USAGE = [
    Column("cost", "Cost per 1,000", "US dollars per 1,000 readings, from the tokens used."),
    Column(
        "latency",
        "Latency",
        "Median seconds per reading, with every call of a chain. "
        "Calls that a local model works on together share their time.",
    ),
]


def table(scores: Scores, board: Board, names: Names) -> Table:
    metrics = describe(scores.rules)
    rows = [line_of(board, row, names, metrics) for row in (*board.rows, *board.references)]
    rows[len(board.rows) : len(board.rows)] = [
        not_applicable(entry, names, list(rows[0].cells)) for entry in board.not_applicable
    ]
    return Table(
        id=names.board_id(board),
        title=names.board_title(board),
        size=plural(len({j.sample.id for row in board.rows for j in row.judged}), "sample"),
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


def _csv(board: Board) -> str:
    lines = records.table_lines([board])
    header = list(dict.fromkeys(key for line in lines for key in line))
    cells = ([line.get(key) for key in header] for line in lines)
    file = StringIO(newline="")
    write_csv(
        file, header, ([public(c) if isinstance(c, str) else c for c in row] for row in cells)
    )
    return data_url("text/csv", file.getvalue().encode("utf-8-sig", "replace"))
