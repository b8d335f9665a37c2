"""Find the label files that `--dataset` stands for."""

import re
from dataclasses import dataclass
from pathlib import Path

from dialmark.data.labels.tables import TABLE_SUFFIXES
from dialmark.data.photos import photos_under
from dialmark.data.photos.finding import files_under
from dialmark.errors import InputError

_USUAL_STEMS = ("labels", "annotations", "metadata")
_LABEL_FOLDERS = ("labels", "annotations", "data")
_PHOTO_FOLDERS = ("images", "photos", "pictures", "pics", "img", "imgs", "fotos", "bilder")
_SPLIT = re.compile(r"(train|test|val|valid|validation|dev)|(.+)-\d{5}-of-\d{5}.*", re.IGNORECASE)


class NoLabelsError(InputError):
    """A folder holds no label file."""


@dataclass(frozen=True)
class LabelFiles:
    name: str  # of the dataset
    folder: Path  # where the dataset starts
    tables: tuple[Path, ...] = ()
    sidecars: tuple[tuple[Path, Path | None], ...] = ()  # a JSON file and the photo beside it


def split_of(table: Path) -> str | None:
    """The split that a file is named after: test.json, or the shard test-00000-of-00002.parquet."""
    match = _SPLIT.fullmatch(table.stem)
    return match and (match[1] or match[2]).lower()


def find_labels(path: Path) -> LabelFiles:
    if not path.exists():
        raise InputError(f"There is no dataset at {path}. Give a label file or its folder.")
    if path.is_dir():
        return _in_folder(path)
    nested = path.parent.name in _LABEL_FOLDERS and split_of(path)
    folder = path.parent.parent if nested else path.parent
    name = folder.name if _is_usual(path) else f"{folder.name}/{path.stem}"
    return LabelFiles(name, folder, (path,))


def _is_usual(table: Path) -> bool:
    return table.stem.lower() in _USUAL_STEMS or bool(split_of(table))


def _tables(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in (folder.iterdir() if folder.is_dir() else ())
        # "~$" is the lock file of an open workbook.
        if path.suffix.lower() in TABLE_SUFFIXES and not path.name.startswith((".", "~$"))
    )


def _in_folder(folder: Path) -> LabelFiles:
    top = _tables(folder)
    nested = [path for name in _LABEL_FOLDERS for path in _tables(folder / name)]
    if usual := [path for path in top if path.stem.lower() == "labels"]:
        return _only(usual, folder)
    for tables in (top, nested):
        if splits := [path for path in tables if split_of(path)]:
            if len({path.stem for path in splits}) < len(splits):
                return _only(splits, folder)
            return LabelFiles(find_labels(splits[0]).name, folder, tuple(splits))
    beside = _sidecars(folder)
    tables = [path for path in top + nested if path.suffix.lower() != ".txt"]
    usual = [path for path in tables if path.stem.lower() in _USUAL_STEMS]
    if beside and not usual:
        return LabelFiles(folder.name, folder, sidecars=tuple(beside))
    if not tables:
        below = (path for path in files_under(folder, TABLE_SUFFIXES) if _is_usual(path))
        if deeper := next(below, None):
            raise InputError(f"{folder} holds no label file of its own. Did you mean {deeper}?")
        raise NoLabelsError(
            f"{folder} holds no label file. `bench data check {folder}` writes a labels.csv to "
            "fill in, and `bench ask` reads photos that have no labels."
        )
    return _only(usual or tables, folder)


def _sidecars(folder: Path) -> list[tuple[Path, Path | None]]:
    """JSON files named after a photo, beside it or in a folder of labels, and their neighbours."""
    if not (labels := files_under(folder, {".json"})):
        return []
    photos: dict[Path, Path] = {}
    for photo in photos_under(folder):
        for home in (photo.parent, *(photo.parent.parent / name for name in _LABEL_FOLDERS[:2])):
            photos |= {home / photo.name: photo, home / photo.stem: photo}
    pairs = [(label, photos.get(label.with_suffix(""))) for label in labels]
    homes = {label.parent for label, photo in pairs if photo}
    return [(label, photo) for label, photo in pairs if label.parent in homes]


def _only(tables: list[Path], folder: Path) -> LabelFiles:
    if len(tables) > 1:
        names = ", ".join(str(path.relative_to(folder)) for path in tables[:6])
        raise InputError(f"{folder} holds several tables ({names}). Give the path of one.")
    return find_labels(tables[0])


def photo_roots(table: Path) -> list[Path]:
    """The folders that a table's photo names may be relative to, the likeliest first."""
    folders = [table.parent]
    if table.parent.name in _LABEL_FOLDERS:
        folders.append(table.parent.parent)
    roots = [root for folder in folders for root in (folder, _photo_folder(folder))]
    if split := split_of(table):  # train/1.jpg and test/1.jpg
        roots += [root / split for root in roots]
    return roots


def _photo_folder(folder: Path) -> Path:
    """Only a usual name counts: any other folder may hold another round's IMG_0001.jpg."""
    spelled = (folder / way(name) for name in _PHOTO_FOLDERS for way in (str, str.title, str.upper))
    return next(filter(Path.is_dir, spelled), folder / "images")
