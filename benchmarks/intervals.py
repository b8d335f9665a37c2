"""Simulates how often the 95% intervals hold the true value: python benchmarks/intervals.py [RUNS]

Readings are off by a normal error. In groups, most of that error is shared by the whole group.
"""

import math
import sys
from statistics import NormalDist

import numpy as np

from dialmark.data.samples import Dataset, Sample
from dialmark.scoring import score_results
from dialmark.scoring.comparison import Comparison
from dialmark.store.results import Attempt, Call, Result, Setup

SPAN, SPREAD, SHARED = 100, 1.5, 0.9
TRUE = {
    "acc_eps": 2 * NormalDist(0, SPREAD).cdf(SPAN / 100) - 1,
    "nmae": SPREAD * math.sqrt(2 / math.pi) / SPAN,
}
# Groups, samples in each, and whether the scorer is told the groups.
DESIGNS = [(50, 1, True), (300, 1, True), (50, 5, True), (10, 5, True), (50, 5, False)]


def simulate(samples: list[Sample], size: int, random: np.random.Generator) -> Result:
    shared = random.normal(size=len(samples) // size).repeat(size)
    errors = SPREAD * (
        SHARED**0.5 * shared + (1 - SHARED) ** 0.5 * random.normal(size=len(samples))
    )
    attempts = tuple(
        Attempt(sample.id, (Call(f"<result>{SPAN / 2 + error:.6f}</result>"),))
        for sample, error in zip(samples, errors.tolist(), strict=True)
    )
    return Result("", Setup("simulated", "-"), Dataset("", tuple(samples)), attempts)


def main(runs: int) -> None:
    print("| Samples | Acc-ε | nMAE | Paired difference | False wins at p < 0.05 |")
    print("|---|--:|--:|--:|--:|")
    random = np.random.default_rng(0)
    for groups, size, told in DESIGNS:
        samples = [
            Sample(str(i), "", SPAN / 2, 0, SPAN, group=str(i // size) if told else None)
            for i in range(groups * size)
        ]
        outcomes = []
        for _ in range(runs):
            a, b = score_results([simulate(samples, size, random) for _ in "ab"]).entries
            gap = Comparison.of(a, b).headline
            held = [
                a.intervals[key][0] <= true <= a.intervals[key][1] for key, true in TRUE.items()
            ]
            outcomes.append([*held, gap.interval[0] <= 0 <= gap.interval[1], gap.clear])
        name = f"{groups} independent" if size == 1 else f"{groups} groups of {size}"
        shares = " | ".join(f"{share:.1%}" for share in np.mean(outcomes, axis=0))
        print(f"| {name}{'' if told else ', `group` left out'} | {shares} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
