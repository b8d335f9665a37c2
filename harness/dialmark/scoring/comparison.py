"""Paired differences between two rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from dialmark.scoring import statistics
from dialmark.scoring.metrics import FORMULAS, Share
from dialmark.scoring.rows import Row
from dialmark.scoring.rules import Array
from dialmark.scoring.statistics import Interval
from dialmark.scoring.tally import sum_by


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

    @property
    def clear(self) -> bool:
        """Whether the difference is too large to be put down to chance."""
        return self.p < statistics.ALPHA


@dataclass(frozen=True, eq=False)
class Comparison:
    """Two rows of one leaderboard, on the samples that both have."""

    a: Row
    b: Row
    shared: Array = field(repr=False)  # by sample number: whether both rows scored it

    @classmethod
    def of(cls, a: Row, b: Row) -> "Comparison":
        return cls(a, b, (a.repeats_by_sample > 0) & (b.repeats_by_sample > 0))

    @property
    def n(self) -> int:
        """How many samples both have."""
        return int(self.shared.sum())

    @property
    def lead(self) -> float:
        """By how many samples `a` is ahead. It has the sign of the headline, at far less cost."""
        return round(float((self.a.right_by_sample - self.b.right_by_sample)[self.shared].sum()), 6)

    @cached_property
    def headline(self) -> Difference | None:
        """The difference in the ranking metric; None if they share no sample that it counts."""
        if not self.n:
            return None
        a, b = (self._by_group(row, row.headline_terms) for row in (self.a, self.b))
        counted = a[:, 1] > 0
        if not counted.any():
            return None
        gaps, counts = (a - b)[counted, 0], a[counted, 1]
        gained, drawn = statistics.resampled_sums(np.column_stack([gaps, counts])).T
        score_a, score_b = (float(side[:, 0].sum() / counts.sum()) for side in (a, b))
        p = statistics.sign_flip_p(gaps)
        return _difference(self.a.roster.headline, score_a, score_b, gained / drawn, p, len(gaps))

    @cached_property
    @np.errstate(all="ignore")
    def differences(self) -> dict[str, Difference]:
        """Every metric that is defined for both, the headline first."""
        if (headline := self.headline) is None:
            return {}
        found = {key: replace(headline, metric=key) for key in (headline.metric, "right")}
        tally = self.a  # both have the same terms and formulas
        a, b = (self._by_group(row, row.terms) for row in (self.a, self.b))
        sum_a, sum_b = a.sum(0), b.sum(0)
        drawn_a, drawn_b = map(tally.evaluate, np.hsplit(statistics.resampled_sums(np.c_[a, b]), 2))
        moved = statistics.half_sums(b - a)
        swapped_a, swapped_b = tally.evaluate(sum_a + moved), tally.evaluate(sum_b - moved)
        scores_a, scores_b = tally.evaluate(sum_a), tally.evaluate(sum_b)
        for key, formula in FORMULAS[self.a.kind].items():
            score_a, score_b = float(scores_a[key]), float(scores_b[key])
            if key in found or not np.isfinite(score_a - score_b):
                continue
            if isinstance(formula, Share) and not (a - b)[:, tally.columns[formula.count]].any():
                p = statistics.sign_flip_p((a - b)[:, tally.columns[formula.total]])
            else:
                p = statistics.sampled_p(swapped_a[key] - swapped_b[key], score_a - score_b)
            found[key] = _difference(key, score_a, score_b, drawn_a[key] - drawn_b[key], p, len(a))
        return found

    def _by_group(self, row: Row, terms: Array) -> Array:
        """Sum the shared samples by group. Each weighs the same, however often it was repeated."""
        kept = self.shared[row.numbers] & row.counted
        numbers = row.numbers[kept]
        weights = self._common_multiple / row.repeats_by_sample[numbers]
        return sum_by(row.roster.groups[numbers], terms[kept] * weights[:, None])

    @cached_property
    def _common_multiple(self) -> int:
        """A multiple of every number of repeats. Whole weights keep the permutation test exact."""
        repeats = np.concatenate([row.repeats_by_sample[self.shared] for row in (self.a, self.b)])
        return min(int(np.lcm.reduce(np.flatnonzero(np.bincount(repeats)))), 2520)


def _difference(key: str, a: float, b: float, drawn: Array, p: float, groups: int) -> Difference:
    interval = statistics.percentile_interval(drawn) if groups > 1 else None
    return Difference(key, a, b, a - b, interval, p, statistics.tail_p(drawn) if interval else None)
