"""Where the replies of `bench ask` wait until they are delivered, so that it can resume."""

import shutil
import time
from collections.abc import Container
from contextlib import closing, suppress
from pathlib import Path

from platformdirs import user_cache_path

from dialmark.store.files import Journal, digest
from dialmark.store.folder import OutputFolder
from dialmark.store.labels import read_labels
from dialmark.store.manifests import Manifest, read_manifests

KEPT_SECONDS = 30 * 24 * 3600  # for the replies of a command that nobody finishes


def cache_for(photos: Path, pictures: bool) -> OutputFolder:
    """Return the cache that the commands about one folder of photos share."""
    caches = user_cache_path("dialmark") / "ask"
    for results in caches.glob("*/results"):
        with suppress(OSError):
            if time.time() - results.stat().st_mtime > KEPT_SECONDS:
                shutil.rmtree(results.parent)
    return OutputFolder(caches / digest(ascii(photos), pictures))


def release(cache: OutputFolder, result_ids: Container[str]) -> None:
    """Note that some results were delivered, and delete the cache unless others still wait."""
    manifests = read_manifests(cache)
    with closing(Journal(cache.path / "delivered.jsonl")) as journal:
        for manifest in (each for each in manifests if each.id in result_ids):
            labels = read_labels(cache, manifest.dataset)
            journal.append([_name(manifest, manifest.key(s, labels)) for s in labels.samples])
        delivered = {name for line in journal.read(list[str]) for name in line}
    if all(_name(manifest, key) in delivered for manifest in manifests for key in manifest.asked):
        shutil.rmtree(cache.path, ignore_errors=True)


def _name(manifest: Manifest, key: str) -> str:
    return f"{manifest.deployment} {manifest.setup.prompt_hash} {key}"
