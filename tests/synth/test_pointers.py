"""Read rendered pointers back from the pixels, knowing nothing of how or where they were drawn.

One instrument is photographed at several readings. The median photo is its bare face, and what
differs from that is a pointer. The reading then comes from counting the printed ticks.
"""

from random import Random

import numpy as np
import pytest

from dialmark.synth.designs import DESIGNS
from dialmark.synth.generator import draw

SHARES = (0.02, 0.19, 0.33, 0.52, 0.66, 0.81, 0.98)


def photographs(design):
    drawn = [draw(DESIGNS[design], Random(1), share, 800) for share in SHARES]
    photos = np.array([np.asarray(image, np.int16) for image, _, _ in drawn])
    return photos, np.sort(photos, axis=0)[len(photos) // 2], [label for _, label, _ in drawn]


def moved_pixels(photo, face):
    change = np.abs(photo - face).max(axis=2)
    return np.argwhere(change > 0.45 * change.max())[:, ::-1] + 0.5


def pivot_and_tips(pointers):
    axes = [np.linalg.eigh(np.cov(pixels.T))[1] for pixels in pointers]
    normals = np.array([axis[:, 0] for axis in axes])
    offsets = [normal @ pixels.mean(0) for normal, pixels in zip(normals, pointers, strict=True)]
    pivot = np.linalg.lstsq(normals, offsets)[0]
    tips = []
    for pixels, axis in zip(pointers, axes, strict=True):
        along = (pixels - pivot) @ axis[:, 1]
        tips.append(pixels[np.argsort(np.abs(along))[-12:]].mean(0) - pivot)
    return pivot, np.array(tips)


def marks_along(face, points):
    """The indices at which a path over the face crosses a thin mark."""
    x, y = np.rint(points - 0.5).astype(int).T
    profile = face[y.clip(0, face.shape[0] - 1), x.clip(0, face.shape[1] - 1)].mean(axis=1)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(profile, 20, "edge"), 41)
    contrast = np.abs(profile - np.median(windows, axis=1))
    edges = np.flatnonzero(np.diff(np.r_[0, contrast > 0.3 * contrast.max(), 0]))
    return (edges[::2] + edges[1::2] - 1) / 2


def ticks_on(face, paths, count):
    """The marks along whichever path crosses `count` of them most evenly."""
    rows = [row for path in paths if len(row := marks_along(face, path)) == count]
    assert rows, f"the face doesn't show {count} ticks"
    return min(rows, key=lambda row: np.abs(np.diff(np.log(np.diff(row)))).max())


def tick_values(scale):
    return np.linspace(scale.low, scale.high, round(scale.span / scale.minor) + 1)


def assert_read(readings, labels):
    span = labels[0].scale.span
    assert readings == pytest.approx([label.value for label in labels], abs=0.005 * span)


@pytest.mark.parametrize(
    "design",
    ["dial", "below_zero", "panel_meter", "square_meter", "non_linear", "dual_range"]
    + [f"rpm_{number}" for number in range(1, 7)],
)
def test_the_pointer_in_the_pixels_gives_the_label(design):
    photos, face, labels = photographs(design)
    pivot, tips = pivot_and_tips([moved_pixels(photo, face) for photo in photos])
    angles = np.unwrap(np.arctan2(tips[:, 0], -tips[:, 1]))
    # The tips lie on an ellipse, since the camera is not square on.
    conic = np.linalg.lstsq(terms(tips), np.ones(len(tips)))[0]
    overshoot = 0.06 * (angles[-1] - angles[0])
    steps = int(2 * np.hypot(*tips[0]) * (angles[-1] - angles[0]))
    around = np.linspace(angles[0] - 2 * overshoot, angles[-1] + overshoot, steps)
    rays = np.column_stack([np.sin(around), -np.cos(around)])
    ring = rays / np.sqrt(terms(rays) @ conic)[:, None]

    values = tick_values(labels[0].scale)
    paths = [pivot + ring * reach for reach in np.arange(0.85, 1.15, 0.005)]
    ticks = np.interp(ticks_on(face, paths, len(values)), range(steps), around)
    assert_read(np.interp(angles, ticks, values), labels)


@pytest.mark.parametrize("design", ["slider", "level"])
def test_a_slider_or_a_level_moves_in_step_with_the_label(design):
    photos, _, labels = photographs(design)
    # Against the first photo, the far end of all that has changed is the cap or the surface.
    changes = [moved_pixels(photo, photos[0]) for photo in photos[1:]]
    axis = np.linalg.eigh(np.cov(changes[-1].T))[1][:, 1]
    axis *= np.sign(axis @ (1, -1))  # readings rise rightwards or upwards
    reached = [np.sort(pixels @ axis)[-20] for pixels in changes]
    values = [label.value for label in labels[1:]]
    slope, offset = np.polyfit(reached, values, 1)
    assert slope > 0
    assert_read(slope * np.array(reached) + offset, labels[1:])


def terms(points):
    x, y = points.T
    return np.column_stack([x * x, x * y, y * y])
