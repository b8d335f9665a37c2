"""Recognise a photo again after it was resized, recompressed, brightened or shot a frame later.

A perceptual hash can't do this: moving a pointer changes it less than moving the camera a hair. So
photos that look alike are found first, and the difference between two of them is then explained by
camera motion and exposure. What is left of a copy is faint and everywhere, and what is left of a
moved pointer is strong and in one place.
"""

import base64
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from dialmark.data.photos import PILLOW_SETTINGS
from dialmark.errors import InputError

_LEAF_SIZE = 1024  # photos that are all compared with each other
_TREES = 6
_NEIGHBOURS = 2  # the most alike that get a close look, for each photo and tree
_LEAST_CORRELATION = 0.95
_BATCH = 256
_NEAREST_AT_ONCE = 32
_OUTERMOST = 8  # the photos of a set that all others are compared with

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


def fingerprint(jpeg: bytes) -> str:
    """Return a thumbnail's grey levels on a coarse grid, as text that can be stored."""
    with PILLOW_SETTINGS:
        grey = Image.open(BytesIO(jpeg)).convert("L")
    grey = grey.resize((GRID, GRID), Image.Resampling.BILINEAR)
    return base64.b64encode(grey.tobytes()).decode()


def count_seen(fingerprints: Iterable[str], known: Iterable[str]) -> int:
    """Count the `fingerprints` that are of a known photo or a near duplicate of one."""
    asked, known_photos = list(fingerprints), dict.fromkeys(known)
    distinct = [*known_photos, *(new for new in dict.fromkeys(asked) if new not in known_photos)]
    sides = np.arange(len(distinct)) >= len(known_photos)
    seen = {distinct[position] for pair in _matching_pairs(distinct, sides) for position in pair}
    return sum(photo in known_photos or photo in seen for photo in asked)


def near_duplicates(fingerprints: Sequence[str]) -> list[list[int]]:
    """Return the sets of positions whose photos are all near duplicates of each other."""
    distinct = list(dict.fromkeys(fingerprints))
    sets = np.arange(len(distinct))
    members = {number: [number] for number in range(len(distinct))}
    for pair in _matching_pairs(distinct, sets):
        small, large = sorted((int(sets[photo]) for photo in pair), key=lambda n: len(members[n]))
        if small != large:
            sets[members[small]] = large
            members[large] += members.pop(small)
    for chain in (sorted(chain) for chain in members.values() if len(chain) > 2):
        for part in _alike_throughout(_grids([distinct[photo] for photo in chain])):
            sets[np.array(chain)[part]] = chain[part[0]]
    set_of = dict(zip(distinct, sets.tolist(), strict=True))
    positions = defaultdict(list)
    for position, photo in enumerate(fingerprints):
        positions[set_of[photo]].append(position)
    return [alike for alike in positions.values() if len(alike) > 1]


def _alike_throughout(grids: Grids) -> Iterator[NDArray]:
    """Cut a chain of photos, each like the next, into parts whose every photo is like the others.

    Before a fixed camera a pointer can creep over the whole dial, too slowly for two photos in a
    row to differ. Each part grows around a photo, and is then checked against its outermost ones.
    """
    vectors = np.concatenate([_correlation_vectors(batch) for batch in _batches(grids)])

    def alike(photo: int, others: NDArray) -> NDArray:
        return others[_same_view(grids[np.full(len(others), photo)], grids[others])]

    left = np.arange(len(grids))
    while len(left):
        first, others = left[0], left[1:]
        nearest = others[np.argsort(-(vectors @ vectors[first])[others], kind="stable")]
        found = (alike(first, batch) for batch in _batches(nearest, _NEAREST_AT_ONCE))
        unchecked = np.concatenate([left[:0], *takewhile(len, found)])
        checked = [first]
        while len(unchecked) > 1 and len(checked) < _OUTERMOST:
            outermost = (vectors[unchecked] @ vectors[checked].T).max(axis=1).argmin()
            checked.append(unchecked[outermost])
            rest = _batches(np.delete(unchecked, outermost))
            unchecked = np.concatenate([alike(checked[-1], batch) for batch in rest])
        part = np.concatenate([checked, unchecked])
        yield part
        left = np.setdiff1d(left, part, assume_unique=True)


def _grids(fingerprints: Sequence[str]) -> Grids:
    try:
        levels = np.frombuffer(b"".join(map(base64.b64decode, fingerprints)), np.uint8)
        return levels.reshape(len(fingerprints), GRID, GRID)
    except (ValueError, TypeError):
        raise InputError(
            "The model's record of its training photos is damaged. Train it again."
        ) from None


def _matching_pairs(fingerprints: Sequence[str], sides: NDArray) -> Iterator[tuple[int, int]]:
    """Yield pairs of near duplicates on different `sides`. The caller may change those meanwhile.

    Each photo is compared closely with its most alike neighbours in the leaves of a few random
    trees. That takes n log n steps even when one fixed camera took every photo.
    """
    if len(fingerprints) < 2:
        return
    grids = _grids(fingerprints)
    vectors = np.concatenate([_correlation_vectors(part) for part in _batches(grids)])
    random = np.random.default_rng(0)
    tried: set[tuple[int, int]] = set()
    for _ in range(_TREES):
        for leaf in _leaves(np.arange(len(grids)), vectors, random):
            pairs = sorted(_neighbours(leaf, vectors[leaf], sides[leaf]) - tried)
            tried.update(pairs)
            for batch in _batches(np.array(pairs)):
                yield from map(tuple, batch[_same_view(grids[batch[:, 0]], grids[batch[:, 1]])])


def _batches(items: NDArray, size: int = _BATCH) -> Iterator[NDArray]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _correlation_vectors(grids: Grids) -> NDArray[np.floating]:
    """Return half-size photos as vectors whose dot product is their correlation."""
    half = GRID // 2
    levels, _ = _standardised(grids.reshape(-1, half, 2, half, 2).mean(axis=(2, 4)))
    return levels.reshape(len(grids), -1) / half


def _leaves(positions: NDArray, vectors: NDArray, random: np.random.Generator) -> Iterator[NDArray]:
    """Split the photos along random directions, until each part is small enough to compare."""
    if len(positions) <= _LEAF_SIZE:
        yield positions
        return
    one, other = vectors[random.choice(positions, 2, replace=False)]
    for half in np.array_split(positions[np.argsort(vectors[positions] @ (one - other))], 2):
        yield from _leaves(half, vectors, random)


def _neighbours(leaf: NDArray, vectors: NDArray, sides: NDArray) -> set[tuple[int, int]]:
    correlations = vectors @ vectors.T
    correlations[sides[:, None] == sides] = 0
    rows = np.arange(len(leaf))
    pairs: set[tuple[int, int]] = set()
    for _ in range(_NEIGHBOURS):
        best = correlations.argmax(axis=1)
        alike = correlations[rows, best] >= _LEAST_CORRELATION
        found = np.sort([leaf[alike], leaf[best[alike]]], axis=0)
        pairs.update(zip(*found.tolist(), strict=True))
        correlations[rows, best] = 0
    return pairs


def _standardised(grids: NDArray) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return each photo with mean 0 and deviation 1 (0 if flat), and the deviation it had."""
    levels = grids.astype(np.float32)
    levels -= levels.mean(axis=(1, 2), keepdims=True)
    contrast = levels.std(axis=(1, 2), keepdims=True)
    return levels / np.maximum(contrast, 1), contrast.ravel()


def _same_view(first: Grids, second: Grids) -> NDArray[np.bool_]:
    """Return for each pair whether it differs only by noise, exposure and a slight camera move."""
    (a, contrast_a), (b, contrast_b) = _standardised(first), _standardised(second)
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
