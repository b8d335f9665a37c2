"""A run's photos: checked before any model is asked, and read again only while in flight."""

import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from io import SEEK_END, BytesIO

from dialmark.backend import RequestFailed
from dialmark.data.photos import THREADS, Photo, PhotoError, each_photo, open_photo
from dialmark.data.samples import BadRow, Dataset, Sample, in_file_order
from dialmark.store.files import write_atomically
from dialmark.store.folder import OutputFolder

MOST_CACHED_BYTES = 2_000_000_000  # past this much, a photo is shrunk again when it is sent


@dataclass(frozen=True, slots=True)
class ReadablePhoto:
    """A sample whose photo has been decoded once without fault."""

    sample: Sample
    content: str  # a hash of the file and the box
    digest: str  # a hash of those and the size at which it is sent
    pixels: int


class PhotoCache:
    """Photos that had to be shrunk or converted wait on disk, so that this is done only once.

    Their file has no name, so nothing is left of it however the process ends.
    """

    def __init__(self, dataset: Dataset, max_side: int, folder: OutputFolder, write: bool) -> None:
        self._dataset = dataset
        self.readable: list[ReadablePhoto] = []
        self.bad_rows: list[BadRow] = []
        self._by_digest: dict[str, ReadablePhoto] = {}
        self._threads = ThreadPoolExecutor(THREADS, "photos")
        self._max_side = max_side
        self._folder = folder
        self._write = write
        self._file = tempfile.TemporaryFile(dir=folder.path) if write else BytesIO()  # noqa: SIM115
        self._file_lock = threading.Lock()
        self._cached: dict[str, tuple[int, int]] = {}  # by content: where it starts, and its length
        self._room = MOST_CACHED_BYTES if write else 0
        self._locks = [threading.Lock() for _ in range(64)]

    def check(self, quiet: bool) -> None:
        title = None if quiet else "Checking photos"
        for sample, found in each_photo(self._dataset, self._check, title, self._max_side):
            if isinstance(found, BadRow):
                self.bad_rows.append(found)
            else:
                self.readable.append(ReadablePhoto(sample, *found))
        self._by_digest = {photo.digest: photo for photo in self.readable}

    def without_unreadable(self, whole: Dataset) -> Dataset:
        """Return the dataset that these photos are from, with the unreadable ones as bad rows."""
        unreadable = {s.id for s in self._dataset.samples} - {p.sample.id for p in self.readable}
        return replace(
            whole,
            samples=tuple(sample for sample in whole.samples if sample.id not in unreadable),
            bad_rows=in_file_order([*whole.bad_rows, *self.bad_rows]),
        )

    def pixels(self, digest: str) -> int:
        return self._by_digest[digest].pixels

    async def jpeg(self, digest: str) -> bytes:
        """Return a photo as it is sent."""
        from asyncio import wrap_future  # a finished run needs no event loop

        return await wrap_future(self._threads.submit(self._load, digest))

    def shrunk(self, content: str) -> bytes | None:
        """Return a photo as it is sent, if this run has had to shrink or convert it."""
        if content not in self._cached:
            return None
        start, length = self._cached[content]
        with self._file_lock:
            self._file.seek(start)
            return self._file.read(length)

    def _load(self, digest: str) -> bytes:
        # Models that run side by side want the same photo at the same moment.
        with self._locks[hash(digest) % len(self._locks)]:
            if jpeg := self.shrunk(self._by_digest[digest].content):
                return jpeg
            try:
                sample = self._by_digest[digest].sample
                photo = open_photo(self._dataset.photos[sample.id], sample.box, self._max_side)
                if photo.digest != digest:
                    raise PhotoError("the photo changed during the run. Run again.")
                jpeg = photo.jpeg()
            except PhotoError as error:
                raise RequestFailed(str(error)) from error
            self._cache(photo, jpeg)
            return jpeg

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._file.close()

    def _check(self, photo: Photo) -> tuple[str, str, int]:
        thumbnail = self._folder.thumbnail(photo.content)
        if not thumbnail.exists():  # if it does, these very bytes have been decoded before
            prepared = photo.prepare()
            self._cache(photo, prepared.jpeg)
            if self._write:
                write_atomically(thumbnail, prepared.thumbnail)
        return photo.content, photo.digest, photo.size[0] * photo.size[1]

    def _cache(self, photo: Photo, jpeg: bytes) -> None:
        if not photo.fits and self._room > len(jpeg):
            with self._file_lock:
                self._room -= len(jpeg)
                start = self._file.seek(0, SEEK_END)
                self._file.write(jpeg)
                self._cached[photo.content] = start, len(jpeg)
