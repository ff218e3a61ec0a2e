"""A frame reduced to the mean brightness of small blocks, which the checks over time follow."""

from weakref import WeakKeyDictionary

import numpy as np

from srmgap.checks.grids import bounds
from srmgap.checks.over_time import Moment
from srmgap.checks.regions import Region
from srmgap.frames.arrays import Floats, Mask
from srmgap.geometry import CELL
from srmgap.model.scoring import sigmoid

_MOST_SAMPLES = 480  # along the longer side, so that a large frame costs no more than a small one
_SAMPLES = 4  # along a block's side
_means: WeakKeyDictionary[Moment, Floats] = WeakKeyDictionary()


def _block_side(moment: Moment) -> int:
    """In pixels: 16 at 1080p."""
    return _SAMPLES * -(-max(moment.frame.width, moment.frame.height) // _MOST_SAMPLES)


def block_means(moment: Moment) -> Floats:
    """Rows x columns of gray levels, which the checks share. A part block is left out."""
    if moment not in _means:
        _means[moment] = _block_means(moment)
    return _means[moment]


def _block_means(moment: Moment) -> Floats:
    luma = moment.luma(_block_side(moment) // _SAMPLES)
    rows, columns = (length // _SAMPLES for length in luma.shape)
    whole = luma[: rows * _SAMPLES, : columns * _SAMPLES]
    bands = whole.reshape(rows, _SAMPLES, columns * _SAMPLES).sum(1, np.uint16)
    sums = sum((bands[:, first::_SAMPLES] for first in range(1, _SAMPLES)), bands[:, ::_SAMPLES])
    return np.asarray(sums * np.float32(1 / _SAMPLES**2))


def counted_blocks(moment: Moment, shape: tuple[int, ...]) -> Mask:
    """The blocks that are neither ignored nor set aside."""
    if moment.covered is None:
        return np.ones(shape, bool)
    side, cells = _block_side(moment), moment.covered.cells
    rows, columns = (
        np.minimum((np.arange(blocks) * side + side // 2) // CELL, most - 1)
        for blocks, most in zip(shape, cells.shape, strict=True)
    )
    return np.asarray(cells[rows][:, columns])


def region_of(blocks: Mask, moment: Moment, evidence: float, kind: str) -> Region:
    """The box around some blocks."""
    side = _block_side(moment)
    (top, bottom), (left, right) = ((s.start * side, s.stop * side - 1) for s in bounds(blocks))
    corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
    return Region.around(
        corners, sigmoid(evidence), kind, (moment.frame.width, moment.frame.height)
    )
