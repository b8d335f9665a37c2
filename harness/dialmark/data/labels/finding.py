"""Find a dataset's label files, and the photo that each label names."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from dialmark.data.files import PHOTO_SUFFIXES, files_under, photos_under
from dialmark.data.labels.tables import TABLE_SUFFIXES
from dialmark.errors import InputError

_USUAL_STEMS = ("labels", "annotations", "metadata")
_LABEL_FOLDERS = ("labels", "annotations", "data")
_PHOTO_FOLDERS = ("images", "photos", "pictures", "pics", "img", "imgs", "fotos", "bilder")
_SPLIT = re.compile(r"(train|test|val|valid|validation|dev)|(.+)-\d{5}-of-\d{5}.*", re.IGNORECASE)

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")


class NoLabelsError(InputError):
    """A folder holds no label file."""


@dataclass(frozen=True)
class LabelFiles:
    """The files that hold a dataset's labels: tables, or a JSON file for each photo."""

    name: str  # of the dataset
    folder: Path  # where the dataset starts
    tables: tuple[Path, ...] = ()
    sidecars: tuple[tuple[Path, Path | None], ...] = ()  # a JSON file and the photo beside it


def split_of(table: Path) -> str | None:
    """Return the split that a file is named after, as in test.json or test-00000-of-00002."""
    match = _SPLIT.fullmatch(table.stem)
    return match and (match[1] or match[2]).lower()


def find_labels(path: Path) -> LabelFiles:
    """Return the label files that `--dataset PATH` stands for."""
    if not path.exists():
        raise InputError(f"There is no dataset at {path}. Give a label file or its folder.")
    if path.is_dir():
        return _in_folder(path)
    nested = path.parent.name in _LABEL_FOLDERS and split_of(path)
    folder = path.parent.parent if nested else path.parent
    name = folder.name if _has_usual_name(path) else f"{folder.name}/{path.stem}"
    return LabelFiles(name, folder, (path,))


def _has_usual_name(table: Path) -> bool:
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
        return _single_table(usual, folder)
    for tables in (top, nested):
        if splits := [path for path in tables if split_of(path)]:
            if len({path.stem for path in splits}) < len(splits):
                return _single_table(splits, folder)
            return LabelFiles(find_labels(splits[0]).name, folder, tuple(splits))
    beside = _sidecars(folder)
    tables = [path for path in top + nested if path.suffix.lower() != ".txt"]
    usual = [path for path in tables if path.stem.lower() in _USUAL_STEMS]
    if beside and not usual:
        return LabelFiles(folder.name, folder, sidecars=tuple(beside))
    if not tables:
        below = (path for path in files_under(folder, TABLE_SUFFIXES) if _has_usual_name(path))
        if deeper := next(below, None):
            raise InputError(f"{folder} holds no label file of its own. Did you mean {deeper}?")
        raise NoLabelsError(
            f"{folder} holds no label file. `bench data check {folder}` writes a labels.csv to "
            "fill in, and `bench ask` reads photos that have no labels."
        )
    return _single_table(usual or tables, folder)


def _sidecars(folder: Path) -> list[tuple[Path, Path | None]]:
    """Pair JSON files with the photos they are named after, or with None for a missing photo."""
    if not (labels := files_under(folder, {".json"})):
        return []
    photos: dict[Path, Path] = {}
    for photo in photos_under(folder):
        for home in (photo.parent, *(photo.parent.parent / name for name in _LABEL_FOLDERS[:2])):
            photos |= {home / photo.name: photo, home / photo.stem: photo}
    pairs = [(label, photos.get(label.with_suffix(""))) for label in labels]
    homes = {label.parent for label, photo in pairs if photo}
    return [(label, photo) for label, photo in pairs if label.parent in homes]


def _single_table(tables: list[Path], folder: Path) -> LabelFiles:
    if len(tables) > 1:
        names = ", ".join(str(path.relative_to(folder)) for path in tables[:6])
        raise InputError(f"{folder} holds several tables ({names}). Give the path of one.")
    return find_labels(tables[0])


def photo_roots(table: Path) -> list[Path]:
    """Return the folders that a table's photo names may be relative to, the likeliest first."""
    folders = [table.parent]
    if table.parent.name in _LABEL_FOLDERS:
        folders.append(table.parent.parent)
    roots = [root for folder in folders for root in (folder, _photo_folder(folder))]
    if split := split_of(table):  # train/1.jpg and test/1.jpg
        roots += [root / split for root in roots]
    return roots


def _photo_folder(folder: Path) -> Path:
    """Return the subfolder with a usual name. Any other may hold another round's IMG_0001.jpg."""
    spelled = (folder / way(name) for name in _PHOTO_FOLDERS for way in (str, str.title, str.upper))
    return next(filter(Path.is_dir, spelled), folder / "images")


def normalise_path(written: str) -> str:
    """Return a photo's name with forward slashes and no leading "./"."""
    name = written.replace("\\", "/")
    return posixpath.normpath(name) if "./" in name or "//" in name else name


def portable_names(names: Sequence[str], folder: Path) -> list[str]:
    """Remove absolute folders from names, since they say who made the labels and where."""
    here = f"{folder.as_posix()}/"
    foreign = [name for name in names if _ABSOLUTE.match(name) and not name.startswith(here)]
    shared = os.path.commonprefix(foreign)  # noqa: RUF071 (names from another system)
    shared = shared[: shared.rfind("/") + 1]
    return [
        name.removeprefix(here if name.startswith(here) else shared).lstrip("/").replace(":/", "/")
        if _ABSOLUTE.match(name)
        else name
        for name in names
    ]


def _stem(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if f"{dot}{suffix.lower()}" in PHOTO_SUFFIXES else name


def _caseless(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class _FolderListings:
    """Lists each folder once: asking about 100,000 files one by one is slow on a network disk."""

    def __init__(self) -> None:
        self._exact: dict[tuple[Path, str], tuple[Path, frozenset[str]]] = {}
        self._caseless: dict[Path, dict[str, list[str]]] = {}

    def exact(self, root: Path, parent: str) -> tuple[Path, frozenset[str]]:
        if (root, parent) not in self._exact:
            folder = root / parent
            try:
                self._exact[root, parent] = folder, frozenset(os.listdir(folder))  # noqa: PTH208
            except (OSError, ValueError):
                self._exact[root, parent] = folder, frozenset()
        return self._exact[root, parent]

    def alike(self, folder: Path, name: str) -> list[Path]:
        """Return the entries that differ from `name` in letter case, or else in extension."""
        if folder not in self._caseless:
            self._caseless[folder] = {}
            for entry in self.exact(folder, "")[1]:
                self._caseless[folder].setdefault(_caseless(_stem(entry)), []).append(entry)
        entries = self._caseless[folder].get(_caseless(_stem(name)), [])
        same = [entry for entry in entries if _caseless(entry) == _caseless(name)]
        return [folder / entry for entry in same or entries]


def find_photos(names: Iterable[tuple[str, str]], roots: Sequence[Path]) -> dict[str, Path]:
    """Map each name as written to its file, given pairs of that name and its portable form.

    A photo that isn't found gets the path that it should have.
    """
    listings = _FolderListings()
    found: dict[str, Path] = {}
    folders: dict[str, list[tuple[Path, frozenset[str]]]] = {}
    missing = {}
    for written, portable in names:
        parent, slash, file = written.rpartition("/")
        if parent + slash not in folders:
            folders[parent + slash] = [listings.exact(root, parent + slash) for root in roots]
        for folder, entries in folders[parent + slash]:
            if file in entries:
                found[written] = folder / file
                break
        else:
            missing[written] = portable
    # 2.jpg never stands in for a missing 2.png when it has a label of its own.
    taken = set(found.values()) if missing else set()
    nonempty = [root for root in roots if listings.exact(root, "")[1]]
    for written, portable in missing.items():
        similar = [
            path for path in _similar_paths(portable, nonempty, listings) if path not in taken
        ]
        found[written] = similar[0] if len(similar) == 1 else roots[0] / portable
    return found


def _similar_paths(name: str, roots: Sequence[Path], listings: _FolderListings) -> list[Path]:
    for root in roots:
        paths = [root]
        for part in name.split("/"):
            if len(paths) != 1:
                paths = []
                break
            paths = [paths[0] / part] if part == ".." else listings.alike(paths[0], part)
        if paths:
            return paths
    return []
