"""What the kernels and their callers must agree on. The build imports it, without numpy."""

import math
from typing import NamedTuple

LIBRARY, PORTABLE_TEXT = "kernels.so", "kernels.ll"
PORTABLE = "portable"  # the variant that is compiled on the machine that runs it
MOST_LANES = 16  # floats in the widest vector
SLACK = 4 * MOST_LANES  # floats past the end of a plane that a kernel may read or write


def symbol(kernel: str, variant: str) -> str:
    return f"srmgap_{kernel}_{variant}"


# A keypoint is described by the harmonics of rings around it, which span about a JPEG's two blocks.
RADII, ANGLES, HARMONICS = (1.6, 3.2, 5.0, 7.0), 16, 5
PEAK_MARGIN = int(RADII[-1]) + 1  # keeps the rings inside the picture
# By ring and order, the terms that a mirror keeps, and those that it negates.
# A small ring has too few pixels for the highest.
EVEN = [(ring, n) for ring, radius in enumerate(RADII) for n in range(HARMONICS) if n < 2 * radius]
ODD = [(ring, n) for ring, n in EVEN if n]
# A keypoint table has a column for each point. Its rows are x, y, the x and y of an arrow that
# gives the point's size and direction, its slope, and its descriptor: ODD and EVEN, of unit length.
# The slope is the descriptor along one axis, so two descriptors differ by at least as much.
SLOPE, DESCRIPTOR = 4, 5
TABLE_ROWS = DESCRIPTOR + len(ODD) + len(EVEN)
TABLE_STEP = 3 * MOST_LANES  # its length is a multiple of this, which the widest tile needs
UNLIKE = 2.0  # one minus the least correlation
INDEX_BITS = 13  # enough for the number of any keypoint
LEAST_SHIFT = 12  # pixels: nearer keypoints share their rings, and so look alike anyway
WINDOW = 7  # the side of the square over which fine detail is correlated


class Measures(NamedTuple):
    """Sums over the points of a region that repeats."""

    weight: float  # each point's is its cornerness
    likeness: float  # Fisher's z of the correlation, times the weight
    shared: float  # 1 if the point's twin is in the region too
    blue: float  # the point's, less its twin's
    green: float
    red: float


SIDE = 8  # of a JPEG's block
BASIS = [
    [
        math.cos(order * (x + 0.5) * math.pi / SIDE) / (2 if order else math.sqrt(8))
        for x in range(SIDE)
    ]
    for order in range(SIDE)
]
LEVELS, LEVELS_A_UNIT = 256, 2  # a coefficient is kept as one byte: its magnitude, in halves
# The AC frequencies that are used, as (down, across), lowest first. Higher ones are mostly zero.
FREQUENCIES = sorted(
    ((u, v) for u in range(SIDE) for v in range(SIDE) if 0 < u + v < SIDE), key=sum
)
GAIN_STEP = 8 * MOST_LANES  # lattices whose gains are summed at once
GRID_FREQUENCIES = 5  # the lowest, which are enough to tell a grid by
TILE = 8 * SIDE  # the least part of a picture that can show a grid of its own
