"""Revisions for models that have no version of their own: a hash of their weights or source."""

import hashlib
import inspect
import sys
from pathlib import Path

from platformdirs import user_cache_path

from dialmark.store.files import digest, write_atomically

NOT_WEIGHTS = (".csv", ".jsonl", ".log", ".md")


def weight_files(folder: Path) -> list[str]:
    """The files of a model's folder that can change its replies."""
    names = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return [
        name.as_posix()
        for name in names
        if name.suffix not in NOT_WEIGHTS
        and name.parts[0] != "checkpoints"
        and not any(part.startswith((".", "__pycache__")) for part in name.parts)
    ]


def folder_revision(folder: Path) -> str:
    return digest({name: _file_hash(folder / name) for name in weight_files(folder)})[:16]


def source_revision(backend: type) -> str:
    """Of the package that holds the class, or of its module if that stands alone."""
    module = sys.modules[backend.__module__]
    file = Path(inspect.getfile(module))
    sources = sorted(file.parent.rglob("*.py")) if module.__package__ else [file]
    return digest([source.read_bytes().replace(b"\r\n", b"\n") for source in sources])[:16]


def _file_hash(file: Path) -> str:
    """Remembered while the file is untouched, since weights can take minutes to read."""
    status = file.stat()
    state = digest(str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    memo = user_cache_path("dialmark") / "hashes" / state
    if memo.exists():
        return memo.read_text()
    with file.open("rb") as content:
        found = hashlib.file_digest(content, "sha256").hexdigest()
    if status.st_size > 50_000_000:
        write_atomically(memo, found.encode())
    return found
