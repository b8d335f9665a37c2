"""How today's run joins what a folder holds from earlier ones, so that no result gets lost."""

import logging
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from itertools import count

import msgspec

from dialmark.data.photos import each_photo
from dialmark.data.samples import BadRow, Dataset, Sample
from dialmark.store.files import digest
from dialmark.store.folder import OutputFolder
from dialmark.store.labels import (
    StoredLabels,
    delete_labels,
    read_all_labels,
    save_labels,
)
from dialmark.store.manifests import (
    Manifest,
    delete_manifest,
    read_manifest,
    read_manifests,
    save_manifest,
)
from dialmark.store.replies import Chain
from dialmark.text import plural, without_folders

# A dataset that still has this share of its earlier samples was edited. Any other is a new one.
LEAST_SHARE_KEPT = 0.75

log = logging.getLogger(__name__)


def update_labels(
    folder: OutputFolder, dataset: Dataset, contents: Mapping[str, str]
) -> StoredLabels:
    """Store today's labels over those of the same dataset, whatever its name was, or beside them.

    `contents` has the hash of each photo that this run uses, by sample id.
    """
    stored, manifests = read_all_labels(folder), read_manifests(folder)
    today = _todays_labels(dataset, {**_find_again(dataset, contents, stored), **contents})
    keys = today.sample_keys()
    same_split = [labels for labels in stored if labels.split == today.split]
    earlier = max(
        (labels for labels in same_split if _was_edited_into(labels, keys, manifests)),
        key=lambda labels: (len(labels.sample_keys() & keys), labels.location == today.location),
        default=None,
    )
    # What this label file once held is needed no longer if the file has all of that again.
    relatives = [each for each in stored if each is not earlier and each.location == today.location]
    absorbed = [each for each in relatives if each in same_split and each.sample_keys() <= keys]
    others = [labels for labels in stored if labels is not earlier and labels not in absorbed]

    today.id = earlier.id if earlier else _unused(dataset.name, {each.id for each in stored})
    today.name = _unused(dataset.name, {labels.name for labels in others})
    save_labels(folder, today)
    for manifest in (each for each in manifests if each.dataset != today.id):
        if manifest.dataset in (labels.id for labels in absorbed):
            _copy_result(folder, manifest, today, manifest.sample_keys())
            delete_manifest(folder, manifest.id)
        else:
            _copy_result(folder, manifest, today, keys)
    for labels in absorbed:
        delete_labels(folder, labels)
    for labels in others:
        _correct_labels(folder, labels, today)

    if earlier and (left := len(earlier.sample_keys() - keys)):
        message = "The labels no longer have %s of earlier runs. Their replies stay stored."
        log.warning(message, plural(left, "sample"))
    elif not earlier and (kept := [each.name for each in relatives if each in same_split]):
        message = "These are mostly other samples than before, so they get a table of their own, "
        log.warning(message + "%s. Earlier results stay in %s.", today.name, kept[-1])
    return today


def fill_result(
    folder: OutputFolder,
    manifest: Manifest,
    earlier: Manifest | None,
    labels: StoredLabels,
    chains: Mapping[str, Chain],
) -> None:
    """Give a new manifest today's chains, by sample id, and all that the result was asked before.

    Its number of repeats changes only as far as every one of its samples has them.
    """
    keys = {sample.id: manifest.key(sample, labels) for sample in labels.samples}
    today = {keys[id] for id in chains}
    if earlier:
        replies = folder.replies(earlier.deployment)
        waiting = folder.batches(earlier.deployment).waiting_keys()
        left_out = (earlier.asked.keys() & set(keys.values())) - today
        # A smaller --limit drops only what an interrupted run never got to.
        never_sent = {
            key
            for key in left_out
            if (call := replies.next_call(earlier.chains(key)[0]))
            and call.key not in replies.errors
            and call.key not in waiting
        }
        manifest.prompts = earlier.prompts
        manifest.asked = {k: asked for k, asked in earlier.asked.items() if k not in never_sent}
        if left_out - never_sent:
            adds_samples = not today <= earlier.asked.keys()
            repeats = min(earlier.repeats, manifest.repeats) if adds_samples else earlier.repeats
            if repeats < manifest.repeats:
                message = "%s keeps %s, since its other samples have no more. Leave out --limit."
                log.warning(message, manifest.setup.model, plural(repeats, "repeat"))
            manifest.repeats = repeats
    manifest.add(
        (keys[sample.id], labels.key(sample), chains[sample.id])
        for sample in labels.samples
        if sample.id in chains
    )


def remove_results(folder: OutputFolder, ids: Container[str]) -> None:
    """Take results off the leaderboard, and with its last one a dataset too. Replies stay.

    A batch of theirs that the provider no longer shows is given up, so that it blocks nothing.
    """
    for manifest in read_manifests(folder):
        if manifest.id in ids:
            delete_manifest(folder, manifest.id)
            batches = folder.batches(manifest.deployment)
            for batch in batches.open_batches():
                batch.closed = batch.missing
                batches.save(batch)
    _drop_unused_labels(folder)


def drop_unanswered(folder: OutputFolder) -> None:
    """Forget results whose model never replied or billed, such as one with a mistyped id."""
    for manifest in read_manifests(folder):
        charges = folder.ledger(manifest.deployment).charges.values()
        if not (
            folder.replies(manifest.deployment).replies
            or folder.batches(manifest.deployment).open_batches()
            or any(charge.cost for charge in charges)
        ):
            delete_manifest(folder, manifest.id)
    _drop_unused_labels(folder)


def drop_repeated(folder: OutputFolder, id: str) -> None:
    """Forget a model's earlier revisions where this result repeats every one of their replies."""

    def texts(manifest: Manifest) -> set[tuple[str, int, tuple[str, ...]]]:
        follow = folder.replies(manifest.deployment).follow
        return {
            (key, chain.repeat, tuple(reply.text for reply in replies))
            for key in manifest.asked
            for chain in manifest.chains(key)
            if (replies := follow(chain)[0])
        }

    if newest := read_manifest(folder, id):
        for manifest in read_manifests(folder):
            revised = replace(manifest.setup, revision=newest.setup.revision)
            same = (revised, manifest.dataset) == (newest.setup, newest.dataset)
            if same and manifest.id != id and texts(manifest) <= texts(newest):
                delete_manifest(folder, manifest.id)


def _drop_unused_labels(folder: OutputFolder) -> None:
    used = {manifest.dataset for manifest in read_manifests(folder)}
    for labels in read_all_labels(folder):
        if labels.id not in used:
            delete_labels(folder, labels)


def _find_again(
    dataset: Dataset, contents: Mapping[str, str], stored: Sequence[StoredLabels]
) -> dict[str, str]:
    """Return the hash of each photo that earlier runs used and that `--limit` leaves out today."""
    wanted = {content for labels in stored for content in labels.photos.values()}
    old_ids = {id for labels in stored for id in labels.photos}
    unchecked = [sample for sample in dataset.samples if sample.id not in contents]
    found: dict[str, str] = {}
    # Most photos keep their names, and then no others need to be read.
    for renamed in (False, True):
        if renamed and wanted <= {*contents.values(), *found.values()}:
            break
        samples = tuple(sample for sample in unchecked if (sample.id not in old_ids) == renamed)
        hashes = each_photo(replace(dataset, samples=samples), lambda photo: photo.content, None)
        found |= {s.id: hash for s, hash in hashes if isinstance(hash, str) and hash in wanted}
    return found


def _todays_labels(dataset: Dataset, contents: Mapping[str, str]) -> StoredLabels:
    samples = tuple(
        replace(sample, extra={name: without_folders(cell) for name, cell in sample.extra.items()})
        if sample.extra
        else sample
        for sample in dataset.samples
        if sample.id in contents
    )
    return StoredLabels(
        id=dataset.name,
        name=dataset.name,
        split=dataset.name.partition("/")[2],
        location=digest(str(dataset.source.resolve()) if dataset.source else ""),
        layout=dataset.layout,
        samples=samples,
        photos={sample.id: contents[sample.id] for sample in samples},
        bad_rows=tuple(BadRow(r.origin, without_folders(r.problem)) for r in dataset.bad_rows),
    )


def _was_edited_into(labels: StoredLabels, keys: set[str], manifests: Sequence[Manifest]) -> bool:
    """Return whether most of its samples are among `keys`, and some of each of its results'."""
    before = labels.sample_keys()
    results = (each.sample_keys() & before for each in manifests if each.dataset == labels.id)
    return len(before & keys) >= LEAST_SHARE_KEPT * len(before) and not any(
        samples and samples.isdisjoint(keys) for samples in results
    )


def _copy_result(
    folder: OutputFolder, source: Manifest, labels: StoredLabels, samples: Container[str]
) -> None:
    """Show on today's dataset what a result on another was asked about these samples."""
    empty = msgspec.structs.replace(
        source, dataset=labels.id, prompts=[], asked={}, seen_in_training=0
    )
    target = read_manifest(folder, empty.id) or empty
    added = [
        (key, asked.sample, source.chains(key)[0])
        for key, asked in source.asked.items()
        if asked.sample in samples and key not in target.asked
    ]
    if added:
        target.add(added)
        target.repeats = min(target.repeats, source.repeats)
        # Which of them it was trained on is known again only when it is run on this dataset.
        target.seen_in_training += min(source.seen_in_training, len(added))
        save_manifest(folder, target)


def _correct_labels(folder: OutputFolder, labels: StoredLabels, today: StoredLabels) -> None:
    """Give another dataset today's label for each sample that the two share."""
    by_key = defaultdict(list)
    for sample in today.samples:
        by_key[today.key(sample)].append(sample)

    def corrected(old: Sample) -> Sample:
        # One photo can have several labels, and then only the id tells which is which.
        shared = by_key.get(labels.key(old), ())
        new = next((s for s in shared if len(shared) == 1 or s.id == old.id), old)
        return replace(
            new, id=old.id, image=old.image, group=old.group, split=old.split, origin=old.origin
        )

    if (samples := tuple(map(corrected, labels.samples))) != labels.samples:
        save_labels(folder, msgspec.structs.replace(labels, samples=samples))


def _unused(name: str, taken: Container[str]) -> str:
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(name for name in names if name not in taken)
