"""Pick out the numerals that make a scale: a chain that climbs evenly around the dial.

A misread numeral, a sticker or a serial number fits no chain, and a second scale makes its own.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dialmark_backends.geometry.numerals import Numeral, overlap

MAX_NUMERALS = 130
MIN_SWEEP, MAX_SWEEP = 30, 352
MAX_GAP = 140  # degrees between neighbours, with some unread between them
OVERLOADS = (2, 3, 5, 6)  # an ammeter's last, crowded numeral is one of these times full scale


@dataclass(frozen=True)
class PrintedScale:
    numerals: tuple[Numeral, ...]  # clockwise
    angles: np.ndarray  # ascending, so they may pass 360
    merit: float  # about the number of numerals, less their doubts

    @property
    def values(self) -> np.ndarray:
        return np.array([numeral.value for numeral in self.numerals])

    @property
    def radius(self) -> float:
        return float(np.median([numeral.radius for numeral in self.numerals]))

    @property
    def height(self) -> float:
        return float(np.median([numeral.height for numeral in self.numerals]))

    def numerals_off_scale(self, numerals: Sequence[Numeral]) -> list[Numeral]:
        """Return those of the numerals that stand inside or outside this scale's circle."""
        radius = self.radius
        apart = [one for one in numerals if abs(one.radius - radius) > 0.06]
        return [one for one in apart if not any(overlap(one, member) for member in self.numerals)]


def find_scales(numerals: Sequence[Numeral]) -> list[PrintedScale]:
    """Return the best scale, then a second one inside or outside it if there is one."""
    likeliest = sorted(numerals, key=lambda numeral: -numeral.confidence)[:MAX_NUMERALS]
    first = best_chain(likeliest)
    if first is None:
        return []
    # The top numerals, taken for unsigned negatives, may have used up the turn.
    while np.ptp(first.angles) > 280 and first.values[0] < 0:
        retry = best_chain([one for one in likeliest if one.value > first.values[0]])
        if retry is None or retry.merit < first.merit - 0.6:
            break
        first = retry
    second = best_chain(first.numerals_off_scale(likeliest))
    return [with_printed_signs(scale) for scale in (first, second) if scale]


def choose_scale(scales: Sequence[PrintedScale], question: str) -> PrintedScale | None:
    """Return the scale that the question names, or else the outer one if it is about as clear."""
    by_radius = sorted(scales, key=lambda scale: scale.radius)
    best, inner, outer = scales[0], by_radius[0], by_radius[-1]
    asked = re.search(r"\b(inner|lower|bottom|outer|upper|top)(most)? scale", question.lower())
    if asked is None:
        return outer if outer.merit > max(0.7 * best.merit, 3.5) else best
    wants_inner = asked[1] in ("inner", "lower", "bottom")
    if len(scales) == 1 and wants_inner and best.radius > 1:
        return None  # the one that was read stands outside the ticks
    return inner if wants_inner else outer


def best_chain(numerals: Sequence[Numeral]) -> PrintedScale | None:
    """Return the chain of numerals that climbs most evenly around the dial.

    Evenness concerns three numerals in a row, so the dynamic programme runs over pairs.
    """
    if len(numerals) < 3:
        return None
    ordered = sorted(numerals, key=lambda numeral: numeral.value)
    value, confidence, angle = np.array(
        [(one.value, one.confidence, one.angle) for one in ordered]
    ).T
    rise, gap = value - value[:, None], (angle - angle[:, None]) % 360
    gain = confidence - link_costs(ordered, rise, gap)
    linked = np.isfinite(gain)
    # Each is indexed by [i, j], and describes the best chain that ends in numerals i and j.
    merit, sweep, before = confidence[:, None] + gain, gap.copy(), np.full(gap.shape, -1)
    for middle in np.flatnonzero(linked.any(axis=0) & linked.any(axis=1)):
        firsts, lasts = np.flatnonzero(linked[:, middle]), np.flatnonzero(linked[middle])
        into, onward = (firsts[:, None], middle), (middle, lasts)
        swept = sweep[into] + gap[onward]
        cost = unevenness(rise[into], gap[into], rise[onward], gap[onward])
        overload = np.isin(value[lasts], value[middle] * np.array(OVERLOADS)) & (swept < 125)
        overload &= (merit[into] > 2.5) & (gap[onward] < 30)
        cost = np.where(overload, np.minimum(cost, 0.5), cost)
        longer = np.where(swept < MAX_SWEEP, merit[into] - cost, -np.inf)
        better = np.flatnonzero(longer.max(axis=0) > confidence[middle])  # than to start afresh
        pick, ends = longer.argmax(axis=0)[better], (middle, lasts[better])
        merit[ends] = longer[pick, better] + gain[ends]
        sweep[ends], before[ends] = swept[pick, better], firsts[pick]
    merit[(before < 0) | (sweep < MIN_SWEEP)] = -np.inf
    if merit.max() < 1.5:
        return None
    chain = list(np.unravel_index(merit.argmax(), merit.shape))
    while (previous := before[chain[0], chain[1]]) >= 0:
        chain.insert(0, previous)
    angles = angle[chain[0]] + np.cumsum([0, *gap[chain[:-1], chain[1:]]])
    return PrintedScale(tuple(ordered[index] for index in chain), angles, float(merit.max()))


def link_costs(numerals: Sequence[Numeral], rise: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """Return the cost of each pair as neighbours, up to infinity. A sure numeral is worth 1."""
    value, radius, height = np.array([(one.value, one.radius, one.height) for one in numerals]).T
    slack = 0.04 + 0.0005 * gap
    drift = 8 * np.maximum(np.abs(radius - radius[:, None]) - slack, 0)
    # Where room is short, the end numerals stand on the other side of the ticks.
    mirrored = 0.3 + 4 * np.maximum(np.abs(radius + radius[:, None] - 2) - 2 * slack, 0)
    cost = np.minimum(drift, mirrored) + np.maximum(gap - 95, 0) / 100
    cost += 2 * np.maximum(np.abs(np.log(height / height[:, None])) - 0.25, 0)
    cost += 0.4 * (np.outer(value, value) < 0)  # a scale that crosses zero prints it
    steps = 12 * value / np.where(rise > 0, rise, np.inf)  # 20, 30 is a scale's; 28, 38 is not
    cost += 0.3 * (np.abs(steps - np.rint(steps)) > 0.01)
    room = np.radians(gap) * radius > 0.6 * np.maximum.outer(height, height)
    return np.where((rise > 0) & room & (gap < MAX_GAP), cost, np.inf)


def unevenness(
    rise: np.ndarray, gap: np.ndarray, next_rise: np.ndarray, next_gap: np.ndarray
) -> np.ndarray:
    """Return the cost of two steps in a row, from their rises in value and gaps in degrees."""
    ratio = np.maximum(next_rise / rise, rise / next_rise)
    bend = np.maximum(np.abs(np.log(next_rise / next_gap * gap / rise)) - 0.08, 0)
    # Equal rises vouch for each other, which lets a non-linear scale through.
    equal = ratio < 1.001
    simple = (np.abs(2 * ratio - np.rint(2 * ratio)) < 0.001) & (ratio < 5.1)
    return np.where(equal, 0.8 * bend, np.where(simple, 0.04 * ratio, 0.7) + 2 * bend)


def with_printed_signs(scale: PrintedScale) -> PrintedScale:
    """Make a chain positive if it is all negative without minus signs: it runs anticlockwise."""
    signed = sum(numeral.word.text.startswith(("-", "−")) for numeral in scale.numerals)
    if scale.values.max() > 0 or 4 * signed >= len(scale.numerals):
        return scale
    return replace(
        scale, numerals=tuple(replace(one, value=abs(one.value)) for one in scale.numerals)
    )
