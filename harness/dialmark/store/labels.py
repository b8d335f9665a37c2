"""The labels that results are scored against, kept so that scoring needs no dataset."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path

import msgspec

from dialmark.data.samples import BadRow, Dataset, Sample
from dialmark.store.files import digest, slug
from dialmark.store.folder import OutputFolder


class StoredLabels(msgspec.Struct):
    name: str
    location: str  # a hash of the label file's path
    layout: str
    samples: tuple[Sample, ...]
    photos: dict[str, str]  # a hash of each sample's photo and box
    bad_rows: tuple[BadRow, ...]

    def dataset(self) -> Dataset:
        return Dataset(self.name, self.samples, self.bad_rows, self.layout)

    def content_hash(self) -> str:
        return digest([(replace(s, origin=""), self.photos[s.id]) for s in self.samples])


def read_labels(folder: OutputFolder, name: str) -> StoredLabels:
    return folder.read(_file(folder, name), StoredLabels)


def save_labels(folder: OutputFolder, dataset: Dataset, photos: Mapping[str, str]) -> StoredLabels:
    """Store today's labels of the samples in `photos`, and of those that earlier runs used."""
    location = digest(str(dataset.source.resolve()) if dataset.source else "")
    for number in count(1):
        name = dataset.name if number == 1 else f"{dataset.name}-{number}"
        if not _file(folder, name).exists():
            break
        earlier = read_labels(folder, name)
        if earlier.location == location or _has_moved(earlier, dataset, photos):
            photos = {**earlier.photos, **photos}
            break
    samples = tuple(sample for sample in dataset.samples if sample.id in photos)
    used = {sample.id: photos[sample.id] for sample in samples}
    labels = StoredLabels(name, location, dataset.layout, samples, used, dataset.bad_rows)
    folder.write(_file(folder, name), labels)
    return labels


def _has_moved(earlier: StoredLabels, dataset: Dataset, photos: Mapping[str, str]) -> bool:
    """Whether this is the same data in a new place, and not other data under the same name."""
    now = {sample.id: sample for sample in dataset.samples}
    shared = photos.keys() & earlier.photos.keys()
    return (
        bool(shared)
        and all(photos[id] == earlier.photos[id] for id in shared)
        and all(now.get(sample.id) == sample for sample in earlier.samples)
    )


def _file(folder: OutputFolder, name: str) -> Path:
    return folder.path / "datasets" / f"{slug(name)}-{digest(name)[:6]}.json"
