"""Faults of exposure, focus, the sensor and the file."""

from io import BytesIO
from random import Random

import numpy as np
from PIL import Image, ImageFilter, ImageStat

from dialmark.synth.disturbances.subject import Subject, by_severity, size_of
from dialmark.synth.drawing.textures import grainy

_LEVELS = np.linspace(0, 1, 256)


def low_light(
    image: Image.Image, severity: int, rng: Random, subject: Subject | None = None
) -> Image.Image:
    gain = by_severity(severity, 0.55, 0.36, 0.22) * rng.uniform(0.9, 1.1)
    # A photo that is dark already loses less, or nothing would be left of it.
    gain **= min(1, _brightness(image) / 0.35)
    warmth = rng.uniform(-0.14, 0.14)
    curves = [_LEVELS * gain * cast for cast in (1 + warmth, 1, 1 - warmth)]
    return grainy(_mapped(image, curves), rng, 1 + severity)


def high_exposure(
    image: Image.Image, severity: int, rng: Random, subject: Subject | None = None
) -> Image.Image:
    power = by_severity(severity, 1.8, 2.6, 3.6) * rng.uniform(0.92, 1.08)
    power **= min(1, (1 - _brightness(image)) / 0.35)
    # Highlights flatten but never clip, so a pale pointer stays apart from a white face.
    flare = by_severity(severity, 0.04, 0.1, 0.17)
    curve = flare + (1 - flare) * (0.85 * (1 - (1 - _LEVELS) ** power) + 0.15 * _LEVELS)
    return _mapped(image, [curve] * 3)


def blur(
    image: Image.Image, severity: int, rng: Random, subject: Subject | None = None
) -> Image.Image:
    """Blur the photo as missed focus or a shaken camera would."""
    radius = size_of(image, subject) * by_severity(severity, 0.0035, 0.0055, 0.0078)
    x, y = rng.choice([(1, 1), (1, 1), (1.25, 0.4), (0.4, 1.25)])
    return image.filter(ImageFilter.GaussianBlur((x * radius, y * radius)))


def noise(
    image: Image.Image, severity: int, rng: Random, subject: Subject | None = None
) -> Image.Image:
    return grainy(
        image, rng, round(by_severity(severity, 10, 18, 28) * _size_factor(image, subject))
    )


def jpeg_loss(
    image: Image.Image, severity: int, rng: Random, subject: Subject | None = None
) -> Image.Image:
    quality = (by_severity(severity, 24, 13, 7) + rng.randint(0, 2)) / _size_factor(image, subject)
    file = BytesIO()
    image.save(file, "JPEG", quality=round(quality))
    return Image.open(file).convert("RGB")


def _size_factor(image: Image.Image, subject: Subject | None) -> float:
    """Return a factor below 1 for a small instrument, whose print is only a few pixels high."""
    return min(1, max(0.35, size_of(image, subject) / 280))


def _brightness(image: Image.Image) -> float:
    return sum(ImageStat.Stat(image.resize((32, 32), Image.Resampling.NEAREST)).mean) / 765


def _mapped(image: Image.Image, curves: list[np.ndarray]) -> Image.Image:
    return image.point(np.rint(255 * np.concatenate(curves).clip(0, 1)).astype(int).tolist())
