"""Scores and paired comparisons, from output folders or from predictions made elsewhere."""

import gc
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from dialmark.data.labels import load_dataset, require_samples
from dialmark.data.samples import Dataset
from dialmark.errors import InputError
from dialmark.scoring import Rules, Scores, records, score_results
from dialmark.scoring.rules import DEFAULT_RULES
from dialmark.store.loading import load_results
from dialmark.store.merging import merge
from dialmark.store.predictions import load_predictions
from dialmark.store.results import Result
from dialmark.text import name_list

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)
_ROWS_SHOWN = 20


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Scoring keeps millions of small objects, which the collector would keep rescanning."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def score(
    *folders: str | Path,
    dataset: str | Path | None = None,
    predictions: str | Path | Sequence[str | Path] = (),
    split: str | None = None,
    columns: Mapping[str, str] | None = None,
    by: str | Sequence[str] = (),
    rules: Rules | str = DEFAULT_RULES,
) -> Scores:
    """Score the output folders of `run`, files of `predictions`, or both side by side.

    Predictions are judged against `dataset`, or else against the folders' labels.
    Needs no model, key or photo, and writes nothing. `by` names label columns to break the
    results down by. `rules` is "dialbench", or `Rules(...)` with other thresholds or gates.
    """
    rules = Rules(rules) if isinstance(rules, str) else rules  # type: ignore[arg-type]
    if hasattr(predictions, "to_csv"):
        raise InputError(
            'Predictions are files, named after their model: frame.to_csv("NAME.csv").'
        )
    given = [predictions] if isinstance(predictions, str | Path) else predictions
    files = [Path(file).expanduser() for file in given]
    if not (folders or (dataset and files)):
        raise InputError("Give an output folder of `bench run`, or --dataset with --predictions.")
    if (dataset or split or columns) and not (dataset and files):
        raise InputError(
            "An output folder holds its own labels, so leave out --dataset, --split and --column. "
            "After correcting labels, repeat the `bench run`: it asks nothing again."
        )
    results = load_results(*(Path(folder).expanduser() for folder in folders))
    if files:
        labels = _labels(dataset, split, columns, rules) if dataset else _only_dataset(results)
        results = merge(results, load_predictions(files, labels), "predictions")
    scores = score_results(results, rules, by)
    if not scores.boards:
        raise InputError("No sample can be scored. --rules dialbench needs a number and a range.")
    return scores


def _labels(
    path: str | Path, split: str | None, columns: Mapping[str, str] | None, rules: Rules
) -> Dataset:
    checked = rules.convention.checks_labels
    labels = require_samples(load_dataset(path, split=split, columns=columns, check_rows=checked))
    for row in labels.bad_rows[:_ROWS_SHOWN]:
        log.warning("Left out %s", row)
    if (more := len(labels.bad_rows) - _ROWS_SHOWN) > 0:
        log.warning("Left out %s more rows. `bench data check` lists them all.", f"{more:,}")
    return labels


def _only_dataset(results: Sequence[Result]) -> Dataset:
    if len(names := {result.dataset.name for result in results}) > 1:
        raise InputError(
            f"Say with --dataset what the predictions are for: {name_list(sorted(names))}."
        )
    return results[0].dataset


def compare(
    source: Scores | str | Path, a: str, b: str, *, rules: Rules | str = DEFAULT_RULES
) -> "pd.DataFrame":
    """Return a line for each metric: both values, a minus b with its interval, and the p-values.

    `source` is an output folder, or scores (which bring their own rules). `a` and `b` each name
    one result: a model, "model/prompt", a label as the tables show it, or "constant".
    """
    scores = source if isinstance(source, Scores) else score(source, rules=rules)
    pairs = scores.pair_up(a, b)
    return records.frame([line for _, pair in pairs for line in records.difference_records(pair)])
