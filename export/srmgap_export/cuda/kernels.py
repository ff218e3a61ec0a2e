# mypy: disable-error-code="no-untyped-def,untyped-decorator,misc,assignment"
"""The layers as FP16 tensor-core kernels with FP32 sums. Maps are N x rows x columns x 16.

A program walks down its band, one input row at a time. That row adds to the sums of every output
row that sees it, and completes the oldest. A row is loaded once for each shift along it, and the
rows at a band's edge are loaded by its neighbour too.

srmgap.backends.gpu.fused_plan lays out the weights and the launches.
"""

import triton
import triton.language as tl

from srmgap import geometry
from srmgap.backends.gpu import fused_plan as plan
from srmgap_export.cuda import conversion

CHANNELS = tl.constexpr(geometry.CHANNELS)
FIRST_SIZE = tl.constexpr(geometry.LAYERS[0].size)
PAIR, PAIRS_SEEN = tl.constexpr(plan.PAIR), tl.constexpr(plan.PAIRS_SEEN)
PIXEL, WINDOW = tl.constexpr(plan.PIXEL), tl.constexpr(plan.WINDOW)
STRIP, SQUARES = tl.constexpr(plan.STRIP), tl.constexpr(plan.STRIP // 2)


@triton.jit
def _band(rows, band):
    top = tl.program_id(1) * band
    return top, tl.minimum(top + band, rows)


@triton.jit
def _own_row(y, top):
    """Rows above the band have only part of their sums, so they are moved off the map."""
    return tl.where(y >= top, y, -2)


@triton.jit
def _matrices(weights, COUNT: tl.constexpr, DEPTH: tl.constexpr):
    offsets = tl.arange(0, DEPTH)[:, None] * CHANNELS + tl.arange(0, CHANNELS)[None, :]
    matrices = ()
    for index in tl.static_range(COUNT):
        matrices += (tl.load(weights + index * DEPTH * CHANNELS + offsets),)
    return matrices


@triton.jit
def _biases(bias, COUNT: tl.constexpr):
    return tl.broadcast_to(tl.load(bias + tl.arange(0, CHANNELS))[None, :], (COUNT, CHANNELS))


@triton.jit
def _place(y, x, rows, columns, DEPTH: tl.constexpr, RUN: tl.constexpr):
    """In a map of DEPTH values a pixel: the offsets of RUN values from each x, and which exist."""
    along = x[:, None] * DEPTH + tl.arange(0, RUN)[None, :]
    down = tl.full((1, 1), y, tl.int32)  # Triton's interpreter cannot broadcast a scalar mask
    exists = (along >= 0) & (along < columns * DEPTH) & ((down >= 0) & (down < rows))
    return (tl.program_id(2) * rows + y) * columns * DEPTH + along, exists


@triton.jit
def _read(source, y, x, rows, columns, DEPTH: tl.constexpr, RUN: tl.constexpr):
    offsets, exists = _place(y, x, rows, columns, DEPTH, RUN)
    return tl.load(source + offsets, exists, other=0.0)


@triton.jit
def _write(target, values, y, x, rows, columns):
    offsets, exists = _place(y, x, rows, columns, values.shape[1], values.shape[1])
    tl.store(target + offsets, values.to(target.dtype.element_ty), exists)


@triton.jit
def _advance(pending, inputs, matrices, biases):
    """Add one input row. Returns the output row that this completes, after ReLU, and the rest.

    `pending` is the sums of the unfinished rows, newest first. Each row of the kernel has a matrix
    for each of `inputs`.
    """
    earlier, sums = (biases,) + pending, ()  # noqa: RUF005 - Triton has no starred tuples
    for row in tl.static_range(len(pending), -1, -1):
        total = earlier[row]
        for part in tl.static_range(len(inputs)):
            total = tl.dot(inputs[part], matrices[row * len(inputs) + part], total)
        sums = (total,) + sums  # noqa: RUF005
    return tl.maximum(sums[len(pending)], 0.0, tl.PropagateNan.ALL), sums[: len(pending)]


@triton.jit
def first(source, target, weights, bias, rows, columns, band, height, width):
    """The 7x7 convolution. A matrix row is one pixel's window along an input row."""
    REACH: tl.constexpr = FIRST_SIZE // 2
    x = tl.program_id(0) * STRIP + tl.arange(0, STRIP)
    top, bottom = _band(rows, band)
    matrices, biases = _matrices(weights, FIRST_SIZE, WINDOW * PIXEL), _biases(bias, STRIP)
    pending = (biases,) * (FIRST_SIZE - 1)
    for y in range(top - 2 * REACH, bottom):
        windows = _read(source, y + REACH, x - REACH, rows, columns, PIXEL, WINDOW * PIXEL)
        done, pending = _advance(pending, (windows,), matrices, biases)
        _write(target, done, _own_row(y, top), x, rows, columns)


@triton.jit
def first_luma(source, target, weights, bias, rows, columns, band, height, width):
    """The same on one channel. Each pair of input rows completes a pair of output rows."""
    x = tl.program_id(0) * STRIP + tl.arange(0, STRIP)
    top, bottom = _band(rows, band)
    matrices, biases = _matrices(weights, PAIR * PAIRS_SEEN, WINDOW * PAIR), _biases(bias, STRIP)
    uppers = (biases,) * (PAIRS_SEEN - 1)
    lowers = uppers
    for y in range(top - PAIR * (PAIRS_SEEN - 1), bottom, PAIR):
        pair, pairs = (y >> 1) + PAIRS_SEEN // 2, rows // PAIR + 1
        windows = _read(source, pair, x - FIRST_SIZE // 2, pairs, columns, PAIR, WINDOW * PAIR)
        upper, uppers = _advance(uppers, (windows,), matrices[:PAIRS_SEEN], biases)
        lower, lowers = _advance(lowers, (windows,), matrices[PAIRS_SEEN:], biases)
        _write(target, upper, _own_row(y, top), x, rows, columns)
        _write(target, lower, _own_row(y, top) + 1, x, rows, columns)


@triton.jit
def _inner(finish, source, target, weights, bias, rows, columns, band):
    """A 3x3 convolution, two rows at a time. `finish` is given each square of 2x2 outputs."""
    x = tl.program_id(0) * STRIP + 2 * tl.arange(0, SQUARES)
    top, bottom = _band(rows, band)
    matrices, biases = _matrices(weights, 9, CHANNELS), _biases(bias, SQUARES)
    lefts, rights = (biases, biases), (biases, biases)
    for y in range(top - 2, bottom, 2):
        square = ()
        for row in tl.static_range(2):
            inputs = ()
            for shift in tl.static_range(-1, 3):
                inputs += (
                    _read(source, y + row + 1, x + shift, rows, columns, CHANNELS, CHANNELS),
                )
            left, lefts = _advance(lefts, inputs[:3], matrices, biases)
            right, rights = _advance(rights, inputs[1:], matrices, biases)
            square += (left, right)
        finish(square, target, bias, _own_row(y, top), x, rows, columns)


@triton.jit
def _keep(square, target, bias, y, x, rows, columns):
    for corner in tl.static_range(4):
        _write(target, square[corner], y + corner // 2, x + corner % 2, rows, columns)


@triton.jit
def _pool(square, target, bias, y, x, rows, columns):
    mean = (square[0] + square[1] + square[2] + square[3]) * 0.25
    _write(target, mean, y // 2, x // 2, rows // 2, columns // 2)


@triton.jit
def _classify(square, target, bias, y, x, rows, columns):
    """The linear layer's weights and bias follow the convolution's bias."""
    linear, offset = _biases(bias + CHANNELS, SQUARES), tl.load(bias + 2 * CHANNELS)
    logits = ()
    for corner in tl.static_range(4):
        logits += (tl.sum(square[corner] * linear, 1, keep_dims=True) + offset,)
    _keep(logits, target, bias, y, x, rows, columns)


@triton.jit
def plain(source, target, weights, bias, rows, columns, band, height, width):
    _inner(_keep, source, target, weights, bias, rows, columns, band)


@triton.jit
def pooled(source, target, weights, bias, rows, columns, band, height, width):
    _inner(_pool, source, target, weights, bias, rows, columns, band)


@triton.jit
def head(source, target, weights, bias, rows, columns, band, height, width):
    _inner(_classify, source, target, weights, bias, rows, columns, band)


# kernel: (function, the element types of its source, target, weights and bias)
KERNELS = {
    **{kernel.__name__: (kernel, ("u8", "fp16", "i32", "fp32")) for kernel in conversion.KERNELS},
    "first": (first, ("fp16", "fp16", "fp16", "fp32")),
    "first_luma": (first_luma, ("fp16", "fp16", "fp16", "fp32")),
    "plain": (plain, ("fp16", "fp16", "fp16", "fp32")),
    "pooled": (pooled, ("fp16", "fp16", "fp16", "fp32")),
    "head": (head, ("fp16", "fp32", "fp16", "fp32")),
}
