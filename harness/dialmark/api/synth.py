"""Render labelled instruments, and disturb the photos of any dataset."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from dialmark.data.labels import Source, load_dataset, require_samples
from dialmark.data.photos import MAX_SIDE, MIN_SIDE
from dialmark.data.samples import BadRow, Sample, bad_row_lines
from dialmark.data.split import random_subset
from dialmark.errors import InputError
from dialmark.progress import with_progress
from dialmark.synth.copies import Original, make_copies, variants_for
from dialmark.synth.designs import DESIGNS, GROUPS
from dialmark.synth.disturbances import CONDITIONS, DISTURBANCES, NORMAL, SEVERITIES
from dialmark.synth.folders import fill_folder, in_parallel
from dialmark.synth.generator import SynthOptions, render_jpeg

Names = str | Iterable[str] | None  # a list, or text split at commas; None is all of them
Severities = int | str | Iterable[int] | None

MAX_COUNT = 1_000_000
SIZES = range(224, 2049)

log = logging.getLogger(__name__)


def synth_data(
    out: str | Path,
    count: int = 200,
    seed: int = 0,
    *,
    designs: Names = None,
    conditions: Names = None,
    severities: Severities = None,
    size: int = 640,
    workers: int | None = None,
) -> Path:
    """Render `count` labelled photos into the new folder `out`, and return it.

    `designs` takes designs and their groups, such as "round" or "discrete". `conditions` takes
    disturbances, "normal" for clean photos, and "disturbed" for all disturbances. `size` is the
    longer side in pixels. The number of `workers` doesn't change the files.
    """
    _check_number("--count", count, range(1, MAX_COUNT + 1))
    _check_number("--size", size, SIZES)
    _check_workers(workers)
    options = SynthOptions(
        seed,
        _parse_names("design", designs, list(DESIGNS), GROUPS),
        _conditions(conditions),
        _severities(severities),
        size,
    )
    photos = in_parallel(partial(render_jpeg, options), range(count), count, workers)
    folder = Path(out).expanduser()
    fill_folder(folder, with_progress(photos, count, f"Rendering {count:,}"))
    return folder


def augment_data(
    dataset: Source,
    out: str | Path,
    *,
    conditions: Names = None,
    severities: Severities = None,
    copies: int | None = None,
    split: str | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    limit: int | None = None,
    seed: int = 0,
    max_side: int = MAX_SIDE,
    workers: int | None = None,
) -> Path:
    """Write disturbed copies of a dataset's photos into the new folder `out`, and return it.

    Each photo gets a copy for each of the `conditions` at each of the `severities`, or for
    `copies` random ones of them. The condition "normal" is the undisturbed photo. Bad rows are
    logged and left out.
    """
    names, strengths = _conditions(conditions), _severities(severities)
    _check_number("--max-side", max_side, range(MIN_SIDE, 8193))
    _check_workers(workers)
    if copies is not None:
        _check_number("--copies", copies, range(1, len(DISTURBANCES) * len(SEVERITIES) + 1))
    whole = require_samples(load_dataset(dataset, split=split, columns=columns, encoding=encoding))
    source = random_subset(whole, limit, seed)
    for line in bad_row_lines(source.bad_rows):
        log.warning("Left out %s", line)
    originals = [
        Original(
            sample,
            source.photos[sample.id],
            sample.group or sample.image,
            variants_for(sample, names, strengths, copies, seed),
        )
        for sample in source.samples
    ]
    total = sum(len(original.variants) for original in originals)
    make = partial(make_copies, seed=seed, max_side=max_side)
    photos = _readable(in_parallel(make, originals, total, workers), source.name)
    folder = Path(out).expanduser()
    fill_folder(folder, with_progress(photos, total, f"Disturbing {total:,}"))
    return folder


def _readable(
    results: Iterable[list[tuple[Sample, bytes]] | BadRow], dataset: str
) -> Iterator[tuple[Sample, bytes]]:
    found = False
    for result in results:
        if isinstance(result, BadRow):
            log.warning("Left out %s", result)
        else:
            found = True
            yield from result
    if not found:
        raise InputError(f"{dataset} has no readable photo. `bench data check` lists its faults.")


def _parse_names(
    noun: str, asked: Names, known: Sequence[str], groups: Mapping[str, Sequence[str]]
) -> tuple[str, ...]:
    """Return the names asked for, in our own order so that theirs doesn't change the photos."""
    if asked is None:
        return tuple(known)
    meanings = {**{name: [name] for name in known}, **groups, "all": known}
    choices = f"Choose from {', '.join(meanings)}."
    chosen: set[str] = set()
    for word in asked.split(",") if isinstance(asked, str) else asked:
        name = word.strip().lower().replace("-", "_")
        if name and name not in meanings:
            raise InputError(f"There is no {noun} {word.strip()!r}. {choices}")
        chosen.update(meanings.get(name, ()))
    if not chosen:
        raise InputError(f"No {noun} was named. {choices}")
    return tuple(name for name in known if name in chosen)


def _conditions(asked: Names) -> tuple[str, ...]:
    groups = {"clean": [NORMAL], "disturbed": list(DISTURBANCES)}
    return _parse_names("condition", asked, CONDITIONS, groups)


def _severities(asked: Severities) -> tuple[int, ...]:
    if asked is None:
        return SEVERITIES
    words = str(asked) if isinstance(asked, int | str) else map(str, asked)
    return tuple(map(int, _parse_names("severity", words, list(map(str, SEVERITIES)), {})))


def _check_workers(workers: int | None) -> None:
    if workers is not None:
        _check_number("--workers", workers, range(1, 257))


def _check_number(option: str, number: int, allowed: range) -> None:
    if number not in allowed:
        raise InputError(f"{option} must be from {allowed[0]:,} to {allowed[-1]:,}, not {number}.")
