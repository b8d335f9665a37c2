"""Small photos and label files for the tests of dialmark.data."""

import math
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from dialmark.data.labels import load_dataset


def encoded(image, format="JPEG", **options):
    file = BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def decoded(data):
    return Image.open(BytesIO(data))


def scene(seed, share=0.3, size=(320, 240)):
    """A dial on a blotchy wall. The seed sets the wall, and `share` only the pointer."""
    blotches = np.random.default_rng(seed).integers(30, 200, (6, 8, 3), dtype=np.uint8)
    image = Image.fromarray(blotches).resize(size, Image.Resampling.BICUBIC)
    x, y, radius = size[0] / 2, size[1] / 2, min(size) / 3
    angle = math.radians(135 + 270 * share)
    tip = (x + 0.85 * radius * math.cos(angle), y + 0.85 * radius * math.sin(angle))
    pen = ImageDraw.Draw(image)
    pen.circle((x, y), radius, "#ddd", "black", 3)
    pen.line([(x, y), tip], "black", max(2, size[0] // 150))
    return image


def put(path: Path, content) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def loaded(folder, content, name="labels.csv", **options):
    return load_dataset(put(folder / name, content), **options)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
