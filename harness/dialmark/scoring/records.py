"""Scores as plain values: the JSON document, and the lines of CSV files and data frames."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from dialmark.scoring.boards import Board
from dialmark.scoring.comparing import Comparison
from dialmark.scoring.entries import Entry
from dialmark.scoring.rows import Row
from dialmark.scoring.slices import Slice

if TYPE_CHECKING:
    import pandas as pd

    from dialmark.scoring.scores import Scores

Line = dict[str, Any]

_SETUP = ("backend", "revision", "settings", "hints", "constrain", "max_side", "hosted", "trained")
SAMPLE_COLUMNS = (
    *("model", "prompt", "id", "status", "value", "state", "repeat", "correct", "true_value"),
    *("true_state", "unit", "span_error", "cause", "written_value", "written_unit", "type"),
    *("confidence", "label", "dataset", "image", "reply", "error"),
)


def document(scores: "Scores") -> Line:
    return {
        "results": [_entry(scores, entry) for entry in scores.entries],
        "references": [_entry(scores, entry) for entry in scores.references],
        "comparisons": comparison_lines(scores.boards),
        "labels_to_recheck": recheck_lines(scores.boards),
        "rules": asdict(scores.rules),
        "complete": scores.complete,
    }


def _names(entry: Entry) -> Line:
    return {
        "model": entry.model,
        "prompt": entry.prompt,
        "dataset": entry.dataset,
        "label": entry.label,
    }


def _entry(scores: "Scores", entry: Entry) -> Line:
    line = _names(entry) | {"role": entry.role, "complete": entry.complete}
    for kind in ("continuous", "discrete"):
        place = scores.place(entry, kind)
        line[kind] = place and _row(*place, scores.by)
    if entry.role == "model":
        result = entry.result
        line |= {
            "repeats": result.repeats,
            "seen_in_training": result.seen_in_training,
            "reads_switches": entry.setup.reads_switches,
            "rows_left_out": len(result.dataset.bad_rows),
            "setup": {name: getattr(entry.setup, name) for name in _SETUP},
            "usage": asdict(entry.usage),
        }
    return line


def _numbers(part: Slice) -> Line:
    return {"n": part.n, "errors": part.errors, **part.metrics}


def _row(board: Board, row: Row, by: Sequence[str]) -> Line:
    line = _numbers(row) | {
        "ranked_by": board.ranked_by,
        **asdict(board.standing(row)),
        "intervals": row.intervals,
        "bounds": row.bounds,
        "groups": row.groups,
        "statuses": row.statuses,
        "same_answer": row.same_answer and asdict(row.same_answer),
    }
    if row.kind == "continuous":
        line |= {"with_range": row.with_range, "mae_by_unit": row.mae_by_unit, "causes": row.causes}
    if row.confusion:
        line["confusion"] = asdict(row.confusion)
    if row.over_repeats:
        line["over_repeats"] = {key: asdict(spread) for key, spread in row.over_repeats.items()}
    if by:
        line["by"] = {name: {p.value: _numbers(p) for p in row.breakdown(name)} for name in by}
    return line


def table_lines(boards: Sequence[Board]) -> list[Line]:
    lines = []
    for board in boards:
        for row in (*board.rows, *board.references):
            standing, usage = board.standing(row), row.entry.usage
            low, high = row.interval or (None, None)
            worst, best = row.bounds or (None, None)
            line = _names(row.entry) | {"kind": row.kind, "role": row.entry.role}
            line |= {"rank": standing.rank, "complete": row.entry.complete}
            line |= {
                "ranked_by": board.ranked_by,
                "headline": row.headline,
                "low": low,
                "high": high,
            }
            line |= {"beats_constant": standing.beats_constant, **_numbers(row)}
            line |= {"if_errors_wrong": worst, "if_errors_right": best}
            line |= {"cost_per_1000": usage.cost_per_1000, "latency_p50": usage.latency_p50}
            lines.append(line | {"latency_p95": usage.latency_p95, "rules": row.rules.options})
    return lines


def breakdown_lines(boards: Sequence[Board], column: str) -> list[Line]:
    return [
        _names(row.entry)
        | {"kind": row.kind, "role": row.entry.role, "by": column, "value": part.value}
        | _numbers(part)
        for board in boards
        for row in (*board.rows, *board.references)
        for part in row.breakdown(column)
    ]


def comparison_lines(boards: Sequence[Board]) -> list[Line]:
    pairs = (pair for board in boards for pair in board.comparisons)
    return [line for pair in pairs for line in difference_lines(pair, headline_only=True)]


def difference_lines(pair: Comparison, headline_only: bool = False) -> list[Line]:
    lines = []
    for found in filter(None, [pair.headline] if headline_only else pair.differences.values()):
        low, high = found.interval or (None, None)
        lines.append(
            {"dataset": pair.a.entry.dataset, "kind": pair.a.kind}
            | {"a": pair.a.label, "b": pair.b.label, "n": pair.n, "metric": found.metric}
            | {"value_a": found.a, "value_b": found.b, "difference": found.difference}
            | {"low": low, "high": high, "p": found.p, "p_bootstrap": found.p_bootstrap}
        )
    return lines


def recheck_lines(boards: Sequence[Board]) -> list[Line]:
    return [
        {"dataset": board.dataset.name, "id": doubt.sample.id, "image": doubt.sample.image}
        | {"true_value": doubt.sample.value, "true_state": doubt.sample.state}
        | {"value": doubt.value, "state": doubt.state, "agreeing": list(doubt.agreeing)}
        for board in boards
        for doubt in board.recheck
    ]


def sample_lines(entries: Sequence[Entry]) -> Iterator[tuple[Any, ...]]:
    """In the order of SAMPLE_COLUMNS. Tuples, since there can be millions."""
    for entry in entries:
        model, prompt, label, dataset = entry.model, entry.prompt, entry.label, entry.dataset
        for j in entry.judged:
            sample, answer, attempt = j.sample, j.answer, j.attempt
            correct = None if j.status == "error" else j.correct
            span_error = None if (error := j.span_error) is None else round(error, 9)
            reply = attempt.calls[-1].text if attempt.calls else None
            yield (
                *(model, prompt, sample.id, j.status, j.value, j.state, attempt.repeat, correct),
                *(sample.value, sample.state, sample.unit, span_error, j.cause),
                *(answer.value, answer.unit, answer.type, answer.confidence),
                *(label, dataset, sample.image, reply, attempt.error),
            )


def frame(lines: list[Line]) -> "pd.DataFrame":
    import pandas as pd

    table = pd.DataFrame(lines)
    return table.astype({"rank": "Int64"}) if "rank" in table else table
