"""Decide whether two photos that look alike show the same thing.

A perceptual hash can't: moving a pointer changes it less than moving the camera a hair. So the
difference between two photos is first explained by camera motion and exposure. What is left of a
copy is faint and everywhere, and what is left of a moved pointer is strong and in one place.
"""

import numpy as np
from numpy.typing import NDArray

GRID = 32  # a photo is compared as this many grey levels across and down

Grids = NDArray[np.uint8]  # photo, down, across

# In grey levels, and fitted to resized, recompressed, shifted and brightened copies of photos.
_NOISE = 5.0
_PEAK_OVER_RMS = 6.0
_LEFT_OF_MOTION = 0.6
_LEFT_OF_TONE = 3.0
# Of the photo's contrast. Unrelated shots of one model of meter come as close as twice this.
_MOST_RMS = 0.08

_DOWN, _ACROSS = np.mgrid[-1 : 1 : GRID * 1j, -1 : 1 : GRID * 1j].astype(np.float32)


def standardised(grids: NDArray) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Each photo with mean 0 and deviation 1, or 0 if it is flat; and the deviation it had."""
    levels = grids.astype(np.float32)
    levels -= levels.mean(axis=(1, 2), keepdims=True)
    contrast = levels.std(axis=(1, 2), keepdims=True)
    return levels / np.maximum(contrast, 1), contrast.ravel()


def same_view(first: Grids, second: Grids) -> NDArray[np.bool_]:
    """For each pair, whether only noise, exposure and a slight move of the camera set it apart."""
    (a, contrast_a), (b, contrast_b) = standardised(first), standardised(second)
    contrast = np.maximum(contrast_a, contrast_b)
    mean = (a + b) / 2
    down, across = np.gradient(mean, axis=(1, 2))
    tones = [np.ones_like(mean), mean, mean * mean, mean * mean * mean]
    motions = [slope * weight for slope in (down, across) for weight in (1, _DOWN, _ACROSS)]
    # The border is left out: there, a moved camera shows new things.
    basis = np.stack(tones + motions, axis=1)[..., 1:-1, 1:-1].reshape(len(a), 10, -1)
    difference = (a - b)[:, 1:-1, 1:-1].reshape(len(a), 1, -1) * contrast[:, None, None]

    normal = (basis @ basis.mT).astype(np.float64) + 1e-2 * np.eye(10)
    weights = np.linalg.solve(normal, basis @ difference.mT).mT.astype(np.float32)
    tone, motion = weights[..., :4] @ basis[:, :4], weights[..., 4:] @ basis[:, 4:]
    left = difference - tone - motion

    def peak(levels: NDArray) -> NDArray:
        return np.abs(levels).max(axis=(1, 2))

    rms = left.std(axis=(1, 2))
    expected = _LEFT_OF_MOTION * peak(motion) + _LEFT_OF_TONE * peak(tone)
    allowed = _NOISE + np.minimum(_PEAK_OVER_RMS * rms, expected)
    return (peak(left) <= allowed) & (rms <= _MOST_RMS * contrast)
