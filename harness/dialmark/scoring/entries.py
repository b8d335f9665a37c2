"""A result with its judged samples, and what asking for them took."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from dialmark.scoring.judging import Judged
from dialmark.store.results import NO_PROMPT, Attempt, Result, Setup

Role = Literal["model", "constant", "ensemble"]


@dataclass(frozen=True)
class Usage:
    """None stands for unknown, never for zero. A reading is one whole chain of calls."""

    readings: int
    cost: float | None  # US dollars; None for a local model
    cost_per_1000: float | None
    input_tokens: int | None
    output_tokens: int | None
    latency_p50: float | None  # seconds per reading
    latency_p95: float | None
    versions: tuple[str, ...]  # of the model, as its server named them

    @classmethod
    def of(cls, attempts: Sequence[Attempt]) -> "Usage":
        chains = [attempt.calls for attempt in attempts if attempt.calls and attempt.error is None]
        calls = [call for chain in chains for call in chain]
        cost = _total([call.cost for call in calls])
        tokens_in = _total([call.input_tokens for call in calls])
        tokens_out = _total([call.output_tokens for call in calls])
        timed = (_total([call.seconds for call in chain]) for chain in chains)
        seconds = np.sort([total for total in timed if total is not None])
        return cls(
            readings=len(chains),
            cost=cost,
            cost_per_1000=None if cost is None else 1000 * cost / len(chains),
            input_tokens=None if tokens_in is None else int(tokens_in),
            output_tokens=None if tokens_out is None else int(tokens_out),
            latency_p50=_quantile(seconds, 0.5),
            latency_p95=_quantile(seconds, 0.95),
            versions=tuple(sorted({call.version for call in calls if call.version})),
        )


def _total(amounts: Sequence[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if known and len(known) == len(amounts) else None


def _quantile(ordered: np.ndarray, share: float) -> float | None:
    if not len(ordered):
        return None
    return float(np.interp(share * (len(ordered) - 1), np.arange(len(ordered)), ordered))


@dataclass(frozen=True, eq=False)
class Entry:
    """A competitor or a reference on one dataset. It has a row in each table that it belongs in."""

    result: Result = field(repr=False)  # a reference's has no attempts
    judged: tuple[Judged, ...] = field(repr=False)
    variant: str = ""  # what tells it from others of its model and prompt: "temperature=0.7"
    role: Role = "model"

    @property
    def id(self) -> str:
        return self.result.id

    @property
    def setup(self) -> Setup:
        return self.result.setup

    @property
    def model(self) -> str:
        return self.setup.model

    @property
    def prompt(self) -> str:
        return self.setup.prompt

    @property
    def dataset(self) -> str:
        return self.result.dataset.name

    @property
    def label(self) -> str:
        """Unique on its dataset: "gpt-5/htp", "geometry", "gpt-5/htp [hints=range]"."""
        name = self.model if self.prompt == NO_PROMPT else f"{self.model}/{self.prompt}"
        return f"{name} [{self.variant}]" if self.variant else name

    @cached_property
    def errors(self) -> int:
        return sum(judged.status == "error" for judged in self.judged)

    @property
    def complete(self) -> bool:
        return not self.errors

    @cached_property
    def asks_type(self) -> bool:
        """Where the prompt isn't known, whether any reply names a type."""
        if self.setup.asks_type is not None:
            return self.setup.asks_type
        return any(judged.answer.type is not None for judged in self.judged)

    @cached_property
    def usage(self) -> Usage:
        return Usage.of(self.result.attempts)
