"""Simulates how often the 95% intervals hold the true value: python benchmarks/intervals.py [RUNS]

Readings are off by a normal error. In groups, most of that error is shared by the whole group.
"""

import math
import sys
from statistics import NormalDist

import numpy as np

from dialmark.data.samples import Dataset, Sample
from dialmark.scoring.comparing import ALPHA, Comparison
from dialmark.scoring.entries import Entry
from dialmark.scoring.judging import judge
from dialmark.scoring.parsing import Answer
from dialmark.scoring.rows import Row
from dialmark.scoring.rules import DEFAULT_RULES
from dialmark.scoring.tally import Roster
from dialmark.store.results import Attempt, Result, Setup

SPAN, SPREAD, SHARED = 100, 1.5, 0.9
TRUE = {
    "acc_eps": 2 * NormalDist(0, SPREAD).cdf(SPAN / 100) - 1,
    "nmae": SPREAD * math.sqrt(2 / math.pi) / SPAN,
}
# Groups, samples in each, and whether the scorer is told the groups.
DESIGNS = [(50, 1, True), (300, 1, True), (50, 5, True), (10, 5, True), (50, 5, False)]


def simulate(samples: list[Sample], roster: Roster, size: int, random: np.random.Generator) -> Row:
    shared = random.normal(size=len(samples) // size).repeat(size)
    errors = SPREAD * (
        SHARED**0.5 * shared + (1 - SHARED) ** 0.5 * random.normal(size=len(samples))
    )
    judged = tuple(
        judge(sample, Attempt(sample.id), Answer("ok", SPAN / 2 + error), DEFAULT_RULES)
        for sample, error in zip(samples, errors.tolist(), strict=True)
    )
    entry = Entry(Result("", Setup("simulated", "-"), Dataset("", ()), ()), judged)
    return Row.of(entry, judged, roster, DEFAULT_RULES)


def main(runs: int) -> None:
    print("| Samples | Acc-ε | nMAE | Paired difference | False wins at p < 0.05 |")
    print("|---|--:|--:|--:|--:|")
    random = np.random.default_rng(0)
    for groups, size, told in DESIGNS:
        samples = [
            Sample(str(i), "", SPAN / 2, 0, SPAN, group=str(i // size) if told else None)
            for i in range(groups * size)
        ]
        roster = Roster.of(samples)
        outcomes = []
        for _ in range(runs):
            a, b = (simulate(samples, roster, size, random) for _ in "ab")
            gap = Comparison.of(a, b).headline
            held = [
                a.intervals[key][0] <= true <= a.intervals[key][1] for key, true in TRUE.items()
            ]
            outcomes.append([*held, gap.interval[0] <= 0 <= gap.interval[1], gap.p < ALPHA])
        name = f"{groups} independent" if size == 1 else f"{groups} groups of {size}"
        shares = " | ".join(f"{share:.1%}" for share in np.mean(outcomes, axis=0))
        print(f"| {name}{'' if told else ', `group` left out'} | {shares} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
