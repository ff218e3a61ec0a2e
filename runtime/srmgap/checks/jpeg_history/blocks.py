"""The DCT of a picture's 8x8 blocks, on any of the 64 grids that a JPEG could have used.

A coefficient is kept as a level: its magnitude, in one byte. Every picture here is contiguous.
"""

from collections.abc import Sequence

import numpy as np

from srmgap.checks.kernels.layout import FREQUENCIES, LEVELS, MOST_LANES, SIDE
from srmgap.checks.kernels.library import run
from srmgap.frames.arrays import Floats, Mask, Pixels

Origin = tuple[int, int]  # of a grid: the top and left of its first whole block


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


def histograms(levels: Pixels, places: np.ndarray) -> Floats:
    """Frequencies x levels, over the blocks at these flat indices."""
    counts = np.zeros((len(FREQUENCIES), LEVELS), np.int32)
    run("count_levels", levels, levels[0].size, places.astype(np.int32), len(places), counts)
    return counts.astype(np.float32)


def summed(levels: Pixels, frequencies: Sequence[int], tables: Floats) -> Floats:
    """For each block, the sum over these frequencies of each one's table at the block's level."""
    sums = np.empty(levels.shape[1:], np.float32)
    run(
        "sum_evidence",
        levels,
        sums.size,
        np.array(frequencies, np.int32),
        tables,
        len(tables),
        sums,
    )
    return sums


def first_pixels(gray: Pixels, origin: Origin) -> Pixels:
    """Each whole block's top left one."""
    return gray[origin[0] : 1 - SIDE : SIDE, origin[1] : 1 - SIDE : SIDE]


def _extent(image: Pixels, origin: Origin) -> tuple[int, int, int]:
    """The offset of the first whole block, and their rows and columns."""
    (top, left), (height, width) = origin, image.shape[:2]
    return top * width + left, (height - top) // SIDE, (width - left) // SIDE
