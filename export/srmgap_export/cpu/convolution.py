"""One convolution with bias and ReLU, over ROWS rows of a strip.

Pixels are runs of channels, and a vector holds neighbouring output channels. For each block of
columns: transform down the rows; for each row of that, transform across, multiply by the weights
and transform back; then transform back down.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from srmgap.backends.cpu.layout import ROWS, TILE, Convolution
from srmgap.geometry import CHANNELS
from srmgap_export.cpu.language import POINTER, Function, Index, Int, Pointer, Real
from srmgap_export.cpu.plan import COLUMN_STEP, STRIP
from srmgap_export.cpu.targets import Target

WIDEST_BLOCK = 48  # columns
# Pixels in a buffered row. Odd, so that rows fall in different cache sets.
PITCH = STRIP + 2 + 17
_BLOCK_PITCH = (WIDEST_BLOCK + 3) * CHANNELS
_BLOCK_FLOATS = 12 * _BLOCK_PITCH
WORK_FLOATS = 4 * _BLOCK_FLOATS


def row_floats(channels: int) -> int:
    return -(-PITCH * channels // CHANNELS) * CHANNELS


def convolution(module: Any, target: Target, layer: Convolution, pooled: bool) -> Function:
    """(sources, destinations, weights, work, columns). The first two list the rows' addresses.

    It reads as if for a whole number of COLUMN_STEPs, and unless it pools, writes them too. A map
    is too large for the near caches, so while it multiplies it fetches the rows that it will pool
    into, or else the next step's, which follow its own in `sources`.
    """
    f = Function(module, f"convolve{layer.inputs}_{int(pooled)}", "ppppi")
    sources, destinations, weights, work, columns = f.arguments
    whole = target.tiles * TILE
    step = min(whole // 2, COLUMN_STEP)
    blocks = (columns + (step - 1)) // whole

    def block(left: Any, tiles: int) -> None:
        block, bias = (
            _Block(f, target, layer, tiles, work),
            weights + (layer.weight_floats - CHANNELS),
        )
        rows = _rows(sources, layer.down.points, left * layer.inputs)
        if pooled:
            at = left * (CHANNELS // 2)
            wanted = _Wanted(
                lambda row: _row(destinations, row % (ROWS // 2)) + at, tiles * TILE // 2
            )
            block.sum(rows, weights, wanted)
            block.pool(_rows(destinations, ROWS // 2, at), bias, columns - left)
        else:
            at = left * CHANNELS
            block.sum(
                rows, weights, _Wanted(lambda row: _row(sources, row + ROWS) + at, tiles * TILE)
            )
            block.finish(_rows(destinations, ROWS, at), bias)

    with f.loop(0, blocks) as index:
        block(index * whole, target.tiles)
    steps_left = (columns - blocks * whole + (step - 1)) // step
    for count in range(1, whole // step):
        with f.when(steps_left.equals(count)):
            block(blocks * whole, count * step // TILE)
    return f.finish()


def _row(table: Pointer, row: Index) -> Pointer:
    return (table.to(POINTER) + row).pointer()


def _rows(table: Pointer, count: int, offset: Index) -> list[Pointer]:
    return [_row(table, row) + offset for row in range(count)]


class _Wanted(NamedTuple):
    """The pixels to prefetch while a block multiplies each of its rows."""

    start: Callable[[Int], Pointer]
    pixels: int


class _Block:
    def __init__(
        self, f: Function, target: Target, layer: Convolution, tiles: int, work: Pointer
    ) -> None:
        self.f, self.layer, self.tiles, self.lanes = f, layer, tiles, target.lanes
        self.in_registers = target.tiles
        self.columns = tiles * TILE
        self.pitch = (self.columns + 3) * CHANNELS
        self.inputs, self.sums, self.tile_inputs, self.tile_sums = (
            work + index * _BLOCK_FLOATS for index in range(4)
        )
        if layer.across:  # a row's inputs are spent by the time its sums are known
            self.sums = self.inputs
        self.input_pitch = self.pitch if layer.across else (self.columns + 12) * 4

    def sum(self, rows: Sequence[Pointer], weights: Pointer, wanted: _Wanted) -> None:
        layer, down = self.layer, self.layer.down
        with self.f.loop(0, (self.columns + layer.size - 1) * layer.inputs, self.lanes) as at:
            points = down.transform_input([(row + at).vector(self.lanes) for row in rows])
            self._scatter(points, self.inputs + at, self.input_pitch)
        row_weights = (layer.weight_floats - CHANNELS) // down.points
        with self.f.loop(0, down.points) as row:
            inputs, sums = self.inputs + row * self.input_pitch, self.sums + row * self.pitch
            own = weights + row * row_weights
            if layer.across:
                self._winograd_row(inputs, own, sums, wanted.start(row), wanted.pixels)
            else:
                (self._sliding_row if layer.inputs == 1 else self._direct_row)(inputs, own, sums)

    def finish(self, rows: Sequence[Pointer], bias: Pointer) -> None:
        with self.f.loop(0, self.columns) as column:
            for at in range(0, CHANNELS, self.lanes):
                values = self._activations(column * CHANNELS + at, bias + at)
                for row, value in zip(rows, values, strict=True):
                    (row + (column * CHANNELS + at)).store(value)

    def pool(self, rows: Sequence[Pointer], bias: Pointer, columns: Int) -> None:
        """Pooling is a sum here; its quarter is in the weights."""
        with self.f.loop(0, columns.at_most(self.columns) // 2) as column:
            for at in range(0, CHANNELS, self.lanes):
                left, right = (
                    self._activations((column * 2 + side) * CHANNELS + at, bias + at)
                    for side in range(2)
                )
                for row, y in zip(rows, range(0, ROWS, 2), strict=True):
                    total = (left[y] + left[y + 1]) + (right[y] + right[y + 1])
                    (row + (column * CHANNELS + at)).store(total)

    def _sliding_row(self, inputs: Pointer, weights: Pointer, sums: Pointer) -> None:
        """With one channel a row's weights fit in registers, and each input is loaded once."""
        size = self.layer.size
        with self.f.loop(0, CHANNELS, self.lanes) as at:
            taps = [(weights + at + tap * CHANNELS).vector(self.lanes) for tap in range(size)]
            totals: dict[int, Real] = {}
            for x in range(self.columns + size - 1):
                value = (inputs + x).broadcast(self.lanes)
                for tap, weight in enumerate(taps):
                    if 0 <= (column := x - tap) < self.columns:
                        product = weight * value
                        totals[column] = product + totals[column] if tap else product
                if (column := x - (size - 1)) >= 0:
                    (sums + at + column * CHANNELS).store(totals.pop(column))

    def _direct_row(self, inputs: Pointer, weights: Pointer, sums: Pointer) -> None:
        step, depth = self.layer.inputs, self.layer.size * self.layer.inputs
        with self.f.loop(0, self.columns, self.in_registers) as left:
            self._multiply(
                inputs + left * step,
                step,
                depth,
                weights,
                sums + left * CHANNELS,
                self.in_registers,
            )

    def _winograd_row(
        self, inputs: Pointer, weights: Pointer, sums: Pointer, wanted: Pointer, pixels: int
    ) -> None:
        across = self.layer.across
        assert across is not None
        point_floats = self.tiles * CHANNELS
        vectors = [
            (tile, at) for tile in range(self.tiles) for at in range(0, CHANNELS, self.lanes)
        ]
        for tile, at in vectors:
            self._transform(
                across.transform_input, across.points,
                inputs + (tile * TILE * CHANNELS + at), CHANNELS,
                self.tile_inputs + (tile * CHANNELS + at), point_floats,
            )  # fmt: skip
        with self.f.loop(0, across.points) as point:
            share = -(-pixels // across.points)  # a pixel fills a cache line
            for pixel in range(share):
                self.f.prefetch(wanted + (point * share + pixel) * CHANNELS)
            self._multiply(
                self.tile_inputs + point * point_floats, CHANNELS, CHANNELS,
                weights + point * CHANNELS**2, self.tile_sums + point * point_floats, self.tiles,
            )  # fmt: skip
        for tile, at in vectors:
            self._transform(
                across.transform_output, across.points,
                self.tile_sums + (tile * CHANNELS + at), point_floats,
                sums + (tile * TILE * CHANNELS + at), CHANNELS,
            )  # fmt: skip

    def _multiply(
        self, inputs: Pointer, step: int, depth: int, weights: Pointer, sums: Pointer, count: int
    ) -> None:
        """A count x depth matrix, its rows `step` apart, times depth x 16 weights."""
        totals: dict[int, Real] = {}
        for k in range(depth):
            self.f.keep_order()
            row = {
                at: (weights + (k * CHANNELS + at)).vector(self.lanes)
                for at in range(0, CHANNELS, self.lanes)
            }
            for index in range(count):
                value = (inputs + (index * step + k)).broadcast(self.lanes)
                for at, weight in row.items():
                    slot = index * CHANNELS + at
                    totals[slot] = weight.times_plus(value, totals[slot]) if k else weight * value
        for slot, total in totals.items():
            (sums + slot).store(total)

    def _activations(self, at: Index, bias: Pointer) -> list[Real]:
        products = self._gather(self.sums + at, self.pitch, self.layer.down.points)
        products[1] += bias.vector(self.lanes)  # the point 1 reaches every output unscaled
        return [value.relu() for value in self.layer.down.transform_output(products)]

    def _transform(
        self,
        transform: Callable[[Sequence[Real]], list[Real]],
        count: int,
        source: Pointer,
        source_step: int,
        target: Pointer,
        target_step: int,
    ) -> None:
        self._scatter(transform(self._gather(source, source_step, count)), target, target_step)

    def _gather(self, source: Pointer, step: int, count: int) -> list[Real]:
        return [(source + index * step).vector(self.lanes) for index in range(count)]

    @staticmethod
    def _scatter(values: Sequence[Real], target: Pointer, step: int) -> None:
        for index, value in enumerate(values):
            (target + index * step).store(value)
