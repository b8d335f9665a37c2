"""Prepare a photo once, so that every model gets the same pixels. Safe to call from threads."""

import hashlib
import math
import os
import stat
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import TypeVar

from PIL import ExifTags, Image, ImageOps

from dialmark.data.photos.jpegs import without_metadata
from dialmark.data.photos.pixels import as_rgb
from dialmark.data.samples import BadRow, Box, Dataset, Sample
from dialmark.errors import InputError
from dialmark.progress import with_progress

MAX_SIDE = 1280
MIN_SIDE = 32  # models' processors fail below one patch, so a smaller photo gets a white margin
MAX_PIXELS = 210_000_000  # the largest phone sensors have 200 million
MAX_FILE_BYTES = 500_000_000
MAX_SENT_BYTES = 3_700_000  # under the providers' 5 MB once in base64
THUMBNAIL_SIDE = 256
T = TypeVar("T")
THREADS = min(os.cpu_count() or 1, 16)
_BATCH = 256  # photos in flight, which bounds the memory that their results take

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF", "AVIF")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# Pillow's own limit is below a phone's full resolution, and it warns about EXIF that we discard.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
warnings.filterwarnings("error", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")

Size = tuple[int, int]
Frame = tuple[float, float, float, float]


class PhotoError(InputError):
    """A photo is missing, damaged, too large or not a photo."""


@dataclass(frozen=True, slots=True)
class Prepared:
    jpeg: bytes = field(repr=False)
    thumbnail: bytes = field(repr=False)
    reencoded: bool


@dataclass(frozen=True, slots=True)
class Photo:
    """A photo's bytes, and what its header says that preparing it will take."""

    name: str  # for messages
    data: bytes = field(repr=False)
    content: str  # a hash of the bytes and the box
    digest: str  # and of the final size too
    original_size: Size  # upright
    box: Box  # the part to send
    scaled_size: Size  # of that part
    orientation: int
    fits: bool  # it can be sent without re-encoding

    @property
    def size(self) -> Size:
        """Of the prepared photo."""
        return max(self.scaled_size[0], MIN_SIDE), max(self.scaled_size[1], MIN_SIDE)

    def prepare(self) -> Prepared:
        """Decodes once, and so finds a damaged file."""
        if not self.fits:
            image = self.image()
            return Prepared(_encoded(image), _thumbnail(image), reencoded=True)
        jpeg = self.jpeg()
        with _reading(self.name):
            small = _opened(jpeg)
            # Reduced-scale decoding still goes through all of the compressed data.
            drafted = small.draft("RGB", _shrunk(small.size, 200))
            return Prepared(jpeg, _thumbnail(small, drafted and drafted[1]), reencoded=False)

    def jpeg(self) -> bytes:
        """The same bytes as `prepare().jpeg`."""
        if not self.fits:
            return _encoded(self.image())
        with _reading(self.name):
            return without_metadata(self.data)

    def image(self) -> Image.Image:
        """The prepared pixels, before any JPEG loss."""
        with _reading(self.name):
            image = _opened(without_metadata(self.data) if self.fits else self.data)
            if not self.fits and _is_jpeg(self.data):
                without_metadata(self.data)  # finds damage that the decoder paints over
            image = self._scaled(image)
        if image.size != self.size:
            across, down = self.size[0] - image.width, self.size[1] - image.height
            margins = (across // 2, down // 2, across - across // 2, down - down // 2)
            image = ImageOps.expand(image, margins, "white")
        image.info = {}
        return image

    def _scaled(self, image: Image.Image) -> Image.Image:
        left, top, right, bottom = self.box
        scale = max(self.scaled_size) / max(right - left, bottom - top)
        full_width = image.width
        drafted = image.draft(
            None, (math.ceil(full_width * scale), math.ceil(image.height * scale))
        )
        reduction = full_width / drafted[1][2] if drafted else 1
        image.load()
        image = as_rgb(image)
        turn = _UPRIGHT.get(self.orientation)
        size = self.scaled_size
        if self.box != (0, 0, *self.original_size):
            image = image if turn is None else image.transpose(turn)
            start = (int(left / reduction), int(top / reduction))
            part = (*start, math.ceil(right / reduction), math.ceil(bottom / reduction))
            return image.crop(part).resize(size, Image.Resampling.HAMMING)
        # Turning is cheaper after shrinking.
        image = image.resize(
            _turned(size, self.orientation), Image.Resampling.HAMMING, drafted and drafted[1]
        )
        return image if turn is None else image.transpose(turn)


def open_photo(source: Path | bytes, box: Box | None = None, max_side: int = MAX_SIDE) -> Photo:
    """Read a photo's bytes and header. Its type comes from its content, never from its name."""
    name = "the embedded photo" if isinstance(source, bytes) else _short_name(source)
    with _reading(name):
        data = source if isinstance(source, bytes) else _file_bytes(source)
        image = _opened(data)
        orientation = _orientation(image, data)
        width, height = upright = _turned(image.size, orientation)
    whole = (0, 0, width, height)
    part = _within(box, upright, name) if box else whole
    size = _shrunk((part[2] - part[0], part[3] - part[1]), max_side)
    fits = (
        _is_jpeg(data)
        and (image.mode, orientation, part, size) == ("RGB", 1, whole, upright)
        and min(size) >= MIN_SIDE
        and (len(data) <= MAX_SENT_BYTES or _picture_bytes(data, name) <= MAX_SENT_BYTES)
    )
    content = hashlib.sha256(hashlib.sha256(data).digest() + repr(part).encode()).hexdigest()[:32]
    digest = hashlib.sha256(f"{content}{size}".encode()).hexdigest()[:32]
    return Photo(name, data, content, digest, upright, part, size, orientation, fits)


def _short_name(path: Path) -> str:
    """Messages end up in reports that get shared, so they leave out the folders above."""
    name = f"{path.parent.name}/{path.name}".lstrip("/")
    return name if name.isprintable() else repr(name)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise PhotoError(
            f"{name} is missing. Add the photo, or correct its name or folder."
        ) from None
    except Image.UnidentifiedImageError:
        kinds = "JPEG, PNG, WebP, TIFF, BMP, GIF, AVIF or HEIC"
        raise PhotoError(f"{name} is not a photo. Save it as {kinds}.") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        limit = f"{MAX_PIXELS // 10**6} megapixels"
        raise PhotoError(f"{name} is over the limit of {limit}. Shrink it.") from None
    except Exception as error:  # decoders raise almost anything on a damaged file
        cause = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
        raise PhotoError(f"{name} can't be read: {cause}. Replace it.") from error


def _file_bytes(path: Path) -> bytes:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):  # reading a pipe or a device may never end
        raise Image.UnidentifiedImageError
    if status.st_size > MAX_FILE_BYTES:
        raise ValueError(f"it is over the limit of {MAX_FILE_BYTES // 10**6} MB")
    return path.read_bytes()


def _is_jpeg(data: bytes) -> bool:
    return data.startswith(b"\xff\xd8")


def _picture_bytes(jpeg: bytes, name: str) -> int:
    with _reading(name):
        return len(without_metadata(jpeg))


def _opened(data: bytes) -> Image.Image:
    formats = _with_heif() if data[4:8] == b"ftyp" else _FORMATS
    image = Image.open(BytesIO(data), formats=formats)
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    return image


@cache
def _with_heif() -> tuple[str, ...]:
    import pillow_heif

    pillow_heif.register_heif_opener()
    return (*_FORMATS, "HEIF")


def _orientation(image: Image.Image, data: bytes) -> int:
    """The EXIF turn that is left to us."""
    if image.format == "TIFF":  # Pillow turns these itself
        return 1
    # A PNG's own getexif decodes the pixels to look for EXIF behind them.
    header_only = image.format == "PNG" and b"eXIf" not in data
    try:
        exif = Image.Image.getexif(image) if header_only else image.getexif()
        orientation = exif.get(ExifTags.Base.Orientation)
    except Exception:  # viewers too show a photo with broken EXIF as it is stored
        return 1
    return orientation if orientation in _UPRIGHT else 1


def _turned(size: Size, orientation: int) -> Size:
    return (size[1], size[0]) if orientation >= 5 else size


def _within(box: Box, size: Size, name: str) -> Box:
    """Labelling tools overshoot an edge a little; far beyond it, the box is for another size."""
    left, top, right, bottom = box
    inside = (max(left, 0), max(top, 0), min(right, size[0]), min(bottom, size[1]))
    across, down = inside[2] - inside[0], inside[3] - inside[1]
    if min(across, down) <= 0 or across < 0.9 * (right - left) or down < 0.9 * (bottom - top):
        raise PhotoError(
            f"the box {left} {top} {right} {bottom} reaches outside {name}, which is "
            f"{size[0]} x {size[1]}. Give left, top, right and bottom in its upright pixels."
        )
    return inside


def _shrunk(size: Size, side: int) -> Size:
    scale = min(1, side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _saved(image: Image.Image, quality: int) -> bytes:
    file = BytesIO()
    image.save(file, "JPEG", quality=quality)
    return file.getvalue()


def _encoded(image: Image.Image) -> bytes:
    for quality in (92, 80, 60, 40):
        jpeg = _saved(image, quality)
        if len(jpeg) <= MAX_SENT_BYTES:
            break
    return jpeg


def _thumbnail(image: Image.Image, frame: Frame | None = None) -> bytes:
    """`frame` leaves out the padding of a reduced decode, which would shift a fingerprint."""
    # Resizing costs a third as much as decoding did, so a near size will do.
    if max(image.size) > THUMBNAIL_SIDE * 1.25 or frame not in (None, (0, 0, *image.size)):
        size = _shrunk(image.size, THUMBNAIL_SIDE)
        image = image.resize(size, Image.Resampling.HAMMING, frame, reducing_gap=1.0)
    return _saved(image, 60)


def each_photo(
    dataset: Dataset, use: Callable[[Photo], T], doing: str | None, max_side: int = MAX_SIDE
) -> Iterator[tuple[Sample, T | BadRow]]:
    """`use` applied to each sample's photo on all cores, in order. `doing` titles the progress."""

    def attempt(sample: Sample) -> T | BadRow:
        try:
            return use(open_photo(dataset.photos[sample.id], sample.box, max_side))
        except PhotoError as error:
            # It gets stored and published, so it names the photo as the label does.
            source = dataset.photos[sample.id]
            problem = (
                str(error).replace(str(source), sample.image)
                if isinstance(source, Path)
                else str(error)
            )
            return BadRow(sample.origin, problem)

    def results() -> Iterator[T | BadRow]:
        with ThreadPoolExecutor(THREADS) as pool:
            for start in range(0, len(samples), _BATCH):
                yield from pool.map(attempt, samples[start : start + _BATCH])

    samples = dataset.samples
    shown = with_progress(results(), len(samples), doing) if doing else results()
    return zip(samples, shown, strict=True)
