"""Keypoints, each described by the harmonics of a few rings around it.

A copy repeats pixels, and not just shapes, so plain correlation tells it from a look-alike. In
harmonics, turning a patch only shifts phases and mirroring it only flips signs.
"""

from dataclasses import dataclass

import numpy as np

from srmgap.checks.copy_move.planes import Blur, as_plane, shrunk
from srmgap.checks.kernels import layout
from srmgap.checks.kernels.layout import ANGLES, DESCRIPTOR, MOST_LANES, RADII, SLOPE, TABLE_ROWS
from srmgap.checks.kernels.library import run
from srmgap.frames.arrays import Floats, Pixels

# Sizes of the picture that are searched, and their ratio. They span a zoom of 2.5.
_LEVELS, _LEVEL_STEP = 5, 1.26
# At the first level. Comparing them takes time as the square of their number.
_PIXELS_A_KEYPOINT, _MOST_KEYPOINTS = 110, 2400
_THINNING = 2.5  # the power of its size by which a level has fewer: a little faster than its area
# Against JPEG's noise, against aliasing, and before derivatives.
_FIRST_BLUR, _LEVEL_BLUR, _PEAK_BLUR = Blur(2, 0.8), Blur(1, 0.45), Blur(2, 1.0)
_RINGS = np.outer(RADII, np.exp(2j * np.pi * np.arange(ANGLES) / ANGLES)).astype(np.complex64)


@dataclass(frozen=True)
class Keypoints:
    """In order of slope. Places and arrows are complex numbers, x + iy."""

    table: Floats  # as kernels/layout.py describes it; the last point fills any spare columns
    count: int

    def columns(self, chosen: np.ndarray) -> Floats:
        """A table of just these points."""
        return _padded(self.table, chosen)

    def places(self, chosen: np.ndarray) -> np.ndarray:
        return np.asarray(self.table[0, chosen] + 1j * self.table[1, chosen])

    def arrows(self, chosen: np.ndarray) -> np.ndarray:
        """Each one's size and direction."""
        return np.asarray(self.table[2, chosen] + 1j * self.table[3, chosen])

    def odd(self, chosen: np.ndarray) -> Floats:
        """The rows of the descriptor that a mirror negates."""
        return self.table[DESCRIPTOR : DESCRIPTOR + len(layout.ODD)].take(chosen, 1)


def find_keypoints(gray: Pixels, allowed: Pixels | None) -> Keypoints:
    """`allowed` is not zero where keypoints may lie."""
    first_count = min(gray.size / _PIXELS_A_KEYPOINT, _MOST_KEYPOINTS)
    level = as_plane(gray)
    found = [np.empty((TABLE_ROWS, 0), np.float32)]
    for index in range(_LEVELS):
        if min(level.shape) <= 2 * layout.PEAK_MARGIN:
            break
        if index:
            level = shrunk(level, _LEVEL_STEP)
        level = (_LEVEL_BLUR if index else _FIRST_BLUR).of(level)
        size = _LEVEL_STEP**index
        table = _described(level, _blobs_and_saddles(level, round(first_count / size**_THINNING)))
        table[:SLOPE] *= size
        table[:2] += (size - 1) / 2  # a place is a pixel's centre
        found.append(table)
    table = np.concatenate(found, 1)
    order = np.argsort(table[SLOPE])
    if allowed is not None:
        x, y = table[:2, order].astype(int)
        order = order[allowed[y, x] > 0]
    return Keypoints(_padded(table, order), len(order))


def _blobs_and_saddles(level: Floats, count: int) -> Floats:
    """The x and y of the strongest peaks of the Hessian's determinant, to a fraction of a pixel."""
    smooth = _PEAK_BLUR.of(level)
    response = np.empty(level.size + level.shape[1] + 2 * MOST_LANES, np.float32)
    peaks, found = np.empty((level.size, 3), np.float32), np.empty(1, np.int32)
    run("find_peaks", smooth, *level.shape, response, peaks, found)
    peaks = peaks[: found[0]]
    if len(peaks) > count:
        peaks = peaks.take(np.sort(np.argpartition(-peaks[:, 2], count)[:count]), 0)
    return peaks[:, :2]


def _described(level: Floats, spots: Floats) -> Floats:
    table = np.zeros((TABLE_ROWS, len(spots) + -len(spots) % MOST_LANES), np.float32)
    table[:2, : len(spots)] = spots.T
    run("describe", level, *level.shape, _RINGS, table, table.shape[1])
    return table[:, : len(spots)]


def _padded(table: Floats, chosen: np.ndarray) -> Floats:
    spare = chosen[-1:].repeat(-len(chosen) % layout.TABLE_STEP)
    return table.take(np.concatenate([chosen, spare]), 1)
