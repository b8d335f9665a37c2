"""Open every photo of a dataset, to find the unreadable ones and the duplicates."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from dialmark.data.duplicates import fingerprint, near_duplicates
from dialmark.data.photos import Photo, each_photo
from dialmark.data.samples import BadRow, Dataset, Sample, in_file_order
from dialmark.data.split import connected, with_samples


@dataclass(frozen=True)
class Inspection:
    dataset: Dataset  # a row whose photo can't be read has become a bad row
    digests: Mapping[str, str]  # by sample id; equal for the same part of the same file
    duplicates: tuple[tuple[Sample, ...], ...]  # sets of exact or near duplicates

    def related(self) -> list[tuple[Sample, ...]]:
        """The samples in sets that must stay together: by group, by photo or as duplicates."""
        samples = self.dataset.samples
        sets = {sample.id: number for number, own in enumerate(self.duplicates) for sample in own}
        keys = [
            [
                ("photo", self.dataset.photos[sample.id]),
                ("group", sample.group) if sample.group else ("id", sample.id),
                ("duplicate", sets.get(sample.id, sample.id)),
            ]
            for sample in samples
        ]
        return [tuple(samples[position] for position in own) for own in connected(keys)]

    def grouped(self) -> Dataset:
        """The dataset with one `group` for each related set, named after one it had or a sample."""
        names: dict[str, str | None] = {}
        taken = {sample.group for sample in self.dataset.samples}
        for own in self.related():
            name = min((sample.group for sample in own if sample.group), default=None)
            if name is None and len(own) > 1:
                name = f"like {own[0].id}" if own[0].id in taken else own[0].id
            names |= {sample.id: name for sample in own}
        samples = (replace(sample, group=names[sample.id]) for sample in self.dataset.samples)
        return with_samples(self.dataset, samples)


def inspect_photos(dataset: Dataset, find_duplicates: bool = True) -> Inspection:
    def identify(photo: Photo) -> tuple[str, str]:
        return photo.digest, fingerprint(photo.prepare().thumbnail)

    bad_rows = list(dataset.bad_rows)
    samples, digests, fingerprints = [], {}, []
    for sample, found in each_photo(dataset, identify, "Reading photos"):
        if isinstance(found, BadRow):
            bad_rows.append(found)
        else:
            samples.append(sample)
            digests[sample.id] = found[0]
            fingerprints.append(found[1])
    alike = near_duplicates(fingerprints) if find_duplicates else []
    sets = (tuple(samples[position] for position in own) for own in alike)
    # Two labels on one photo, for its two scales say, are no duplicates.
    duplicates = [own for own in sets if len({dataset.photos[s.id] for s in own}) > 1]
    readable = replace(with_samples(dataset, samples), bad_rows=in_file_order(bad_rows))
    return Inspection(readable, digests, tuple(duplicates))
