"""One convolution with bias and ReLU, over ROWS rows of a strip.

Pixels are runs of channels, and a vector holds neighbouring output channels. For each block of
columns: transform down the rows; for each row of that, transform across, multiply by the weights
and transform back; then transform back down.
"""

from collections.abc import Callable, Sequence
from typing import Any

from srmgap.backends.cpu.layout import ROWS, STRIP, Convolution
from srmgap.geometry import CHANNELS
from srmgap_export.cpu.language import Function, Index, Pointer, Real
from srmgap_export.cpu.targets import Target

TILE = 4
WIDEST_BLOCK, _FINEST_STEP = 48, 12  # columns
# Pixels in a buffered row. Odd, so that rows fall in different cache sets.
PITCH = STRIP + 2 + 17
_BLOCK_PITCH = (WIDEST_BLOCK + 3) * CHANNELS
_BLOCK_FLOATS = 12 * _BLOCK_PITCH
WORK_FLOATS = 4 * _BLOCK_FLOATS


def row_floats(channels: int) -> int:
    return -(-PITCH * channels // CHANNELS) * CHANNELS


def convolution(module: Any, target: Target, layer: Convolution, pooled: bool) -> Function:
    """(source, destination, weights, work, columns). It may compute a few columns more."""
    f = Function(module, f"convolve{layer.size}_{int(pooled)}", "ppppi")
    source, destination, weights, work, columns = f.arguments
    whole = target.tiles * TILE
    step = min(whole // 2, _FINEST_STEP)
    blocks = (columns + (step - 1)) // whole

    def block(left: Any, tiles: int) -> None:
        _Block(f, target, layer, tiles, work).run(
            source + left * layer.inputs,
            destination + left * (CHANNELS // 2 if pooled else CHANNELS),
            weights,
            pooled,
        )

    with f.loop(0, blocks) as index:
        block(index * whole, target.tiles)
    steps_left = (columns - blocks * whole + (step - 1)) // step
    for count in range(1, whole // step):
        with f.when(steps_left.equals(count)):
            block(blocks * whole, count * step // TILE)
    return f.finish()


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

    def run(self, source: Pointer, destination: Pointer, weights: Pointer, pooled: bool) -> None:
        layer, down = self.layer, self.layer.down
        with self.f.loop(0, (self.columns + layer.size - 1) * layer.inputs, self.lanes) as at:
            self._transform(
                down.transform_input, down.points,
                source + at, row_floats(layer.inputs), self.inputs + at, self.input_pitch,
            )  # fmt: skip
        row_weights = (layer.weight_floats - CHANNELS) // down.points
        along_row = self._winograd_row if layer.across else self._direct_row
        with self.f.loop(0, down.points) as row:
            along_row(
                self.inputs + row * self.input_pitch,
                weights + row * row_weights,
                self.sums + row * self.pitch,
            )
        self._finish(destination, weights + (layer.weight_floats - CHANNELS), pooled)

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

    def _winograd_row(self, inputs: Pointer, weights: Pointer, sums: Pointer) -> None:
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

    def _finish(self, destination: Pointer, bias: Pointer, pooled: bool) -> None:
        """Pooling is a sum here; its quarter is in the weights."""
        span = 2 if pooled else 1
        with self.f.loop(0, self.columns // span) as column:
            for at in range(0, CHANNELS, self.lanes):
                rows = self._activations(column * (span * CHANNELS) + at, bias + at)
                if pooled:
                    beside = self._activations(column * (2 * CHANNELS) + (CHANNELS + at), bias + at)
                    rows = [
                        (rows[y] + rows[y + 1]) + (beside[y] + beside[y + 1])
                        for y in range(0, ROWS, 2)
                    ]
                self._scatter(rows, destination + column * CHANNELS + at, row_floats(CHANNELS))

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
