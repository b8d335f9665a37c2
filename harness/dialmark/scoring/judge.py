"""Compares each answer with its label, and names the likely cause of a wrong reading."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from dialmark.data.samples import Sample
from dialmark.scoring import units
from dialmark.scoring.parsing import Answer, Status, parse_reply
from dialmark.scoring.rules import SLACK, Rules
from dialmark.store.results import Attempt, Result

Cause = Literal[
    "copied_example",
    "wrong_unit",
    "sign",
    "factor_10",
    "factor_100",
    "factor_1000",
    "backwards",
    "round_number",
    "near_miss",
    "unexplained",
]
NEAR = 0.05  # of the span
_FACTORS: dict[Cause, int] = {"factor_10": 10, "factor_100": 100, "factor_1000": 1000}
_EXAMPLE = re.compile(r"<result>([^<]*)</result>", re.IGNORECASE)
GATE = 0.1  # of the span, beyond either end of the scale
_NO_REPLY = Answer("error")


@dataclass(frozen=True, slots=True)
class Judged:
    """One attempt at one sample, with its answer and how that compares with the label."""

    sample: Sample
    attempt: Attempt  # its repeat, its calls (prompts and raw replies) or its error message
    answer: Answer  # as parsed: the number and unit as written, type, stated confidence
    status: Status
    value: float | None = None  # in the label's unit; also set when `out_of_range`
    state: str | None = None
    # Whether the sample passes each test; None where its label lacks what the test needs.
    within_eps: bool | None = None
    within_theta: bool | None = None
    in_interval: bool | None = None
    correct: bool = False  # by the first of eps, interval and theta that applies; or by state
    cause: Cause | None = None  # of a wrong reading

    @property
    def error(self) -> float | None:
        """Reading minus label, in the label's unit."""
        if self.value is None or self.sample.value is None:
            return None
        return self.value - self.sample.value

    @property
    def span_error(self) -> float | None:
        """The signed error as a share of the span."""
        error, span = self.error, self.sample.span
        return error / span if error is not None and span else None

    @property
    def confidence(self) -> float | None:
        return self.answer.confidence


def judge_result(result: Result, rules: Rules) -> Iterator[Judged]:
    """Parse and judge every attempt."""
    samples = {sample.id: sample for sample in result.dataset.samples}
    types = tuple(sorted({sample.type for sample in samples.values() if sample.type}))
    convention = rules.convention
    for attempt in result.attempts:
        sample = convention.read_label(samples[attempt.sample_id])
        if sample is None or (sample.kind == "discrete" and not result.setup.reads_switches):
            continue
        replied = attempt.error is None and attempt.calls
        answer = convention.read_replies(attempt.calls, sample, types) if replied else _NO_REPLY
        yield judge(sample, attempt, answer, rules)


def judge(sample: Sample, attempt: Attempt, answer: Answer, rules: Rules) -> Judged:
    """Compare one answer with the label of its sample."""
    if sample.state is not None:
        right = answer.state == sample.state
        return Judged(sample, attempt, answer, answer.status, state=answer.state, correct=right)

    status, value = _in_label_unit(sample, answer, rules)
    reading = value if status == "ok" and value is not None else math.nan  # NaN fails every test
    eps, theta, interval = _tolerance_tests(sample, reading, rules)
    correct = eps if eps is not None else interval if interval is not None else theta
    if correct is None:  # a label of zero with no range
        correct = reading == sample.value
    to_explain = attempt.calls and not correct  # a reference has no reply, and so no cause
    cause = _likely_cause(sample, attempt, answer, value, rules) if to_explain else None
    return Judged(
        sample, attempt, answer, status, value, None, eps, theta, interval, correct, cause
    )


def _in_label_unit(sample: Sample, answer: Answer, rules: Rules) -> tuple[Status, float | None]:
    """Return the status and the converted reading, which may prove to be off the scale."""
    value = answer.value
    if answer.status != "ok" or value is None:
        return answer.status, None
    if rules.units == "convert":
        value = units.convert(value, answer.unit, sample.unit)
        if value is None:
            return "wrong_unit", None
    if rules.gate == "on" and sample.range_min is not None and sample.range_max is not None:
        margin = (GATE + SLACK) * (sample.range_max - sample.range_min)
        if not sample.range_min - margin <= value <= sample.range_max + margin:
            return "out_of_range", value
    return "ok", value


def _tolerance_tests(
    sample: Sample, reading: float, rules: Rules
) -> tuple[bool | None, bool | None, bool | None]:
    """Return whether the reading is within eps, within theta and in an accepted interval."""
    eps = theta = interval = None
    if sample.value is not None:
        error, convention = abs(reading - sample.value), rules.convention
        eps = convention.within_eps(error, sample.span, rules.eps)
        theta = convention.within_theta(error, sample.value, rules.theta)
    if sample.intervals:
        interval = any(low - SLACK <= reading <= high + SLACK for low, high in sample.intervals)
    return eps, theta, interval


def _likely_cause(
    sample: Sample, attempt: Attempt, answer: Answer, value: float | None, rules: Rules
) -> Cause | None:
    """Return the first cause that fits a wrong reading. `value` is it in the label's unit."""
    label, written, span = sample.value, answer.value, sample.span
    if label is None or written is None:
        return None
    tolerance = (rules.eps + SLACK) * span if span else rules.theta * abs(label)

    if any(
        _is_copy(answer, example) for call in attempt.calls for example in _examples(call.prompt)
    ):
        return "copied_example"
    if value != written and abs(written - label) <= tolerance:
        return "wrong_unit"
    if value is None:
        return "unexplained"
    if value * label < 0 and abs(value + label) <= tolerance:
        return "sign"
    # Near zero a tenth of almost anything is within the tolerance, so the digits must match too.
    closely = min(tolerance, rules.theta * abs(label))
    for cause, factor in _FACTORS.items():
        if label and min(abs(value * factor - label), abs(value / factor - label)) <= closely:
            return cause
    if not span or span < 0 or sample.range_min is None:
        return "unexplained"
    near = abs(value - label) <= (NEAR + SLACK) * span
    mirrored = 2 * sample.range_min + span - label
    if not near and abs(value - mirrored) <= tolerance:
        return "backwards"
    if any(_is_nearest_multiple(value, label, step) for step in _round_steps(span)):
        return "round_number"
    return "near_miss" if near else "unexplained"


@lru_cache(maxsize=256)
def _examples(prompt: str) -> tuple[Answer, ...]:
    return tuple(parse_reply(text) for text in _EXAMPLE.findall(prompt))


def _is_copy(answer: Answer, example: Answer) -> bool:
    return answer.value == example.value and (
        answer.unit is None or example.unit is None or units.same(answer.unit, example.unit)
    )


@lru_cache(maxsize=256)
def _round_steps(span: float) -> tuple[float, ...]:
    """Return the steps at which a dial of this span could print its numerals."""
    decade = 10.0 ** math.floor(math.log10(span))
    steps = (decade * share for share in (0.1, 0.2, 0.5, 1, 2))
    return tuple(step for step in steps if 4 - SLACK <= span / step <= 16 + SLACK)


def _is_nearest_multiple(value: float, label: float, step: float) -> bool:
    nearest = abs(value - label) <= step * (0.5 + SLACK)
    return nearest and abs(math.remainder(value, step)) <= step * SLACK
