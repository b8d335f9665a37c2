"""Find the file that a label names, from folder listings alone."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

PHOTO_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .webp .tif .tiff .bmp .gif .avif .heic .heif".split()  # noqa: SIM905
)
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The files of some kinds in a folder and its subfolders, by name, without hidden ones."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        found += [Path(parent, name) for name in files if not name.startswith(".")]
    return sorted((path for path in found if path.suffix.lower() in suffixes), key=str)


def photos_under(folder: Path) -> list[Path]:
    return files_under(folder, PHOTO_SUFFIXES)


def tidy_name(written: str) -> str:
    """A photo's name with the slashes of any system, and no leading "./"."""
    name = written.replace("\\", "/")
    return posixpath.normpath(name) if "./" in name or "//" in name else name


def portable_names(names: Sequence[str], folder: Path) -> list[str]:
    """Names without the absolute folders, which say who made the labels and on which machine."""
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


def _loose(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class _Listings:
    """Lists each folder once: asking about 100,000 files one by one is slow on a network disk."""

    def __init__(self) -> None:
        self._exact: dict[tuple[Path, str], tuple[Path, frozenset[str]]] = {}
        self._loose: dict[Path, dict[str, list[str]]] = {}

    def exact(self, root: Path, parent: str) -> tuple[Path, frozenset[str]]:
        if (root, parent) not in self._exact:
            folder = root / parent
            try:
                self._exact[root, parent] = folder, frozenset(os.listdir(folder))  # noqa: PTH208
            except (OSError, ValueError):
                self._exact[root, parent] = folder, frozenset()
        return self._exact[root, parent]

    def alike(self, folder: Path, name: str) -> list[Path]:
        """Entries that differ from `name` in letter case, or failing that in extension."""
        if folder not in self._loose:
            self._loose[folder] = {}
            for entry in self.exact(folder, "")[1]:
                self._loose[folder].setdefault(_loose(_stem(entry)), []).append(entry)
        entries = self._loose[folder].get(_loose(_stem(name)), [])
        same = [entry for entry in entries if _loose(entry) == _loose(name)]
        return [folder / entry for entry in same or entries]


def find_photos(names: Iterable[tuple[str, str]], roots: Sequence[Path]) -> dict[str, Path]:
    """The file for each (name as written, portable name), by the former.

    A photo that isn't found gets the path that it should have.
    """
    listings = _Listings()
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
    stocked = [root for root in roots if listings.exact(root, "")[1]]
    for written, portable in missing.items():
        near = [path for path in _near(portable, stocked, listings) if path not in taken]
        found[written] = near[0] if len(near) == 1 else roots[0] / portable
    return found


def _near(name: str, roots: Sequence[Path], listings: _Listings) -> list[Path]:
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
