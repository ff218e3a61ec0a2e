"""The 30 high-pass filters of the spatial rich model (Fridrich and Kodovsky, 2012)."""

import numpy as np

from srmgap.frames.arrays import Floats

_DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1))


def srm_filters() -> Floats:
    """30 x 5 x 5."""
    square3 = np.pad(np.outer([1, -2, 1], [-1, 2, -1]), 1) / 4
    outer, inner, middle = (-1, 2, -2, 2, -1), (2, -6, 8, -6, 2), (-2, 8, -12, 8, -2)
    square5 = np.array([outer, inner, middle, inner, outer]) / 12
    filters = [_along(step, {0: -1, 1: 1}) for step in _DIRECTIONS]
    filters += [_along(step, {-1: 1, 0: -2, 1: 1}) / 2 for step in _DIRECTIONS[:4]]
    filters += [_along(step, {-1: 1, 0: -3, 1: 3, 2: -1}) / 3 for step in _DIRECTIONS]
    for square in (square3, square5):
        edge = square * (np.arange(5) <= 2)[:, None]
        filters += [square, *(np.rot90(edge, turns) for turns in range(4))]
    return np.stack(filters).astype(np.float32)


def _along(step: tuple[int, int], taps: dict[int, int]) -> np.ndarray:
    kernel = np.zeros((5, 5), np.float32)
    for offset, tap in taps.items():
        kernel[2 + offset * step[0], 2 + offset * step[1]] = tap
    return kernel
