"""The DCT of a picture's 8x8 blocks, on any of the 64 grids that a JPEG could have used."""

import cv2
import numpy as np

from srmgap.frames.arrays import Floats, Mask, Pixels
from srmgap.system.products import product

SIDE = 8
Origin = tuple[int, int]  # of a grid: the top and left of its first whole block
LEVELS_A_UNIT = 2  # a coefficient is kept as one byte: its magnitude, in halves
# The AC frequencies that are used, as (down, across), lowest first. Higher ones are mostly zero.
FREQUENCIES = sorted(((u, v) for u in range(8) for v in range(8) if 0 < u + v <= 7), key=sum)
_COSINES = np.cos(np.outer(np.arange(SIDE), np.arange(SIDE) + 0.5) * np.pi / SIDE) / 2
_COSINES[0] /= np.sqrt(2)
BASIS: Floats = _COSINES.astype(np.float32)
_PATTERNS = np.array([np.outer(BASIS[u], BASIS[v]).ravel() for u, v in FREQUENCIES])
_CLIP_MARGIN = 2  # gray levels
_STRIP_BLOCKS = 4096  # stays in cache


def magnitudes(gray: Pixels, origin: Origin) -> Pixels:
    """Frequencies x rows x columns of blocks."""
    whole = whole_blocks(gray, origin)
    rows, columns = (side // SIDE for side in whole.shape)
    levels = np.empty((len(FREQUENCIES), rows, columns), np.uint8)
    step = max(1, _STRIP_BLOCKS // columns)
    for top in range(0, rows, step):
        strip = np.ascontiguousarray(whole[top * SIDE : (top + step) * SIDE])
        # A block's row is one 64-bit word, so gathering blocks moves words and not bytes.
        words = strip.view(np.uint64).reshape(-1, SIDE, columns).transpose(0, 2, 1)
        blocks = np.ascontiguousarray(words).view(np.uint8).reshape(-1, SIDE * SIDE)
        found = as_levels(product(_PATTERNS, blocks.astype(np.float32).T))
        levels[:, top : top + step] = found.reshape(len(levels), -1, columns)
    return levels


def magnitudes_on_every_grid(windows: Pixels, frequencies: int) -> Pixels:
    """From N windows of 16 x 16: the 8 x 8 origins x the lowest frequencies x N."""
    down, across = np.array(FREQUENCIES[:frequencies]).T
    orders = down.max() + 1
    sliding = np.zeros((orders, SIDE, 2 * SIDE), np.float32)
    for shift in range(SIDE):
        sliding[:, shift, shift : shift + SIDE] = BASIS[:orders]
    flat = sliding.reshape(-1, 2 * SIDE)
    rows = product(flat, windows.transpose(1, 0, 2).astype(np.float32).reshape(2 * SIDE, -1))
    both = product(flat, rows.reshape(-1, 2 * SIDE).T).reshape(orders, SIDE, orders, SIDE, -1)
    chosen = both[across, :, down]  # frequency x left x top x N
    return as_levels(chosen.reshape(-1, len(windows))).reshape(chosen.shape).transpose(2, 1, 0, 3)


def as_levels(coefficients: Floats) -> Pixels:
    return np.asarray(cv2.convertScaleAbs(coefficients, alpha=LEVELS_A_UNIT), np.uint8)


def unclipped(pixels: Pixels) -> Pixels:
    """255 where no channel is near black or white. Clipping throws a block off its lattice."""
    low, high = np.full(3, _CLIP_MARGIN + 1), np.full(3, 254 - _CLIP_MARGIN)
    return np.asarray(cv2.inRange(pixels, low, high), np.uint8)


def all_in_block(mask: Pixels, origin: Origin) -> Mask:
    """Which blocks of a mask of 0 and 255 are all 255."""
    whole = whole_blocks(mask, origin)
    columns = np.bitwise_and.reduce(whole.reshape(-1, SIDE, whole.shape[1]), 1)
    return np.asarray(columns.view(np.int64) == -1)


def whole_blocks(image: Pixels, origin: Origin) -> Pixels:
    rest = image[origin[0] :, origin[1] :]
    return rest[: len(rest) // SIDE * SIDE, : rest.shape[1] // SIDE * SIDE]
