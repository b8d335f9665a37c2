"""A run's photos: checked before any model is asked, and read again only while in flight."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from dialmark.backend import RequestFailed
from dialmark.data.inspection import THREADS, each_photo
from dialmark.data.loading import in_file_order
from dialmark.data.photos import Photo, PhotoError, open_photo
from dialmark.data.samples import BadRow, Dataset, Sample
from dialmark.store.files import write_atomically
from dialmark.store.folder import OutputFolder

SPOOL_BYTES = 2_000_000_000  # past this much, a photo is shrunk again when it is sent


@dataclass(frozen=True, slots=True)
class Checked:
    sample: Sample
    content: str
    digest: str
    pixels: int


class Shelf:
    """Photos that had to be shrunk or converted wait on disk, so that this is done only once."""

    def __init__(self, dataset: Dataset, max_side: int, folder: OutputFolder, write: bool) -> None:
        self.dataset = dataset
        self.checked: list[Checked] = []
        self.bad_rows: list[BadRow] = []
        self.by_digest: dict[str, Checked] = {}
        self.threads = ThreadPoolExecutor(THREADS, "photos")
        self._max_side = max_side
        self._folder = folder
        self._write = write
        self._spool = folder.path / ".prepared"
        self._spooled: set[str] = set()
        self._room = SPOOL_BYTES if write else 0
        self._locks = [threading.Lock() for _ in range(64)]

    def check(self, quiet: bool) -> None:
        title = None if quiet else "Checking photos"
        for sample, found in each_photo(self.dataset, self._check, title, self._max_side):
            if isinstance(found, BadRow):
                self.bad_rows.append(found)
            else:
                self.checked.append(Checked(sample, *found))
        self.by_digest = {photo.digest: photo for photo in self.checked}

    def usable(self, whole: Dataset) -> Dataset:
        """The dataset that these photos are from, with the unreadable ones among its bad rows."""
        unreadable = {s.id for s in self.dataset.samples} - {p.sample.id for p in self.checked}
        return replace(
            whole,
            samples=tuple(sample for sample in whole.samples if sample.id not in unreadable),
            bad_rows=in_file_order([*whole.bad_rows, *self.bad_rows]),
        )

    def jpeg(self, digest: str) -> bytes:
        # Models that run side by side want the same photo at the same moment.
        with self._locks[hash(digest) % len(self._locks)]:
            if digest in self._spooled:
                return (self._spool / digest).read_bytes()
            try:
                sample = self.by_digest[digest].sample
                photo = open_photo(self.dataset.photos[sample.id], sample.box, self._max_side)
                if photo.digest != digest:
                    raise PhotoError("the photo changed during the run. Run again.")
                jpeg = photo.jpeg()
            except PhotoError as error:
                raise RequestFailed(str(error)) from error
            self._keep(photo, jpeg)
            return jpeg

    def close(self) -> None:
        self.threads.shutdown(cancel_futures=True)
        if self._write:
            shutil.rmtree(self._spool, ignore_errors=True)

    def _check(self, photo: Photo) -> tuple[str, str, int]:
        thumbnail = self._folder.thumbnail(photo.content)
        if not thumbnail.exists():  # if it does, these very bytes have been decoded before
            prepared = photo.prepare()
            self._keep(photo, prepared.jpeg)
            if self._write:
                write_atomically(thumbnail, prepared.thumbnail)
        return photo.content, photo.digest, photo.size[0] * photo.size[1]

    def _keep(self, photo: Photo, jpeg: bytes) -> None:
        if not photo.fits and self._room > len(jpeg):
            self._room -= len(jpeg)
            write_atomically(self._spool / photo.digest, jpeg)
            self._spooled.add(photo.digest)
