"""What is known about where the instrument is in a photo."""

from dataclasses import dataclass
from random import Random

from PIL.Image import Image

from dialmark.data.samples import Box
from dialmark.synth.shapes import Outline, Point
from dialmark.synth.textures import Size


@dataclass(frozen=True)
class Subject:
    """Known for rendered photos only. In any other, the answer may be in any pixel."""

    box: Box
    answer: tuple[Outline, ...]  # the pointer or handle, and the print that it is read against
    frame: Size  # of the finished photo; a scene drawn for a new viewpoint is larger


def box_of(image: Image, subject: Subject | None) -> Box:
    return subject.box if subject else (0, 0, *image.size)


def size_of(image: Image, subject: Subject | None) -> float:
    """The instrument's size in pixels, taken to be half the photo's where it isn't known."""
    left, top, right, bottom = box_of(image, subject)
    return ((right - left) * (bottom - top)) ** 0.5 if subject else min(image.size) / 2


def somewhere(rng: Random, box: Box, margin: float = 0.15) -> Point:
    left, top, right, bottom = box
    x, y = rng.uniform(margin, 1 - margin), rng.uniform(margin, 1 - margin)
    return left + x * (right - left), top + y * (bottom - top)


def graded(severity: int, *levels: float) -> float:
    return levels[severity - 1]
