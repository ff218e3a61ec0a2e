"""The DCT of a picture's 8x8 blocks, on any of the 64 grids that a JPEG could have used.

A coefficient is kept as a level: its magnitude, in one byte. Every picture here is contiguous.
"""

from collections.abc import Sequence

import numpy as np

from srmgap.checks.kernels.layout import FREQUENCIES, LEVELS, MOST_LANES, SIDE
from srmgap.checks.kernels.library import run
from srmgap.frames.arrays import Floats, Mask, Pixels
from srmgap.geometry import CELL

Origin = tuple[int, int]  # of a grid: the top and left of its first whole block
_MOST_SAMPLED = 6000  # blocks: enough to show a lattice, however large the picture


class Blocks:
    """A picture's whole blocks on one grid. Each mask has a value for each block."""

    def __init__(self, gray: Pixels, pixels: Pixels, origin: Origin, counted: Mask | None) -> None:
        """`counted` is the 16x16 cells that may be used."""
        self.gray, self.origin = gray, origin
        self._levels, self.busyness = transform(gray, origin)
        self.counted = True if counted is None else self.under(counted, CELL)
        self.usable = unclipped(pixels, origin) & self.counted

    def under(self, squares: Mask, side: int) -> Mask:
        """A mask of larger squares, for each block by its centre."""
        rows, columns = (
            np.minimum((start + SIDE * np.arange(count) + SIDE // 2) // side, most - 1)
            for start, count, most in zip(
                self.origin, self.busyness.shape, squares.shape, strict=True
            )
        )
        return np.asarray(squares.take(rows, 0).take(columns, 1))

    def histograms(self, chosen: Mask) -> Floats:
        """Frequencies x levels, over an even sample of the chosen blocks that are usable."""
        places = np.flatnonzero(chosen & self.usable)
        places = places[:: 1 + len(places) // _MOST_SAMPLED].astype(np.int32)
        counts = np.zeros((len(FREQUENCIES), LEVELS), np.int32)
        run("count_levels", self._levels, self.busyness.size, places, len(places), counts)
        return counts.astype(np.float32)

    def summed(self, frequencies: Sequence[int], tables: Floats) -> Floats:
        """For each block, the sum over these frequencies of each one's table at its level."""
        sums, listed = np.empty(self.busyness.shape, np.float32), np.array(frequencies, np.int32)
        run("sum_evidence", self._levels, sums.size, listed, tables, len(tables), sums)
        return sums

    def first_pixels(self) -> Pixels:
        return self.gray[self.origin[0] : 1 - SIDE : SIDE, self.origin[1] : 1 - SIDE : SIDE]


def transform(gray: Pixels, origin: Origin) -> tuple[Pixels, Pixels]:
    """Levels, as frequencies x rows x columns of blocks; and how many of each's are not near 0."""
    corner, rows, columns = _extent(gray, origin)
    if columns < MOST_LANES:
        widened = np.pad(gray, ((0, 0), (0, SIDE * (MOST_LANES - columns))))
        levels, busyness = transform(widened, origin)
        return levels[..., :columns].copy(), busyness[:, :columns].copy()
    levels = np.empty((len(FREQUENCIES), rows, columns), np.uint8)
    busyness = np.empty((rows, columns), np.uint8)
    run("transform_blocks", gray, gray.shape[1], corner, rows, columns, levels, busyness)
    return levels, busyness


def unclipped(pixels: Pixels, origin: Origin) -> Mask:
    """The blocks with no channel near black or white. Clipping throws a block off its lattice."""
    corner, rows, columns = _extent(pixels, origin)
    line, found = np.empty_like(pixels[0]), np.empty((rows, columns), bool)
    run("find_unclipped", pixels, pixels.shape[1], corner, rows, columns, line, found)
    return found


def _extent(image: Pixels, origin: Origin) -> tuple[int, int, int]:
    """The offset of the first whole block, and their rows and columns."""
    (top, left), (height, width) = origin, image.shape[:2]
    return top * width + left, (height - top) // SIDE, (width - left) // SIDE
