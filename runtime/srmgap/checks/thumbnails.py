"""A frame reduced to the mean brightness of small blocks, which the checks over time follow."""

import numpy as np

from srmgap.checks.over_time import Moment
from srmgap.frames.arrays import Floats, Mask
from srmgap.geometry import CELL

_MOST_SAMPLES = 480  # along the longer side, so that a large frame costs no more than a small one
_SAMPLES = 4  # along a block's side


def block_side(moment: Moment) -> int:
    """In pixels: 16 at 1080p."""
    return _SAMPLES * -(-max(moment.frame.width, moment.frame.height) // _MOST_SAMPLES)


def block_means(moment: Moment) -> Floats:
    """Rows x columns of gray levels. A part block at the right or the bottom is left out."""
    luma = moment.luma(block_side(moment) // _SAMPLES)
    rows, columns = (length // _SAMPLES for length in luma.shape)
    whole = luma[: rows * _SAMPLES, : columns * _SAMPLES]
    bands = whole.reshape(rows, _SAMPLES, columns * _SAMPLES).sum(1, np.uint16)
    sums = sum((bands[:, first::_SAMPLES] for first in range(1, _SAMPLES)), bands[:, ::_SAMPLES])
    return np.asarray(sums * np.float32(1 / _SAMPLES**2))


def counted_blocks(moment: Moment, shape: tuple[int, ...]) -> Mask:
    """The blocks that are neither ignored nor set aside."""
    if moment.covered is None:
        return np.ones(shape, bool)
    side, cells = block_side(moment), moment.covered.cells
    rows, columns = (
        np.minimum((np.arange(blocks) * side + side // 2) // CELL, most - 1)
        for blocks, most in zip(shape, cells.shape, strict=True)
    )
    return np.asarray(cells[rows][:, columns])
