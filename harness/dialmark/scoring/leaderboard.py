"""The results on one dataset and one kind of instrument, ranked."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

from dialmark.data.samples import Dataset, Kind
from dialmark.scoring.comparison import Comparison
from dialmark.scoring.diagnosis import Recheck, labels_to_recheck
from dialmark.scoring.rows import Row
from dialmark.scoring.rules import Rules
from dialmark.scoring.statistics import holm_rank

_PANEL = 3  # models whose agreement casts doubt on a label


@dataclass(frozen=True, eq=False)
class Leaderboard:
    dataset: Dataset = field(repr=False)
    rows: tuple[Row, ...]  # the results that were asked for, best first, the unranked last
    constant: Row = field(repr=False)
    ensembles: tuple[Row, ...] = field(repr=False)
    not_applicable: tuple[Row, ...]  # among switches, the empty rows of models for gauges only

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Leaderboard":
        """Arrange the rows of one dataset and kind, one of which is the best constant's."""
        (constant,) = (row for row in rows if row.role == "constant")
        models = [row for row in rows if row.role == "model"]
        switches = constant.kind == "discrete"
        return cls(
            constant.result.dataset,
            rows=_best_first(row for row in models if row.judged),
            constant=constant,
            ensembles=_best_first(row for row in rows if row.role == "ensemble" and row.judged),
            not_applicable=tuple(r for r in models if switches and not r.setup.reads_switches),
        )

    @property
    def rules(self) -> Rules:
        return self.constant.rules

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

    @cached_property
    def ranks(self) -> dict[Row, int]:
        """The rank of each row that has one, best first. Rows that tie share a rank."""
        tests: dict[Row, list[tuple[float, bool]]] = {r: [] for r in self.rows if not r.unranked}
        for pair in self.comparisons:
            if pair.a in tests and pair.b in tests and (gap := pair.headline):
                tests[pair.a].append((gap.p, gap.difference < 0))
                tests[pair.b].append((gap.p, gap.difference >= 0))
        return {row: holm_rank(outcomes) for row, outcomes in tests.items()}

    @cached_property
    def beats_constant(self) -> dict[Row, bool]:
        """Whether each row clearly beats the best constant, where the two can be compared."""
        return {
            row: gap.difference > 0 and gap.clear
            for row in (*self.rows, *self.ensembles)
            if (gap := Comparison.of(row, self.constant).headline)
        }

    @cached_property
    def recheck(self) -> tuple[Recheck, ...]:
        """The labels to check again: the best models agree with each other and not with them."""
        scores = {row: row.headline or 0 for row in self.rows if not row.result.seen_in_training}
        floor = max(self.constant.headline or 0, max(scores.values(), default=0) / 2)
        best: dict[str, Row] = {}  # a model agrees with itself too easily, so one row for each
        for row, score in scores.items():
            if score > floor and row.same_answer is None:
                best.setdefault(row.setup.model, row)
        panel = {row.label: row.judged for row in list(best.values())[:_PANEL]}
        return labels_to_recheck(panel, self.rules)


def _best_first(rows: Iterable[Row]) -> tuple[Row, ...]:
    def place(row: Row) -> tuple[bool, float, float, str]:
        nmae = row.metrics.get("nmae")
        score = -1 if row.headline is None else row.headline
        return row.unranked is not None, -score, 1 if nmae is None else nmae, row.label

    return tuple(sorted(rows, key=place))
