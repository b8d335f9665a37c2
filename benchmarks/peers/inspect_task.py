"""The job as an inspect-ai task."""

import csv
import re
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, ContentImage, ContentText
from inspect_ai.scorer import Score, accuracy, scorer, stderr
from inspect_ai.solver import generate


@scorer(metrics=[accuracy(), stderr()])
def within_one_percent():
    async def score(state, target):
        found = re.search(r"<result>([\d.]+)", state.output.completion)
        return Score(value=int(bool(found) and abs(float(found[1]) - float(target.text)) <= 0.1))

    return score


@task
def gauges(folder):
    folder = Path(folder)
    prompt = ContentText(text=(folder / "prompt.txt").read_text())
    with (folder / "labels.csv").open() as file:
        samples = [
            Sample(
                [ChatMessageUser(content=[ContentImage(image=str(folder / row["image"])), prompt])],
                target=row["value"],
            )
            for row in csv.DictReader(file)
        ]
    return Task(dataset=samples, solver=generate(), scorer=within_one_percent())
