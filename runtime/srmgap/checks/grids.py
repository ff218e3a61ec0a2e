"""Shapes on small grids, in numpy alone, since a feed may run without OpenCV."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from srmgap.frames.arrays import Floats, Mask

Value = TypeVar("Value", bound=np.generic)
Window = tuple[slice, slice]  # rows, then columns


def grown(grid: NDArray[Value], down: int = 1, across: int = 1) -> NDArray[Value]:
    """The most of each place and of those that are at most this far from it."""
    for reach in (down, across):
        wide = grid.copy()
        for shift in range(1, reach + 1):
            np.maximum(wide[shift:], grid[:-shift], out=wide[shift:])
            np.maximum(wide[:-shift], grid[shift:], out=wide[:-shift])
        grid = wide.T
    return grid


def contrast(picture: Floats) -> Floats:
    """The largest step from each place to one of its four neighbours."""
    most = np.zeros_like(picture)
    for grid, found in ((picture, most), (picture.T, most.T)):
        steps = np.abs(grid[1:] - grid[:-1])
        np.maximum(found[1:], steps, out=found[1:])
        np.maximum(found[:-1], steps, out=found[:-1])
    return most


def bounds(mask: Mask) -> Window:
    """The least window that holds all that is marked, of which there must be some."""
    rows, columns = (np.flatnonzero(mask.any(axis)) for axis in (1, 0))
    return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)


def corner_sums(grid: Floats | Mask) -> Floats:
    """At each corner between places, the sum of all that is above it and to its left."""
    sums = np.zeros(np.add(grid.shape, 1), np.float32)
    sums[1:, 1:] = grid.cumsum(0, np.float32).cumsum(1)
    return sums


def runs(line: Mask) -> Iterator[slice]:
    """Each stretch of marked places."""
    ends = np.flatnonzero(np.diff(line, prepend=False, append=False)).tolist()
    return map(slice, ends[::2], ends[1::2])


def joined_to(seed: Mask, mask: Mask) -> Mask:
    """The part of `mask` that can be reached from `seed`."""
    reached, count = seed & mask, -1
    while count != (count := int(np.count_nonzero(reached))):
        for along, found in ((mask, reached), (mask.T, reached.T)):
            # Each run along a row has its own number, and is reached whole or not at all.
            starts = along.copy()
            starts[:, 1:] &= ~along[:, :-1]
            numbers = starts.cumsum().reshape(along.shape) * along
            is_reached = np.zeros(numbers.max() + 1, bool)
            is_reached[numbers[found]] = True
            found[:] = is_reached[numbers]
    return reached
