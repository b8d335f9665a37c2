"""Random fields: clouds for dirt and uneven light, and the grain of a sensor."""

from functools import cache
from random import Random

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Size = tuple[int, int]
Field = NDArray[np.floating]

_TILE = 384


def clouds(rng: Random, size: Size, cells: int, octaves: int = 1) -> Field:
    """Return smooth noise within about ±1, `cells` blotches across and finer in each octave."""
    total = np.zeros(size[::-1], np.float32)
    for octave in range(octaves):
        side = cells * 3**octave
        coarse = Image.frombytes("L", (side, side), rng.randbytes(side * side))
        smooth = np.asarray(coarse.resize(size, Image.Resampling.BICUBIC), np.float32)
        total += (smooth - 127.5) * (0.55**octave / 127.5)
    return total


def to_image(field: Field, size: Size) -> Image.Image:
    """Enlarge a small field of values from 0 to 1, grey or in colour, to a photo's size."""
    levels = (np.clip(field, 0, 1) * 255).astype(np.uint8)
    return Image.fromarray(levels).resize(size, Image.Resampling.BILINEAR)


def grainy(image: Image.Image, rng: Random, sigma: int) -> Image.Image:
    pixels = np.asarray(image).astype(np.int16)
    tile = _grain(sigma)
    for top in range(0, image.height, _TILE):
        for left in range(0, image.width, _TILE):
            part = pixels[top : top + _TILE, left : left + _TILE]
            y, x = rng.randrange(_TILE // 4), rng.randrange(_TILE // 4)
            part += tile[y : y + part.shape[0], x : x + part.shape[1]]
    return Image.fromarray(pixels.clip(0, 255, out=pixels).astype(np.uint8))


@cache
def _grain(sigma: int) -> NDArray[np.int16]:
    # Drawing fresh normal numbers for each photo would cost more than rendering it.
    side = _TILE + _TILE // 4
    normal = np.random.default_rng(0).standard_normal((side, side, 4), np.float32)
    return np.rint(sigma * (0.85 * normal[..., :1] + 0.5 * normal[..., 1:])).astype(np.int16)
