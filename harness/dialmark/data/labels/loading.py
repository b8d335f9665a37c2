"""Load a dataset: label files to rows, and rows to checked samples. No photo is opened."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from dialmark.data.labels.cells import fold_name, text
from dialmark.data.labels.columns import (
    ESSENTIAL_FIELDS,
    LABEL_FIELDS,
    NUMBER_FIELDS,
    Columns,
    chosen_columns,
    field_of,
    match_columns,
)
from dialmark.data.labels.finding import (
    LabelFiles,
    find_labels,
    find_photos,
    normalise_path,
    photo_roots,
    portable_names,
    split_of,
)
from dialmark.data.labels.rows import read_sample
from dialmark.data.labels.tables import RawTable, read_table
from dialmark.data.numbers import decimal_mark
from dialmark.data.samples import BadRow, Dataset, Sample, in_file_order
from dialmark.errors import InputError

ALL_SPLITS = "all"
_LAYOUTS = {
    "evaluator_kwargs": "measurebench",
    "environment_conditions": "rpm-10k",
    "annotated_value": "controls",
    "annotated_state": "controls",
}


class _LoadedRow(NamedTuple):
    """A row's sample and photo, and the problems that would make it a bad row."""

    sample: Sample
    photo: Path | bytes
    problems: list[str]


def load_dataset(
    path: Path | str,
    *,
    split: str | None = None,
    columns: Mapping[str, str] | None = None,
    check_rows: bool = True,
) -> Dataset:
    """Read a label file, or the folder that holds one.

    Where each split is a file of its own, `split` defaults to "test"; "all" takes every split.
    `columns` maps our fields to the file's headers. Bad rows go into `bad_rows`, unless
    `check_rows` is off, which keeps every row that names a photo of its own.
    """
    files = find_labels(Path(os.path.abspath(Path(path).expanduser())))  # noqa: PTH100 (keeps links)
    chosen = chosen_columns(columns)
    split = split and split.strip().lower()
    paths = _tables_of_split(files.tables, split)
    known = ("value", *(name for field, name in chosen.items() if field in ESSENTIAL_FIELDS))
    sources = [(read_table(path, known), path) for path in paths]
    if files.sidecars:
        sources = [(_read_sidecars(files, chosen), files.folder / "labels")]
    loaded_rows = [loaded for table, path in sources for loaded in _load_rows(table, path, chosen)]
    loaded_rows = _with_unique_ids(loaded_rows, check_rows, several_files=len(paths) > 1)

    good = [loaded for loaded in loaded_rows if not loaded.problems]
    samples = _with_states(_with_one_spelling([loaded.sample for loaded in good]))
    name = files.name or "dataset"
    if split and split != ALL_SPLITS:
        _require_split(split, [loaded.sample for loaded in loaded_rows], name)
        samples = [sample for sample in samples if _in_split(sample, split)]
        loaded_rows = [loaded for loaded in loaded_rows if _in_split(loaded.sample, split)]
        name = f"{name}/{split}"
    elif len(named := {split_of(path) for path in paths}) == 1 and None not in named:
        name = f"{name}/{named.pop()}"

    bad_rows = [row for table, _ in sources for row in table.bad_rows]
    bad_rows += [
        BadRow(row.sample.origin, " ".join(row.problems)) for row in loaded_rows if row.problems
    ]
    headers = {name for table, _ in sources for row in table.rows[:1] for name in row}
    return Dataset(
        name=name,
        samples=tuple(samples),
        bad_rows=in_file_order(bad_rows),
        layout=next((layout for key, layout in _LAYOUTS.items() if key in headers), "dialmark"),
        source=paths[0] if paths else files.folder,
        photos={loaded.sample.id: loaded.photo for loaded in loaded_rows if not loaded.problems},
    )


def require_samples(dataset: Dataset) -> Dataset:
    """Refuse a dataset of which every row is bad, and say what is wrong with the first few."""
    if not dataset.samples:
        faults = "".join(f"\n  {row}" for row in dataset.bad_rows[:10])
        raise InputError(f"{dataset.name} has no usable row.{faults}")
    return dataset


def _tables_of_split(tables: Sequence[Path], split: str | None) -> Sequence[Path]:
    return [table for table in tables if split_of(table) == (split or "test")] or tables


def _in_split(sample: Sample, split: str) -> bool:
    return (sample.split or "").lower() == split


def _require_split(split: str, samples: Sequence[Sample], name: str) -> None:
    splits = sorted({sample.split.lower() for sample in samples if sample.split})
    if not splits:
        raise InputError(f"{name} has no splits. Leave out --split, or run `bench data split`.")
    if split not in splits:
        raise InputError(f"{name} has no split {split!r}. It has: {', '.join(map(repr, splits))}.")


def _read_sidecars(files: LabelFiles, chosen: Mapping[str, str]) -> RawTable:
    joined = RawTable(files.name)
    for path, photo in files.sidecars:
        origin = path.relative_to(files.folder).as_posix()
        try:
            table = read_table(path, known=())
        except InputError as error:
            joined.bad_rows.append(BadRow(origin, str(error).replace(str(path), "the file")))
            continue
        for number, row in enumerate(table.rows, 1):
            fields = {*map(field_of, row), *(field for field in chosen if chosen[field] in row)}
            if not photo and fields.isdisjoint(("value", "state")):
                continue  # some other JSON file, not the label of a missing photo
            if "image" not in fields or (photo and len(table.rows) == 1):
                row["image"] = (photo or path.with_suffix("")).relative_to(files.folder).as_posix()
            row.origin = origin if len(table.rows) == 1 else f"{origin}, row {number}"
            joined.rows.append(row)
        if photo and (table.bad_rows or not table.rows):
            joined.bad_rows.append(BadRow(origin, "holds something other than a label."))
    return joined


def _match_headers(table: RawTable, chosen: Mapping[str, str]) -> list[Columns]:
    """Return each row's columns, since the objects of a JSON file need not have the same keys."""
    if not table.rows and not table.bad_rows:
        raise InputError(f"{table.name} has no rows. It needs a header and a row for each photo.")
    headers = [tuple(row) for row in table.rows]
    matched = {h: match_columns(h, chosen, table.name) for h in dict.fromkeys(headers)}
    names = list(dict.fromkeys(name for header in matched for name in header))
    fields = {field for columns in matched.values() for field, _ in columns.fields}
    listed = f"Its columns are: {', '.join(map(repr, names[:30]))}."
    for field, name in chosen.items():
        if name not in names:
            raise InputError(f"{table.name} has no column {name!r} for {field}. {listed}")
    lacking = [names for names in (("image",), LABEL_FIELDS) if fields.isdisjoint(names)]
    if table.rows and lacking:
        # Say all at once: a file whose other headers are strange has a strange "unit" too.
        scale = (("unit",), ("range", "range_max", "state"))
        options = [f"--column {n[0]}=NAME" for n in lacking]
        optional = [f"--column {n[0]}=NAME" for n in scale if fields.isdisjoint(n)]
        also = f", and if it has them, {' '.join(optional)}" if optional else ""
        what = " and no ".join(f"{' or '.join(names[:2])} column" for names in lacking)
        raise InputError(f"{table.name} has no {what}. {listed} Add {' '.join(options)}{also}.")
    return [matched[header] for header in headers]


def _load_rows(table: RawTable, path: Path, chosen: Mapping[str, str]) -> Iterator[_LoadedRow]:
    rows = list(zip(table.rows, _match_headers(table, chosen), strict=True))
    numbers = {
        row[name]
        for row, columns in rows
        for field, name in columns.fields
        if field in NUMBER_FIELDS and type(row[name]) is str
    }
    mark = decimal_mark(numbers, table.semicolons)
    images = [_photo_cell(row.get(columns.image)) for row, columns in rows]
    written = [name for name, _ in images]
    names = portable_names(written, path.parent)
    on_disk = ((w, n) for (w, data), n in zip(images, names, strict=True) if data is None)
    found = find_photos(on_disk, photo_roots(path))
    split = split_of(path)
    for number, (row, columns) in enumerate(rows):
        (as_written, data), name = images[number], names[number]
        if data is not None and not name:
            name = f"{path.stem}-{number + 1}"
        sample, problems = read_sample(row, columns, name, mark, split)
        yield _LoadedRow(sample, found[as_written] if data is None else data, problems)


def _photo_cell(cell: Any) -> tuple[str, bytes | None]:
    """Return a photo's name, and its bytes if the table embeds them as Hugging Face's do."""
    if isinstance(cell, dict):
        data = cell.get("bytes")
        return normalise_path(text(cell.get("path"))), data if isinstance(data, bytes) else None
    return normalise_path(text(cell)), cell if isinstance(cell, bytes) else None


def _with_unique_ids(
    loaded_rows: Sequence[_LoadedRow], check_rows: bool, several_files: bool
) -> list[_LoadedRow]:
    """Reject a repeated id. Between splits kept in separate files, it is made unique instead."""
    first: dict[str, Sample] = {}
    checked = []
    for loaded in loaded_rows:
        sample = loaded.sample
        if not check_rows and sample.image:
            loaded.problems.clear()
        earlier = first.get(sample.id)
        if earlier and several_files and earlier.split != sample.split:
            sample = replace(sample, id=f"{sample.split}/{sample.id}")
            loaded, earlier = loaded._replace(sample=sample), first.get(sample.id)
        if earlier:
            loaded.problems.append(
                f"{sample.id!r} is already labelled in {earlier.origin}. "
                "Remove one of the rows, or give each its own `id`."
            )
        elif not loaded.problems:
            first[sample.id] = sample
        checked.append(loaded)
    return checked


def _respellings(names: Iterable[str]) -> dict[str, str]:
    """Map each rarer spelling of a name to the commonest one."""
    usual: dict[str, str] = {}
    counts = Counter(names).most_common()
    spelled = {name: usual.setdefault(fold_name(name).rstrip("."), name) for name, _ in counts}
    return {name: spelling for name, spelling in spelled.items() if name != spelling}


def _with_one_spelling(samples: Sequence[Sample]) -> Sequence[Sample]:
    """Make "Pressure" and "pressure" one type, and likewise for conditions."""
    types = _respellings(sample.type for sample in samples if sample.type)
    conditions = _respellings(name for sample in samples for name in sample.conditions)
    if not types and not conditions:
        return samples
    return [
        replace(
            sample,
            type=types.get(sample.type or "", sample.type),
            conditions=tuple(conditions.get(name, name) for name in sample.conditions),
        )
        for sample in samples
    ]


def _with_states(samples: Sequence[Sample]) -> list[Sample]:
    """Give a switch that lists no states those that are labelled for its type."""
    labelled: Mapping[str, dict[str, str]] = defaultdict(dict)
    for sample in samples:
        if sample.state is not None:
            labelled[fold_name(sample.type or "")].setdefault(fold_name(sample.state), sample.state)
    # Sorted, so that their order says nothing about any label.
    states = {kind: tuple((names[k],) for k in sorted(names)) for kind, names in labelled.items()}

    def completed(sample: Sample) -> Sample:
        if sample.state is None or sample.states:
            return sample
        kind = fold_name(sample.type or "")
        return replace(sample, state=labelled[kind][fold_name(sample.state)], states=states[kind])

    return [completed(sample) for sample in samples]
