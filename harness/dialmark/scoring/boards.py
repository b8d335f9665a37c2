"""One table: the results on one dataset and one kind of instrument, ranked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

from dialmark.data.samples import Dataset, Kind
from dialmark.scoring.comparing import ALPHA, Comparison, rank
from dialmark.scoring.diagnosis import Recheck, labels_to_recheck
from dialmark.scoring.entries import Entry
from dialmark.scoring.rows import Row

MOST_ERRORS = 0.02  # of its samples, for a result to be ranked
_PANEL = 3  # models whose agreement casts doubt on a label


@dataclass(frozen=True)
class Standing:
    rank: int | None  # ties share a rank
    unranked: str | None  # why there is none
    beats_constant: bool | None  # at p < 0.05; None for the constant, or with nothing to compare


@dataclass(frozen=True, eq=False)
class Board:
    dataset: Dataset = field(repr=False)
    rows: tuple[Row, ...]  # the results that were asked for, best first, the unranked last
    constant: Row = field(repr=False)
    ensembles: tuple[Row, ...] = field(default=(), repr=False)
    not_applicable: tuple[Entry, ...] = ()  # readers of gauges only, in a table of switches

    @property
    def kind(self) -> Kind:
        return self.constant.kind

    @property
    def ranked_by(self) -> str:
        """The key of the headline metric."""
        return self.constant.roster.headline

    @property
    def references(self) -> tuple[Row, ...]:
        return (*self.ensembles, self.constant)

    @cached_property
    def comparisons(self) -> tuple[Comparison, ...]:
        """Every pair of `rows`, the better placed one as `a`."""
        return tuple(Comparison.of(a, b) for a, b in combinations(self.rows, 2))

    def compare(self, a: Row, b: Row) -> Comparison:
        """Any two rows of this table, references included."""
        return Comparison.of(a, b)

    def standing(self, row: Row) -> Standing:
        return self._standings[row]

    @cached_property
    def _standings(self) -> dict[Row, Standing]:
        rivals = {row for row in self.rows if why_unranked(row) is None}
        pairs = [pair for pair in self.comparisons if pair.a in rivals and pair.b in rivals]
        return {
            row: Standing(
                rank(row, pairs) if row in rivals else None,
                why_unranked(row),
                self._beats_constant(row),
            )
            for row in (*self.rows, *self.references)
        }

    def _beats_constant(self, row: Row) -> bool | None:
        gap = None if row is self.constant else self.compare(row, self.constant).headline
        return None if gap is None else gap.difference > 0 and gap.p < ALPHA

    @cached_property
    def recheck(self) -> tuple[Recheck, ...]:
        """The labels to check again: the best models agree with each other and not with them."""
        scores = {
            row: row.headline or 0 for row in self.rows if not row.entry.result.seen_in_training
        }
        floor = max(self.constant.headline or 0, max(scores.values(), default=0) / 2)
        best: dict[str, Row] = {}  # a model agrees with itself too easily, so one row for each
        for row, score in scores.items():
            if score > floor and row.same_answer is None:
                best.setdefault(row.entry.model, row)
        panel = {row.label: row.judged for row in list(best.values())[:_PANEL]}
        return labels_to_recheck(panel, self.constant.rules)


def why_unranked(row: Row) -> str | None:
    if row.entry.role != "model":
        return "a reference, not a competitor"
    if seen := row.entry.result.seen_in_training:
        return f"trained on {seen:,} of the photos"
    if row.rules.errors == "skip" and row.errors > MOST_ERRORS * len(row.judged):
        return f"errors on more than {MOST_ERRORS:.0%} of the samples"
    return "no scored sample" if row.headline is None else None


def best_first(rows: Sequence[Row]) -> tuple[Row, ...]:
    def place(row: Row) -> tuple[bool, float, float, str]:
        nmae = row.metrics.get("nmae")
        score = -1 if row.headline is None else row.headline
        return why_unranked(row) is not None, -score, 1 if nmae is None else nmae, row.label

    return tuple(sorted(rows, key=place))
