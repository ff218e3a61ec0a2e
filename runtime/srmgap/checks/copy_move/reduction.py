"""Making a picture smaller, each new pixel the mean of the area that it covers."""

import functools
import math

import numpy as np

from srmgap.checks.kernels.library import run
from srmgap.frames.arrays import Floats, Pixels


def reduced(pixels: Pixels, zoom: float) -> Pixels:
    """As OpenCV's INTER_AREA gives it, several times faster. The result is contiguous."""
    pixels = np.ascontiguousarray(pixels)
    if zoom <= 1:
        return pixels
    height, width = pixels.shape[:2]
    rows, columns = math.ceil(height / zoom), math.ceil(width / zoom)
    row, small = np.zeros(3 * width + 1, np.float32), np.empty((rows, columns, 3), np.uint8)
    down, across = _spans(height, rows), _spans(width, columns)
    run("reduce_picture", pixels, width, *down, *across, row, small, rows, columns)
    return small


@functools.lru_cache(maxsize=8)
def _spans(length: int, count: int) -> tuple[np.ndarray, Floats, int]:
    """For each new pixel, the first old one and the weights from there; and how many those are."""
    edges = np.arange(count + 1) * length / count
    taps = int((np.ceil(edges[1:]) - np.floor(edges[:-1])).max())
    firsts = np.minimum(edges[:-1].astype(np.int32), length - taps)
    cuts = (firsts[:, None] + np.arange(taps + 1)).clip(edges[:-1, None], edges[1:, None])
    return firsts, (np.diff(cuts) * count / length).astype(np.float32), taps
