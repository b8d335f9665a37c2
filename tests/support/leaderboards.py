"""Made-up results for the leaderboard page: scripted ones, and simulated models of any skill."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from PIL import Image

from dialmark.data.samples import Dataset, Sample
from dialmark.store.results import Attempt, Call, Result, Setup

PROVENANCE = {
    "command": "bench run --models all --prompt htp,cot --dataset plant",
    "date": "2026-03-04T10:00:00Z",
    "versions": {"dialmark": "0.1.0", "python": "3.11.9"},
    "hardware": {"cpus": 2},
}
COT = ("Which control is this?", "Is it continuous or discrete?", "What does it show?")


def gauge(number: int, **changes) -> Sample:
    """Its label is its number, plus a half, on a scale to 100 bar."""
    name = f"gauge-{number}"
    label = {"value": number + 0.5, "range_min": 0, "range_max": 100, "unit": "bar"}
    return Sample(**{"id": name, "image": f"{name}.jpg", **label, **changes})


def switch(number: int, **changes) -> Sample:
    name = f"switch-{number}"
    label = {"state": ("OFF", "ON")[number % 2], "states": (("OFF",), ("ON",))}
    return Sample(**{"id": name, "image": f"{name}.jpg", **label, **changes})


def truth(sample: Sample) -> str:
    return sample.state or f"{sample.value} {sample.unit or ''}"


def tagged(answer: str, **details) -> Call:
    return Call(f"<result>{answer}</result>", "Read it.", **details)


def scripted(
    setup: Setup,
    samples: Sequence[Sample],
    replies: Sequence[str | Call | tuple[Call, ...] | None],
    dataset: str = "plant",
    **details,
) -> Result:
    """A reply is an answer, a call, a chain of calls, or None for an error."""
    attempts = []
    for sample, reply in zip(samples, replies, strict=True):
        if reply is None:
            attempts.append(Attempt(sample.id, error="The server answered 503."))
        else:
            calls = tagged(reply) if isinstance(reply, str) else reply
            attempts.append(Attempt(sample.id, calls if isinstance(calls, tuple) else (calls,)))
    name = f"{setup.model}-{setup.prompt}-{dataset}"
    details = {"provenance": PROVENANCE, **details}
    return Result(name, setup, Dataset(dataset, tuple(samples)), tuple(attempts), **details)


def thumbnails(folder: Path, samples: Sequence[Sample], noise: float = 0) -> dict[str, Path]:
    """A grey square for each sample; `noise` makes the files large."""
    folder.mkdir(exist_ok=True)
    for sample in samples:
        Image.effect_noise((256, 256), noise).convert("RGB").save(folder / f"{sample.id}.jpg")
    return {sample.id: folder / f"{sample.id}.jpg" for sample in samples}


@dataclass(frozen=True)
class SimulatedModel:
    setup: Setup
    skill: float  # from 0 to 1
    cost: float | None = None  # per call
    seconds: float = 1.0
    outage: float = 0.0  # the share of the samples that get no reply


def simulated(model: SimulatedModel, dataset: Dataset, photos: Mapping[str, Path]) -> Result:
    setup = model.setup
    rng = Random(f"{setup.model} {setup.prompt}")
    samples = [s for s in dataset.samples if setup.reads_switches or s.kind == "continuous"]
    attempts = tuple(
        Attempt(sample.id, error="The server answered 503.")
        if rng.random() < model.outage
        else Attempt(sample.id, _calls(model, sample, rng))
        for sample in samples
    )
    name = f"{setup.model}-{setup.prompt}"
    return Result(name, setup, dataset, attempts, provenance=PROVENANCE, thumbnails=photos)


def _calls(model: SimulatedModel, sample: Sample, rng: Random) -> tuple[Call, ...]:
    skill = model.skill * (1 - 0.11 * int(sample.extra.get("severity", 0)))
    careful = rng.random() < skill
    answer = _answer(sample, careful, skill, rng)
    confidence = min(1, rng.uniform(0.35, 0.95) + 0.2 * careful)
    seen = "The pointer lies between two of the numbered marks, a little nearer to the lower one."
    turns = {
        "-": [("", f"<result>{answer}</result>")],
        "cot": zip(
            COT, [f"A {sample.type}.", sample.kind, f"{seen}\nAnswer: {answer}"], strict=True
        ),
    }.get(model.setup.prompt) or [
        (
            "<task>\nReport what the control in this photo shows.\n</task>",
            f"<control_type>{sample.type}</control_type>\n<reason>{seen}</reason>\n"
            f"<confidence>{confidence:.2f}</confidence>\n<result>{answer}</result>",
        )
    ]
    return tuple(
        Call(
            text,
            prompt,
            "stop",
            900,
            len(text) // 4,
            model.cost,
            model.seconds * rng.uniform(0.7, 1.4),
        )
        for prompt, text in turns
    )


def _answer(sample: Sample, careful: bool, skill: float, rng: Random) -> str:
    if not careful and rng.random() < 0.12:
        return rng.choice(["unknown", "unknown", "3 or 4"])
    if sample.state is not None:
        return sample.state if careful else rng.choice(sample.states)[0]
    value = sample.value + sample.span * rng.gauss(0, 0.005 if careful else 0.12 - 0.1 * skill)
    if not careful and rng.random() < 0.2:
        backwards = sample.range_min + sample.range_max - sample.value
        value = rng.choice([10 * sample.value, -sample.value, backwards, backwards])
    return f"{value:.4g} {sample.unit or ''}"
