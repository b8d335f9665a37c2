"""Writing down what a run is about to ask, and what produced it."""

import platform
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from dialmark.data.duplicates import count_seen, fingerprint
from dialmark.data.samples import Dataset
from dialmark.running.plan import Job, Plan
from dialmark.running.plugins import installed
from dialmark.running.shelf import Shelf
from dialmark.store.folder import OutputFolder
from dialmark.store.labels import StoredLabels, save_labels
from dialmark.store.manifests import (
    Manifest,
    drop_unanswered,
    read_manifest,
    save_manifest,
    tried,
)

LIBRARIES = ("dialmark", "pillow")
ENGINES = ("torch", "transformers", "vllm", "onnxruntime", "rapidocr")


def record(
    plan: Plan,
    dataset: Dataset,
    shelf: Shelf,
    folder: OutputFolder,
    repeats: int,
    origin: Mapping[str, str],
) -> list[str]:
    """`dataset` is all the usable rows, and `shelf` the part in use. Returns the results' ids."""
    labels = save_labels(folder, dataset, {p.sample.id: p.content for p in shelf.checked})
    drop_unanswered(folder)
    common = {
        **origin,
        "date": datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        "dataset_hash": labels.content_hash(),
    }
    ids = []
    for job in plan.jobs:
        provenance = common | {"versions": _versions(job), "operational": _operational(job)}
        for task in job.tasks:
            manifest = Manifest(task.setup, labels.name, job.reader.key, repeats, provenance)
            earlier = read_manifest(folder, manifest.id)
            kept = tried(folder, earlier, labels, repeats) if earlier else {}
            if earlier and not job.pending:
                manifest.provenance = earlier.provenance | {"dataset_hash": common["dataset_hash"]}
            manifest.fill(labels, kept | task.chains)
            manifest.seen_in_training = _seen(job, manifest.samples, labels, folder)
            save_manifest(folder, manifest)
            ids.append(manifest.id)
    return ids


def _seen(job: Job, ids: Iterable[str], labels: StoredLabels, folder: OutputFolder) -> int:
    if not (known := job.reader.model.row.get("trained_on")):
        return 0
    thumbnails = (folder.thumbnail(labels.photos[id]) for id in ids)
    return count_seen(
        (fingerprint(file.read_bytes()) for file in thumbnails if file.exists()), known
    )


def _versions(job: Job) -> dict[str, str]:
    reader = job.reader
    plugin = installed().get(reader.backend_name)
    names = [*LIBRARIES, *(ENGINES if reader.backend.local else [reader.backend_name])]
    if plugin and plugin.dist:
        names.append(plugin.dist.name)
    found = {"python": platform.python_version()}
    for name in names:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def _operational(job: Job) -> dict[str, Any]:
    settings = job.reader.settings
    found = {
        name: settings[name]
        for name in sorted(job.reader.backend.operational)
        if settings.get(name) is not None
    }
    return found | ({"batch": True} if job.prices.batch else {})
