"""Paired differences between two rows, and the ranks that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dialmark.scoring import resampling
from dialmark.scoring.metrics import FORMULAS, Array, Share
from dialmark.scoring.resampling import Interval
from dialmark.scoring.rows import Row
from dialmark.scoring.tally import Tally, sum_by

ALPHA = 0.05


@dataclass(frozen=True)
class Difference:
    """One metric on the samples that both rows have."""

    metric: str
    a: float
    b: float
    difference: float  # a - b
    interval: Interval | None  # None with a single group
    p: float  # paired permutation test over groups
    p_bootstrap: float | None  # twice the bootstrap's smaller tail, as in the PEFT paper


@dataclass(frozen=True, eq=False)
class Comparison:
    a: Row
    b: Row
    shared: Array = field(repr=False)  # by sample number: whether both rows scored it

    @classmethod
    def of(cls, a: Row, b: Row) -> "Comparison":
        return cls(a, b, (_repeats(a.tally) > 0) & (_repeats(b.tally) > 0))

    @property
    def n(self) -> int:
        """How many samples both have."""
        return int(self.shared.sum())

    @cached_property
    def headline(self) -> Difference | None:
        """The difference in the ranking metric; None if they share no sample that it counts."""
        if not self.n:
            return None
        a, b = (self._by_group(row.tally, row.tally.headline_terms()) for row in (self.a, self.b))
        counted = a[:, 1] > 0
        if not counted.any():
            return None
        gaps, counts = (a - b)[counted, 0], a[counted, 1]
        gained, drawn = resampling.resampled_sums(np.column_stack([gaps, counts])).T
        score_a, score_b = (float(side[:, 0].sum() / counts.sum()) for side in (a, b))
        p = resampling.sign_flip_p(gaps)
        return _difference(self.a.roster.headline, score_a, score_b, gained / drawn, p, len(gaps))

    @cached_property
    @np.errstate(all="ignore")
    def differences(self) -> dict[str, Difference]:
        """Every metric that is defined for both, the headline first."""
        found = {self.headline.metric: self.headline} if self.headline else {}
        if not self.n:
            return found
        tally = self.a.tally
        a, b = (self._by_group(row.tally, row.tally.terms) for row in (self.a, self.b))
        sum_a, sum_b = a.sum(0), b.sum(0)
        drawn_a, drawn_b = map(tally.evaluate, np.hsplit(resampling.resampled_sums(np.c_[a, b]), 2))
        moved = resampling.half_sums(b - a)
        swapped_a, swapped_b = tally.evaluate(sum_a + moved), tally.evaluate(sum_b - moved)
        scores_a, scores_b = tally.evaluate(sum_a), tally.evaluate(sum_b)
        for key, formula in FORMULAS[self.a.kind].items():
            score_a, score_b = float(scores_a[key]), float(scores_b[key])
            if key in found or not np.isfinite(score_a - score_b):
                continue
            if isinstance(formula, Share) and not (a - b)[:, tally.columns[formula.count]].any():
                p = resampling.sign_flip_p((a - b)[:, tally.columns[formula.total]])
            else:
                p = resampling.sampled_p(swapped_a[key] - swapped_b[key], score_a - score_b)
            found[key] = _difference(key, score_a, score_b, drawn_a[key] - drawn_b[key], p, len(a))
        return found

    def _by_group(self, tally: Tally, terms: Array) -> Array:
        """Each shared sample weighs the same in both rows, however often each has repeated it."""
        rows = self.shared[tally.samples] & (tally.term("n") > 0)
        samples = tally.samples[rows]
        weights = self._common_multiple / _repeats(tally)[samples]
        return sum_by(tally.roster.groups[samples], terms[rows] * weights[:, None])

    @cached_property
    def _common_multiple(self) -> int:
        """Keeps the weights whole, so that the permutation test stays exact."""
        repeats = np.concatenate([_repeats(row.tally)[self.shared] for row in (self.a, self.b)])
        return min(int(np.lcm.reduce(np.flatnonzero(np.bincount(repeats)))), 2520)


def _repeats(tally: Tally) -> Array:
    """By sample number: how often it was scored."""
    scored = tally.samples[tally.term("n") > 0]
    return np.bincount(scored, minlength=len(tally.roster.numbers))


def _difference(key: str, a: float, b: float, drawn: Array, p: float, groups: int) -> Difference:
    interval = resampling.percentile_interval(drawn) if groups > 1 else None
    return Difference(key, a, b, a - b, interval, p, resampling.tail_p(drawn) if interval else None)


def rank(row: Row, comparisons: Sequence[Comparison]) -> int:
    """1 + the number of rivals that beat the row, after Holm's correction over its comparisons."""
    tests = sorted(
        (pair.headline.p, (pair.headline.difference < 0) == (pair.a is row))
        for pair in comparisons
        if row in (pair.a, pair.b) and pair.headline is not None
    )
    beaten = 0
    for passed, (p, lost) in enumerate(tests):
        if p * (len(tests) - passed) >= ALPHA:
            break
        beaten += lost
    return 1 + beaten
