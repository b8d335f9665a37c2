"""Writing down what a run is about to ask, and what produced it."""

import platform
from collections.abc import Mapping, Sequence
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
from dialmark.store.history import drop_repeated, drop_unanswered, fill_result, update_labels
from dialmark.store.labels import StoredLabels
from dialmark.store.manifests import Manifest, read_manifest, save_manifest
from dialmark.store.replies import NOT_SENT
from dialmark.text import redact_values

LIBRARIES = ("dialmark", "pillow")


def record_plan(plan: Plan, dataset: Dataset, origin: Mapping[str, str]) -> None:
    """Store the labels and each result's manifest. `dataset` also has what `--limit` left out."""
    folder, repeats = plan.folder, plan.options.repeats
    drop_unanswered(folder)
    labels, note = update_labels(
        folder, dataset, {p.sample.id: p.content for p in plan.photos.readable}
    )
    plan.labels_id, plan.note = labels.id, note
    common = {
        **origin,
        "date": datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        "dataset_hash": labels.content_hash(),
    }
    for job in plan.jobs:
        versions = _versions(job.deployment)
        provenance = common | {"versions": versions, "operational": _operational_settings(job)}
        for setup, chains in job.results:
            manifest = Manifest(setup, labels.id, job.deployment.key, repeats, provenance)
            earlier = read_manifest(folder, manifest.id)
            if earlier and not job.pending:
                manifest.provenance = earlier.provenance | {"dataset_hash": common["dataset_hash"]}
            fill_result(folder, manifest, earlier, labels, chains)
            manifest.seen_in_training = _seen_in_training(job, manifest, labels)
            save_manifest(folder, manifest)
            job.result_ids.append(manifest.id)


def record_end(plan: Plan, jobs: Sequence[Job]) -> None:
    """Note which of the jobs ran to their end, with or without errors."""
    plan.folder.restore_if_gone()
    # The jobs share one limit on spending, so it starts afresh only for all of them together.
    within_limit = not any(job.replies.errors.get(NOT_SENT) for job in jobs)
    for job in (job for job in jobs if not job.progress.failure):
        if not job.deployment.revision_is_complete:
            job.ledger.finish()
            for id in job.result_ids:
                drop_repeated(plan.folder, id)
        elif job.ledger.charges and within_limit:
            job.ledger.finish()


def _seen_in_training(job: Job, manifest: Manifest, labels: StoredLabels) -> int:
    if not (known := job.deployment.model.spec.trained_on):
        return 0
    samples = (s for s in labels.samples if manifest.key(s, labels) in manifest.asked)
    thumbnails = (job.folder.thumbnail(labels.photos[sample.id]) for sample in samples)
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
    return redact_values(found) | ({"batch": True} if job.prices.batch else {})
