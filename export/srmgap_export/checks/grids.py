"""Looking at a picture on all 64 block grids at once."""

from collections.abc import Sequence

from srmgap.checks.kernels.layout import FREQUENCIES, GRID_FREQUENCIES, LEVELS, SIDE, TILE
from srmgap_export.checks.blocks import cosine_transform, level_of
from srmgap_export.checks.lanes import (
    SHORT,
    WORD,
    Bytes,
    Floats,
    Kernel,
    Lanes,
    Variable,
    Words,
    total,
)
from srmgap_export.cpu.language import FLOAT, Int

_GAIN = 4  # on the highest frequency, so that what rounding leaves of it counts as a little
_LOUDEST = 256  # an edge counts for no more than this


def count_on_every_grid(
    k: Kernel, gray: Bytes, width: Int, corners: Words, count: Int, histograms: Words
) -> None:
    """Add windows of 16 x 16 to a histogram for each top, left and low frequency."""
    lowest = FREQUENCIES[:GRID_FREQUENCIES]
    orders = range(max(down for down, _ in lowest) + 1)
    down_columns = k.scratch(len(orders) * SIDE * 2 * SIDE)  # by top, order and column
    with k.loop(0, count) as window:
        corner = gray + corners[window].index()
        with k.loop(0, SIDE) as top:
            rows = [corner.load((top + y) * width, 2 * SIDE).to(WORD) for y in range(SIDE)]
            for order in orders:
                down_columns[(top * len(orders) + order) * 2 * SIDE] = cosine_transform(rows, order)
        with k.loop(0, SIDE) as top:
            for frequency, (down, across) in enumerate(lowest):
                row = down_columns + (top * len(orders) + down) * 2 * SIDE
                levels = level_of(
                    cosine_transform([row.load(x, SIDE) for x in range(SIDE)], across)
                )
                for left in range(SIDE):
                    which = (top * SIDE + left) * len(lowest) + frequency
                    histograms[which * LEVELS + levels[left].index()] += 1


def sum_loudness(
    k: Kernel,
    gray: Bytes,
    width: Int,
    rows: Int,
    columns: Int,
    line: Bytes,
    across: Floats,
    down: Floats,
) -> None:
    """For each tile and each of 8 offsets, add up how loud the highest frequency is there.

    Every other row serves for `across`, and every other column for `down`. Past the last tile,
    the picture is mirrored. `line` holds a row of tiles' width, and a block more.
    """
    lanes, right, bottom = max(k.lanes, SIDE), columns * TILE, rows * TILE
    with k.loop(0, rows) as row:
        with k.loop(row * TILE, row * TILE + TILE, 2) as y:
            with k.loop(0, right, TILE) as x:
                line[x] = gray.load(y * width + x, TILE)
            for x_past in range(SIDE):
                line[right + x_past] = gray[y * width + right - 2 - x_past]
            with k.loop(0, columns) as column:
                loudness = total(
                    _loudness([line.load(column * TILE + x + tap, lanes) for tap in range(SIDE)])
                    for x in range(0, TILE, lanes)
                )
                sums = across + (row * columns + column) * SIDE
                sums[0] = sums.load(0, SIDE) + loudness.folded(Lanes.__add__, SIDE)
        with k.loop(0, columns) as column, k.loop(0, SIDE) as offset:
            so_far = Variable(k.full(0, lanes))
            with k.loop(row * TILE + offset, row * TILE + TILE, SIDE) as y:
                mirrored = [(y + tap).at_most(bottom * 2 - 2 - y - tap) for tap in range(SIDE)]
                for x_in_tile in range(0, TILE, 2 * lanes):
                    part = gray + column * TILE + x_in_tile
                    pairs = (part.load(at * width, 2 * lanes).bits_as(SHORT) for at in mirrored)
                    so_far.now += _loudness([pair & 255 for pair in pairs])
            down[(row * columns + column) * SIDE + offset] = so_far.now.sum()


def _loudness(pixels: Sequence[Lanes]) -> Lanes:
    """In nats."""
    highest = cosine_transform([values.to(WORD) for values in pixels], SIDE - 1)
    return (abs(highest) * _GAIN + 1.5).at_most(_LOUDEST).to(WORD).to(FLOAT).log()
