"""Score the validation photos with the harness's scorer, and record whose replies those were."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dialmark.data.duplicates import count_seen
from dialmark.data.samples import Dataset
from dialmark.scoring import score_results
from dialmark.scoring.scores import Scores
from dialmark.store.files import read_journal
from dialmark.store.results import Attempt, Call, Result, Setup
from dialmark_training.examples import Examples

METRICS = ("n", "acc_eps", "nmae", "coverage", "type_acc", "accuracy")

Replies = Sequence[tuple[Call, ...]]


@dataclass(frozen=True)
class Validation:
    """A line of validation.jsonl. The two fingerprints are the PEFT paper's Eval-Guard."""

    step: int
    weights: str
    predictions: str
    metrics: dict[str, dict[str, float | None]]  # by kind of instrument
    setup: Setup
    replies: list[tuple[Call, ...]]

    def __str__(self) -> str:
        figures = [
            f"{key} {value:.1%}"
            for metrics in self.metrics.values()
            for key, value in metrics.items()
            if key != "n" and value is not None
        ]
        return f"Validation at step {self.step}: {', '.join(figures)}"


def read_validations(file: Path) -> list[Validation]:
    """In the order of their steps. A run that was killed may have validated a step twice."""
    by_step = {each.step: each for each in read_journal(file, Validation)}
    return [by_step[step] for step in sorted(by_step)]


def score_replies(setup: Setup, examples: Examples, replies: Replies) -> Scores:
    samples = tuple(example.sample for example in examples.validation)
    seen = count_seen(
        [example.fingerprint for example in examples.validation],
        [example.fingerprint for example in examples.training],
    )
    result = Result(
        id=setup.model,
        setup=setup,
        dataset=Dataset(f"{examples.name}/validation", samples),
        attempts=tuple(Attempt(s.id, calls) for s, calls in zip(samples, replies, strict=True)),
        seen_in_training=seen,
    )
    return score_results([result])


def main_metrics(scores: Scores) -> dict[str, dict[str, float | None]]:
    (result,) = scores.to_dict()["results"]
    return {
        kind: {key: result[kind][key] for key in METRICS if key in result[kind]}
        for kind in ("continuous", "discrete")
        if result[kind]
    }
