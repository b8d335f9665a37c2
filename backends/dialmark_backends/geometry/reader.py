"""Run the stages in order, from a photo to a reading or to the reason why there is none."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dialmark_backends.geometry.dials import dials_from_ticks, look_closer, same_dial
from dialmark_backends.geometry.images import ink_of, resized
from dialmark_backends.geometry.numerals import numerals_of, possible_values
from dialmark_backends.geometry.ocr import Ocr
from dialmark_backends.geometry.outlines import dial_from_numerals, dial_from_rim
from dialmark_backends.geometry.plane import Dial, head_on, view_ring
from dialmark_backends.geometry.pointer import Pointer, find_pointer
from dialmark_backends.geometry.readings import at_rest, sweep_of, unwrap_angle, value_at
from dialmark_backends.geometry.scales import PrintedScale, choose_scale, find_scales
from dialmark_backends.geometry.ticks import Marks, radial_ink, tie_to_ticks
from dialmark_backends.geometry.units import PrintedUnit, printed_units, unit_of
from dialmark_backends.geometry.words import (
    Word,
    line_boxes,
    may_lack_prefix,
    read_boxes,
    read_print,
)

MIN_SIDE = 48
PRINT_SIDE = 736  # pixels, for reading the whole photo
SURE_TICKS = 18  # a dial this clear, with a good scale, ends the search
GOOD_MERIT = 3.5  # four sure numerals
MIN_MERIT = 2.2  # three, which will do where ticks vouch for the dial
MIN_POINTER = 0.16  # of the radius: more than a major tick and its numeral make
MAX_RIVAL = 0.95


@dataclass(frozen=True)
class DialFace:
    """A dial seen head-on, and the print on it."""

    dial: Dial
    view: np.ndarray
    ink: np.ndarray
    words: list[Word]
    scales: list[PrintedScale]  # the best first

    @property
    def scale_merit(self) -> float:
        return self.scales[0].merit if self.scales else 0.0

    @property
    def merit(self) -> float:
        """A score for numerals that climb evenly, and for ticks that confirm the pivot."""
        vouched = min(self.dial.clarity / SURE_TICKS, 1)
        return self.scale_merit + 2.5 * vouched if self.scales else 0.0


@dataclass(frozen=True)
class Findings:
    """What the reader found. The fields of the stages that it didn't reach are None."""

    reason: str = ""  # why there is no value
    face: DialFace | None = None
    scale: PrintedScale | None = None
    type: str | None = None
    unit: PrintedUnit | None = None
    pointer: Pointer | None = None
    marks: Marks | None = None
    value: float | None = None  # as the numerals give it, before the unit's multiplier

    @property
    def reading(self) -> str:
        """The value as text, to a thousandth of the scale or finer, with any known unit."""
        if self.value is None or self.marks is None:
            return "unknown"
        times = self.unit.multiplier if self.unit else 1
        decimals = max(0, 3 - int(np.floor(np.log10(times * np.ptp(self.marks.values)))))
        number = np.format_float_positional(round(times * self.value, decimals) + 0.0, trim="-")
        return f"{number} {self.unit.name}" if self.unit else number


def read_photo(photo: np.ndarray, ocr: Ocr, question: str = "") -> Findings:
    """Read the instrument in a photo. `question` may say which of two scales to read."""
    if min(photo.shape[:2]) < MIN_SIDE:
        return Findings("the photo is too small")
    faces: list[DialFace] = []
    for dial in candidate_dials(photo, ocr):
        if any(same_dial(dial, face.dial) for face in faces):
            continue
        faces.append(face := read_face(photo, dial, ocr))
        if dial.clarity > SURE_TICKS and face.scale_merit > GOOD_MERIT:
            break
    if not faces:
        return Findings("no dial found")
    return take_reading(max(faces, key=lambda face: face.merit), question)


def candidate_dials(photo: np.ndarray, ocr: Ocr) -> Iterator[Dial]:
    """Yield possible dials, the cheapest and surest first. Most photos need only one."""
    by_ticks = dials_from_ticks(photo)
    yield from [dial for dial in by_ticks if dial.is_clear][:2]
    if dial := dial_from_rim(photo):
        yield look_closer(photo, dial)
    if dial := dial_from_numerals(*numbers_in(photo, ocr)):
        yield look_closer(photo, dial)
    yield from by_ticks[:1]


def numbers_in(photo: np.ndarray, ocr: Ocr) -> tuple[np.ndarray, np.ndarray]:
    """Return the centres and heights of the numbers anywhere in the photo, the surest first."""
    factor = PRINT_SIDE / max(photo.shape[:2])
    small = resized(photo, factor)
    words = sorted(read_boxes(small, line_boxes(small, ocr), ocr), key=lambda one: -one.confidence)
    boxes = [word.box for word in words if possible_values(word.text)]
    centres = np.array([box.centre for box in boxes])
    return centres / factor, np.array([box.height for box in boxes]) / factor


def read_face(photo: np.ndarray, dial: Dial, ocr: Ocr) -> DialFace:
    """Read the print on a dial in one way after another, until its scale is whole."""
    view = head_on(photo, dial)
    ink = ink_of(view, view_ring(0.7, 1.05, dial.ticks))
    passes = read_print(view, ink, ocr, dial.roll)
    words = next(passes)
    face = DialFace(dial, view, ink, words, find_scales(numerals_of(words)))
    while not has_whole_scale(face) and (more := next(passes, None)) is not None:
        words = face.words + more
        other = replace(face, words=words, scales=find_scales(numerals_of(words)))
        if other.merit > face.merit + 0.3:
            face = other
    return face


def has_whole_scale(face: DialFace) -> bool:
    """Return whether the scale has no gaps and reaches as far as the ticks."""
    if face.scale_merit < GOOD_MERIT:
        return False
    angles, rises = face.scales[0].angles, np.diff(face.scales[0].values)
    spanned = (face.dial.ticks - angles[0] + 8) % 360 < np.ptp(angles) + 16
    even = np.allclose(rises, rises[0]) and spanned.sum() >= 0.85 * len(spanned)
    return bool(even or face.scale_merit > 6)


def take_reading(face: DialFace, question: str) -> Findings:
    """Choose the scale, find the pointer, and turn its angle into a value."""
    needed = MIN_MERIT if face.dial.is_clear else GOOD_MERIT
    # A long chain of doubtful numerals is more likely chance than a short one of sure ones.
    scales = [
        one for one in face.scales if one.merit >= max(needed, min(0.62 * len(one.numerals), 4))
    ]
    if not scales:
        return Findings("too few numerals that form a scale", face)
    scale = choose_scale(scales, question)
    if scale is None:
        return Findings("the scale that was asked for can't be read", face)
    printed = printed_units(face.words, scale)
    whole_words = [word for word in face.words if not may_lack_prefix(word, face.ink)]
    unit = unit_of(scale, numerals_of(face.words), printed_units(whole_words, scale))
    kind = next((one.type for one in (unit, *printed) if one), None)
    sweep, odds = sweep_of(scale.angles, scale.values, face.dial.ticks)
    pointer = find_pointer(face.view, sweep, odds)
    if pointer.strength < MIN_POINTER:
        return Findings("no pointer found", face, scale, kind, unit)
    if pointer.rival > MAX_RIVAL * pointer.strength:
        return Findings("two things look equally like the pointer", face, scale, kind, unit)
    angle = float(unwrap_angle(pointer.angle, sweep))
    marks = tie_to_ticks(radial_ink(face.ink), scale, angle, face.dial.ticks)
    value = value_at(angle, marks.angles, marks.values)
    if at_rest(angle, marks.angles, marks.values, face.dial.ticks):
        value = 0.0
    return Findings("", face, scale, kind, unit, pointer, marks, value)
