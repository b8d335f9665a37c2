"""Find numerals by their ink: the text detector misses many lone digits."""

from collections.abc import Sequence

import cv2
import numpy as np

from dialmark_backends.geometry.plane import VIEW_RADIUS, angle_of, direction, from_view, length

MAX_GROUPS = 60  # the boldest are kept


def glyph_groups(ink: np.ndarray, threshold: float = 0.5) -> list[np.ndarray]:
    """Return the outline of each cluster of character-sized marks in the view.

    A pixel is print if it has `threshold` of the strongest ink near it.
    """
    floor = 0.2 * np.percentile(ink[::4, ::4], 99)
    marked = ink > np.maximum(threshold * cv2.dilate(ink, np.ones((15, 15))), floor)
    _, labels, stats, centres = cv2.connectedComponentsWithStats(marked.astype(np.uint8))
    sizes = stats[:, 2:4].max(axis=1)
    radii = length(from_view(centres))
    glyphs = []
    for index in np.flatnonzero((sizes > 8) & (sizes < 0.4 * VIEW_RADIUS) & (radii > 0.3)):
        left, top, width, height = stats[index, :4]
        rows, columns = np.nonzero(labels[top : top + height, left : left + width] == index)
        pixels = np.column_stack([columns + left, rows + top]).astype(np.float32)
        if not _is_tick(pixels):
            glyphs.append(cv2.convexHull(pixels)[:, 0])
    groups = _join_neighbours(glyphs)
    groups.sort(key=lambda group: -ink[tuple(group.astype(int).T[::-1])].mean())
    return groups[:MAX_GROUPS]


def _is_tick(pixels: np.ndarray) -> bool:
    places = from_view(pixels)
    radii = length(places)
    across = np.ptp(places @ direction(angle_of(places.mean(axis=0)) + 90))
    return bool(radii.min() < 1.01 and radii.max() > 0.99 and np.ptp(radii) > 1.5 * across)


def _join_neighbours(glyphs: Sequence[np.ndarray]) -> list[np.ndarray]:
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
    members = [np.flatnonzero(group == name).tolist() for name in np.unique(group)]
    return [np.vstack([glyphs[i] for i in indices]) for indices in members if len(indices) <= 5]
