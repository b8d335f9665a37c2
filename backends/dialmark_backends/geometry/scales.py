"""Pick out the numerals that make a scale: a chain that climbs evenly around the dial.

A misread numeral, a sticker or a serial number fits no chain, and a second scale makes its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dialmark_backends.geometry.numerals import Numeral, overlap

MAX_NUMERALS = 130
MIN_SWEEP = 30
MAX_GAP = 140  # degrees between neighbours, with some unread between them
OVERLOADS = (2, 3, 5, 6)  # an ammeter's last, crowded numeral is one of these times full scale


@dataclass(frozen=True)
class Scale:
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

    def strays(self, numerals: Sequence[Numeral]) -> list[Numeral]:
        """Those of the numerals that stand apart from this scale's."""
        return [one for one in numerals if not any(overlap(one, own) for own in self.numerals)]


def find_scale(numerals: Sequence[Numeral]) -> Scale | None:
    """The best scale. Of two that are read about as well, the outer one, which is finer."""
    likeliest = sorted(numerals, key=lambda numeral: -numeral.belief)[:MAX_NUMERALS]
    first = best_chain(likeliest)
    if first is None:
        return None
    if np.ptp(first.angles) > 300:
        # The top numerals, taken for unsigned negatives, may have used up the turn.
        retry = best_chain([one for one in likeliest if one.value > first.values[0]])
        first = retry if retry and retry.merit > first.merit else first
    second = best_chain([one for one in first.strays(likeliest) if one.radius > first.radius + 0.1])
    outer = second if second and second.merit > max(0.7 * first.merit, 3.5) else first
    return as_printed(outer)


def best_chain(numerals: Sequence[Numeral]) -> Scale | None:
    """Dynamic programming over pairs of neighbours, as evenness is a matter of three in a row."""
    if len(numerals) < 3:
        return None
    ordered = sorted(numerals, key=lambda numeral: numeral.value)
    value, belief, angle, radius, height = np.array(
        [(one.value, one.belief, one.angle, one.radius, one.height) for one in ordered]
    ).T
    rise, gap = value - value[:, None], (angle - angle[:, None]) % 360
    room = np.radians(gap) * radius > 0.6 * np.maximum.outer(height, height)
    linked = (rise > 0) & room & (gap < MAX_GAP)
    link = belief - _mismatch(radius, height, gap)
    total = np.where(linked, belief[:, None] + link, -np.inf)  # of the best chain ending in i, j
    sweep = gap.copy()
    before = np.full(total.shape, -1)
    for middle in range(len(ordered)):
        firsts, lasts = np.flatnonzero(linked[:, middle]), np.flatnonzero(linked[middle])
        if not (len(firsts) and len(lasts)):
            continue
        swept = sweep[firsts, middle, None] + gap[middle, lasts]
        cost = unevenness(
            rise[firsts, middle, None],
            gap[firsts, middle, None],
            rise[middle, lasts],
            gap[middle, lasts],
        )
        overload = np.isin(value[lasts], value[middle] * np.array(OVERLOADS)) & (swept < 125)
        overload &= (total[firsts, middle, None] > 2.5) & (gap[middle, lasts] < 30)
        cost = np.where(overload, np.minimum(cost, 0.5), cost)
        longer = np.where(swept < 352, total[firsts, middle, None] - cost, -np.inf)
        pick = longer.argmax(axis=0)
        better = np.flatnonzero(longer.max(axis=0) > belief[middle])
        total[middle, lasts[better]] = longer[pick[better], better] + link[middle, lasts[better]]
        sweep[middle, lasts[better]] = swept[pick[better], better]
        before[middle, lasts[better]] = firsts[pick[better]]
    total[before < 0] = -np.inf
    total[sweep < MIN_SWEEP] = -np.inf
    if total.max() < 1.5:
        return None
    chain = list(np.unravel_index(total.argmax(), total.shape))
    while (previous := before[chain[0], chain[1]]) >= 0:
        chain.insert(0, previous)
    angles = angle[chain[0]] + np.cumsum([0, *gap[chain[:-1], chain[1:]]])
    return Scale(tuple(ordered[index] for index in chain), angles, float(total.max()))


def _mismatch(radius: np.ndarray, height: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """The cost of each pair as neighbours: a scale's numerals share a radius and a size."""
    slack = 0.04 + 0.0005 * gap
    drift = 8 * np.maximum(np.abs(radius - radius[:, None]) - slack, 0)
    # Where room is short, the end numerals stand on the other side of the ticks.
    mirrored = 0.3 + 4 * np.maximum(np.abs(radius + radius[:, None] - 2) - 2 * slack, 0)
    resize = 2 * np.maximum(np.abs(np.log(height / height[:, None])) - 0.25, 0)
    return np.minimum(drift, mirrored) + resize + np.maximum(gap - 95, 0) / 100


def unevenness(
    rise: np.ndarray, gap: np.ndarray, next_rise: np.ndarray, next_gap: np.ndarray
) -> np.ndarray:
    """The cost of two steps in a row, each given as its rise in value and its gap in degrees."""
    ratio = np.maximum(next_rise / rise, rise / next_rise)
    bend = np.maximum(np.abs(np.log(next_rise / next_gap * gap / rise)) - 0.08, 0)
    # Equal rises vouch for each other, which lets a non-linear scale through.
    equal = ratio < 1.001
    simple = (np.abs(2 * ratio - np.rint(2 * ratio)) < 0.001) & (ratio < 5.1)
    return np.where(equal, 0.8 * bend, np.where(simple, 0.04 * ratio, 0.7) + 2 * bend)


def as_printed(scale: Scale) -> Scale:
    """A chain that is negative throughout, without one minus sign, runs anticlockwise."""
    signed = sum(numeral.word.text.startswith(("-", "−")) for numeral in scale.numerals)
    if scale.values.max() > 0 or 4 * signed >= len(scale.numerals):
        return scale
    return replace(
        scale, numerals=tuple(replace(one, value=abs(one.value)) for one in scale.numerals)
    )
