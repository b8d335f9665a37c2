"""Recognise a photo again after it was resized, recompressed, brightened or shot a frame later."""

import base64
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from dialmark.data.likeness import GRID, Grids, same_view, standardised
from dialmark.errors import InputError

_LEAF = 1024  # photos that are all compared with each other
_TREES = 6
_NEIGHBOURS = 2  # the most alike that get a close look, for each photo and tree
_LEAST_CORRELATION = 0.95
_BATCH = 256


def fingerprint(jpeg: bytes) -> str:
    """A perceptual fingerprint of `Prepared.thumbnail`: its grey levels on a coarse grid."""
    grey = Image.open(BytesIO(jpeg)).convert("L").resize((GRID, GRID), Image.Resampling.BILINEAR)
    return base64.b64encode(grey.tobytes()).decode()


def count_seen(fingerprints: Iterable[str], known: Iterable[str]) -> int:
    """How many of `fingerprints` are of a known photo or a near duplicate of one."""
    asked, stock = list(fingerprints), dict.fromkeys(known)
    distinct = [*stock, *(own for own in dict.fromkeys(asked) if own not in stock)]
    sides = np.arange(len(distinct)) >= len(stock)
    seen = {distinct[position] for pair in _matches(distinct, sides) for position in pair}
    return sum(own in stock or own in seen for own in asked)


def near_duplicates(fingerprints: Sequence[str]) -> list[list[int]]:
    """Sets of two or more positions, in which each photo is a near duplicate of another."""
    distinct = list(dict.fromkeys(fingerprints))
    sets = np.arange(len(distinct))
    members = {number: [number] for number in range(len(distinct))}
    for pair in _matches(distinct, sets):
        small, large = sorted((int(sets[own]) for own in pair), key=lambda n: len(members[n]))
        if small != large:
            sets[members[small]] = large
            members[large] += members.pop(small)
    set_of = dict(zip(distinct, sets.tolist(), strict=True))
    positions = defaultdict(list)
    for position, own in enumerate(fingerprints):
        positions[set_of[own]].append(position)
    return [own for own in positions.values() if len(own) > 1]


def _grids(fingerprints: Sequence[str]) -> Grids:
    try:
        levels = np.frombuffer(b"".join(map(base64.b64decode, fingerprints)), np.uint8)
        return levels.reshape(len(fingerprints), GRID, GRID)
    except (ValueError, TypeError):
        raise InputError(
            "The model's record of its training photos is damaged. Train it again."
        ) from None


def _matches(fingerprints: Sequence[str], sides: NDArray) -> Iterator[tuple[int, int]]:
    """Near duplicates on different `sides`, which the caller may change as they are found.

    Each photo is compared closely with its most alike neighbours in the leaves of a few random
    trees. That takes n log n steps even when one fixed camera took every photo.
    """
    if len(fingerprints) < 2:
        return
    grids = _grids(fingerprints)
    outlines = np.concatenate([_outlines(part) for part in _batches(grids)])
    random = np.random.default_rng(0)
    tried: set[tuple[int, int]] = set()
    for _ in range(_TREES):
        for leaf in _leaves(np.arange(len(grids)), outlines, random):
            pairs = sorted(_neighbours(leaf, outlines[leaf], sides[leaf]) - tried)
            tried.update(pairs)
            for batch in _batches(np.array(pairs)):
                yield from map(tuple, batch[same_view(grids[batch[:, 0]], grids[batch[:, 1]])])


def _batches(items: NDArray) -> Iterator[NDArray]:
    return (items[start : start + _BATCH] for start in range(0, len(items), _BATCH))


def _outlines(grids: Grids) -> NDArray[np.floating]:
    """Half-size photos as vectors whose dot product is their correlation."""
    half = GRID // 2
    levels, _ = standardised(grids.reshape(-1, half, 2, half, 2).mean(axis=(2, 4)))
    return levels.reshape(len(grids), -1) / half


def _leaves(
    positions: NDArray, outlines: NDArray, random: np.random.Generator
) -> Iterator[NDArray]:
    if len(positions) <= _LEAF:
        yield positions
        return
    one, other = outlines[random.choice(positions, 2, replace=False)]
    for half in np.array_split(positions[np.argsort(outlines[positions] @ (one - other))], 2):
        yield from _leaves(half, outlines, random)


def _neighbours(leaf: NDArray, outlines: NDArray, sides: NDArray) -> set[tuple[int, int]]:
    correlations = outlines @ outlines.T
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
