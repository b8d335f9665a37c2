"""What lies on the face, on the glass or in front of it.

Where the answer's place is known, things are opaque away from it. Everywhere else, which in a
user's photo is everywhere, they let enough through to read by.
"""

from collections.abc import Callable
from random import Random

import numpy as np
from PIL import Image, ImageFilter

from dialmark.synth.disturbances.subject import Subject, box_of, by_severity, random_point, size_of
from dialmark.synth.drawing.canvas import outline_mask
from dialmark.synth.drawing.materials import Colour, varied
from dialmark.synth.drawing.shapes import Outline, Point, polar, spoke, strand
from dialmark.synth.drawing.textures import Field, Size, clouds, to_image

_MOST_OPAQUE = 0.62  # over anything that may be the answer


def mirror_reflection(
    image: Image.Image, severity: int, rng: Random, subject: Subject | None = None
) -> Image.Image:
    """Mirror a window or a row of strip lights in the glass."""
    size = size_of(image, subject) * (1 if subject else 1.6)
    centre = random_point(rng, box_of(image, subject), 0.3)
    angle, panes = rng.uniform(0, 180), rng.randint(1, 3)
    width = size * by_severity(severity, 0.2, 0.32, 0.45) / panes
    length = size * rng.uniform(0.25, 0.42)
    lights = [
        spoke(-length, length, angle, width)
        + polar(1.35 * width * (pane - (panes - 1) / 2), angle + 90)
        + centre
        for pane in range(panes)
    ]
    small, shrink = _reduced(image, 160)
    shapes = [light / shrink for light in lights]
    sharp = _field(outline_mask(small, shapes, blur=rng.uniform(0.006, 0.02) * size / shrink))
    halo = _field(outline_mask(small, shapes, blur=0.15 * size / shrink))
    glare = np.minimum((0.75 * sharp + 0.6 * halo) * (1 + 0.3 * clouds(rng, small, 4)), 1)
    opacity = glare * by_severity(severity, 0.4, 0.52, _MOST_OPAQUE)
    opacity *= _within(subject, small, shrink, 0.98)
    return _covered(image, (246, 250, 255), to_image(opacity, image.size))


def mirror_pollution(
    image: Image.Image, severity: int, rng: Random, subject: Subject | None = None
) -> Image.Image:
    """Add a film of dust, oil or rust, with splashes."""
    small, shrink = _reduced(image, 240)
    film = clouds(rng, small, 5, octaves=4) + by_severity(severity, -0.1, 0.1, 0.3)
    splashes = clouds(rng, small, 60) + 0.4 * film - by_severity(severity, 1.1, 1.05, 1)
    dirt = np.maximum(film, 8 * splashes).clip(0, 1) * by_severity(
        severity, 0.45, 0.55, _MOST_OPAQUE
    )
    dirt *= 0.3 + 0.7 * _within(subject, small, shrink, 1.05)
    colour = rng.choice([(104, 82, 54), (70, 62, 52), (150, 138, 116), (128, 80, 42)])
    return _covered(image, varied(rng, colour), to_image(dirt, image.size))


def scratches(
    image: Image.Image, severity: int, rng: Random, subject: Subject | None = None
) -> Image.Image:
    size, box = size_of(image, subject), box_of(image, subject)
    grain = rng.uniform(0, 180)
    marks = []
    for _ in range(round(by_severity(severity, 16, 36, 70))):
        middle = random_point(rng, box, 0.26 if subject else 0.05)
        angle = rng.choice([rng.gauss(grain, 10), rng.uniform(0, 180)])
        length, width = size * rng.uniform(0.03, 0.18), size * rng.uniform(0.0012, 0.004)
        marks.append(_crossing(rng, middle, angle, length, width, bow=0.05))
    mask = outline_mask(image.size, marks[::2], 0.55)
    image = _covered(image, (112, 110, 106), mask)
    return _covered(image, (232, 232, 228), outline_mask(image.size, marks[1::2], 0.55))


def occlusion(
    image: Image.Image, severity: int, rng: Random, subject: Subject | None = None
) -> Image.Image:
    """Put cables and bars between the camera and the instrument."""
    size, box = size_of(image, subject), box_of(image, subject)

    def obstacle() -> Outline:
        width = size * by_severity(severity, 0.06, 0.08, 0.1) * rng.uniform(0.7, 1.3)
        middle = random_point(rng, box, 0.1 if subject else 0.3)
        return _crossing(rng, middle, rng.uniform(0, 180), 1.3 * max(image.size), width, bow=0.3)

    clear = _clear_of_answer(image, subject, obstacle, severity)
    colour = rng.choice([(26, 26, 28), (26, 26, 28), (84, 86, 88), (150, 78, 34), (40, 58, 96)])
    if clear:
        image = _covered(image, colour, outline_mask(image.size, clear, blur=0.006 * size))
        shine = [0.62 * cable + 0.38 * cable[::-1] for cable in clear]
        image = _covered(image, (255, 255, 255), outline_mask(image.size, shine, 0.2, 0.012 * size))
    # The rest are so near the lens that it sees round them.
    near = [obstacle() for _ in range(severity - len(clear))]
    if near:
        mask = outline_mask(image.size, near, _MOST_OPAQUE, 0.02 * size)
        image = _covered(image, colour, mask)
    return image


def missing_part_info(
    image: Image.Image, severity: int, rng: Random, subject: Subject | None = None
) -> Image.Image:
    """Wear the print away in patches."""
    small, shrink = _reduced(image, 160)
    thumbnail = image.resize(small, Image.Resampling.BOX)
    # Narrow print drops out of a median, which leaves the colour of the face beneath it.
    bare = thumbnail.reduce(3).filter(ImageFilter.MedianFilter(5))
    wear = 5 * (clouds(rng, small, 7, octaves=3) + by_severity(severity, -0.2, 0.05, 0.3))
    if subject:
        kept = outline_mask(small, [outline / shrink for outline in subject.answer], blur=1)
        wear = wear.clip(0, 1) * _within(subject, small, shrink, 0.8) * (1 - 2.5 * _field(kept))
    else:
        wear = wear.clip(0, 1) * _MOST_OPAQUE
    bare = bare.resize(image.size, Image.Resampling.BILINEAR)
    return Image.composite(bare, image, to_image(wear, image.size))


def _within(subject: Subject | None, size: Size, shrink: float, reach: float) -> Field:
    """Return a field that is 1 on the instrument, and 0 from `reach` of the way to its box."""
    if subject is None:
        return np.ones(size[::-1], np.float32)
    left, top, right, bottom = (edge / shrink for edge in subject.box)
    x = (2 * np.arange(size[0], dtype=np.float32) - left - right) / (right - left)
    y = (2 * np.arange(size[1], dtype=np.float32)[:, None] - top - bottom) / (bottom - top)
    return (6 * (reach - np.hypot(x, y))).clip(0, 1)


def _clear_of_answer(
    image: Image.Image, subject: Subject | None, propose: Callable[[], Outline], count: int
) -> list[Outline]:
    """Return up to `count` of the proposed outlines that leave the answer in view."""
    if subject is None:
        return []
    small, shrink = _reduced(image, 96)
    answer = np.asarray(outline_mask(small, [part / shrink for part in subject.answer], blur=0.8))
    clear = []
    for _ in range(12 * count):
        outline = propose()
        if not np.asarray(outline_mask(small, [outline / shrink]))[answer > 0].any():
            clear.append(outline)
        if len(clear) == count:
            break
    return clear


def _crossing(
    rng: Random, middle: Point, angle: float, reach: float, width: float, bow: float
) -> Outline:
    """Return a curve through a point. It bends, so that it can't pass for a pointer or hide one."""
    (x, y), (dx, dy) = middle, polar(reach, angle)
    bow_x, bow_y = polar(reach * rng.choice([-1, 1]) * rng.uniform(bow / 3, bow), angle + 90)
    start, end = (x - dx + bow_x, y - dy + bow_y), (x + dx + bow_x, y + dy + bow_y)
    return strand(start, (x - bow_x, y - bow_y), end, width)


def _reduced(image: Image.Image, longer_side: int) -> tuple[Size, float]:
    shrink = max(image.size) / longer_side
    return (max(1, round(image.width / shrink)), max(1, round(image.height / shrink))), shrink


def _field(mask: Image.Image) -> Field:
    return np.asarray(mask, np.float32) / 255


def _covered(image: Image.Image, colour: Colour, mask: Image.Image) -> Image.Image:
    image = image.copy()
    image.paste(colour, mask=mask)
    return image
