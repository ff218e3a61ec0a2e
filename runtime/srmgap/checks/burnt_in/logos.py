"""Logos: small shapes in a few flat tones, which a photographed thing seldom is."""

import numpy as np

from srmgap.checks.burnt_in.places import THICKEST
from srmgap.checks.grids import bounds, grown, joined_to
from srmgap.frames.arrays import Mask, Pixels
from srmgap.frames.coverage import Box

_SPREAD = 6  # gray levels either way, by which an encoder leaves a flat tone uneven
_TONES_TRIED, _TONES_DRAWN = 4, 3
_FLAT_SHARE = 0.6  # of a logo's box; the rest is its edges, and the scene behind its corners
_SMALLEST = 0.025  # of the frame's shorter side
_WIDEST = 2.0  # times the thickest
_SOLID = 0.93  # of its box: a plain box hides something, and is no logo
_CONTRAST, _STANDS_OUT = 16, 0.85  # gray levels from its tone, for this share of what borders it


def find_logo(luma: Pixels, near: Box) -> Box | None:
    """The largest that reaches into a box."""
    thickest = round(THICKEST * min(luma.shape))
    left, top = max(near[0] - round(_WIDEST * thickest), 0), max(near[1] - thickest, 0)
    view = luma[top : near[3] + thickest, left : near[2] + round(_WIDEST * thickest)]
    seed = np.zeros(view.shape, bool)
    seed[near[1] - top : near[3] - top, near[0] - left : near[2] - left] = True
    found = []
    for tone, _ in _commonest_tones(view[seed], _TONES_TRIED):
        is_tone = (view >= max(tone - _SPREAD, 0)) & (view <= min(tone + _SPREAD, 255))
        shape = joined_to(seed, ~grown(~is_tone))
        if shape.any() and _is_logo(view, shape := grown(shape), tone, min(luma.shape)):
            rows, columns = bounds(shape)
            found.append(
                (left + columns.start, top + rows.start, left + columns.stop, top + rows.stop)
            )
    return max(found, key=lambda box: (box[2] - box[0]) * (box[3] - box[1]), default=None)


def _is_logo(view: Pixels, shape: Mask, tone: int, shorter_side: int) -> bool:
    window = bounds(shape)
    height, width = (side / shorter_side for side in shape[window].shape)
    if not (_SMALLEST <= height <= THICKEST and _SMALLEST <= width <= _WIDEST * THICKEST):
        return False
    border = view[grown(shape, 3, 3) & ~grown(shape, 2, 2)].astype(int)
    flat = sum(count for _, count in _commonest_tones(view[window], _TONES_DRAWN))
    return bool(
        shape[window].mean() < _SOLID
        and np.mean(np.abs(border - tone) >= _CONTRAST) >= _STANDS_OUT
        and flat >= _FLAT_SHARE * shape[window].size
    )


def _commonest_tones(pixels: Pixels, how_many: int) -> list[tuple[int, int]]:
    """Each with the number of pixels that are near it."""
    counts, tones = np.bincount(pixels.ravel(), minlength=256), []
    for _ in range(how_many):
        near = np.convolve(counts, np.ones(_SPREAD + 1, int), "same")
        tones.append((tone := int(near.argmax()), int(near[tone])))
        counts[max(tone - 2 * _SPREAD, 0) : tone + 2 * _SPREAD + 1] = 0
    return tones
