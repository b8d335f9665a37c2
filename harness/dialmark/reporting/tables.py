"""Lays scores out as tables of text, which the terminal, Markdown and LaTeX then only dress."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat

from dialmark.errors import InputError
from dialmark.reporting.descriptions import COLUMN_SETS, UNDEFINED, Metric, describe, p_value
from dialmark.reporting.notes import board_notes, comparison_notes
from dialmark.scoring.boards import Board
from dialmark.scoring.comparing import ALPHA, Comparison
from dialmark.scoring.metrics import FORMULAS
from dialmark.scoring.rows import Row
from dialmark.scoring.slices import Slice

NOUNS = {"continuous": "gauges", "discrete": "switches"}
_MOST_INTERVALS = 200  # values of a breakdown; beyond that each holds too few samples to matter


@dataclass(frozen=True)
class Table:
    title: str
    header: tuple[str, ...]
    sections: tuple[tuple[tuple[str, ...], ...], ...]  # lines of cells; a rule parts the sections
    names: int  # how many columns at the left say what a line is about; the others hold numbers
    notes: tuple[str, ...] = ()
    best: frozenset[tuple[int, int]] = frozenset()  # line and column, in the first section


def chosen_metrics(board: Board, metrics: str | None) -> list[Metric]:
    """`metrics` is the name of a set of columns, "all", or keys separated by commas."""
    rules = board.constant.rules
    described = describe(rules)
    metrics = metrics or ("dialbench" if rules.name == "dialbench" else "default")
    if metrics in COLUMN_SETS:
        keys = COLUMN_SETS[metrics].keys(board.kind, board.ranked_by)
    else:
        asked = described if metrics == "all" else [key.strip() for key in metrics.split(",")]
        if unknown := [key for key in asked if key not in described]:
            raise InputError(
                f"Unknown metric {unknown[0]!r}. --metrics takes {', '.join(COLUMN_SETS)}, all, "
                f"or some of: {', '.join(described)}."
            )
        keys = tuple(key for key in (board.ranked_by, *asked) if key in FORMULAS[board.kind])
        keys += ("out_of_range_rate",) if "extreme_rate" in keys else ()
        keys += ("coverage",) if any(described[key].valid_only for key in keys) else ()
    rows = (*board.rows, *board.references)
    return [
        described[key]
        for key in dict.fromkeys(keys)
        if key == board.ranked_by or any(row.metrics[key] is not None for row in rows)
    ]


def _title(board: Board) -> str:
    return f"{board.dataset.name}: {NOUNS[board.kind]}"


def _header(metrics: Sequence[Metric], headline: str) -> tuple[str, ...]:
    titles = ((m.title, "95% CI") if m.key == headline else (m.title,) for m in metrics)
    return tuple(title for pair in titles for title in pair)


def _cells(part: Slice, metrics: Sequence[Metric], with_interval: bool = True) -> Iterator[str]:
    for metric in metrics:
        yield metric.format(part.metrics[metric.key])
        if metric.key == part.roster.headline:
            yield metric.between(part.interval if with_interval else None)


def _name(row: Row) -> str:
    marks = ["incomplete"] if row.errors else []
    marks += ["trained on these"] if row.entry.result.seen_in_training else []
    return f"{row.label} ({', '.join(marks)})" if marks else row.label


def leaderboard(board: Board, metrics: Sequence[Metric]) -> Table:
    header = ("#", "Result", "n", *_header(metrics, board.ranked_by))
    ranks = [board.standing(row).rank for row in board.rows]

    def line(row: Row, rank: str = "") -> tuple[str, ...]:
        return rank, _name(row), f"{row.n:,}", *_cells(row, metrics)

    lines = [
        line(row, UNDEFINED if rank is None else f"{rank}{'=' if ranks.count(rank) > 1 else ''}")
        for row, rank in zip(board.rows, ranks, strict=True)
    ]
    for entry in board.not_applicable:
        lines.append((UNDEFINED, entry.label, "", "n/a", *[""] * (len(header) - 4)))

    best = set()
    for metric in metrics:
        values = {
            number: value if metric.better == "higher" else -value
            for number, row in enumerate(board.rows)
            if ranks[number] and (value := row.metrics[metric.key]) is not None
        }
        if len(set(values.values())) > 1:
            top, column = max(values.values()), header.index(metric.title)
            best |= {(number, column) for number, value in values.items() if value == top}

    sections = (tuple(lines), tuple(line(row) for row in board.references))
    notes = leaderboard_notes(board, metrics)
    return Table(_title(board), header, sections, 2, notes, frozenset(best))


def for_a_paper(board: Board, metrics: Sequence[Metric]) -> Table:
    """The leaderboard, with each result tested against the best."""
    table = leaderboard(board, metrics)
    if not board.rows or board.standing(board.rows[0]).rank is None:
        return table

    def tested(
        lines: Sequence[tuple[str, ...]], rows: Sequence[Row]
    ) -> tuple[tuple[str, ...], ...]:
        gaps = (
            row is not board.rows[0] and board.compare(board.rows[0], row).headline for row in rows
        )
        cells = chain((p_value(gap.p) if gap else UNDEFINED for gap in gaps), repeat(""))
        return tuple((*line, cell) for line, cell in zip(lines, cells, strict=False))

    sections = tuple(map(tested, table.sections, (board.rows, board.references)))
    title = describe()[board.ranked_by].title
    note = f"p: paired permutation test of {title} against the first row, uncorrected."
    notes = (note, *(["Bold marks a column's best value."] if table.best else []), *table.notes)
    return replace(table, header=(*table.header, "p"), sections=sections, notes=notes)


def leaderboard_notes(board: Board, metrics: Sequence[Metric]) -> tuple[str, ...]:
    ranks = [rank for row in board.rows if (rank := board.standing(row).rank)]
    notes = board_notes(board, with_mae=any(metric.key == "mae" for metric in metrics))
    if len(set(ranks)) < len(ranks):
        notes.insert(0, "= marks a shared rank: 1 + the number of results that clearly beat it.")
    return tuple(notes)


def breakdown(board: Board, column: str, metrics: Sequence[Metric]) -> Table:
    rows = (*board.rows, *board.references)
    parts = [{part.value: part for part in row.breakdown(column)} for row in rows]
    values = list(parts[-1])  # the constant has every sample
    sections = []
    for value in values:
        lines = [
            (
                row.label,
                f"{own[value].n:,}",
                *_cells(own[value], metrics, len(values) <= _MOST_INTERVALS),
            )
            for row, own in zip(rows, parts, strict=True)
            if value in own
        ]
        sections.append(tuple((value if not i else "", *line) for i, line in enumerate(lines)))
    header = (column, "Result", "n", *_header(metrics, board.ranked_by))
    return Table(f"{_title(board)} by {column}", header, tuple(sections), 2)


def _differences(board: Board, pair: Comparison, metrics: Sequence[Metric]) -> Table:
    lines = []
    for metric in metrics:
        if found := pair.differences.get(metric.key):
            gap = f"{'+' if found.difference > 0 else ''}{metric.digits(found.difference)}"
            lines.append(
                (
                    *(metric.title, metric.format(found.a), metric.format(found.b), gap),
                    *(metric.between(found.interval), p_value(found.p), p_value(found.p_bootstrap)),
                )
            )
    header = ("Metric", "A", "B", "A − B", "95% CI", "p", "Bootstrap p")
    notes = (
        f"A is {pair.a.label}, B is {pair.b.label}. Percentages differ in points.",
        _verdict(pair),
        *comparison_notes(pair),
    )
    return Table(f"{_title(board)}, {pair.n:,} shared samples", header, (tuple(lines),), 1, notes)


def _verdict(pair: Comparison) -> str:
    if (found := pair.headline) is None:
        return "They share no sample that the ranking metric counts."
    title = describe()[found.metric].title
    test = f"paired permutation test, p {'< 0.001' if found.p < 0.001 else f'= {found.p:.3f}'}"
    if found.p >= ALPHA:
        return f"These samples show no clear difference in {title} ({test})."
    return f"{(pair.a if found.difference > 0 else pair.b).label} is better in {title} ({test})."


def comparison_tables(
    pairs: Sequence[tuple[Board, Comparison]], metrics: str | None
) -> list[Table]:
    """By default the overview's metrics, and the type where the prompts ask for it."""
    usual = COLUMN_SETS["default"]
    metrics = metrics or ",".join([*usual.continuous, *usual.discrete[:-1], "type_acc"])
    return [_differences(board, pair, chosen_metrics(board, metrics)) for board, pair in pairs]
