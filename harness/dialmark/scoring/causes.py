"""Names the likely cause of a wrong reading, where the numbers show one."""

import math
import re
from functools import lru_cache
from typing import Literal

from dialmark.data.samples import Sample
from dialmark.scoring import units
from dialmark.scoring.parsing import Answer, parse_reply
from dialmark.scoring.rules import SLACK, Rules
from dialmark.store.results import Attempt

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


def likely_cause(
    sample: Sample, attempt: Attempt, answer: Answer, value: float | None, rules: Rules
) -> Cause | None:
    """`value` is the answer in the label's unit. None where there is no reading to explain."""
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
    """The steps at which a dial of this span could print its numerals."""
    decade = 10.0 ** math.floor(math.log10(span))
    steps = (decade * share for share in (0.1, 0.2, 0.5, 1, 2))
    return tuple(step for step in steps if 4 - SLACK <= span / step <= 16 + SLACK)


def _is_nearest_multiple(value: float, label: float, step: float) -> bool:
    nearest = abs(value - label) <= step * (0.5 + SLACK)
    return nearest and abs(math.remainder(value, step)) <= step * SLACK
