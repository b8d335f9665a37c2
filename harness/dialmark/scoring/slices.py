"""The metrics over some judged samples, and over the parts that a label column cuts them into."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dialmark.scoring.columns import column_values, natural_order
from dialmark.scoring.judging import Judged
from dialmark.scoring.metrics import Array
from dialmark.scoring.resampling import Interval
from dialmark.scoring.tally import Roster, Tally


@dataclass(frozen=True, eq=False)
class Slice:
    value: str  # what its samples share
    judged: tuple[Judged, ...] = field(repr=False)  # errors included
    unfiltered: Tally = field(repr=False)  # a row for each of `judged`
    scored: Array = field(repr=False)  # which of them enter the metrics

    @property
    def roster(self) -> Roster:
        return self.unfiltered.roster

    @cached_property
    def tally(self) -> Tally:
        return self.unfiltered if self.scored.all() else self.unfiltered.where(self.scored)

    @property
    def n(self) -> int:
        """Scored samples; each repeat counts."""
        return self.tally.count("n")

    @cached_property
    def errors(self) -> int:
        return sum(judged.status == "error" for judged in self.judged)

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        """Every metric of this kind of instrument, by key; None where undefined."""
        return self.tally.metrics()

    @property
    def headline(self) -> float | None:
        """The metric that the table is ranked by."""
        return self.metrics[self.roster.headline]

    @cached_property
    def interval(self) -> Interval | None:
        """The headline's 95% interval."""
        return self.tally.headline_interval()

    def breakdown(self, column: str) -> tuple["Slice", ...]:
        """By "condition", "type", "unit", "severity" or any other column of the labels."""
        slices = self.split(lambda judged: column_values(judged.sample, column))
        return tuple(slices[value] for value in natural_order(slices))

    def split(self, values_of: Callable[[Judged], Iterable[str]]) -> dict[str, "Slice"]:
        members = defaultdict(list)
        for number, judged in enumerate(self.judged):
            for value in values_of(judged):
                members[value].append(number)
        slices = {}
        for value, numbers in members.items():
            part, rows = tuple(self.judged[number] for number in numbers), np.array(numbers)
            slices[value] = Slice(value, part, self.unfiltered.where(rows), self.scored[rows])
        return slices
