"""Load the predictions that another tool made, as results that can be scored."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from dialmark.backend import Stop
from dialmark.data.files import PHOTO_SUFFIXES
from dialmark.data.labels import field_of
from dialmark.data.labels.cells import is_blank, text
from dialmark.data.labels.finding import normalise_path
from dialmark.data.labels.tables import RawRow, read_rows
from dialmark.data.samples import Dataset, Sample
from dialmark.errors import InputError
from dialmark.store.results import NO_PROMPT, Attempt, Call, Result, Setup
from dialmark.text import name_list

log = logging.getLogger(__name__)

ABSENT = "absent from the predictions"
MOST_REPEATS = 100
# "answer" comes last: beside another of these, it is usually the label.
_REPLY_COLUMNS = ("reply", "response", "prediction", "pred", "output", "completion", "answer")
_STOP_COLUMNS = ("stop", "stop_reason", "finish_reason")
_STOPS: dict[str, Stop] = {
    "length": "length",
    "max_tokens": "length",
    "refusal": "refusal",
    "content_filter": "refusal",
}


def load_predictions(paths: Sequence[str | Path], dataset: Dataset) -> list[Result]:
    """Return a result for each file, named after it. A sample that a file lacks is an error."""
    files = list({Path(path).resolve(): Path(path) for path in paths}.values())
    stems = Counter(path.stem for path in files)
    index = _SampleIndex(dataset)
    results: list[Result] = []
    for path in files:
        name = path.stem if stems[path.stem] == 1 else f"{path.resolve().parent.name}/{path.name}"
        attempts = _attempts(path, index)
        repeats = 1 + max(attempt.repeat for attempt in attempts)
        results.append(
            Result(f"{len(results)}/{name}", Setup(name, NO_PROMPT), dataset, attempts, repeats)
        )
    return results


def _file_name(name: str) -> str:
    return name.rpartition("/")[2].casefold()


def _stem(name: str) -> str:
    stem, dot, suffix = _file_name(name).rpartition(".")
    return stem if dot + suffix in PHOTO_SUFFIXES else _file_name(name)


class _SampleIndex:
    """Finds the samples that a prediction may be about."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.ids = {sample.id for sample in dataset.samples}

    @cached_property
    def _by_image(self) -> list[tuple[Callable[[str], str], dict[str, list[Sample]]]]:
        """The samples by their photo's path, file name and stem: the strictest key first."""
        keys: list[Callable[[str], str]] = [str, _file_name, _stem]
        tables: list[dict[str, list[Sample]]] = [{} for _ in keys]
        for sample in self.dataset.samples:
            for key, table in zip(keys, tables, strict=True):
                table.setdefault(key(sample.image), []).append(sample)
        return list(zip(keys, tables, strict=True))

    def find(self, id: str, image: str) -> list[str]:
        if id in self.ids or (not id and image in self.ids):
            return [id or image]
        name = normalise_path(image or id)
        for key, table in self._by_image:
            if found := [s.id for s in table.get(key(name), ()) if _same_folder(name, s.image)]:
                return found
        return []


def _same_folder(one: str, other: str) -> bool:
    """Compare folders as far as both name them: "1.jpg" may be "train/1.jpg" or "test/1.jpg"."""
    folders = (name.casefold().split("/")[-2::-1] if "/" in name else [] for name in (one, other))
    return all(a == b for a, b in zip(*folders, strict=False))


def _attempts(path: Path, index: _SampleIndex) -> tuple[Attempt, ...]:
    found: dict[tuple[str, str], RawRow] = {}
    unknown, repeated = [], []
    rows = read_rows(path)
    id_column, image_column, reply_column = _columns(path, rows)
    for row in rows:
        id, image = text(row.get(id_column)), text(row.get(image_column))
        samples = index.find(id, image)
        if len(samples) > 1:
            raise InputError(
                f"{row.origin}: {image or id!r} could be any of the samples {name_list(samples)}. "
                "Say which in an `id` column."
            )
        if not samples:
            unknown.append(image or id or row.origin)
        elif (first := found.setdefault((samples[0], text(row.get("repeat"))), row)) is not row:
            repeated.append(f"{samples[0]} ({first.origin} and {row.origin.rpartition(', ')[2]})")

    name = index.dataset.name
    if repeated:
        raise InputError(
            f"{path} has more than one prediction for {name_list(repeated)}. "
            "Keep one, or number them in a `repeat` column."
        )
    if not found:
        raise InputError(
            f"No prediction in {path} is for a sample of {name}. It names {name_list(unknown)}, "
            f"and the labels {name_list(sorted(index.ids))}. Check --dataset and --split."
        )
    if unknown:
        log.warning(
            "%s: left out %s of the predictions, for photos that have no usable label in %s: %s.",
            path.name,
            f"{len(unknown):,}",
            name,
            name_list(unknown),
        )
    attempts = tuple(_attempts_in_sample_order(path, index.dataset, found, reply_column))
    if absent := list(dict.fromkeys(a.sample_id for a in attempts if a.error == ABSENT)):
        log.warning(
            "%s has no prediction for %s of the samples, which count as errors: %s.",
            path.name,
            f"{len(absent):,}",
            name_list(absent),
        )
    return attempts


def _columns(path: Path, rows: Sequence[RawRow]) -> tuple[str, str, str]:
    if not rows:
        raise InputError(f"{path} has no rows. It needs the columns `image` (or `id`) and `reply`.")
    names = list(dict.fromkeys(name for row in rows for name in row))
    id_column, image_column = (
        field if field in names else next((name for name in names if field_of(name) == field), "")
        for field in ("id", "image")
    )
    reply_column = next((name for name in _REPLY_COLUMNS if name in names), "")
    if not (reply_column and (id_column or image_column)):
        needed = "`reply`" if not reply_column else "`image` or `id`"
        raise InputError(
            f"{path} has no {needed} column. Rename one of these: {name_list(names, 20)}."
        )
    return id_column, image_column, reply_column


def _attempts_in_sample_order(
    path: Path, dataset: Dataset, found: dict[tuple[str, str], RawRow], reply_column: str
) -> Iterator[Attempt]:
    repeats = sorted({repeat for _, repeat in found}, key=lambda repeat: (len(repeat), repeat))
    if len(repeats) > MOST_REPEATS:
        raise InputError(
            f"{path} has {len(repeats):,} values of `repeat`, and the limit is {MOST_REPEATS}. "
            "Number each photo's predictions from 0."
        )
    for sample in dataset.samples:
        for number, repeat in enumerate(repeats):
            row = found.get((sample.id, repeat))
            if row is None or row.get(reply_column) is None:
                yield Attempt(sample.id, (), number, ABSENT)
            elif not (reply := text(row[reply_column])) and not is_blank(row.get("error")):
                yield Attempt(sample.id, (), number, text(row["error"]))
            else:
                stop = next((text(row[name]).lower() for name in _STOP_COLUMNS if name in row), "")
                yield Attempt(sample.id, (Call(reply, stop=_STOPS.get(stop, "stop")),), number)
