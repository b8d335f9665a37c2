"""Output folders as results, ready to be scored."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from dialmark.data.samples import Dataset
from dialmark.errors import InputError
from dialmark.store.folder import MARKER, OutputFolder
from dialmark.store.labels import StoredLabels, read_labels
from dialmark.store.manifests import Manifest, read_manifests
from dialmark.store.merging import merge
from dialmark.store.replies import ANY_CALL
from dialmark.store.results import Attempt, Result

NOT_ASKED = "no reply yet: run the same command again"
CHANGED = "the photo or its question has changed since: run this model again"


def load_results(*folders: str | Path) -> list[Result]:
    """The results in some output folders. Those on the same labels and photos share a dataset."""
    results: list[Result] = []
    for path in {Path(folder).resolve(): Path(folder) for folder in folders}.values():
        folder = OutputFolder(path)
        if not path.exists():
            raise InputError(f"{path} doesn't exist. Give the folder that `bench run` wrote.")
        if not folder.exists():
            raise InputError(
                f"{path} is not an output folder: it has no {MARKER}. "
                "Give the folder that `bench run` wrote, such as results/builtin."
            )
        if not (found := read_results(folder)):
            raise InputError(f"{path} holds no results yet. Start with `bench run --out {path}`.")
        results = merge(results, found, path.resolve().name)
    return results


def read_results(folder: OutputFolder) -> list[Result]:
    """The results of one folder that is already open."""

    @cache
    def shared(name: str) -> tuple[StoredLabels, Dataset, dict[str, Path]]:
        labels = read_labels(folder, name)
        thumbnails = {id: folder.thumbnail(photo) for id, photo in labels.photos.items()}
        return labels, labels.dataset(), thumbnails

    results = []
    for manifest in read_manifests(folder):
        labels, dataset, thumbnails = shared(manifest.dataset)
        result = Result(
            id=manifest.id,
            setup=manifest.setup,
            dataset=dataset,
            attempts=tuple(_attempts(folder, manifest, labels)),
            repeats=manifest.repeats,
            seen_in_training=manifest.seen_in_training,
            provenance=manifest.provenance,
            thumbnails=thumbnails,
        )
        if result.attempts:
            results.append(result)
    return results


def _attempts(folder: OutputFolder, manifest: Manifest, labels: StoredLabels) -> Iterator[Attempt]:
    log = folder.replies(manifest.deployment)
    for sample in labels.samples:
        if sample.id not in manifest.samples:
            continue
        chains = manifest.chains(sample, labels)
        if chains is None:
            yield from (Attempt(sample.id, (), k, CHANGED) for k in range(manifest.repeats))
        for chain in chains or ():
            replies, missing = log.follow(chain)
            if missing:
                error = log.errors.get(missing.key) or log.errors.get(ANY_CALL) or NOT_ASKED
                yield Attempt(sample.id, (), chain.repeat, error)
            else:
                calls = tuple(r.as_call(p) for r, p in zip(replies, chain.prompts, strict=False))
                yield Attempt(sample.id, calls, chain.repeat)
