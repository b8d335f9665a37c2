"""The references that don't compete: the best constant, and the ensemble of a result's repeats."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain
from operator import attrgetter
from typing import TypeVar

import numpy as np

from dialmark.data.samples import Dataset, Sample
from dialmark.scoring import units
from dialmark.scoring.judge import Judged, judge
from dialmark.scoring.parsing import Answer
from dialmark.scoring.rules import SLACK, Array, Rules
from dialmark.scoring.statistics import SEED
from dialmark.scoring.tally import Roster
from dialmark.store.results import NO_PROMPT, Attempt, Result, Setup

FOLDS = 5
_NO_ANSWER = Answer("no_answer")
Vote = TypeVar("Vote")


def constant_result(dataset: Dataset) -> Result:
    """Return a result without attempts, to name the best constant."""
    setup = Setup("best constant", NO_PROMPT, asks_type=False)
    return Result(f"constant/{dataset.name}", setup, dataset, ())


def ensemble_result(result: Result) -> Result:
    """Return a result without attempts, to name the ensemble of another's repeats."""
    return Result(f"ensemble/{result.id}", result.setup, result.dataset, ())


def best_constant(samples: Sequence[Sample], roster: Roster, rules: Rules) -> list[Judged]:
    """For each unit or set of states, answer the label that does best on the other folds."""
    families = defaultdict(list)
    for sample in sorted(samples, key=attrgetter("id")):
        families[_unit_or_states(sample, rules)].append(sample)
    lots = np.random.default_rng(SEED).random(len(roster.numbers)).tolist()

    judged = []
    for members in families.values():
        folds = [fold for fold in _folds(members, roster, lots) if fold]
        answers = _best_states(folds) if roster.kind == "discrete" else _best_values(folds, rules)
        for sample, answer in zip(chain(*folds), answers, strict=True):
            judged.append(judge(sample, Attempt(sample.id), answer, rules))
    return judged


def _best_states(folds: Sequence[Sequence[Sample]]) -> list[Answer]:
    samples = list(chain(*folds))
    states = Counter(sample.state or "" for sample in samples)

    def answers(part: Sequence[Sample], counts: Counter[str]) -> list[Answer]:
        best = {names: _commonest_state(names, counts) for names in {s.states for s in part}}
        return [best[sample.states] for sample in part]

    held_out = [
        answer
        for fold in folds
        for answer in answers(fold, states - Counter(sample.state or "" for sample in fold))
    ]
    right = sum(a.state == sample.state for a, sample in zip(held_out, samples, strict=True))
    # Among evenly labelled states, holding one out makes it the rarest. A constant that does worse
    # than chance for that reason would be beaten by any model that always says the same.
    no_evidence = Counter(dict.fromkeys(states, 0))
    return held_out if right * len(states) >= len(samples) else answers(samples, no_evidence)


def _best_values(folds: Sequence[Sequence[Sample]], rules: Rules) -> list[Answer]:
    evidence = [_labels_and_accepted(fold, rules) for fold in folds]
    answers = []
    for number, fold in enumerate(folds):
        others = evidence[:number] + evidence[number + 1 :]
        answers += [_best_value(others, fold[0].unit) if others else _NO_ANSWER] * len(fold)
    return answers


def _unit_or_states(sample: Sample, rules: Rules) -> Hashable:
    if sample.kind == "discrete":
        return frozenset(names[0].casefold() for names in sample.states)
    return units.canonical(sample.unit or "") if rules.convention.knows_units else ""


def _folds(samples: Sequence[Sample], roster: Roster, lots: Sequence[float]) -> list[list[Sample]]:
    """Split the samples of one unit or set of states by group, or singly if groups are too few.

    They are dealt out state by state. In folds left to chance, the commonest state of four is
    the rarest of the fifth, and the constant does worse than a coin.
    """
    numbers = [roster.numbers[sample.id] for sample in samples]
    groups = roster.groups[numbers].tolist()
    if len(set(groups)) < FOLDS:
        groups = numbers
    members = defaultdict(list)
    for group, sample in zip(groups, samples, strict=True):
        members[group].append(sample)
    folds: list[list[Sample]] = [[] for _ in range(FOLDS)]
    order = sorted(members, key=lambda group: (members[group][0].state or "", lots[group]))
    for place, group in enumerate(order):
        folds[place % FOLDS] += members[group]
    return folds


def _commonest_state(available: Sequence[tuple[str, ...]], counts: Counter[str]) -> Answer:
    def count(state: str) -> int:
        return sum(n for label, n in counts.items() if label.casefold() == state.casefold())

    states = sorted([names[0] for names in available] or counts, key=str.casefold)
    return Answer("ok", state=max(states, key=count)) if states else _NO_ANSWER


def _labels_and_accepted(fold: Sequence[Sample], rules: Rules) -> tuple[Array, Array]:
    """Return a fold's labels, and the ends of the readings that each would accept."""
    labels = [sample.value for sample in fold if sample.value is not None]
    accepted = [
        (low + turn, high + turn)
        for sample in fold
        for turn in ((-sample.period, 0, sample.period) if sample.period else (0,))
        for low, high in accepted_readings(sample, rules)
    ]
    return np.array(labels), np.array(accepted).reshape(-1, 2)


def _best_value(others: Sequence[tuple[Array, Array]], unit: str | None) -> Answer:
    labels, accepted = (np.sort(np.concatenate(part), axis=0) for part in zip(*others, strict=True))
    if not len(labels):
        return _NO_ANSWER
    lows, highs = accepted.T
    passes = np.searchsorted(lows, labels, "right") - np.searchsorted(highs, labels, "left")
    best = labels[passes == passes.max()]
    value = best[abs(best - labels[len(labels) // 2]).argmin()]  # of equals, the least far off
    return Answer("ok", float(value), unit, unit_used=unit)


def accepted_readings(sample: Sample, rules: Rules) -> Sequence[tuple[float, float]]:
    """Return the ends of each stretch of readings that are right for this sample."""
    deciding = rules.convention.deciding_metric(sample)
    if deciding == "interval_acc" or sample.value is None:
        return sample.intervals
    if deciding == "acc_eps":
        reach = (rules.eps + SLACK) * (sample.span or 0)
    else:
        reach = (rules.theta - SLACK) * abs(sample.value)
    return [(sample.value - reach, sample.value + reach)] if reach >= 0 else []


def ensemble(judged: Iterable[Judged], rules: Rules) -> list[Judged]:
    """Merge each sample's repeats into the mean of the valid readings, or the majority."""
    repeats: dict[str, list[Judged]] = defaultdict(list)
    for repeat in judged:
        repeats[repeat.sample.id].append(repeat)
    groups = {id: _on_one_scale(group) for id, group in repeats.items()}
    return [
        judge(group[0].sample, Attempt(id), _merged_answer(group), rules)
        for id, group in groups.items()
    ]


def _on_one_scale(repeats: list[Judged]) -> list[Judged]:
    """Keep the repeats that read a dial's most read scale, since two scales have no mean."""
    valid = [j.sample.unit for j in repeats if j.status == "ok"]
    unit = statistics.mode(valid) if valid else repeats[0].sample.unit
    return [j for j in repeats if j.sample.unit == unit]


def _merged_answer(repeats: Sequence[Judged]) -> Answer:
    replied = [j for j in repeats if j.status != "error"]
    valid = [j for j in replied if j.status == "ok"]
    kind = _majority(j.answer.type for j in replied)
    unit = _majority(j.answer.unit_used and units.canonical(j.answer.unit_used) for j in replied)
    if not valid:
        status = min(statistics.multimode(j.status for j in replied or repeats))
        return Answer(status, type=kind, unit_used=unit)
    if values := [j.value for j in valid if j.value is not None]:
        mean = _mean(values, valid[0].sample)
        return Answer("ok", float(f"{mean:.12g}"), type=kind, unit_used=unit)
    state = _majority(j.state for j in valid)
    return Answer("ambiguous" if state is None else "ok", state=state, type=kind)


def _mean(values: Sequence[float], sample: Sample) -> float:
    """Return the mean of readings. On a closed scale, that of 359° and 1° is 0°."""
    if not sample.period:
        return sum(value / len(values) for value in values)
    mean = values[0] + statistics.fmean(sample.difference(value, values[0]) for value in values)
    start = sample.range_min or 0
    return start + (mean - start) % sample.period


def _majority(votes: Iterable[Vote | None]) -> Vote | None:
    """Return the commonest vote, or None on a tie, since picking one would be a guess."""
    leaders = statistics.multimode(vote for vote in votes if vote is not None)
    return leaders[0] if len(leaders) == 1 else None
