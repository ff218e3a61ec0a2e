"""What the fused kernels are launched with. Their source is in srmgap_export.cuda.

The first launch converts a frame to centred FP16, reflected out to whole cells. Each later one is
a layer. A block is one warp: it fetches the layer's weights once, and walks down a band of
rows in a strip of columns. The grid is strips x bands x frames.

One row of luma would fill half of a tensor core's depth. So a one-channel frame is converted to
pairs of rows, side by side: pair n holds rows 2n - 1 and 2n, with zero beyond the frame.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from srmgap.backends.encodings import yuv_rule
from srmgap.frames.arrays import Floats
from srmgap.geometry import CELL, CHANNELS, LAYERS, cells
from srmgap.model.file import Weights
from srmgap.model.half import to_half

INTERFACE = "srmgap kernels 3"  # changes whenever compiled kernels would no longer fit this plan
PIXEL = 4  # values in a converted pixel: a fourth, of zero, aligns it for wide loads
PAIR = 2  # rows of luma that are converted, and computed, together
WINDOW = 8  # pixels that the first layer reads along a row: its seven, and one with no weight
PAIRS_SEEN = (LAYERS[0].size + 1) // PAIR  # by one pair of the first layer's output rows
STRIP = 32  # columns that a layer's block computes
CONVERTED_STRIP, CONVERTED_BAND = 128, 4
# Every kernel takes these: four pointers, then five 32-bit integers.
PARAMETERS = ("source", "target", "weights", "bias", "rows", "columns", "band", "height", "width")
POINTERS = 4
_MOST_BAND = 64
_BLOCKS_PER_MULTIPROCESSOR = 8  # fewer than fit: the first layer's registers leave room for ten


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
    first = np.pad(first, ((0, 0), (0, WINDOW - len(first)), (0, 0), (0, 0)))
    if weights.channels == 1:
        first = np.stack([_on_pairs(first[:, :, 0], row) for row in range(PAIR)])
    else:
        first = np.pad(first, ((0, 0), (0, 0), (0, PIXEL - weights.channels), (0, 0)))
    biases = [bias for _, bias in weights.layers]
    return np.concatenate([first, *inner], axis=None), np.concatenate([*biases, *weights.head])


def _on_pairs(kernel: NDArray[np.float16], row: int) -> NDArray[np.float16]:
    """For this row of an output pair: pairs x columns x the pair's two rows x outputs."""
    shifted = np.pad(kernel, ((row, PAIR - 1 - row), (0, 0), (0, 0)))
    return shifted.reshape(PAIRS_SEEN, PAIR, WINDOW, CHANNELS).transpose(0, 2, 1, 3)


def pack_yuv_rule(colour: str) -> NDArray[np.int32]:
    return np.hstack(yuv_rule(colour)).astype(np.int32)


def map_bytes(batch: int, height: int, width: int) -> tuple[int, int]:
    """The smaller map also holds the converted frame."""
    pixels = batch * cells(height) * cells(width) * CELL**2
    return pixels * CHANNELS * 2, pixels * max(CHANNELS // 4, PIXEL) * 2


def steps(
    size: tuple[int, int, int], format: str, channels: int, at: Addresses, multiprocessors: int
) -> list[Step]:
    """For frames of this batch, height and width, and a network with this many input channels."""
    batch, height, width = size
    rows, columns = cells(height) * CELL, cells(width) * CELL

    def step(kernel: str, strip: int, band: int, *pointers: int, walked: int = 0) -> Step:
        grid = -(-columns // strip), -(-(walked or rows) // band), batch
        return Step(kernel, grid, (*pointers, rows, columns, band, height, width))

    suffix, converted_rows = ("_luma", rows // PAIR + 1) if channels == 1 else ("", rows)
    first_depth = PAIRS_SEEN * PAIR * WINDOW * PAIR if suffix else LAYERS[0].size * WINDOW * PIXEL
    source, weights = at.maps[1], at.weights
    conversion = format + suffix, CONVERTED_STRIP, CONVERTED_BAND, at.frames, source, at.yuv_rule, 0
    plan = [step(*conversion, walked=converted_rows)]
    for index, layer in enumerate(LAYERS):
        is_last = index == len(LAYERS) - 1
        kernel = "head" if is_last else "pooled" if layer.is_pooled else "plain"
        target = at.logits if is_last else at.maps[index % 2]
        band = _band(rows, batch * -(-columns // STRIP), multiprocessors)
        pointers = source, target, weights, at.biases + 4 * CHANNELS * index
        plan.append(step(kernel if index else "first" + suffix, STRIP, band, *pointers))
        source = target
        weights += 2 * (layer.size**2 * CHANNELS if index else first_depth) * CHANNELS
        if layer.is_pooled:
            rows, columns = rows // 2, columns // 2
    return plan


def _band(rows: int, strips: int, multiprocessors: int) -> int:
    """An even height that just fills the GPU. Taller is cheaper: bands repeat their edge rows."""
    bands = max(multiprocessors * _BLOCKS_PER_MULTIPROCESSOR // strips, -(-rows // _MOST_BAND))
    return -(-rows // (2 * bands)) * 2
