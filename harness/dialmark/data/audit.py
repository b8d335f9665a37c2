"""What `bench data check` finds in a dataset."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dialmark.data.inspection import Inspection
from dialmark.data.samples import Dataset, Kind, Sample

if TYPE_CHECKING:
    import pandas as pd

POSITIONS = tuple(f"{tenth * 10}-{tenth * 10 + 10}%" for tenth in range(10))


@dataclass(frozen=True)
class Duplicates:
    ids: tuple[str, ...]
    exact: bool  # all are the same file, byte for byte
    conflicting: bool  # their labels disagree
    grouped: bool  # they already share a `group`


@dataclass(frozen=True)
class Leak:
    """Samples of one group, one photo or one set of duplicates that lie in several splits."""

    ids: tuple[str, ...]
    splits: tuple[str, ...]  # of each


@dataclass(frozen=True)
class Constant:
    """The score of a reader that never looks at the photo."""

    kind: Kind
    metric: str
    score: float | None
    interval: tuple[float, float] | None


@dataclass(frozen=True, repr=False)
class Audit:
    dataset: Dataset  # with its usable samples, and every bad row
    counts: Mapping[str, Mapping[str, int]]  # samples by type, condition, range, reading, ...
    constants: tuple[Constant, ...]
    duplicates: tuple[Duplicates, ...]
    leaks: tuple[Leak, ...]
    written: Path | None = None  # the labels with duplicates as groups, if they were asked for

    @property
    def ok(self) -> bool:
        """No bad row, and nothing shared between splits."""
        return not self.dataset.bad_rows and not self.leaks

    def to_dict(self) -> dict[str, Any]:
        return {
            "dataset": self.dataset.name,
            "layout": self.dataset.layout,
            "samples": len(self.dataset.samples),
            "bad_rows": [asdict(row) for row in self.dataset.bad_rows],
            "spread": self.counts,
            "best_constant": [asdict(constant) for constant in self.constants],
            "duplicates": [asdict(own) for own in self.duplicates],
            "leaks": [asdict(leak) for leak in self.leaks],
        }

    def bad_rows(self) -> "pd.DataFrame":
        return _frame(((r.origin, r.problem) for r in self.dataset.bad_rows), "origin", "problem")

    def spread(self) -> "pd.DataFrame":
        lines = ((by, name, n) for by, own in self.counts.items() for name, n in own.items())
        return _frame(lines, "field", "value", "samples")

    def duplicate_samples(self) -> "pd.DataFrame":
        lines = (
            (number, id, own.exact, own.conflicting)
            for number, own in enumerate(self.duplicates, 1)
            for id in own.ids
        )
        return _frame(lines, "set", "id", "exact", "conflicting")

    def leaked_samples(self) -> "pd.DataFrame":
        lines = (
            (number, *member)
            for number, leak in enumerate(self.leaks, 1)
            for member in zip(leak.ids, leak.splits, strict=True)
        )
        return _frame(lines, "set", "id", "split")

    def __repr__(self) -> str:
        return (
            f"Audit({self.dataset.name!r}, samples={len(self.dataset.samples)}, "
            f"bad_rows={len(self.dataset.bad_rows)}, duplicates={len(self.duplicates)}, "
            f"leaks={len(self.leaks)})"
        )


def _frame(lines: Iterable[tuple[Any, ...]], *columns: str) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(list(lines), columns=list(columns))


def spread(samples: Sequence[Sample]) -> dict[str, dict[str, int]]:
    """How many samples have each value of a field, the commonest first."""
    gauges = [sample for sample in samples if sample.kind == "continuous"]
    values: dict[str, Iterable[str | None]] = {
        "kind": (sample.kind for sample in samples),
        "split": (sample.split for sample in samples),
        "type": (sample.type for sample in samples),
        "condition": (name for sample in samples for name in sample.conditions),
        "range": map(_range, gauges),
        "reading": (f"{sample.value:g} {sample.unit or ''}".strip() for sample in gauges),
        "state": (sample.state for sample in samples),
    }
    counts = {by: dict(Counter(filter(None, own)).most_common()) for by, own in values.items()}
    if positions := Counter(filter(None, map(_position, gauges))):
        counts["position"] = {tenth: positions[tenth] for tenth in POSITIONS}
    return {by: own for by, own in counts.items() if own}


def _range(sample: Sample) -> str:
    if sample.span is None:
        return "no range"
    return f"{sample.range_min:g} to {sample.range_max:g} {sample.unit or ''}".strip()


def _position(sample: Sample) -> str | None:
    if sample.value is None or sample.range_min is None or not sample.span:
        return None
    tenth = int(10 * (sample.value - sample.range_min) / sample.span + 1e-9)
    return POSITIONS[min(max(tenth, 0), 9)]


def duplicate_sets(inspection: Inspection) -> tuple[Duplicates, ...]:
    return tuple(
        Duplicates(
            ids=tuple(sample.id for sample in own),
            exact=len({inspection.digests[sample.id] for sample in own}) == 1,
            conflicting=_conflict(own),
            grouped=all(sample.group and sample.group == own[0].group for sample in own),
        )
        for own in inspection.duplicates
    )


def _conflict(samples: Sequence[Sample]) -> bool:
    """Whether answers to one question differ in state, or by over 2% of the span or the reading."""
    readings: dict[tuple[str | None, ...], list[Sample]] = {}
    for sample in samples:
        readings.setdefault((sample.question, sample.unit), []).append(sample)
    for own in readings.values():
        values = [sample.value for sample in own if sample.value is not None] or [0.0]
        allowed = 0.02 * (own[0].span or max(map(abs, values)))
        states = {(sample.state or "").casefold() for sample in own}
        if len(states) > 1 or max(values) - min(values) > allowed + 1e-9:
            return True
    return False


def leaks(inspection: Inspection) -> tuple[Leak, ...]:
    in_splits = ([sample for sample in own if sample.split] for own in inspection.related())
    return tuple(
        Leak(tuple(sample.id for sample in own), tuple(sample.split or "" for sample in own))
        for own in in_splits
        if len({(sample.split or "").lower() for sample in own}) > 1
    )
