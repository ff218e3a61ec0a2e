"""The DCT of a picture's 8x8 blocks, and sums over their coefficients.

A table of levels has a row for each frequency, with a byte for each block.
"""

from collections.abc import Sequence
from functools import reduce

from srmgap.checks.kernels.layout import BASIS, FREQUENCIES, LEVELS, LEVELS_A_UNIT, SIDE
from srmgap_export.checks.lanes import WORD, Bytes, Floats, Kernel, Lanes, Variable, Words, dot
from srmgap_export.cpu.language import FLOAT, Int

_CLEARLY_NOT_ZERO = 2 * LEVELS_A_UNIT  # rounding pixels to bytes leaves less than this
_CLIP_MARGIN = 2  # gray levels from black or white, within which a pixel may have been clipped
_BYTES_AT_ONCE = 64
_BLOCK_BYTES = 3 * SIDE  # of one of its rows, in BGR


def cosine_transform(values: Sequence[Lanes], order: int) -> Lanes:
    """One coefficient of eight values. Its cosine is the same from both ends, or opposite."""
    ends = zip(values[: SIDE // 2], values[: SIDE // 2 - 1 : -1], strict=True)
    return dot(
        ((a - b if order % 2 else a + b).to(FLOAT) for a, b in ends), BASIS[order][: SIDE // 2]
    )


def level_of(coefficient: Lanes) -> Lanes:
    return (abs(coefficient) * LEVELS_A_UNIT + 0.5).at_most(LEVELS - 1).to(WORD)


def transform_blocks(
    k: Kernel,
    gray: Bytes,
    width: Int,
    corner: Int,
    rows: Int,
    columns: Int,
    levels: Bytes,
    busyness: Bytes,
) -> None:
    """The blocks' levels, and how many of each block's are clearly not zero. A lane has a block.

    `corner` is the first block's offset in `gray`, which has at least a vector of blocks a row.
    """
    along = k.scratch(SIDE * SIDE * k.lanes)  # each row's transform
    with k.loop(0, rows) as row, k.sweep(0, columns, k.lanes) as column:
        with k.loop(0, SIDE) as y:
            start = corner + (row * SIDE + y) * width + column * SIDE
            words = gray.load(start, SIDE * k.lanes).bits_as(WORD)
            pixels = [words[x // 4 :: 2] >> 8 * (x % 4) & 255 for x in range(SIDE)]
            for order in range(SIDE):
                along[(y + order * SIDE) * k.lanes] = cosine_transform(pixels, order)
        at, busy = row * columns + column, k.full(0, k.lanes, WORD)
        for index, (down, across) in sorted(enumerate(FREQUENCIES), key=lambda f: f[1][1]):
            values = [along.load((y + across * SIDE) * k.lanes, k.lanes) for y in range(SIDE)]
            level = level_of(cosine_transform(values, down))
            levels[rows * columns * index + at] = level
            busy += (level >= _CLEARLY_NOT_ZERO).to(WORD)
        busyness[at] = busy


def find_unclipped(
    k: Kernel,
    pixels: Bytes,
    width: Int,
    corner: Int,
    rows: Int,
    columns: Int,
    line: Bytes,
    unclipped: Bytes,
) -> None:
    """Which blocks of a BGR picture have no channel near black or white. `line` holds a row."""
    with k.loop(0, rows) as row:
        band = pixels + (corner + row * SIDE * width) * 3
        with k.sweep(0, columns * _BLOCK_BYTES, _BYTES_AT_ONCE) as at:
            # Bytes wrap around, so this puts the darkest just above the lightest.
            shifted = (
                band.load(width * 3 * y + at, _BYTES_AT_ONCE) - (_CLIP_MARGIN + 1)
                for y in range(SIDE)
            )
            line[at] = reduce(Lanes.at_least, shifted)
        with k.loop(0, columns) as column:
            thirds = (line.load(column * _BLOCK_BYTES + SIDE * third, SIDE) for third in range(3))
            is_clipped = reduce(Lanes.at_least, thirds) >= 256 - 2 * (_CLIP_MARGIN + 1)
            unclipped[row * columns + column] = k.full(is_clipped.flags(), 1, WORD) < 1


def count_levels(
    k: Kernel, levels: Bytes, blocks: Int, chosen: Words, count: Int, histograms: Words
) -> None:
    """Add the chosen blocks to each frequency's histogram."""
    # Neighbouring blocks often share a level, so a few histograms take turns and none waits.
    together = 7
    assert len(FREQUENCIES) % together == 0
    with k.loop(0, len(FREQUENCIES), together) as first, k.loop(0, count) as n:
        for frequency in (first + more for more in range(together)):
            level = levels[frequency * blocks + chosen[n].index()]
            histograms[frequency * LEVELS + level.index()] += 1


def sum_evidence(
    k: Kernel,
    levels: Bytes,
    blocks: Int,
    frequencies: Words,
    tables: Floats,
    count: Int,
    evidence: Floats,
) -> None:
    """For each block, the sum of what each frequency's table says of its level."""
    with k.sweep(0, blocks, 4) as first:
        sums = [Variable(k.full(0)) for _ in range(4)]
        with k.loop(0, count) as n:
            row = levels + frequencies[n].index() * blocks + first
            for block, so_far in enumerate(sums):
                so_far.now += tables[n * LEVELS + row[block].index()]
        for block, so_far in enumerate(sums):
            evidence[first + block] = so_far.now
