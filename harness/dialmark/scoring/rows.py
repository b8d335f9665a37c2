"""One line of a table: an entry on one kind of instrument. The costly parts are lazy."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dialmark.data.samples import Kind
from dialmark.scoring.columns import natural_order
from dialmark.scoring.diagnosis import SameAnswer, same_answer
from dialmark.scoring.entries import Entry
from dialmark.scoring.judging import Judged
from dialmark.scoring.metrics import within
from dialmark.scoring.resampling import Interval
from dialmark.scoring.rules import Rules
from dialmark.scoring.slices import Slice as Slice
from dialmark.scoring.tally import Roster, Tally

TOLERANCES = tuple(step / 400 for step in range(41))  # 0 to 10% of the span
CONFIDENCE_BANDS = {"<50%": 0.5, "50–69%": 0.7, "70–79%": 0.8, "80–89%": 0.9, "90–94%": 0.95}
TOP_BAND = "95–100%"
INVALID = "(invalid)"


@dataclass(frozen=True)
class Confusion:
    labels: tuple[str, ...]
    answers: tuple[str, ...]  # the labels, other states that were answered, then "(invalid)"
    counts: tuple[tuple[int, ...], ...]  # a row for each label


@dataclass(frozen=True)
class Spread:
    mean: float
    sd: float


@dataclass(frozen=True, eq=False)
class Row(Slice):
    """A slice that holds all of an entry's samples of one kind."""

    entry: Entry
    rules: Rules = field(repr=False)

    @classmethod
    def of(cls, entry: Entry, judged: Sequence[Judged], roster: Roster, rules: Rules) -> "Row":
        failed = np.array([j.status == "error" for j in judged])
        scored = ~failed | (rules.errors == "wrong")
        tally = Tally.of(judged, roster, rules, entry.asks_type)
        return cls("all", tuple(judged), tally, scored, entry, rules)

    @property
    def kind(self) -> Kind:
        return self.roster.kind

    @property
    def label(self) -> str:
        return self.entry.label

    @property
    def with_range(self) -> int:
        """How many of `n` entered the metrics that need a range."""
        return self.tally.count("ranged") if self.kind == "continuous" else 0

    @property
    def groups(self) -> int:
        """How many independent units the intervals rest on."""
        return len(set(self.tally.groups.tolist()))

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """The 95% interval of each metric that has one."""
        intervals = self.tally.intervals()
        return intervals | ({self.roster.headline: self.interval} if self.interval else {})

    @property
    def bounds(self) -> Interval | None:
        """The headline if the samples left unscored were all wrong, or all right."""
        terms = self.unfiltered.headline_terms()
        passed, counted = terms.sum(0)
        if self.scored.all() or not counted:
            return None
        return float(passed / counted), float((passed + terms[~self.scored, 1].sum()) / counted)

    @cached_property
    def statuses(self) -> dict[str, int]:
        return dict(Counter(judged.status for judged in self.judged).most_common())

    @cached_property
    def causes(self) -> dict[str, int]:
        """Wrong readings by likely cause, the commonest first."""
        return dict(Counter(j.cause for j in self.judged if j.cause is not None).most_common())

    @cached_property
    def same_answer(self) -> SameAnswer | None:
        """Set if it gives nearly the same answer whatever the photo."""
        return same_answer(self.judged) if self.entry.role == "model" else None

    @cached_property
    def tolerance_curve(self) -> dict[float, float]:
        """Accuracy at each of `TOLERANCES`; empty where no sample has a range."""
        if not self.with_range:
            return {}
        errors = self.tally.term("span_error")[self.tally.term("valid_ranged") > 0]
        return {t: int(within(errors, t).sum()) / self.with_range for t in TOLERANCES}

    @cached_property
    def by_confidence(self) -> tuple[Slice, ...]:
        """By band of stated confidence, lowest first. Replies that state none are left out."""
        slices = self.split(lambda j: () if j.confidence is None else [_band(j.confidence)])
        return tuple(slices[band] for band in (*CONFIDENCE_BANDS, TOP_BAND) if band in slices)

    @cached_property
    def mae_by_unit(self) -> dict[str, float | None]:
        if self.kind == "discrete":
            return {}
        return {part.value: part.metrics["mae"] for part in self.breakdown("unit")}

    @cached_property
    def over_repeats(self) -> dict[str, Spread]:
        """Each metric's mean and standard deviation over the repeats; empty with only one."""
        if self.entry.result.repeats < 2:
            return {}
        repeats = self.split(lambda judged: [str(judged.attempt.repeat)]).values()
        spreads = {}
        for key in self.metrics:
            values = [value for part in repeats if (value := part.metrics[key]) is not None]
            if len(values) > 1:
                spreads[key] = Spread(statistics.fmean(values), statistics.stdev(values))
        return spreads

    @cached_property
    def confusion(self) -> Confusion | None:
        if self.kind == "continuous":
            return None
        names: dict[str, str] = {}  # one spelling for each class
        pairs: Counter[tuple[str, str]] = Counter()
        for judged, scored in zip(self.judged, self.scored, strict=True):
            label, answer = (
                names.setdefault(state.casefold(), state)
                for state in (judged.sample.state or "", judged.state or INVALID)
            )
            if scored:
                pairs[label, answer] += 1
        labels = natural_order({label for label, _ in pairs})
        others = natural_order({answer for _, answer in pairs} - {*labels, INVALID})
        answers = (*labels, *others, INVALID)
        counts = tuple(tuple(pairs[label, answer] for answer in answers) for label in labels)
        return Confusion(tuple(labels), answers, counts)


def _band(confidence: float) -> str:
    return next((band for band, top in CONFIDENCE_BANDS.items() if confidence < top), TOP_BAND)
