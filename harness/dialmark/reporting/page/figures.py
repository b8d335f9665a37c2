"""The numbers behind the charts, in the shape that the scripts draw from."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

from dialmark.reporting.descriptions import CAUSES, STATUSES, describe, p_value
from dialmark.reporting.page.names import Names
from dialmark.scoring.boards import Board
from dialmark.scoring.columns import MISSING
from dialmark.scoring.comparing import ALPHA
from dialmark.scoring.judging import Judged
from dialmark.scoring.rows import CONFIDENCE_BANDS, INVALID, TOP_BAND, Row, Slice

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
            "hosted": entry.setup.hosted,
            "trained": entry.setup.trained,
            "repeats": entry.result.repeats,
            "constant": entry.role == "constant",
        }
        for entry, name in names.of.items()
    ]


def board_data(board: Board, names: Names) -> dict[str, Any]:
    return {
        "id": names.board_id(board),
        "kind": board.kind,
        "metric": describe(board.constant.rules)[board.ranked_by].title,
        "entries": [_entry(board, row, names) for row in board.rows],
        "constant_tolerance": list(board.constant.tolerance_curve.items()),
        "pairs": list(_prompt_pairs(board, names)),
    }


def _entry(board: Board, row: Row, names: Names) -> dict[str, Any]:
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
        "conditions": _scored(row.breakdown("condition")),
        "severities": _severities(row),
        "confidence": [(*_BANDS[band], score, n) for band, score, n in _scored(row.by_confidence)],
        "confusion": _confusion(row),
    }


def _scored(slices: Iterable[Slice]) -> list[tuple[str, float, int]]:
    return [(part.value, part.headline, part.n) for part in slices if part.headline is not None]


def _severities(row: Row) -> list[tuple[str, list[tuple[str, float, int]]]]:
    """For all conditions together (""), then for each: the score at each level of severity."""
    undisturbed, disturbed = [], defaultdict(list)
    for judged in row.judged:
        level = judged.sample.extra.get(SEVERITY)
        if level == "0":
            undisturbed.append(judged)
        elif level:
            for condition in set(judged.sample.conditions):
                disturbed[condition].append(judged)
    parts = {"": row} | {
        condition: replace(row, judged=(*undisturbed, *members))
        for condition, members in sorted(disturbed.items())
    }
    curves = {
        condition: _scored(level for level in part.breakdown(SEVERITY) if level.value != MISSING)
        for condition, part in parts.items()
    }
    return [(condition, curve) for condition, curve in curves.items() if len(curve) > 1]


def _confusion(row: Row) -> dict[str, Any] | None:
    if row.confusion is None:
        return None
    answers = [None if answer == INVALID else answer for answer in row.confusion.answers]
    return {"labels": row.confusion.labels, "answers": answers, "counts": row.confusion.counts}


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
