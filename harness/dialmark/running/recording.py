"""Writing down what a run is about to ask, and what produced it."""

import platform
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from dialmark.data.duplicates import count_seen, fingerprint
from dialmark.data.samples import Dataset
from dialmark.models.deployment import Deployment
from dialmark.models.plugins import installed
from dialmark.running.job import Job
from dialmark.running.plan import Plan
from dialmark.store.labels import StoredLabels, save_labels
from dialmark.store.manifests import (
    Manifest,
    attempted_chains,
    drop_unanswered,
    read_manifest,
    save_manifest,
)

LIBRARIES = ("dialmark", "pillow")


def record_plan(plan: Plan, dataset: Dataset, origin: Mapping[str, str]) -> None:
    """Store the labels and each result's manifest. `dataset` also has what `--limit` left out."""
    folder, repeats = plan.folder, plan.options.repeats
    labels = save_labels(folder, dataset, {p.sample.id: p.content for p in plan.photos.readable})
    drop_unanswered(folder)
    common = {
        **origin,
        "date": datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        "dataset_hash": labels.content_hash(),
    }
    for job in plan.jobs:
        versions = _versions(job.deployment)
        provenance = common | {"versions": versions, "operational": _operational_settings(job)}
        for setup, chains in job.results:
            manifest = Manifest(setup, labels.name, job.deployment.key, repeats, provenance)
            earlier = read_manifest(folder, manifest.id)
            kept = attempted_chains(folder, earlier, labels, repeats) if earlier else {}
            if earlier and not job.pending:
                manifest.provenance = earlier.provenance | {"dataset_hash": common["dataset_hash"]}
            manifest.fill(labels, {**kept, **chains})
            manifest.seen_in_training = _seen_in_training(job, manifest.samples, labels)
            save_manifest(folder, manifest)
            plan.result_ids.append(manifest.id)


def _seen_in_training(job: Job, sample_ids: Iterable[str], labels: StoredLabels) -> int:
    if not (known := job.deployment.model.spec.trained_on):
        return 0
    thumbnails = (job.folder.thumbnail(labels.photos[id]) for id in sample_ids)
    return count_seen(
        (fingerprint(file.read_bytes()) for file in thumbnails if file.exists()), known
    )


def _versions(deployment: Deployment) -> dict[str, str]:
    plugin = installed().get(deployment.backend_name)
    names = [*LIBRARIES, *deployment.backend.libraries]
    if plugin and plugin.dist:
        names.append(plugin.dist.name)
    found = {"python": platform.python_version()}
    for name in names:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def _operational_settings(job: Job) -> dict[str, Any]:
    settings = job.deployment.settings
    found = {
        name: settings[name]
        for name in sorted(job.deployment.backend.operational)
        if settings.get(name) is not None
    }
    return found | ({"batch": True} if job.prices.batch else {})
