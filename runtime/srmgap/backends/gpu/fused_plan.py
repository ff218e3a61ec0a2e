"""What the fused kernels are launched with. Their source is in srmgap_export.cuda.

A tensor core wants wide matrices, and 16 channels are narrow. So a matrix row is a group of
neighbouring pixels, and the weights are repeated, shifted, for each pixel of the group.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from srmgap.frames.arrays import Floats
from srmgap.geometry import CELL, CHANNELS, KERNEL_SIZES, POOLED_LAYERS, cells
from srmgap.model.file import Weights
from srmgap.model.half import to_half

INTERFACE = "srmgap kernels 1"  # changes whenever compiled kernels would no longer fit this plan
FIRST_GROUP, FIRST_DEPTH = 4, 32  # columns in a group; the 30 bytes they see in a row, padded
INNER_GROUP, INNER_DEPTH = 2, 64
GROUPS_PER_BLOCK = 64
SPAN = 2  # rows in a group
# Every kernel takes these: four pointers, then five 32-bit integers.
PARAMETERS = ("source", "target", "weights", "bias", "count", "rows", "columns", "height", "width")
POINTERS = 4


class Step(NamedTuple):
    kernel: str
    blocks: int
    arguments: tuple[int, ...]


class Addresses(NamedTuple):
    frames: int
    logits: int
    maps: tuple[int, int]  # layers alternate between the two
    weights: int
    biases: int


def pack(weights: Weights) -> tuple[NDArray[np.float16], Floats]:
    """All the matrices in FP16, and all the biases, followed by the head, in FP32."""
    first, *inner = (to_half(kernel) for kernel, _ in weights.layers)
    rows = _spread(first, FIRST_GROUP, FIRST_DEPTH)
    # The first layer takes both rows of a group in one product.
    shifted = [np.pad(rows, ((y, SPAN - 1 - y), (0, 0), (0, 0), (0, 0))) for y in range(SPAN)]
    matrices = [np.stack(shifted, 2), *(_spread(k, INNER_GROUP, INNER_DEPTH) for k in inner)]
    biases = [bias for _, bias in weights.layers]
    return np.concatenate(matrices, axis=None), np.concatenate([*biases, *weights.head])


def _spread(kernel: NDArray[np.float16], group: int, depth: int) -> NDArray[np.float16]:
    """For each kernel row, a matrix from a run of input values to a group's outputs."""
    _, inputs, size, _ = kernel.shape
    taps = kernel.transpose(2, 3, 1, 0).reshape(size, size * inputs, CHANNELS)
    matrix = np.zeros((size, depth, group, CHANNELS), np.float16)
    for pixel in range(group):
        matrix[:, pixel * inputs : (pixel + size) * inputs, pixel] = taps
    return matrix


def map_bytes(batch: int, height: int, width: int) -> tuple[int, int]:
    full = batch * cells(height) * cells(width) * CELL**2 * CHANNELS * 2
    return full, full // 4


def steps(batch: int, height: int, width: int, at: Addresses) -> list[Step]:
    rows, columns = cells(height) * CELL, cells(width) * CELL
    source, weights = at.frames, at.weights
    plan = []
    for index, size in enumerate(KERNEL_SIZES):
        is_last, is_pooled = index == len(KERNEL_SIZES) - 1, index in POOLED_LAYERS
        kernel = "head" if is_last else "pooled" if is_pooled else "plain" if index else "first"
        count = batch * -(-rows // SPAN) * -(-columns // (INNER_GROUP if index else FIRST_GROUP))
        values = size * INNER_DEPTH * INNER_GROUP
        if not index:
            values = (size + SPAN - 1) * FIRST_DEPTH * SPAN * FIRST_GROUP
        target = at.logits if is_last else at.maps[index % 2]
        pointers = source, target, weights, at.biases + 4 * CHANNELS * index
        blocks = -(-count // GROUPS_PER_BLOCK)
        plan.append(Step(kernel, blocks, (*pointers, count, rows, columns, height, width)))
        source, weights = target, weights + 2 * values * CHANNELS
        if is_pooled:
            rows, columns = rows // 2, columns // 2
    return plan
