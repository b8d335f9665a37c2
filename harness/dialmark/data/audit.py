"""Audit a dataset: its unreadable photos, duplicates, leaks and the spread of its labels."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dialmark.data.duplicates import fingerprint, near_duplicates
from dialmark.data.photos import Photo, each_photo
from dialmark.data.samples import BadRow, Dataset, Kind, Sample, in_file_order
from dialmark.data.split import connected_sets, with_samples

if TYPE_CHECKING:
    import pandas as pd

POSITIONS = tuple(f"{tenth * 10}-{tenth * 10 + 10}%" for tenth in range(10))


@dataclass(frozen=True)
class Duplicates:
    """A set of samples whose photos are the same or nearly so."""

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
    """The score of always giving the same answer, without looking at the photo."""

    kind: Kind
    metric: str
    score: float | None
    interval: tuple[float, float] | None


@dataclass(frozen=True, repr=False)
class Audit:
    """Everything that `bench data check` finds in a dataset."""

    dataset: Dataset  # with its usable samples, and every bad row
    counts: Mapping[str, Mapping[str, int]]  # samples by type, condition, range, reading, ...
    constants: tuple[Constant, ...]
    duplicates: tuple[Duplicates, ...]
    leaks: tuple[Leak, ...]
    written: Path | None = None  # the labels with duplicates as groups, if they were asked for
    unlabelled: tuple[str, ...] = ()  # photos that have no row

    @property
    def ok(self) -> bool:
        """Whether there is no bad row and no leak between splits."""
        return not self.dataset.bad_rows and not self.leaks

    def to_dict(self) -> dict[str, Any]:
        return {
            "dataset": self.dataset.name,
            "layout": self.dataset.layout,
            "samples": len(self.dataset.samples),
            "bad_rows": [asdict(row) for row in self.dataset.bad_rows],
            "spread": self.counts,
            "best_constant": [asdict(constant) for constant in self.constants],
            "duplicates": [asdict(duplicates) for duplicates in self.duplicates],
            "leaks": [asdict(leak) for leak in self.leaks],
            "photos_without_row": list(self.unlabelled),
        }

    def bad_rows(self) -> "pd.DataFrame":
        return _frame(((r.origin, r.problem) for r in self.dataset.bad_rows), "origin", "problem")

    def spread(self) -> "pd.DataFrame":
        lines = ((by, name, n) for by, counts in self.counts.items() for name, n in counts.items())
        return _frame(lines, "field", "value", "samples")

    def duplicate_samples(self) -> "pd.DataFrame":
        lines = (
            (number, id, duplicates.exact, duplicates.conflicting)
            for number, duplicates in enumerate(self.duplicates, 1)
            for id in duplicates.ids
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


@dataclass(frozen=True)
class Inspection:
    """What opening every photo of a dataset showed."""

    dataset: Dataset  # a row whose photo can't be read has become a bad row
    digests: Mapping[str, str]  # by sample id; equal for the same part of the same file
    duplicates: tuple[tuple[Sample, ...], ...]  # sets of exact or near duplicates

    def related(self) -> list[tuple[Sample, ...]]:
        """Return the sets of samples that must stay together: by group, photo or duplication."""
        samples = self.dataset.samples
        sets = {
            sample.id: number
            for number, members in enumerate(self.duplicates)
            for sample in members
        }
        keys = [
            [
                ("photo", self.dataset.photos[sample.id]),
                ("group", sample.group) if sample.group else ("id", sample.id),
                ("duplicate", sets.get(sample.id, sample.id)),
            ]
            for sample in samples
        ]
        return [
            tuple(samples[position] for position in positions) for positions in connected_sets(keys)
        ]

    def grouped(self) -> Dataset:
        """Return the dataset with a `group` for each related set, keeping a name that it had."""
        names: dict[str, str | None] = {}
        taken = {sample.group for sample in self.dataset.samples}
        for members in self.related():
            name = min((sample.group for sample in members if sample.group), default=None)
            if name is None and len(members) > 1:
                name = f"like {members[0].id}" if members[0].id in taken else members[0].id
            names |= {sample.id: name for sample in members}
        samples = (replace(sample, group=names[sample.id]) for sample in self.dataset.samples)
        return with_samples(self.dataset, samples)


def inspect_photos(dataset: Dataset, find_duplicates: bool = True) -> Inspection:
    """Open every photo, to find the unreadable ones and the duplicates."""

    def identify(photo: Photo) -> tuple[str, str]:
        return photo.digest, fingerprint(photo.prepare().thumbnail)

    bad_rows = list(dataset.bad_rows)
    samples, digests, fingerprints = [], {}, []
    for sample, found in each_photo(dataset, identify, "Reading photos"):
        if isinstance(found, BadRow):
            bad_rows.append(found)
        else:
            samples.append(sample)
            digests[sample.id] = found[0]
            fingerprints.append(found[1])
    alike = near_duplicates(fingerprints) if find_duplicates else []
    views = ([samples[position] for position in positions] for positions in alike)
    sets = (part for view in views for part in _by_reading(view, digests))
    # Two labels on one photo, for its two scales say, are no duplicates.
    duplicates = [members for members in sets if len({dataset.photos[s.id] for s in members}) > 1]
    readable = replace(with_samples(dataset, samples), bad_rows=in_file_order(bad_rows))
    return Inspection(readable, digests, tuple(duplicates))


def _by_reading(samples: Sequence[Sample], digests: Mapping[str, str]) -> list[tuple[Sample, ...]]:
    """Cut photos that look alike into sets of one reading, if their labels are a series.

    A fingerprint can miss the pointer of a small dial in a wide view. Two labels for one view may
    be a slip, but three or more are a fixed camera's. Copies of one file always stay together.
    """
    readings = {digests[sample.id]: sample.value or 0.0 for sample in samples}
    if len(set(readings.values())) < 3 or len({(s.question, s.unit) for s in samples}) > 1:
        return [tuple(samples)]
    allowed = _allowed_difference(samples)
    part_of, start = {}, min(readings.values())
    for digest in sorted(readings, key=readings.__getitem__):
        start = part_of[digest] = readings[digest] if readings[digest] - start > allowed else start
    parts: dict[float, list[Sample]] = {}
    for sample in samples:
        parts.setdefault(part_of[digests[sample.id]], []).append(sample)
    return list(map(tuple, parts.values()))


def _allowed_difference(samples: Sequence[Sample]) -> float:
    """Return how far two labels of one reading may lie apart: 2% of the span, or of the reading."""
    return 0.02 * (samples[0].span or max(abs(sample.value or 0) for sample in samples)) + 1e-9


def spread(samples: Sequence[Sample]) -> dict[str, dict[str, int]]:
    """Count the samples that have each value of each field, the commonest first."""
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
    counts = {
        by: dict(Counter(filter(None, column)).most_common()) for by, column in values.items()
    }
    if positions := Counter(filter(None, map(_position, gauges))):
        counts["position"] = {tenth: positions[tenth] for tenth in POSITIONS}
    return {by: counted for by, counted in counts.items() if counted}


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
            ids=tuple(sample.id for sample in members),
            exact=len({inspection.digests[sample.id] for sample in members}) == 1,
            conflicting=_labels_conflict(members),
            grouped=all(sample.group and sample.group == members[0].group for sample in members),
        )
        for members in inspection.duplicates
    )


def _labels_conflict(samples: Sequence[Sample]) -> bool:
    """Return whether labels for one question differ in state, or by more than is allowed."""
    readings: dict[tuple[str | None, ...], list[Sample]] = {}
    for sample in samples:
        readings.setdefault((sample.question, sample.unit), []).append(sample)
    for members in readings.values():
        values = [sample.value for sample in members if sample.value is not None] or [0.0]
        states = {(sample.state or "").casefold() for sample in members}
        offsets = [members[0].difference(value, values[0]) for value in values]
        if len(states) > 1 or max(offsets) - min(offsets) > _allowed_difference(members):
            return True
    return False


def leaks(inspection: Inspection) -> tuple[Leak, ...]:
    """Return the sets of related samples that lie in more than one split."""
    in_splits = ([sample for sample in members if sample.split] for members in inspection.related())
    return tuple(
        Leak(
            tuple(sample.id for sample in members), tuple(sample.split or "" for sample in members)
        )
        for members in in_splits
        if len({(sample.split or "").lower() for sample in members}) > 1
    )
