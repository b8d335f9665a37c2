"""Output folders as results, ready to be scored."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from dialmark.data.samples import Dataset
from dialmark.errors import InputError
from dialmark.store.folder import MARKER, OutputFolder
from dialmark.store.labels import StoredLabels, read_labels
from dialmark.store.manifests import Manifest, read_manifests
from dialmark.store.merging import merge
from dialmark.store.replies import ANY_CALL, NOT_SENT, PendingCall
from dialmark.store.results import Attempt, Result

INTERRUPTED = "the run ended first: run the same command again"
IN_BATCH = "it is in a batch at the provider: run the same command again to collect it"
HINTS_CHANGED = "its hints have changed with its label: run this model again"


def load_results(*folders: str | Path) -> list[Result]:
    """Return the results in some output folders. Those on the same data share a dataset."""
    results: list[Result] = []
    for path in {Path(folder).resolve(): Path(folder) for folder in folders}.values():
        folder = existing_folder(path)
        if not (found := read_results(folder)):
            raise InputError(f"{path} holds no results yet. Start with `bench run --out {path}`.")
        results = merge(results, found, path.resolve().name)
    return results


def existing_folder(path: Path) -> OutputFolder:
    """Open a folder that a run has written, or say why it is none."""
    folder = OutputFolder(path)
    if not path.exists():
        raise InputError(f"{path} doesn't exist. Give the folder that `bench run` wrote.")
    if not folder.exists():
        raise InputError(
            f"{path} is not an output folder: it has no {MARKER}. "
            "Give the folder that `bench run` wrote, such as results/builtin."
        )
    return folder


def read_results(
    folder: OutputFolder, photos: Mapping[str, Mapping[str, Path | bytes]] | None = None
) -> list[Result]:
    """Return the results of one folder that is already open.

    `photos` has the original photos of a dataset that is at hand, by the id of its labels.
    """

    @cache
    def shared(id: str) -> tuple[StoredLabels, Dataset, dict[str, Path]]:
        labels = read_labels(folder, id)
        thumbnails = {id: folder.thumbnail(photo) for id, photo in labels.photos.items()}
        dataset = labels.dataset()
        if photos and id in photos:
            dataset = replace(dataset, photos=photos[id])
        return labels, dataset, thumbnails

    results = []
    for manifest in read_manifests(folder):
        labels, dataset, thumbnails = shared(manifest.dataset)
        attempts, unconfirmed_cost = _attempts(folder, manifest, labels)
        repeats = _whole_repeats(attempts, manifest.repeats)
        result = Result(
            id=manifest.id,
            setup=manifest.setup,
            dataset=dataset,
            attempts=tuple(attempt for attempt in attempts if attempt.repeat < repeats),
            unconfirmed_cost=unconfirmed_cost,
            repeats=repeats,
            seen_in_training=manifest.seen_in_training,
            provenance=manifest.provenance,
            thumbnails=thumbnails,
        )
        if result.attempts:
            results.append(result)
    return results


def _whole_repeats(attempts: Sequence[Attempt], wanted: int) -> int:
    """Return how many repeats to show: at least one, and none that some samples still wait for."""
    return max(1, min((a.repeat for a in attempts if not a.asked), default=wanted))


def _attempts(
    folder: OutputFolder, manifest: Manifest, labels: StoredLabels
) -> tuple[tuple[Attempt, ...], float]:
    """Return a result's attempts, and the most that its unconfirmed calls may have cost."""
    log, ledger = folder.replies(manifest.deployment), folder.ledger(manifest.deployment)
    waiting = folder.batches(manifest.deployment).waiting_keys()
    known = manifest.sample_keys() if manifest.setup.hints else set()
    attempts: list[Attempt] = []
    call_keys: set[str] = set()

    def unanswered(id: str, call: PendingCall) -> Attempt:
        if call.key in waiting:
            return Attempt(id, (), call.repeat, IN_BATCH, asked=False)
        if error := log.errors.get(call.key) or log.errors.get(ANY_CALL):
            return Attempt(id, (), call.repeat, error)
        return Attempt(id, (), call.repeat, log.errors.get(NOT_SENT) or INTERRUPTED, asked=False)

    for sample in labels.samples:
        if (key := manifest.key(sample, labels)) not in manifest.asked:
            if known and labels.key(sample) in known:
                repeats = range(manifest.repeats)
                attempts += (Attempt(sample.id, (), k, HINTS_CHANGED, asked=False) for k in repeats)
            continue
        for chain in manifest.chains(key):
            replies, missing = log.follow(chain)
            if ledger.charges:
                call_keys.update(call.key for call in (*replies, missing) if call)
            if missing:
                attempts.append(unanswered(sample.id, missing))
            else:
                calls = tuple(r.as_call(p) for r, p in zip(replies, chain.prompts, strict=False))
                attempts.append(Attempt(sample.id, calls, chain.repeat))
    charges = (charge for key in sorted(call_keys) for charge in ledger.charges_for(key))
    return tuple(attempts), sum(charge.cost for charge in charges if not charge.confirmed)
