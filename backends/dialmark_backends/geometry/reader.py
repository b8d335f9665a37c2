"""The stages joined: from a photo to a reading, or to the reason why there is none."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dialmark_backends.geometry.dials import dials_from_ticks, look_closer, same_dial
from dialmark_backends.geometry.images import ink_of, resized
from dialmark_backends.geometry.numerals import meanings, numerals_of
from dialmark_backends.geometry.ocr import Ocr
from dialmark_backends.geometry.outlines import dial_from_numerals, dial_from_rim
from dialmark_backends.geometry.plane import Dial, head_on, view_ring
from dialmark_backends.geometry.pointer import Pointer, find_pointer
from dialmark_backends.geometry.readings import at_rest, sweep_of, value_at
from dialmark_backends.geometry.scales import Scale, find_scale
from dialmark_backends.geometry.ticks import Marks, radial_ink, tie_to_ticks
from dialmark_backends.geometry.units import Unit, printed_units, unit_of
from dialmark_backends.geometry.words import Word, line_boxes, read_boxes, read_print

PRINT_SIDE = 736  # pixels, for reading the whole photo
GOOD_MERIT = 3.5
MIN_MERIT = 2.2
MIN_POINTER = 0.08


@dataclass(frozen=True)
class Face:
    """A dial seen head-on, and the print on it."""

    dial: Dial
    view: np.ndarray
    ink: np.ndarray
    words: list[Word]
    scale: Scale | None

    @property
    def merit(self) -> float:
        """Numerals that climb evenly, and ticks that vouch for the pivot."""
        return self.scale.merit + 2.5 * self.dial.is_clear if self.scale else 0.0


@dataclass(frozen=True)
class Findings:
    """As far as the reader got."""

    reason: str = ""  # why there is no value
    face: Face | None = None
    type: str | None = None
    unit: Unit | None = None
    pointer: Pointer | None = None
    marks: Marks | None = None
    value: float | None = None  # as the numerals give it, before the unit's multiplier

    @property
    def reading(self) -> str:
        """To a thousandth of the scale or finer, with the unit if that is known."""
        if self.value is None or self.marks is None:
            return "unknown"
        times = self.unit.multiplier if self.unit else 1
        decimals = max(0, 3 - int(np.floor(np.log10(times * np.ptp(self.marks.values)))))
        number = np.format_float_positional(round(times * self.value, decimals) + 0.0, trim="-")
        return f"{number} {self.unit.name}" if self.unit else number


def read_photo(photo: np.ndarray, ocr: Ocr) -> Findings:
    faces: list[Face] = []
    for dial in candidate_dials(photo, ocr):
        if any(same_dial(dial, face.dial) for face in faces):
            continue
        faces.append(face := read_face(photo, dial, ocr))
        if dial.is_clear and face.scale and face.scale.merit > GOOD_MERIT:
            break
    if not faces:
        return Findings("no dial found")
    return take_reading(max(faces, key=lambda face: face.merit))


def candidate_dials(photo: np.ndarray, ocr: Ocr) -> Iterator[Dial]:
    """The cheapest and surest first. Most photos need only one."""
    by_ticks = dials_from_ticks(photo)
    yield from [dial for dial in by_ticks if dial.is_clear][:2]
    if dial := dial_from_rim(photo):
        yield look_closer(photo, dial)
    factor = PRINT_SIDE / max(photo.shape[:2])
    small = resized(photo, factor)
    words = sorted(read_boxes(small, line_boxes(small, ocr), ocr), key=lambda one: -one.confidence)
    boxes = [word.box for word in words if meanings(word.text)]
    centres, heights = (
        np.array([box.centre for box in boxes]),
        np.array([box.height for box in boxes]),
    )
    if dial := dial_from_numerals(centres / factor, heights / factor):
        yield look_closer(photo, dial)
    yield from by_ticks[:1]


def read_face(photo: np.ndarray, dial: Dial, ocr: Ocr) -> Face:
    view = head_on(photo, dial)
    ink = ink_of(view, view_ring(0.6, 1.05))
    passes = read_print(view, ink, ocr, dial.roll)
    upright = next(passes)
    face = Face(dial, view, ink, upright, find_scale(numerals_of(upright)))
    while not is_whole(face) and (turned := next(passes, None)) is not None:
        words = upright + turned
        other = replace(face, words=words, scale=find_scale(numerals_of(words)))
        if other.merit > face.merit + 0.3:
            face = other
    return face


def is_whole(face: Face) -> bool:
    """Whether the scale has no gaps and reaches as far as the ticks."""
    if face.scale is None or face.scale.merit < GOOD_MERIT:
        return False
    angles, rises = face.scale.angles, np.diff(face.scale.values)
    spanned = (face.dial.ticks - angles[0] + 8) % 360 < np.ptp(angles) + 16
    even = np.allclose(rises, rises[0]) and spanned.sum() >= 0.85 * len(spanned)
    return bool(even or face.scale.merit > 6)


def take_reading(face: Face) -> Findings:
    scale = face.scale
    if scale is None or scale.merit < (MIN_MERIT if face.dial.is_clear else GOOD_MERIT):
        return Findings("too few numerals that form a scale", face)
    printed = printed_units(face.words, scale)
    unit = unit_of(scale, numerals_of(face.words), printed)
    kind = next((one.type for one in (unit, *printed) if one), None)
    pointer = find_pointer(face.view, *sweep_of(scale.angles, scale.values, face.dial.ticks))
    if pointer.strength < MIN_POINTER:
        return Findings("no pointer found", face, kind, unit)
    marks = tie_to_ticks(radial_ink(face.ink), scale, pointer.angle)
    value = value_at(pointer.angle, marks.angles, marks.values)
    if at_rest(pointer.angle, marks.angles, marks.values, face.dial.ticks):
        value = 0.0
    return Findings("", face, kind, unit, pointer, marks, value)
