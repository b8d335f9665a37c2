"""Outlines as arrays of points. y points down, and angles are degrees clockwise from 12 o'clock."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Point = tuple[float, float]
Outline = NDArray[np.float64]


def polar(radius: float, angle: float) -> Point:
    return radius * math.sin(math.radians(angle)), -radius * math.cos(math.radians(angle))


def arc(radius: float, start: float, end: float) -> Outline:
    angles = np.radians(np.linspace(start, end, int(abs(end - start) / 5) + 2))
    return radius * np.column_stack([np.sin(angles), -np.cos(angles)])


_CIRCLE = np.array([polar(1, 2.5 + 5 * step) for step in range(72)])


def disc(radius: float, x: float = 0, y: float = 0) -> Outline:
    return _CIRCLE * radius + (x, y)


def band(inner: float, outer: float, start: float, end: float) -> Outline:
    return np.vstack([arc(outer, start, end), arc(inner, end, start)])


def rectangle(left: float, top: float, right: float, bottom: float) -> Outline:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], dtype=float)


def rounded(half_width: float, half_height: float, corner: float) -> Outline:
    x, y = half_width - corner, half_height - corner
    centres = [(x, -y), (x, y), (-x, y), (-x, -y)]
    return _CIRCLE * corner + np.repeat(centres, len(_CIRCLE) // 4, axis=0)


def upright(widths: Sequence[Point]) -> Outline:
    """Return a symmetric shape that points at 12 o'clock, from (distance, half width) pairs."""
    right = [(half, -distance) for distance, half in widths]
    return np.array([*right, *((-x, y) for x, y in reversed(right))], dtype=float)


def spoke(inner: float, outer: float, angle: float, width: float) -> Outline:
    (x, y), (dx, dy) = polar(1, angle), polar(width / 2, angle + 90)
    corners = ((inner, 1), (outer, 1), (outer, -1), (inner, -1))
    return np.array([(x * radius + dx * side, y * radius + dy * side) for radius, side in corners])


def strand(start: Point, bend: Point, end: Point, width: float) -> Outline:
    """Return a quadratic curve with a width, for a cable or a scratch."""
    t = np.linspace(0, 1, 20)[:, None]
    middle = (1 - t) ** 2 * start + 2 * t * (1 - t) * bend + t**2 * end
    along = (1 - t) * np.subtract(bend, start) + t * np.subtract(end, bend)
    across = along[:, ::-1] * (1, -1) * width / (2 * np.hypot(*along.T)[:, None] + 1e-9)
    return np.vstack([middle + across, (middle - across)[::-1]])
