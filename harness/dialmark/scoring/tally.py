"""The terms of some judged samples, ready to be summed, sliced and resampled."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dialmark.data.samples import Kind, Sample
from dialmark.scoring.judging import Judged
from dialmark.scoring.metrics import FORMULAS, Array, Share, continuous_terms, discrete_terms
from dialmark.scoring.resampling import Interval, percentile_interval, resampled_sums, wilson
from dialmark.scoring.rules import Rules


@dataclass(frozen=True)
class Roster:
    """The samples of one table, numbered so that their order in a file changes nothing."""

    kind: Kind
    numbers: Mapping[str, int]  # by sample id
    groups: Array  # by sample number
    classes: tuple[str, ...]
    headline: str  # the metric that ranks

    @classmethod
    def of(cls, samples: Iterable[Sample]) -> "Roster":
        ordered = sorted(samples, key=lambda sample: sample.id)
        keys = [(s.group is None, s.group or s.id) for s in ordered]
        group_numbers = {key: number for number, key in enumerate(sorted(set(keys)))}
        states = {names[0] for sample in ordered for names in sample.states}
        states |= {sample.state for sample in ordered if sample.state is not None}
        return cls(
            kind=ordered[0].kind,
            numbers={sample.id: number for number, sample in enumerate(ordered)},
            groups=np.array([group_numbers[key] for key in keys]),
            classes=tuple(sorted({state.casefold() for state in states})),
            headline=_ranking_metric(ordered),
        )


def _ranking_metric(samples: Sequence[Sample]) -> str:
    if samples[0].kind == "discrete":
        return "accuracy"
    if any(sample.span is not None and sample.value is not None for sample in samples):
        return "acc_eps"
    return "interval_acc" if any(sample.intervals for sample in samples) else "acc_theta"


def sum_by(labels: Array, rows: Array) -> Array:
    """Add up the rows that share a label, in the labels' order."""
    order = np.argsort(labels, kind="stable")
    starts = np.unique(labels[order], return_index=True)[1]
    if len(starts) == len(rows):
        return rows[order]
    return np.add.reduceat(rows[order], starts, dtype=float)


@dataclass(frozen=True)
class Tally:
    roster: Roster
    columns: Mapping[str, int | slice]
    terms: Array  # a row for each judged sample
    samples: Array  # each row's sample number

    @classmethod
    def of(cls, judged: Sequence[Judged], roster: Roster, rules: Rules, asks_type: bool) -> "Tally":
        if roster.kind == "discrete":
            terms = discrete_terms(judged, roster.classes, asks_type)
        else:
            terms = continuous_terms(judged, rules, asks_type)
        columns: dict[str, int | slice] = {}
        width = 0
        for name, term in terms.items():
            columns[name] = width if term.ndim == 1 else slice(width, width + term.shape[1])
            width += 1 if term.ndim == 1 else term.shape[1]
        samples = np.array([roster.numbers[j.sample.id] for j in judged])
        return cls(roster, columns, np.column_stack(list(terms.values())), samples)

    def where(self, rows: Array) -> "Tally":
        return replace(self, terms=self.terms[rows], samples=self.samples[rows])

    def term(self, name: str) -> Array:
        return self.terms[:, self.columns[name]]

    def count(self, name: str) -> int:
        return int(self.term(name).sum())

    @property
    def groups(self) -> Array:
        return self.roster.groups[self.samples]

    @np.errstate(all="ignore")
    def evaluate(self, sums: Array, keys: Iterable[str] | None = None) -> dict[str, Array]:
        """The metrics for one row of sums, or for a row per resample."""
        formulas = FORMULAS[self.roster.kind]
        named = {name: sums[..., column] for name, column in self.columns.items()}
        return {key: formulas[key](named) for key in keys or formulas}

    @np.errstate(all="ignore")
    def metrics(self) -> dict[str, float | None]:
        values = self.evaluate(self.terms.sum(0, dtype=float))
        return {key: float(v) if math.isfinite(v) else None for key, v in values.items()}

    def intervals(self) -> dict[str, Interval]:
        """A 95% interval for each metric that is defined."""
        defined = [key for key, value in self.metrics().items() if value is not None]
        if not defined:
            return {}
        by_group = sum_by(self.groups, self.terms)
        intervals = {}
        for key, values in self.evaluate(resampled_sums(by_group), defined).items():
            formula = FORMULAS[self.roster.kind][key]
            interval = percentile_interval(values) if len(by_group) > 1 else None
            if isinstance(formula, Share):
                terms = [by_group[:, self.columns[name]] for name in (formula.total, formula.count)]
                interval = _honest(interval, np.column_stack(terms))
            if interval is not None:
                intervals[key] = interval
        return intervals

    def headline_interval(self) -> Interval | None:
        """Much cheaper than `intervals`, for the cells of a breakdown."""
        by_group = sum_by(self.groups, self.headline_terms())
        if not by_group[:, 1].any():
            return None
        passed, counted = resampled_sums(by_group[by_group[:, 1] > 0]).T
        return _honest(percentile_interval(passed / counted), by_group)

    def headline_terms(self) -> Array:
        """Two columns: whether a sample passes the ranking metric, and whether it counts."""
        formula = FORMULAS[self.roster.kind][self.roster.headline]
        assert isinstance(formula, Share)
        return np.column_stack([self.term(formula.total), self.term(formula.count)]).astype(float)


def _honest(interval: Interval | None, by_group: Array) -> Interval:
    """Where every resample gives the same share, Wilson's interval with a trial for each group."""
    if interval is not None and interval[0] < interval[1]:
        return interval
    passed, counted = by_group.sum(0)
    return wilson(float(passed / counted), int(np.count_nonzero(by_group[:, 1])))
