"""Finding photos, and preparing them so that every model gets the same pixels."""

from dialmark.data.photos.finding import photos_under
from dialmark.data.photos.preparing import (
    MAX_SIDE,
    THREADS,
    Photo,
    PhotoError,
    each_photo,
    open_photo,
)

__all__ = ["MAX_SIDE", "THREADS", "Photo", "PhotoError", "each_photo", "open_photo", "photos_under"]
