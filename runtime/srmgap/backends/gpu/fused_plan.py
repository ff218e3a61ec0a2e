"""What the fused kernels are launched with. Their source is in srmgap_export.cuda.

The first launch converts a frame to centred FP16, reflected out to whole cells. Each later one is
a layer. A block is one warp: it fetches the layer's weights once, and walks down a band of
rows in a strip of columns. The grid is strips x bands x frames.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from srmgap.backends.encodings import yuv_rule
from srmgap.frames.arrays import Floats
from srmgap.geometry import CELL, CHANNELS, KERNEL_SIZES, POOLED_LAYERS, cells
from srmgap.model.file import Weights
from srmgap.model.half import to_half

INTERFACE = "srmgap kernels 2"  # changes whenever compiled kernels would no longer fit this plan
PIXEL = 4  # values in a converted pixel: a fourth, of zero, aligns it for wide loads
WINDOW = 8  # pixels that the first layer reads along a row: its seven, and one with no weight
STRIP = 32  # columns that a layer's block computes
CONVERTED_STRIP, CONVERTED_BAND = 128, 4
# Every kernel takes these: four pointers, then five 32-bit integers.
PARAMETERS = ("source", "target", "weights", "bias", "rows", "columns", "band", "height", "width")
POINTERS = 4
_MOST_BAND = 64
_BLOCKS_PER_MULTIPROCESSOR = 8  # as many as its registers hold at once, whatever the kernel


class Step(NamedTuple):
    kernel: str
    grid: tuple[int, int, int]
    arguments: tuple[int, ...]


class Addresses(NamedTuple):
    frames: int
    logits: int
    maps: tuple[int, int]  # layers alternate between the two
    weights: int
    biases: int
    yuv_rule: int


def pack(weights: Weights) -> tuple[NDArray[np.float16], Floats]:
    """The kernels in FP16 as rows x columns x inputs x outputs; the biases and the head in FP32."""
    first, *inner = (to_half(kernel).transpose(2, 3, 1, 0) for kernel, _ in weights.layers)
    first = np.pad(first, ((0, 0), (0, WINDOW - len(first)), (0, PIXEL - 3), (0, 0)))
    biases = [bias for _, bias in weights.layers]
    return np.concatenate([first, *inner], axis=None), np.concatenate([*biases, *weights.head])


def pack_yuv_rule(colour: str) -> NDArray[np.int32]:
    return np.hstack(yuv_rule(colour)).astype(np.int32)


def map_bytes(batch: int, height: int, width: int) -> tuple[int, int]:
    """The smaller map also holds the converted frame."""
    pixels = batch * cells(height) * cells(width) * CELL**2
    return pixels * CHANNELS * 2, pixels * max(CHANNELS // 4, PIXEL) * 2


def steps(
    batch: int, height: int, width: int, format: str, at: Addresses, multiprocessors: int
) -> list[Step]:
    rows, columns = cells(height) * CELL, cells(width) * CELL

    def step(kernel: str, strip: int, band: int, *pointers: int) -> Step:
        grid = -(-columns // strip), -(-rows // band), batch
        return Step(kernel, grid, (*pointers, rows, columns, band, height, width))

    source, weights = at.maps[1], at.weights
    plan = [step(format, CONVERTED_STRIP, CONVERTED_BAND, at.frames, source, at.yuv_rule, 0)]
    for index, size in enumerate(KERNEL_SIZES):
        is_last, is_pooled = index == len(KERNEL_SIZES) - 1, index in POOLED_LAYERS
        kernel = "head" if is_last else "pooled" if is_pooled else "plain" if index else "first"
        target = at.logits if is_last else at.maps[index % 2]
        band = _band(rows, batch * -(-columns // STRIP), multiprocessors)
        bias = at.biases + 4 * CHANNELS * index
        plan.append(step(kernel, STRIP, band, source, target, weights, bias))
        source = target
        weights += 2 * size * (size * CHANNELS if index else WINDOW * PIXEL) * CHANNELS
        if is_pooled:
            rows, columns = rows // 2, columns // 2
    return plan


def _band(rows: int, strips: int, multiprocessors: int) -> int:
    """An even height that just fills the GPU. Taller is cheaper: bands repeat their edge rows."""
    bands = max(multiprocessors * _BLOCKS_PER_MULTIPROCESSOR // strips, -(-rows // _MOST_BAND))
    return -(-rows // (2 * bands)) * 2
