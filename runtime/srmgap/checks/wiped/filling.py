"""Whether a box holds just what its own edges would fill it with."""

from collections.abc import Iterator

import cv2
import numpy as np

from srmgap.checks.wiped.edges import LEAST_SIDE
from srmgap.frames.arrays import Floats

_REFINED, _MOST_MOVES = 3, 10
_MOVES = np.concatenate([
    np.eye(4, dtype=int) * way * pixels for pixels in (0, 1, 2, 4, 8, 16, 32) for way in (1, -1)
])  # fmt: skip
_POINTS = 14  # along each side, at which the box is compared with the fill
_NOISE = 0.5  # gray levels of roughness that an encoder adds to anything
_ERROR_COST = 0.15  # for each gray level between the box and the fill
_FULL_SIDE = 40  # pixels. Chance fits a narrower box more easily, so that counts for less
# The logarithm of how much roughness the fill must explain: in all, and in the weaker direction,
# since a curtain or a blind fits in one. Both are about twice what genuine footage reaches.
_ENOUGH, _ENOUGH_EACH_WAY = 1.1, 0.15


def best_fits(gray: Floats, boxes: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """The best few boxes, each moved to where it fits best. A fit of 1 is just enough."""
    if not len(boxes):
        return
    smooth = np.asarray(cv2.blur(gray, (3, 3)), np.float32)
    corner = np.subtract(gray.shape[::-1] * 2, 1)
    for box in boxes[np.argsort(-_explained(gray, smooth, boxes)[0])[:_REFINED]]:
        for _ in range(_MOST_MOVES):
            near = (box + _MOVES).clip(0, corner)
            near = near[(near[:, 2:] - near[:, :2]).min(1) >= LEAST_SIDE]
            in_all, each_way = _explained(gray, smooth, near)
            best = int(in_all.argmax())
            box = near[best]
            if best == 0:
                break
        yield box, float(min(in_all[best] / _ENOUGH, each_way[best] / _ENOUGH_EACH_WAY))


def _explained(gray: Floats, smooth: Floats, boxes: np.ndarray) -> tuple[Floats, Floats]:
    """For each box, how well the fill explains it: in all, and in the weaker direction."""
    left, top, right, bottom = boxes.T[:, :, None, None]
    width, height, shares = right - left, bottom - top, (np.arange(_POINTS) + 0.5) / _POINTS
    columns, rows = (
        (left + width * shares).astype(int),
        (top + height * shares[:, None]).astype(int),
    )
    x, y = (columns - left) / width, (rows - top) / height
    across = smooth[rows, left] * (1 - x) + smooth[rows, right] * x
    down = smooth[top, columns] * (1 - y) + smooth[bottom, columns] * y
    # The nearer a pixel is to the top or bottom, the less the two sides count, and the reverse.
    of_across, of_down = y * (1 - y) * height + 1e-3, x * (1 - x) * width + 1e-3
    seen = gray[rows, columns]
    error = seen - (across * of_across + down * of_down) / (of_across + of_down)
    upright, level = (np.log(_roughness(seen, axis) / _roughness(error, axis)) for axis in (1, 2))
    in_all = upright + level - _ERROR_COST * np.abs(error).mean((1, 2))
    size = np.minimum(np.minimum(width, height).ravel() / _FULL_SIDE, 1)
    return in_all * size, np.minimum(upright, level)


def _roughness(levels: Floats, axis: int) -> Floats:
    return np.asarray(np.abs(np.diff(levels, 2, axis)).mean((1, 2)) + _NOISE)
