"""Blurring and reducing a picture, and reading it between its pixels."""

from collections.abc import Callable
from typing import NamedTuple

from srmgap.checks.kernels.layout import MOST_LANES, SLACK
from srmgap_export.checks.lanes import WORD, Bytes, Floats, Kernel, Lanes, Variable, Words
from srmgap_export.cpu.language import FLOAT, Index, Int

_CHANNELS = 3
_SHORT_OF_THE_EDGE = 1.01  # pixels: a float32 of 100,000 still keeps the hundredth


class Plane(NamedTuple):
    """A gray picture in floats."""

    pixels: Floats
    height: Int
    width: Int

    def at(self, k: Kernel, x: Lanes, y: Lanes) -> Lanes:
        """Bilinear. A place outside reads as the nearest one inside."""
        x = x.at_least(0).at_most(k.full(self.width) - _SHORT_OF_THE_EDGE)
        y = y.at_least(0).at_most(k.full(self.height) - _SHORT_OF_THE_EDGE)
        left, top = x.to(WORD).at_most(self.width - 2), y.to(WORD).at_most(self.height - 2)
        corners, across = top * self.width + left, x - left.to(FLOAT)
        upper, lower = (
            _between(*(self.pixels + row).gather(corners, 2), share=across)
            for row in (0, self.width)
        )
        return _between(upper, lower, share=y - top.to(FLOAT))


def _between(*ends: Lanes, share: Lanes) -> Lanes:
    return ends[0] + (ends[1] - ends[0]) * share


def blur(
    k: Kernel,
    plane: Floats,
    height: Int,
    width: Int,
    weights: Floats,
    reach: Int,
    line: Floats,
    blurred: Floats,
) -> None:
    """`weights` run from the centre out. `line` holds a row, the reach on both sides, and slack."""
    starts, row = range(0, SLACK // MOST_LANES * k.lanes, k.lanes), line + reach

    def weigh(target: Floats, around: Callable[[Index], tuple[Floats, Floats]]) -> None:
        with k.loop(0, width, starts.stop) as x:
            sums = [Variable(around(0)[0].load(x + at, k.lanes) * weights[0]) for at in starts]
            with k.loop(1, reach + 1) as away:
                before, after = around(away)
                for at, so_far in zip(starts, sums, strict=True):
                    both = before.load(x + at, k.lanes) + after.load(x + at, k.lanes)
                    so_far.now += both * weights[away]
            for at, so_far in zip(starts, sums, strict=True):
                target[x + at] = so_far.now

    with k.loop(0, height) as y:

        def mirrored(at: Int) -> Floats:
            return plane + at.at_least(at * -1).at_most(height * 2 - 2 - at) * width

        weigh(row, lambda away: (mirrored(y - away), mirrored(y + away)))
        with k.loop(1, reach + 1) as away:
            row[away * -1], row[width - 1 + away] = row[away], row[width - 1 - away]
        weigh(blurred + y * width, lambda away: (row + away * -1, row + away))


def reduce_picture(
    k: Kernel,
    pixels: Bytes, width: Int,
    tops: Words, down: Floats, taps_down: Int,
    lefts: Words, across: Floats, taps_across: Int,
    row: Floats, small: Bytes, rows: Int, columns: Int,
) -> None:  # fmt: skip
    """Each small BGR pixel is a weighted sum, from its top and left, of the large ones.

    `row` holds one row of the large picture, and one float more.
    """
    pitch = width * _CHANNELS
    with k.loop(0, rows) as y:
        with k.sweep(0, pitch, 2 * k.lanes) as at:
            column = Variable(k.full(0, 2 * k.lanes))
            with k.loop(0, taps_down) as tap:
                levels = pixels.load((tops[y].index() + tap) * pitch + at, 2 * k.lanes)
                column.now += levels.to(FLOAT) * down[y * taps_down + tap]
            row[at] = column.now
        with k.loop(0, columns) as x:
            colour = Variable(k.full(0.5, 4))
            with k.loop(0, taps_across) as tap:
                levels = row.load((lefts[x].index() + tap) * _CHANNELS, 4)
                colour.now += levels * across[x * taps_across + tap]
            small[(y * columns + x) * _CHANNELS] = colour.now.to(small.element)[:_CHANNELS]
