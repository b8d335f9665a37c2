"""The names that a dataset's rows share: types, conditions and states."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from dialmark.data.samples import Sample


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """A name without regard to case, width or spaces."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def _respellings(names: Iterable[str]) -> dict[str, str]:
    """Each rarer spelling of a name, with the commonest."""
    usual: dict[str, str] = {}
    counts = Counter(names).most_common()
    spelled = {name: usual.setdefault(folded(name).rstrip("."), name) for name, _ in counts}
    return {name: spelling for name, spelling in spelled.items() if name != spelling}


def with_one_spelling(samples: Sequence[Sample]) -> Sequence[Sample]:
    """Make "Pressure" and "pressure" one type, and likewise for conditions."""
    types = _respellings(sample.type for sample in samples if sample.type)
    conditions = _respellings(name for sample in samples for name in sample.conditions)
    if not types and not conditions:
        return samples
    return [
        replace(
            sample,
            type=types.get(sample.type or "", sample.type),
            conditions=tuple(conditions.get(name, name) for name in sample.conditions),
        )
        for sample in samples
    ]


def with_states(samples: Sequence[Sample]) -> list[Sample]:
    """Give a switch that lists no states those that are labelled for its type."""
    labelled: Mapping[str, dict[str, str]] = defaultdict(dict)
    for sample in samples:
        if sample.state is not None:
            labelled[folded(sample.type or "")].setdefault(folded(sample.state), sample.state)
    # Sorted, so that their order says nothing about any label.
    states = {kind: tuple((names[k],) for k in sorted(names)) for kind, names in labelled.items()}

    def completed(sample: Sample) -> Sample:
        if sample.state is None or sample.states:
            return sample
        kind = folded(sample.type or "")
        return replace(sample, state=labelled[kind][folded(sample.state)], states=states[kind])

    return [completed(sample) for sample in samples]
