"""What each result asks: written before the first call, and joined with the replies on loading."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from dialmark.data.samples import Sample
from dialmark.store.files import digest, slug
from dialmark.store.folder import OutputFolder
from dialmark.store.labels import StoredLabels
from dialmark.store.replies import Chain
from dialmark.store.results import Setup


class Asked(msgspec.Struct, frozen=True, array_like=True, gc=False):
    photo: str  # its digest as prepared
    prompts: int  # an index into the manifest's `prompts`
    inputs: str  # shows whether the sample has changed since


class Manifest(msgspec.Struct):
    """The stored form of a result: all of it but the labels and the replies."""

    setup: Setup
    dataset: str
    deployment: str = msgspec.field(name="reader")  # its key, which names the reply log
    repeats: int
    provenance: dict[str, Any]
    seen_in_training: int = 0
    prompts: list[tuple[str, ...]] = []
    samples: dict[str, Asked] = {}

    @property
    def id(self) -> str:
        setup = self.setup
        identity = digest(
            setup.model,
            self.deployment,
            setup.prompt,
            setup.prompt_hash,
            setup.hints,
            setup.constrain,
            setup.max_side,
            self.dataset,
        )
        return f"{slug(setup.model)}-{slug(setup.prompt)}-{identity[:10]}"

    def chains(self, sample: Sample, labels: StoredLabels) -> list[Chain] | None:
        """A chain per repeat, or None if the sample is no longer the one that was asked about."""
        asked = self.samples[sample.id]
        if asked.inputs != self._inputs(sample, labels):
            return None
        prompts = self.prompts[asked.prompts]
        return [Chain(asked.photo, prompts, k, self.setup.constrain) for k in range(self.repeats)]

    def fill(self, labels: StoredLabels, chains: Mapping[str, Chain]) -> None:
        """Record what each sample is asked, given by its id."""
        self.prompts = list(dict.fromkeys(chain.prompts for chain in chains.values()))
        index = {texts: number for number, texts in enumerate(self.prompts)}
        self.samples = {
            sample.id: Asked(chain.photo, index[chain.prompts], self._inputs(sample, labels))
            for sample in labels.samples
            if (chain := chains.get(sample.id))
        }

    def _inputs(self, sample: Sample, labels: StoredLabels) -> str:
        hints = sample.hinted(self.setup.hints) if self.setup.hints else None
        return digest(labels.photos[sample.id], sample.question, hints)[:12]


def read_manifests(folder: OutputFolder) -> Iterator[Manifest]:
    for file in sorted((folder.path / "results").glob("[!.]*.json")):
        yield folder.read(file, Manifest)


def read_manifest(folder: OutputFolder, id: str) -> Manifest | None:
    return folder.read(file, Manifest) if (file := _file(folder, id)).exists() else None


def save_manifest(folder: OutputFolder, manifest: Manifest) -> None:
    folder.write(_file(folder, manifest.id), manifest)


def attempted_chains(
    folder: OutputFolder, manifest: Manifest, labels: StoredLabels, repeats: int
) -> dict[str, Chain]:
    """Return the samples that a result has finished or failed on, for `--limit` to keep."""
    manifest = msgspec.structs.replace(manifest, repeats=repeats)
    log = folder.replies(manifest.deployment)
    return {
        sample.id: chains[0]
        for sample in labels.samples
        if sample.id in manifest.samples
        and (chains := manifest.chains(sample, labels))
        and all(not (call := log.next_call(c)) or call.key in log.errors for c in chains)
    }


def drop_unanswered(folder: OutputFolder) -> None:
    """Forget results whose model never replied, so that a mistyped name doesn't stay for good."""
    for manifest in read_manifests(folder):
        if not folder.replies(manifest.deployment).replies:
            _file(folder, manifest.id).unlink(missing_ok=True)


def _file(folder: OutputFolder, id: str) -> Path:
    return folder.path / "results" / f"{id}.json"
