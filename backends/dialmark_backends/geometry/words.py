"""Find the print on a dial and read it, whether it stands upright or follows the arc."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from dialmark_backends.geometry.ocr import Ocr
from dialmark_backends.geometry.plane import (
    VIEW_RADIUS,
    angle_of,
    direction,
    from_view,
    length,
    turn,
)

CROP_HEIGHT = 48
MAX_BOXES = 60  # of each kind, which bounds the time that a page of print can take


@dataclass(frozen=True)
class Box:
    """In pixels of the image that it was found in."""

    centre: np.ndarray
    width: float
    height: float
    tilt: float  # degrees clockwise

    @cached_property
    def axes(self) -> np.ndarray:
        """Along the line of text, and down."""
        return direction([self.tilt + 90, self.tilt + 180])

    @property
    def corners(self) -> np.ndarray:
        signs = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
        return self.centre + signs * [self.width / 2, self.height / 2] @ self.axes

    def holds(self, point: np.ndarray) -> bool:
        along, down = (self.axes @ (point - self.centre)).tolist()
        return abs(along) < self.width / 2 and abs(down) < self.height / 2


@dataclass(frozen=True)
class Word:
    text: str
    confidence: float
    box: Box


def line_boxes(image: np.ndarray, ocr: Ocr) -> list[Box]:
    """The lines that the text detector finds, each tilted as little as its shape allows."""
    boxes = []
    for corners in ocr.detect(image)[:MAX_BOXES]:
        along, down = corners[1] - corners[0], corners[3] - corners[0]
        tilt = float(angle_of(along)) - 90
        boxes.append(Box(corners.mean(axis=0), float(length(along)), float(length(down)), tilt))
    return [tilted(box, 0) for box in boxes]


def tilted(box: Box, tilt: float) -> Box:
    """The same line, read the way up that is nearest to `tilt`."""
    if max(box.width, box.height) < 1.25 * min(box.width, box.height):
        return replace(box, tilt=tilt)  # a square's own tilt is chance
    quarters = round(float(turn(tilt - box.tilt)) / 90)
    width, height = (box.height, box.width) if quarters % 2 else (box.width, box.height)
    return Box(box.centre, width, height, box.tilt + 90 * quarters)


def glyph_groups(ink: np.ndarray) -> list[np.ndarray]:
    """The pixels of each cluster of character-sized marks in the view.

    The text detector misses many lone digits, and joins numerals that stand close together.
    """
    strongest = cv2.dilate(ink, np.ones((15, 15)))
    marked = (ink > np.maximum(0.5 * strongest, 0.2 * np.percentile(ink[::4, ::4], 99))).astype(
        np.uint8
    )
    _, labels, stats, centres = cv2.connectedComponentsWithStats(marked)
    sizes = stats[:, 2:4].max(axis=1)
    radii = length(from_view(centres))
    glyphs = []
    for index in np.flatnonzero((sizes > 8) & (sizes < 0.4 * VIEW_RADIUS) & (radii > 0.3)):
        left, top, width, height = stats[index, :4]
        rows, columns = np.nonzero(labels[top : top + height, left : left + width] == index)
        pixels = np.column_stack([columns + left, rows + top]).astype(np.float32)
        if not _is_tick(pixels):
            glyphs.append(cv2.convexHull(pixels)[:, 0])
    groups = _neighbours(glyphs)
    groups.sort(key=lambda group: abs(length(from_view(group.mean(axis=0))) - 0.9))
    return groups[:MAX_BOXES]


def _is_tick(pixels: np.ndarray) -> bool:
    places = from_view(pixels)
    radii = length(places)
    across = np.ptp(places @ direction(angle_of(places.mean(axis=0)) + 90))
    return bool(radii.min() < 1.01 and radii.max() > 0.99 and np.ptp(radii) > 1.5 * across)


def _neighbours(glyphs: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Join glyphs of like size that are as close as the digits of one number."""
    if not glyphs:
        return []
    circles = [cv2.minEnclosingCircle(glyph) for glyph in glyphs]
    centres = np.array([centre for centre, _ in circles])
    sizes = np.array([2 * radius for _, radius in circles])
    larger, smaller = np.maximum.outer(sizes, sizes), np.minimum.outer(sizes, sizes)
    near = (length(centres[:, None] - centres) < 1.2 * smaller) & (larger < 1.6 * smaller)
    group = np.arange(len(glyphs))
    for first, second in np.argwhere(np.triu(near, 1)):
        group[group == group[second]] = group[first]
    members = [np.flatnonzero(group == name) for name in np.unique(group)]
    return [np.vstack([glyphs[i] for i in indices]) for indices in members if len(indices) <= 5]


def box_around(pixels: np.ndarray, tilt: float) -> Box:
    """With a margin like the text detector's, which takes in a sign or a leading point."""
    axes = Box(np.zeros(2), 0, 0, tilt).axes
    turned = pixels @ axes.T
    width, height = np.ptp(turned, axis=0) + 1
    middle = (turned.min(axis=0) + turned.max(axis=0)) / 2
    return Box(middle @ axes, float(width + 0.7 * height), float(1.4 * height), tilt)


def crop(image: np.ndarray, box: Box) -> np.ndarray:
    step = box.height / CROP_HEIGHT
    width = int(np.clip(box.width / step, 8, 20 * CROP_HEIGHT))
    matrix = np.column_stack([box.axes.T * step, box.corners[0]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        image, matrix, (width, CROP_HEIGHT), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )


def read_boxes(image: np.ndarray, boxes: Sequence[Box], ocr: Ocr) -> list[Word]:
    texts = ocr.recognise([crop(image, box) for box in boxes])
    return [
        Word(unicodedata.normalize("NFKC", text).strip(), confidence, box)
        for box, (text, confidence) in zip(boxes, texts, strict=True)
        if confidence > 0.4 and text.strip()
    ]


def read_print(view: np.ndarray, ink: np.ndarray, ocr: Ocr, roll: float) -> Iterator[list[Word]]:
    """The view's words, once for each way up that numerals are printed, the commonest first.

    `roll` is how far the dial itself seems to be turned.
    """
    lines = line_boxes(view, ocr)
    short = [box for box in lines if max(box.width, box.height) < 3.5 * min(box.width, box.height)]
    groups = glyph_groups(ink)
    prose: list[Box] = []  # needs reading only once

    def read(tilt: float, follows_arc: bool, lines: Sequence[Box]) -> list[Word]:
        def tilt_at(pixel: np.ndarray) -> float:
            return tilt + follows_arc * float(angle_of(from_view(pixel)))

        unread = [box for box in lines if not any(done.holds(box.centre) for done in prose)]
        words = read_boxes(view, [tilted(box, tilt_at(box.centre)) for box in unread], ocr)
        sure = prose + [word.box for word in words if _is_settled(word)]
        prose.extend(word.box for word in words if _is_prose(word))
        boxes = [box_around(group, tilt_at(group.mean(axis=0))) for group in groups]
        boxes = [
            box
            for box in boxes
            if 0.75 < box.width / box.height < 3.5
            and box.height > 12
            and not any(other.holds(box.centre) for other in sure)
        ]
        return words + read_boxes(view, boxes, ocr)

    yield read(0, False, lines)
    yield read(0, True, short)
    if abs(roll) > 20:
        yield read(roll, False, lines)
    yield read(180, True, short)


def _is_settled(word: Word) -> bool:
    """Whether reading the word's glyphs again would add nothing."""
    plain = re.fullmatch(r"-?\d\.\d\d?|-?[1-9]\d0?", word.text)
    return _is_prose(word) or (word.confidence > 0.95 and plain is not None)


def _is_prose(word: Word) -> bool:
    letters = sum(map(str.isalpha, word.text))
    return word.confidence > 0.8 and letters >= 3 and word.box.height < 0.3 * VIEW_RADIUS
