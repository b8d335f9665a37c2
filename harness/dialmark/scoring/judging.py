"""Compares each answer with its label."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from dialmark.data.samples import Sample
from dialmark.scoring import units
from dialmark.scoring.causes import Cause, likely_cause
from dialmark.scoring.parsing import Answer, Status, parse_calls
from dialmark.scoring.rules import SLACK, Rules
from dialmark.store.results import Attempt, Result

GATE = 0.1  # of the span, beyond either end of the scale
_PLAIN_NUMBER = re.compile(r"[-+]?(?:\d++(?:\.\d+)?|\.\d+)")
_NO_REPLY = Answer("error")


@dataclass(frozen=True, slots=True)
class Judged:
    """One attempt at one sample, and what it is worth."""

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
    for attempt in result.attempts:
        sample = samples[attempt.sample_id]
        if sample.kind == "discrete" and not result.setup.reads_switches:
            continue
        by_script = rules.name == "dialbench" and sample.kind == "continuous"
        if by_script:
            if sample.raw_value is not None:
                sample = replace(sample, value=last_number(sample.raw_value))
            if sample.value is None or sample.span is None:
                continue
        if attempt.error is not None or not attempt.calls:
            answer = _NO_REPLY
        elif by_script:
            number = last_number(attempt.calls[-1].text)
            answer = Answer("no_answer" if number is None else "ok", number)
        else:
            states = () if sample.state is None else sample.states or ((sample.state,),)
            answer = parse_calls(attempt.calls, states=states, types=types, unit=sample.unit)
        yield judge(sample, attempt, answer, rules)


def last_number(text: str) -> float | None:
    """How DialBench's script reads a reply or a label."""
    numbers = _PLAIN_NUMBER.findall(text)
    return float(numbers[-1]) if numbers else None


def judge(sample: Sample, attempt: Attempt, answer: Answer, rules: Rules) -> Judged:
    if sample.state is not None:
        right = answer.state == sample.state
        return Judged(sample, attempt, answer, answer.status, state=answer.state, correct=right)

    status, value = _on_the_scale(sample, answer, rules)
    reading = value if status == "ok" and value is not None else math.nan  # NaN fails every test
    eps, theta, interval = _tests(sample, reading, rules)
    correct = eps if eps is not None else interval if interval is not None else theta
    if correct is None:  # a label of zero with no range
        correct = reading == sample.value
    to_explain = attempt.calls and not correct  # a reference has no reply, and so no cause
    cause = likely_cause(sample, attempt, answer, value, rules) if to_explain else None
    return Judged(
        sample, attempt, answer, status, value, None, eps, theta, interval, correct, cause
    )


def _on_the_scale(sample: Sample, answer: Answer, rules: Rules) -> tuple[Status, float | None]:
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


def _tests(
    sample: Sample, reading: float, rules: Rules
) -> tuple[bool | None, bool | None, bool | None]:
    eps = theta = interval = None
    label, span = sample.value, sample.span
    if label is not None:
        miss = abs(reading - label)
        if rules.name == "dialbench":
            eps = miss <= rules.eps * span if span is not None else None
            theta = miss / label < rules.theta if label else None
        else:
            eps = miss / span <= rules.eps + SLACK if span else None
            theta = miss / abs(label) < rules.theta - SLACK if label else None
    if sample.intervals:
        interval = any(low - SLACK <= reading <= high + SLACK for low, high in sample.intervals)
    return eps, theta, interval
