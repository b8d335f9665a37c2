"""Place a dial roughly when its ticks don't stand out in the whole photo."""

from itertools import combinations

import cv2
import numpy as np

from dialmark_backends.geometry.images import grey, resized
from dialmark_backends.geometry.plane import Dial, angle_of, direction, length
from dialmark_backends.geometry.rings import MAX_SQUASH, fit_ring, ring_homography

OUTLINE_SIDE = 500
MAX_NUMERALS = 20


def dial_from_numerals(centres: np.ndarray, heights: np.ndarray) -> Dial | None:
    """Fit a circle through the most numerals of one size, and flatten it to suit them."""
    best, pivot, members = 0.0, np.zeros(2), np.empty(0, bool)
    for trio in map(list, combinations(range(min(len(centres), MAX_NUMERALS)), 3)):
        rows = np.column_stack([2 * centres[trio], np.ones(3)])
        middle = np.linalg.lstsq(rows, np.sum(centres[trio] ** 2, axis=1))[0][:2]
        radii, height = length(centres - middle), heights[trio].mean()
        radius = radii[trio[0]]
        if not 1.5 * height < radius < 12 * height:
            continue
        closeness = np.maximum(1 - ((radii / radius - 1) / 0.25) ** 2, 0)
        closeness *= np.abs(np.log(heights / height)) < 0.4
        # A scale's numerals are spread around the pivot; a table's share a direction.
        sectors = np.zeros(18)
        np.maximum.at(sectors, (angle_of(centres - middle) // 20).astype(int), closeness)
        if sectors.sum() > best:
            best, pivot, members = sectors.sum(), middle, closeness > 0
    if members.sum() < 3:
        return None
    points = centres[members]
    angles = np.sort(angle_of(points - pivot))
    if len(points) >= 6 and np.diff(angles, append=angles[0] + 360).max() < 160:
        pivot = np.array(cv2.fitEllipseDirect(points.astype(np.float32))[0])
    ring = fit_ring(points - pivot, np.ones(len(points)), stiffness=5)
    homography = ring_homography(ring, pivot, 1.15)
    return None if homography is None else Dial(homography)


def dial_from_rim(photo: np.ndarray) -> Dial | None:
    """Find a round case from any side, as the ellipse that edges follow most of the way round."""
    factor = OUTLINE_SIDE / max(photo.shape[:2])
    edges = cv2.Canny(cv2.GaussianBlur(resized(grey(photo), factor), (0, 0), 1.2), 30, 80)
    near_edge = cv2.dilate(edges, np.ones((3, 3), np.uint8)) > 0
    clutter = cv2.blur(near_edge.astype(np.float32), (21, 21))
    evidence = (near_edge - 0.5 * clutter).astype(np.float32)
    circle = direction(np.arange(0, 360, 3))
    best, found = 0.0, None
    for contour in cv2.findContours(edges, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        if len(contour) < 100:
            continue
        middle, axes, tilt = cv2.fitEllipseDirect(contour)
        if not max(axes) / MAX_SQUASH < min(axes) > OUTLINE_SIDE / 12:
            continue
        turned = direction([tilt + 90, tilt + 180])
        shape = turned.T * np.array(axes) / 2 @ turned
        rim = (circle @ shape + middle).astype(np.float32)[None]
        followed = float(cv2.remap(evidence, rim, None, cv2.INTER_NEAREST).mean())
        if followed > 0.45 and (score := followed * min(axes) ** 0.25) > best:
            placed = np.column_stack([0.85 * shape, middle]) / factor  # ticks lie inside the rim
            best, found = score, Dial(np.vstack([placed, [0, 0, 1]]))
    return found
