"""The numbers behind the charts, in the shape that the scripts draw from."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from typing import Any

from dialmark.reporting.descriptions import CAUSES, STATUSES, describe, p_value
from dialmark.reporting.page.costs import is_local
from dialmark.reporting.page.names import Names
from dialmark.scoring.boards import Board
from dialmark.scoring.columns import MISSING, column_values
from dialmark.scoring.comparing import ALPHA
from dialmark.scoring.judging import Judged
from dialmark.scoring.rows import CONFIDENCE_BANDS, INVALID, TOP_BAND, Row
from dialmark.scoring.slices import Slice

Point = tuple[str, float, int]  # what some samples share, their score, and their number

MOST_CATEGORIES = 40  # along one side of a heat map
SEVERITY = "severity"  # the label column that `bench data augment` writes
_EDGES = (0, *CONFIDENCE_BANDS.values(), 1)
_BANDS = dict(zip((*CONFIDENCE_BANDS, TOP_BAND), pairwise(_EDGES), strict=True))


def outcome(judged: Judged) -> str:
    """The status, with `ok` split into right and wrong."""
    if judged.status != "ok":
        return judged.status
    return "right" if judged.correct else "wrong"


def vocabulary() -> dict[str, Any]:
    meanings = {
        "right": "a usable answer that agrees with the label",
        "wrong": "a usable answer that doesn't agree with the label",
        **{status: meaning for status, meaning in STATUSES.items() if status != "ok"},
    }
    return {
        "outcomes": {
            key: {"label": key.replace("_", " "), "meaning": f"{meaning.capitalize()}."}
            for key, meaning in meanings.items()
        },
        "causes": {key: {"label": label} for key, label in CAUSES.items()},
    }


def results(names: Names) -> list[dict[str, Any]]:
    return [
        {
            "label": name.label,
            "model": name.model,
            "prompt": name.prompt,
            "variant": name.variant,
            "hosted": not is_local(entry.setup),
            "trained": entry.setup.trained,
            "repeats": entry.result.repeats,
            "constant": entry.role == "constant",
        }
        for entry, name in names.of.items()
    ]


def board_data(board: Board, names: Names) -> dict[str, Any]:
    labelled = [judged.sample for judged in board.constant.judged]
    conditions = Counter(name for s in labelled for name in column_values(s, "condition"))
    states = Counter(s.state.casefold() for s in labelled if s.state is not None)
    states.update({j.state.casefold(): 0 for row in board.rows for j in row.judged if j.state})
    cut = [
        f"Only the {MOST_CATEGORIES} commonest of the {len(counts):,} {noun} are shown."
        for noun, counts in (("conditions", conditions), ("states", states))
        if len(counts) > MOST_CATEGORIES
    ]
    shown = [dict(counts.most_common(MOST_CATEGORIES)) for counts in (conditions, states)]
    return {
        "id": names.board_id(board),
        "kind": board.kind,
        "metric": describe(board.constant.rules)[board.ranked_by].title,
        "entries": [_entry(board, row, names, *shown) for row in board.rows],
        "constant_tolerance": list(board.constant.tolerance_curve.items()),
        "pairs": list(_prompt_pairs(board, names)),
        "cut": " ".join(cut),
    }


def _entry(
    board: Board, row: Row, names: Names, conditions: Collection[str], states: Collection[str]
) -> dict[str, Any]:
    return {
        "result": names.of[row.entry].index,
        "ranked": board.standing(row).rank is not None,
        "score": row.headline,
        "interval": row.interval,
        "cost": row.entry.usage.cost_per_1000,
        "latency": row.entry.usage.latency_p50,
        "attempts": len(row.judged),
        "outcomes": Counter(map(outcome, row.judged)),
        "causes": row.causes,
        "tolerance": list(row.tolerance_curve.items()),
        "conditions": _points(p for p in row.breakdown("condition") if p.value in conditions),
        "severities": _severities(row, conditions),
        "confidence": [(*_BANDS[band], score, n) for band, score, n in _points(row.by_confidence)],
        "confusion": _confusion(row, states),
    }


def _points(slices: Iterable[Slice]) -> list[Point]:
    return [(part.value, part.headline, part.n) for part in slices if part.headline is not None]


def _severities(row: Row, conditions: Collection[str]) -> list[tuple[str, list[Point]]]:
    """For all conditions together (""), then for each: the score at each level of severity."""
    levels = [level for level in row.breakdown(SEVERITY) if level.value != MISSING]
    if len(levels) > MOST_CATEGORIES:  # a measurement rather than a grade
        return []
    undisturbed = _points(level for level in levels if level.value == "0")
    curves = defaultdict(undisturbed.copy, {"": _points(levels)})
    for level in levels:
        for condition, score, n in _points(level.breakdown("condition")):
            if level.value != "0" and condition in conditions:
                curves[condition].append((level.value, score, n))
    return [(condition, curve) for condition, curve in curves.items() if len(curve) > 1]


def _confusion(row: Row, states: Collection[str]) -> dict[str, Any] | None:
    if (matrix := row.confusion) is None:
        return None
    kept = {*states, INVALID}
    labels = [n for n, label in enumerate(matrix.labels) if label.casefold() in kept]
    answers = [n for n, answer in enumerate(matrix.answers) if answer.casefold() in kept]
    return {
        "labels": [matrix.labels[n] for n in labels],
        "answers": [None if matrix.answers[n] == INVALID else matrix.answers[n] for n in answers],
        "counts": [[matrix.counts[label][answer] for answer in answers] for label in labels],
    }


def _prompt_pairs(board: Board, names: Names) -> Iterator[dict[str, Any]]:
    """Each model's `htp` against its `cot`, where nothing else differs."""
    rows = {(row.entry.model, row.entry.variant, row.entry.prompt): row for row in board.rows}
    for (model, variant, prompt), htp in rows.items():
        cot = rows.get((model, variant, "cot"))
        if prompt == "htp" and cot and (gap := board.compare(htp, cot).headline):
            name = names.of[htp.entry]
            yield {
                "name": name.model + name.variant.removeprefix("htp"),
                "htp": name.index,
                "cot": names.of[cot.entry].index,
                "scores": (gap.a, gap.b),
                "difference": gap.difference,
                "interval": gap.interval,
                "p": p_value(gap.p),
                "clear": gap.p < ALPHA,
            }
