"""Find the pointer: the longest unbroken ridge that runs outward from near the pivot.

Only the tip reaches towards the ticks, which is what tells it from the tail.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from dialmark_backends.geometry.plane import (
    VIEW_RADIUS,
    angle_of,
    direction,
    sample_view,
    turn,
    view_ring,
)

RADII = np.arange(0.14, 1.07, 0.02)
PITCH = 0.01  # between samples across a ray
SHIFT = 13  # samples that the pointer may pass beside the pivot, as it stands above the face
HALF_WIDTHS = (2, 4, 7, 12)


@dataclass(frozen=True)
class Pointer:
    base: np.ndarray  # two points on its centre line, in the dial's plane
    tip: np.ndarray
    strength: float  # about the length that shows clearly, in dial radii
    rival: float  # the same for the best ridge in another direction

    @property
    def angle(self) -> float:
        return float(angle_of(self.tip))


def contrasts(view: np.ndarray, angles: np.ndarray) -> list[np.ndarray]:
    """Return how much darker, lighter and more coloured than the face each pixel is.

    Print has a contrast of about 1.
    """
    lab = cv2.cvtColor(view, cv2.COLOR_BGR2Lab).astype(np.float32)
    face = lab[::3, ::3][view_ring(0.4, 1.0, angles)[::3, ::3]]
    low, middle, high = np.percentile(face[:, 0], [2, 50, 98])
    unit = max(middle - low, high - middle, 20)
    lightness = lab[..., 0]
    colour = np.hypot(*(lab[..., axis] - np.median(face[:, axis]) for axis in (1, 2)))
    return [(middle - lightness) / unit, np.maximum(lightness - middle, 0) / unit, colour / 60]


def rays(angles: np.ndarray, across: np.ndarray, radii: np.ndarray = RADII) -> np.ndarray:
    """Return points on and beside a ray at each angle, shaped (angle, across, radius, xy)."""
    outward, sideways = direction(angles)[:, None, None], direction(angles + 90)[:, None, None]
    return (outward * radii[:, None] + sideways * across[:, None, None]).astype(np.float32)


def ridges(strips: np.ndarray, shift: int) -> np.ndarray:
    """Return how far each middle sample of (angle, across, radius) rises above both its sides."""
    middle = strips.shape[1] // 2

    def moved(by: int) -> np.ndarray:
        return strips[:, middle - shift + by : middle + shift + by + 1]

    sides = np.minimum.reduce([np.maximum(moved(-half), moved(half)) for half in HALF_WIDTHS])
    return np.maximum(moved(0) - sides, 0)


def ray_scores(contrast: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Return the length of unbroken ridge along the line at each (angle, shift)."""
    smooth = cv2.GaussianBlur(contrast, (0, 0), 0.004 * VIEW_RADIUS)
    strips = sample_view(smooth, grid.reshape(-1, len(RADII), 2)).reshape(grid.shape[:3])
    ridge = ridges(strips, SHIFT)
    # A broad ridge counts for more than a hairline, which may be a long tick or a sticker's rule.
    broad = ridges((strips[:, :-2] + strips[:, 1:-1] + strips[:, 2:]) / 3, SHIFT)
    rows = (0.5 * ridge / (ridge + 0.15) + 0.7 * broad / (broad + 0.4)).reshape(-1, len(RADII))
    # Print makes ridges too, but short ones.
    short, long = (
        cv2.morphologyEx(rows, cv2.MORPH_OPEN, np.ones((1, run)), borderValue=0) for run in (7, 15)
    )
    unbroken = ((short + long) / 2).reshape(ridge.shape)
    # What most rays meet at a radius, such as ticks, is no sign of the pointer.
    usual = np.percentile(unbroken[:, SHIFT], 80, axis=0)
    weights = np.interp(RADII, [0.14, 0.5, 0.9, 1.06], [0.5, 1.2, 1.2, 0.6])
    scores = np.maximum(unbroken - usual, 0) @ weights * (RADII[1] - RADII[0])
    return scores / (1 + (PITCH * np.arange(-SHIFT, SHIFT + 1) / 0.16) ** 2)


def centre_line(contrast: np.ndarray, angle: float, shift: float) -> tuple[np.ndarray, np.ndarray]:
    """Return two points midway between the edges of the ridge that runs along a ray."""
    across = np.arange(-0.12, 0.1201, 0.002)
    grid = rays(np.array([angle]), shift + across)[0]
    strip = cv2.GaussianBlur(sample_view(contrast, grid), (1, 0), 0, sigmaY=1.5)
    centre = len(across) // 2
    middles, widths, heights = np.zeros((3, len(RADII)))
    for index, cut in enumerate(strip.T):
        peak = centre - 6 + int(cut[centre - 6 : centre + 7].argmax())
        height = cut[peak] - max(cut[:peak].min(), cut[peak:].min())
        if height > 0.05:
            low = np.flatnonzero(cut < cut[peak] - 0.4 * height)
            left, right = across[low[low < peak][-1]], across[low[low > peak][0]]
            middles[index], widths[index], heights[index] = (left + right) / 2, right - left, height
    weights = np.minimum(heights, 0.6) * (RADII < 0.93) / (1 + widths / 0.03)
    line = np.zeros(2)
    design = np.column_stack([RADII, np.ones(len(RADII))])
    for tolerance in (0.04, 0.02, 0.012, 0.008, 0.006):
        trust = weights * np.maximum(1 - ((middles - design @ line) / tolerance) ** 2, 0)
        # A short ridge can't fix its own heading: it is drawn towards the pivot.
        rows = np.vstack([design * trust[:, None], [0, 0.04], [0.001, 0]])
        line = np.linalg.lstsq(rows, np.append(middles * trust, [-0.04 * shift, 0]))[0]
    outward, sideways = direction([angle, angle + 90])
    return sideways * (shift + line[1]), outward + sideways * (shift + line.sum())


def find_pointer(view: np.ndarray, angles: np.ndarray, odds: np.ndarray) -> Pointer:
    """Return the likeliest pointer at one of the angles, weighing each angle by its odds."""
    reach = SHIFT + max(HALF_WIDTHS) + 1
    grid = rays(angles, PITCH * np.arange(-reach, reach + 1))
    layers = contrasts(view, angles)
    scores = np.array([ray_scores(layer, grid) for layer in layers]) * odds[:, None]
    layer, ray, side = np.unravel_index(scores.argmax(), scores.shape)
    base, tip = centre_line(layers[layer], angles[ray], PITCH * (side - SHIFT))
    elsewhere = np.abs(turn(angles - angles[ray])) > 20
    return Pointer(base, tip, float(scores.max()), float(scores[:, elsewhere].max(initial=0)))
