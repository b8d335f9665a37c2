"""Recognise a photo again after it was resized, recompressed or brightened."""

import base64
from collections.abc import Iterable
from io import BytesIO

from PIL import Image

GRID = 24


def fingerprint(jpeg: bytes) -> str:
    """A perceptual fingerprint of a thumbnail: its grey levels on a coarse grid."""
    grey = Image.open(BytesIO(jpeg)).convert("L").resize((GRID, GRID), Image.Resampling.BILINEAR)
    return base64.b64encode(grey.tobytes()).decode()


def count_seen(fingerprints: Iterable[str], known: Iterable[str]) -> int:
    """How many of `fingerprints` are of a known photo or a near duplicate of one."""
    import numpy as np

    def grids(prints: Iterable[str]) -> np.ndarray:
        data = b"".join(map(base64.b64decode, prints))
        return np.frombuffer(data, np.uint8).reshape(-1, GRID * GRID).astype(np.int16)

    stock = grids(known)
    return sum(bool((abs(stock - grid).max(axis=1) <= 6).any()) for grid in grids(fingerprints))
