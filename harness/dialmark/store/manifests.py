"""What each result asks: written before the first call, and joined with the replies on loading."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from dialmark.data.samples import Sample
from dialmark.store.files import digest, slug
from dialmark.store.folder import OutputFolder
from dialmark.store.labels import StoredLabels
from dialmark.store.records import Setup
from dialmark.store.replies import Chain


class Asked(msgspec.Struct, frozen=True, array_like=True, gc=False):
    photo: str  # its digest as prepared
    prompts: int  # an index into the manifest's `prompts`
    inputs: str  # shows whether the sample has changed since


class Manifest(msgspec.Struct):
    setup: Setup
    dataset: str
    reader: str  # names the reply log
    repeats: int
    provenance: dict[str, Any]
    seen_in_training: int = 0
    prompts: list[tuple[str, ...]] = []
    samples: dict[str, Asked] = {}

    @property
    def id(self) -> str:
        setup = self.setup
        identity = digest(
            *(setup.model, self.reader, setup.prompt, setup.prompt_hash, setup.hints),
            *(setup.constrain, setup.max_side, self.dataset),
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
        hints = hinted(sample, self.setup.hints) if self.setup.hints else None
        return digest(labels.photos[sample.id], sample.question, hints)[:12]


def hinted(sample: Sample, hints: Sequence[str]) -> dict[str, Any]:
    """The parts of a label that `--hints` lets a model see; None for the others."""
    ranged = "range" in hints and sample.span is not None
    # Sorted, because a label file may list the true state first.
    states = tuple(sorted(names[0] for names in sample.states)) if "states" in hints else ()
    return {
        "range_min": sample.range_min if ranged else None,
        "range_max": sample.range_max if ranged else None,
        "unit": sample.unit if "unit" in hints else None,
        "states": states or None,
    }


def read_manifests(folder: OutputFolder) -> Iterator[Manifest]:
    for file in sorted((folder.path / "results").glob("[!.]*.json")):
        yield folder.read(file, Manifest)


def read_manifest(folder: OutputFolder, id: str) -> Manifest | None:
    return folder.read(file, Manifest) if (file := _file(folder, id)).exists() else None


def save_manifest(folder: OutputFolder, manifest: Manifest) -> None:
    folder.write(_file(folder, manifest.id), manifest)


def tried(
    folder: OutputFolder, manifest: Manifest, labels: StoredLabels, repeats: int
) -> dict[str, Chain]:
    """The samples that a result has finished or failed on, which a smaller `--limit` keeps."""
    manifest = msgspec.structs.replace(manifest, repeats=repeats)
    log = folder.replies(manifest.reader)
    return {
        sample.id: chains[0]
        for sample in labels.samples
        if sample.id in manifest.samples
        and (chains := manifest.chains(sample, labels))
        and all(not (step := log.follow(c)[1]) or step.key in log.errors for c in chains)
    }


def drop_unanswered(folder: OutputFolder) -> None:
    """Forget results whose model never replied, so that a mistyped name doesn't stay for good."""
    for manifest in read_manifests(folder):
        if not folder.replies(manifest.reader).replies:
            _file(folder, manifest.id).unlink(missing_ok=True)


def _file(folder: OutputFolder, id: str) -> Path:
    return folder.path / "results" / f"{id}.json"
