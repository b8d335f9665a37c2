"""A camera that is not square on to the instrument, or not level."""

import math
from random import Random

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from dialmark.synth.disturbances.subject import Subject, box_of, by_severity
from dialmark.synth.drawing.canvas import outline_mask
from dialmark.synth.drawing.shapes import Outline, rectangle

Matrix = NDArray[np.float64]


def tilted(
    image: Image.Image, severity: int, rng: Random, subject: Subject | None = None
) -> Image.Image:
    tilt = math.radians(by_severity(severity, 22, 34, 45) + rng.uniform(-3, 3))
    distance = 1.7 * max(image.size)
    slant = np.array([(math.cos(tilt), 0, 0), (0, 1, 0), (math.sin(tilt) / distance, 0, 1)])
    axis = rng.choice([0, 0, 90, 180, 180, 270]) + rng.uniform(-25, 25)
    return _seen_through(image, _turn(axis) @ slant @ _turn(-axis), subject)


def rotation(
    image: Image.Image, severity: int, rng: Random, subject: Subject | None = None
) -> Image.Image:
    # Well short of 45°, so that up, down, left and right still mean the same on a switch.
    angle = by_severity(severity, 9, 18, 28) + rng.uniform(-3, 3)
    return _seen_through(image, _turn(rng.choice([-1, 1]) * angle), subject)


def _seen_through(image: Image.Image, view: Matrix, subject: Subject | None) -> Image.Image:
    """Apply a view about the instrument's centre, stepping back until all of it is in frame."""
    size = subject.frame if subject else image.size
    corners = rectangle(*box_of(image, subject))
    matrix = view @ _shift(*-corners.mean(0))
    seen = _projected(matrix, corners)
    low, high = seen.min(0), seen.max(0)
    zoom = min(1.3, *np.divide(size, high - low))
    matrix = np.diag([zoom, zoom, 1]) @ matrix
    matrix = _shift(*(size - zoom * (low + high)) / 2) @ matrix

    inverse = np.linalg.inv(matrix)
    coefficients = (inverse / inverse[2, 2]).ravel()[:8].tolist()
    warped = image.transform(
        size, Image.Transform.PERSPECTIVE, coefficients, Image.Resampling.BILINEAR
    )
    # Beyond the photo's edge go its colours only: a mirrored or repeated copy would show a second
    # pointer. The seam can be softened only where the instrument is known to be clear of it.
    feather = 0.012 * max(size) if subject else 0
    inset = 2.5 * feather + 0.5
    frame = _projected(matrix, rectangle(inset, inset, image.width - inset, image.height - inset))
    mask = outline_mask(size, [frame], blur=feather)
    colours = image.resize((48, 48), Image.Resampling.NEAREST).reduce(8)
    return Image.composite(warped, colours.resize(size, Image.Resampling.BILINEAR), mask)


def _turn(angle: float) -> Matrix:
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    return np.array([(cos, -sin, 0), (sin, cos, 0), (0, 0, 1)])


def _shift(x: float, y: float) -> Matrix:
    return np.array([(1, 0, x), (0, 1, y), (0, 0, 1)])


def _projected(matrix: Matrix, points: Outline) -> Outline:
    moved = points @ matrix[:, :2].T + matrix[:, 2]
    return moved[:, :2] / moved[:, 2:]
