"""An output folder: its layout, its format version and its lock."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from dialmark.errors import InputError
from dialmark.store.files import slug, write_atomically
from dialmark.store.replies import ReplyLog

FORMAT = 1
MARKER = "dialmark.json"
PAGE = "leaderboard.html"
SUBFOLDERS = ("datasets", "results", "replies", "errors", "batches", "thumbnails")
RESERVED_NAMES = (*SUBFOLDERS, "scores.json", "samples.csv", PAGE)

Record = TypeVar("Record")
log = logging.getLogger(__name__)


class Marker(msgspec.Struct):
    format: int


class OutputFolder:
    def __init__(self, path: Path) -> None:
        """Check that `path` is an output folder or can become one. Writes nothing."""
        self.path = path
        self._logs: dict[str, ReplyLog] = {}
        if path.is_file():
            raise InputError(f"{path} is a file, but an output folder is needed here.")
        taken = [name for name in RESERVED_NAMES if (path / name).exists()]
        if self.exists():
            if (found := self.read(path / MARKER, Marker).format) > FORMAT:
                raise InputError(
                    f"{path} has format {found}, and this dialmark reads up to {FORMAT}. "
                    "Upgrade dialmark."
                )
        elif taken:
            raise InputError(
                f"{path} holds {taken[0]} but is not an output folder of `bench run` "
                f"(it has no {MARKER}). Choose another folder."
            )

    def exists(self) -> bool:
        return (self.path / MARKER).is_file()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Create the folder and keep other runs out of it."""
        from filelock import FileLock, Timeout

        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            log.warning("Another run is using %s. Waiting for it to end.", self.path)
            lock.acquire()
        with ExitStack() as stack:
            stack.callback(lock.release)
            stack.callback(self._close_logs)
            if not self.exists():
                self.write(self.path / MARKER, Marker(FORMAT))
            yield

    def replies(self, deployment: str) -> ReplyLog:
        if deployment not in self._logs:
            self._logs[deployment] = ReplyLog(self.path, deployment)
        return self._logs[deployment]

    def thumbnail(self, photo: str) -> Path:
        return self.path / f"thumbnails/{photo}.jpg"

    def picture(self, model: str, photo: str) -> Path:
        return self.path / f"pictures/{slug(model)}-{photo}.jpg"

    def read(self, file: Path, record: type[Record]) -> Record:
        try:
            return msgspec.json.decode(file.read_bytes(), type=record)
        except (ValueError, FileNotFoundError) as error:
            raise InputError(
                f"{file} is damaged ({error}). Restore it, or delete it and repeat the run: "
                "stored replies are not asked for again."
            ) from error

    def write(self, file: Path, record: object) -> None:
        # A line per entry keeps `git diff` readable.
        write_atomically(file, msgspec.json.format(msgspec.json.encode(record), indent=1) + b"\n")

    def _close_logs(self) -> None:
        for reply_log in self._logs.values():
            reply_log.close()
