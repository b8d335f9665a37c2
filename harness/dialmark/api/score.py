"""Scores and paired comparisons, from output folders or from predictions made elsewhere."""

import gc
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from dialmark.data.loading import load_dataset, require_samples
from dialmark.errors import InputError
from dialmark.scoring import Rules, Scores, records, score_results
from dialmark.scoring.picking import pair_up
from dialmark.scoring.rules import DEFAULT_RULES
from dialmark.store.loading import load_results
from dialmark.store.predictions import load_predictions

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
    """Score the output folders of `run`, or files of `predictions` against a `dataset`.

    Needs no model, key or photo, and writes nothing. `by` names label columns to break the
    results down by. `rules` is "dialbench", or `Rules(...)` with other thresholds or gates.
    """
    rules = Rules(rules) if isinstance(rules, str) else rules  # type: ignore[arg-type]
    files = [predictions] if isinstance(predictions, str | Path) else list(predictions)
    if folders and (dataset or files or split or columns):
        raise InputError(
            "An output folder holds its own labels, so leave out --dataset, --predictions, --split "
            "and --column. After correcting labels, repeat the `bench run`: it asks nothing again."
        )
    if folders:
        results = load_results(*(Path(folder).expanduser() for folder in folders))
    elif dataset and files:
        checked = rules.name != "dialbench"
        labels = require_samples(
            load_dataset(dataset, split=split, columns=columns, check_rows=checked)
        )
        for row in labels.bad_rows[:_ROWS_SHOWN]:
            log.warning("Left out %s", row)
        if (more := len(labels.bad_rows) - _ROWS_SHOWN) > 0:
            log.warning("Left out %s more rows. `bench data check` lists them all.", f"{more:,}")
        results = load_predictions([Path(file).expanduser() for file in files], labels)
    else:
        raise InputError("Give an output folder of `bench run`, or --dataset with --predictions.")
    scores = score_results(results, rules, by)
    if not scores.boards:
        raise InputError("No sample can be scored. --rules dialbench needs a number and a range.")
    return scores


def compare(
    source: Scores | str | Path, a: str, b: str, *, rules: Rules | str = DEFAULT_RULES
) -> "pd.DataFrame":
    """A line for each metric: both values, a minus b with its interval, and the p-values.

    `source` is an output folder, or scores (which bring their own rules). `a` and `b` each name
    one result: a model, "model/prompt", a label as the tables show it, or "constant".
    """
    scores = source if isinstance(source, Scores) else score(source, rules=rules)
    pairs = pair_up(scores, a, b)
    return records.frame([line for _, pair in pairs for line in records.difference_lines(pair)])
