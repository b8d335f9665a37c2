"""The filters above the tables."""

from dataclasses import dataclass

from dialmark.reporting.page.costs import is_local
from dialmark.reporting.page.names import Names
from dialmark.scoring.scores import Scores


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
    if len({is_local(entry.setup) for entry in scores.entries}) > 1:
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
