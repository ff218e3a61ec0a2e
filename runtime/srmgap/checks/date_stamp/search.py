"""A date stamp is a row of like figures, in a glowing colour, close to a corner.

The text is not read. Dark print never counts, so a sum that was retyped on a page is still judged.
"""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from srmgap.frames.arrays import Pixels
from srmgap.frames.coverage import Box

_ENOUGH_SIDE = 600  # pixels: a picture with a multiple of this is sampled
_BAND = 0.17  # of the picture, along an edge, in which the whole stamp lies
_MOST_INSET = 0.17  # of the picture, from the stamp's end to the corner
_LEAST_HEIGHT, _MOST_HEIGHT = 6, 0.09  # of a figure: in pixels, and as a share of the short side
_LEAST_FIGURES, _LEAST_BLOTS = 5, 3  # as in 98 7 14
_SEGMENT_GAPS = (0, 1 / 130)  # of the short side: seven-segment figures must be joined up first
# In heights of a figure.
_MISALIGNMENT = 0.17  # of figures' tops, and of their feet: a seven-segment 1 is a little short
_WIDEST_BLOT = 4.0  # small figures run together
_PITCH = 0.65  # from one figure to the next
_WIDEST_GAP = 2.5  # between a date and a time, or over a figure that is lost in the scene
_LEAST_LENGTH = 4.0
_MOST_INK = 0.75  # of a row's box: windows and tiles are solid, and figures are strokes
_STROKE = 1 / 45  # of the short side: what is wider is part of the scene
_LEAST_GLOW = 150  # in the red, which orange, yellow, red and white inks all fill
_LEAST_CONTRAST = 40  # levels, from what lies beside a stroke, and from the ground around the row
_WHITE = 235
_PAGE_SHARE = 0.3  # of a picture in one exact colour, as in a screenshot, which no camera stamped
_MOST_STAMPS = 2  # a date, and a time or a camera's name: more rows than that are a text


def find_stamps(pixels: Pixels) -> list[Box]:
    """Along any edge, since a photo may have been turned upright since."""
    step = max(1, min(pixels.shape[:2]) // _ENOUGH_SIDE)
    sampled = pixels[::step, ::step]
    boxes = list(_along_top_and_bottom(sampled))
    boxes += [(y, x, v, u) for x, y, u, v in _along_top_and_bottom(sampled.swapaxes(0, 1))]
    if not boxes or len(boxes) > _MOST_STAMPS or _is_a_page(sampled):
        return []
    height, width = pixels.shape[:2]
    return [
        (x * step, y * step, min(u * step, width), min(v * step, height)) for x, y, u, v in boxes
    ]


def is_near_an_edge(box: Box, size: tuple[int, int]) -> bool:
    """Whether a box reaches the band along an edge, in which a stamp would lie."""
    return any(
        min(box[axis], side - box[axis + 2]) < _BAND * side for axis, side in enumerate(size)
    )


def _along_top_and_bottom(pixels: Pixels) -> Iterator[Box]:
    height, width = pixels.shape[:2]
    band, side = round(height * _BAND), min(height, width)
    bands = np.concatenate([pixels[:band], pixels[-band:]])
    rows = [
        row
        for ink in _inks(bands, side)
        for gap in _SEGMENT_GAPS
        for row in _rows_of_figures(ink, 1 + round(gap * side), side)
        if _is_written(bands, ink, row)
    ]
    for left, top, right, bottom in _merged(rows):
        if min(left, width - right) < _MOST_INSET * width and (top < band) == (bottom <= band):
            down = 0 if top < band else height - 2 * band
            yield left, top + down, right, bottom + down


def _inks(pixels: Any, side: int) -> Iterator[Pixels]:
    """Masks of strokes: lighter than the scene beside them, warmer than it, and plain white."""
    blue, green, red = cv2.split(pixels)
    glows = red >= _LEAST_GLOW
    reach = np.ones((1, max(5, round(side * _STROKE) | 1)), np.uint8)
    for levels in red, cv2.subtract(red, blue):
        ground = cv2.morphologyEx(levels, cv2.MORPH_OPEN, reach.T @ reach)
        yield (glows & (levels - ground > _LEAST_CONTRAST)).view(np.uint8)
    yield (cv2.min(cv2.min(blue, green), red) >= _WHITE).view(np.uint8)


def _rows_of_figures(ink: Pixels, bridge: int, side: int) -> Iterator[Box]:
    joined = cv2.dilate(ink, np.ones((bridge, bridge), np.uint8))
    blots = cv2.connectedComponentsWithStats(joined)[2][1:]
    widths, heights = blots[:, 2], blots[:, 3]
    is_figure = (heights >= _LEAST_HEIGHT + bridge) & (heights < _MOST_HEIGHT * side)
    blots = blots[is_figure & (widths < _WIDEST_BLOT * heights)]
    blots = blots[blots[:, 0].argsort()]
    tops, heights = blots[:, 1], blots[:, 3]
    apart = np.maximum(*(abs(edge - edge[:, None]) for edge in (tops, tops + heights)))
    is_aligned = apart <= np.maximum(_MISALIGNMENT * heights, 1)[:, None]
    rows = {row.tobytes(): row for row in is_aligned[is_aligned.sum(1) >= _LEAST_BLOTS]}
    for run in (run for members in rows.values() for run in _runs(blots[members].tolist())):
        left, right = run[0][0], max(x + width for x, _, width, *_ in run)
        top, bottom = min(blot[1] for blot in run), max(blot[1] + blot[3] for blot in run)
        figures = sum(max(1, round(blot[2] / (bottom - top) / _PITCH)) for blot in run)
        is_long = right - left >= _LEAST_LENGTH * (bottom - top)
        if is_long and len(run) >= _LEAST_BLOTS and figures >= _LEAST_FIGURES:
            yield left, top, right, bottom


def _is_written(pixels: Pixels, ink: Pixels, row: Box) -> bool:
    """The paper between dark letters makes light strokes too, but in the colour of the ground."""
    left, top, right, bottom = row
    is_ink = ink[top:bottom, left:right].view(bool)
    colour = np.median(pixels[top:bottom, left:right][is_ink], 0)
    around = pixels[max(2 * top - bottom, 0) : 2 * bottom - top, left:right].reshape(-1, 3)
    is_distinct = abs(colour - np.median(around, 0)).max() > _LEAST_CONTRAST
    return bool(is_distinct and is_ink.mean() < _MOST_INK)


def _runs(blots: list[list[int]]) -> Iterator[list[list[int]]]:
    """From left to right, split at wide gaps."""
    start = 0
    for at, (left, _, _, height, _) in enumerate(blots):
        if at and left - blots[at - 1][0] - blots[at - 1][2] > _WIDEST_GAP * height:
            yield blots[start:at]
            start = at
    yield blots[start:]


def _merged(boxes: list[Box]) -> list[Box]:
    """Each ink may find another part of one row."""
    merged: list[Box] = []
    for left, top, right, bottom in sorted(boxes):
        for at, (x, y, u, v) in enumerate(merged):
            if top < v and y < bottom and left - u < 2 * _WIDEST_GAP * (bottom - top):
                merged[at] = x, min(y, top), max(u, right), max(v, bottom)
                break
        else:
            merged.append((left, top, right, bottom))
    return merged


def _is_a_page(pixels: Pixels) -> bool:
    colours = pixels[::8, ::8].reshape(-1, 3) @ (1, 1 << 8, 1 << 16)
    return bool(np.unique(colours, return_counts=True)[1].max() > _PAGE_SHARE * len(colours))
