"""Putting the results of several output folders side by side."""

from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import count

from dialmark.store.results import Result


def merge(known: Sequence[Result], added: Sequence[Result], origin: str) -> list[Result]:
    """Add results to the known ones. Those on the same photos and labels share one dataset."""
    if not known:
        return list(added)
    merged = list(known)
    for name in dict.fromkeys(result.dataset.name for result in added):
        newcomers = [result for result in added if result.dataset.name == name]
        first = newcomers[0]
        twin = next((result for result in known if _same_data(result, first)), None)
        if twin is None:
            taken = {result.dataset.name for result in merged}
            dataset = replace(first.dataset, name=_unused(name, origin, taken))
            thumbnails = first.thumbnails
        else:
            twin = merged[known.index(twin)]
            samples = {s.id: s for s in (*twin.dataset.samples, *first.dataset.samples)}
            dataset = replace(twin.dataset, samples=tuple(samples.values()))
            thumbnails = {**first.thumbnails, **twin.thumbnails}
        for result in newcomers:
            _add(merged, replace(result, dataset=dataset), origin)
        merged = [
            replace(result, dataset=dataset, thumbnails=thumbnails)
            if result.dataset.name == dataset.name
            else result
            for result in merged
        ]
    return merged


def _add(merged: list[Result], result: Result, origin: str) -> None:
    """A copy of a result is left out. The same setup with other replies stays, renamed."""
    rivals = [other for other in merged if other.dataset.name == result.dataset.name]
    twins = [other for other in rivals if other.setup == result.setup]
    if any(twin.attempts == result.attempts for twin in twins):
        return
    if twins:
        model = _unused(result.setup.model, origin, {other.setup.model for other in rivals})
        result = replace(result, setup=replace(result.setup, model=model))
    merged.append(replace(result, id=_unused(result.id, origin, {other.id for other in merged})))


def _same_data(a: Result, b: Result) -> bool:
    """Return whether one's samples are among the other's, as with two values of `--limit`."""
    few, many = sorted((a, b), key=lambda result: len(result.dataset.samples))
    # Stored labels have lost the folders in their other columns, so those are not compared.
    samples = {sample.id: replace(sample, extra={}) for sample in many.dataset.samples}
    # A thumbnail is named after its photo's content. Predictions made elsewhere have none.
    shared = few.thumbnails.keys() & many.thumbnails.keys()
    return all(samples.get(s.id) == replace(s, extra={}) for s in few.dataset.samples) and all(
        few.thumbnails[id].name == many.thumbnails[id].name for id in shared
    )


def _unused(name: str, origin: str, taken: Container[str]) -> str:
    if name not in taken:
        return name
    names = (f"{name} ({origin})" if n == 1 else f"{name} ({origin} {n})" for n in count(1))
    return next(name for name in names if name not in taken)
