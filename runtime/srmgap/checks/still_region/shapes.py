"""The places that might have been frozen: the likeliest box, and the likeliest free shape."""

import numpy as np
from numpy.typing import NDArray

from srmgap.checks.grids import corner_sums, grown, joined_to
from srmgap.checks.still_region.life import CLEAR_LEAD, DEAD, MOST_STIR, Life
from srmgap.frames.arrays import Floats, Mask

_LEAST_SIDE = 0.1  # of the frame's shorter side
_LEAST_BLOCKS = 4
_LINES = 7  # tried for each side of a box
_LIFE_INSIDE = 0.15  # what a box's worth loses for each unit of life in it


def least_side(life: Life) -> int:
    """In blocks."""
    return max(round(min(life.levels.shape) * _LEAST_SIDE), _LEAST_BLOCKS)


def likeliest_box(life: Life) -> Mask | None:
    """The box at whose sides life stops most sharply. It may lie against a quiet part."""
    levels, least = life.levels, least_side(life)
    above, below = _stops(levels), _stops(levels[::-1])[::-1]
    before, after = _stops(levels.T), _stops(levels.T[::-1])[::-1]
    top, last_row, left, last_column = np.ix_(
        *(_best_lines(sums, least) for sums in (above, below, before, after))
    )
    bottom, right = last_row + 1, last_column + 1
    height, width = bottom - top, right - left
    stopped = (
        (above[top, right] - above[top, left])
        + (below[last_row, right] - below[last_row, left])
        + (before[left, bottom] - before[left, top])
        + (after[last_column, bottom] - after[last_column, top])
    )
    total = corner_sums(levels)
    inside = total[bottom, right] - total[top, right] - total[bottom, left] + total[top, left]
    worth = stopped / np.sqrt(np.maximum(2 * (height + width), 1) * min(levels.shape))
    worth = worth - _LIFE_INSIDE * inside / np.maximum(height * width, 1)
    worth = np.where((height >= least) & (width >= least), worth, 0)
    if worth.max() <= 0:
        return None
    best = np.unravel_index(worth.argmax(), worth.shape)
    ends = [side.flat[at] for side, at in zip((top, bottom, left, right), best, strict=True)]
    box = np.zeros(levels.shape, bool)
    box[ends[0] : ends[1], ends[2] : ends[3]] = True
    return box


def likeliest_shape(life: Life) -> Mask | None:
    """All that is dead around the place that has most dead detail."""
    stir = np.clip(life.levels.mean() - CLEAR_LEAD - DEAD, 0, MOST_STIR + DEAD)
    is_dead, side = life.levels < DEAD + stir, least_side(life)
    total = corner_sums(is_dead & life.textured)
    near = total[side:, side:] - total[side:, :-side] - total[:-side, side:] + total[:-side, :-side]
    if near.max() < side**2 / 2:
        return None
    row, column = np.unravel_index(near.argmax(), near.shape)
    seed = np.zeros_like(is_dead)
    seed[row : row + side, column : column + side] = True
    core = joined_to(seed, ~grown(~is_dead))  # without the threads that join it to other patches
    return grown(core) if core.any() else None


def _stops(levels: Floats) -> Floats:
    """How surely life stops as each row begins, from -0.5 to 1, summed along the row."""
    sums = np.zeros((len(levels), levels.shape[1] + 1), np.float32)
    # The row just outside is skipped: it holds a part of each.
    outside = (levels[:-5] + levels[1:-4]) / 2
    inside = np.maximum(np.maximum(levels[3:-2], levels[4:-1]), levels[5:])
    np.cumsum(((outside - inside) / CLEAR_LEAD).clip(-0.5, 1), 1, out=sums[3:-2, 1:])
    return sums


def _best_lines(sums: Floats, least: int) -> NDArray[np.intp]:
    short, long = ((sums[:, n:] - sums[:, :-n]).max(1) for n in (least, 2 * least))
    worth = short + long / 4
    is_peak = worth >= grown(worth[:, None])[:, 0]
    return np.argsort(-worth * is_peak)[:_LINES]
