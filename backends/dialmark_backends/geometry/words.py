"""Find the print on a dial and read it, whether it stands upright or follows the arc."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dialmark_backends.geometry.boxes import TextBox, box_around, crop, tilted
from dialmark_backends.geometry.glyphs import glyph_groups
from dialmark_backends.geometry.images import resized
from dialmark_backends.geometry.ocr import Ocr
from dialmark_backends.geometry.plane import (
    VIEW_RADIUS,
    angle_of,
    from_view,
    length,
)

MAX_LINES = 60  # bounds the time that a page of print can take


@dataclass(frozen=True)
class Word:
    text: str
    confidence: float
    box: TextBox


def line_boxes(image: np.ndarray, ocr: Ocr, factor: float = 1.0) -> list[TextBox]:
    """Return the lines that the text detector finds at a magnification, as level as can be."""
    boxes = []
    for corners in ocr.detect(resized(image, factor))[:MAX_LINES] / factor:
        along, down = corners[1] - corners[0], corners[3] - corners[0]
        tilt = float(angle_of(along)) - 90
        boxes.append(TextBox(corners.mean(axis=0), float(length(along)), float(length(down)), tilt))
    return [tilted(box, 0) for box in boxes]


def read_boxes(image: np.ndarray, boxes: Sequence[TextBox], ocr: Ocr) -> list[Word]:
    texts = ocr.recognise([crop(image, box) for box in boxes])
    lines = [
        Word(unicodedata.normalize("NFKC", text).strip(), confidence, box)
        for box, (text, confidence) in zip(boxes, texts, strict=True)
        if confidence > 0.4 and text.strip()
    ]
    return [word for line in lines for word in split_numbers(line)]


def split_numbers(line: Word) -> list[Word]:
    """Split numerals that were read as one line, as in "600 800"."""
    if not re.fullmatch(r"-?[\d.]{2,}( -?[\d.]{2,})+", line.text):
        return [line]
    box = line.box
    pitch = (box.width - 0.4 * box.height) / len(line.text)
    words = []
    for part in re.finditer(r"\S+", line.text):
        offset = (part.start() + part.end() - len(line.text)) / 2 * pitch
        place = replace(
            box, centre=box.centre + offset * box.axes[0], width=(len(part[0]) + 1) * pitch
        )
        words.append(Word(part[0], line.confidence, place))
    return words


def read_print(view: np.ndarray, ink: np.ndarray, ocr: Ocr, roll: float) -> Iterator[list[Word]]:
    """Yield the view's words as read in one way after another, the likeliest way first.

    `roll` is how far the dial itself seems to be turned.
    """
    prose: list[TextBox] = []  # needs reading only once

    def read(
        lines: list[TextBox], groups: list[np.ndarray], tilt: float, follow_arc: bool = False
    ) -> list[Word]:
        def tilt_at(pixel: np.ndarray) -> float:
            return tilt + follow_arc * float(angle_of(from_view(pixel)))

        unread = [box for box in lines if not any(done.holds(box.centre) for done in prose)]
        words = read_boxes(view, [tilted(box, tilt_at(box.centre)) for box in unread], ocr)
        prose.extend(word.box for word in words if _is_prose(word))
        settled = prose + [word.box for word in words if _is_certain_number(word)]
        boxes = [box_around(group, tilt_at(group.mean(axis=0))) for group in groups]
        boxes = [
            box
            for box in boxes
            if 0.75 < box.width / box.height < 3.5
            and box.height > 12
            and not any(other.holds(box.centre) for other in settled)
        ]
        return words + read_boxes(view, boxes, ocr)

    lines, groups = line_boxes(view, ocr), glyph_groups(ink)
    short = [box for box in lines if max(box.width, box.height) < 3.5 * min(box.width, box.height)]
    yield read(lines, groups, 0)
    yield read(short, groups, 0, follow_arc=True)
    if abs(roll) > 20:
        yield read(lines, groups, roll)
    # Soft print shows better when it is smaller, and faint print at a lower threshold.
    yield read(line_boxes(view, ocr, 0.55), glyph_groups(ink, 0.35), 0)
    # Numerals that follow the arc are often flipped on its lower half, to stay legible.
    low_lines = [box for box in short if from_view(box.centre)[1] > 0]
    low_groups = [group for group in groups if from_view(group.mean(axis=0))[1] > 0]
    yield read(low_lines, low_groups, 180, follow_arc=True)


def may_lack_prefix(word: Word, ink: np.ndarray) -> bool:
    """Return whether a lone A or V has ink just before it, as when the pointer covers mA's m."""
    if word.text.upper() not in ("A", "V"):
        return False
    box = word.box
    letter = TextBox(box.centre, 0.4 * box.height, 0.4 * box.height, box.tilt)
    before = replace(letter, centre=box.centre + box.height * np.array([-0.62, 0.1]) @ box.axes)
    return bool(
        before.corners.min() < 0 or crop(ink, before).mean() > 0.4 * crop(ink, letter).mean()
    )


def _is_certain_number(word: Word) -> bool:
    """Return whether the word is so clearly a number that its glyphs needn't be read again."""
    plain = re.fullmatch(r"-?\d\.\d\d?|-?[1-9]\d0?", word.text)
    return word.confidence > 0.98 and plain is not None


def _is_prose(word: Word) -> bool:
    letters = sum(map(str.isalpha, word.text))
    return word.confidence > 0.8 and letters >= 3 and word.box.height < 0.3 * VIEW_RADIUS
