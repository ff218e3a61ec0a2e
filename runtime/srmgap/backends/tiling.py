"""Splitting a frame that is too large for a backend, with the same answer as in one piece."""

from collections.abc import Iterator

import numpy as np

from srmgap.backends.base import Backend
from srmgap.frames.arrays import Floats
from srmgap.frames.frame import Frame
from srmgap.geometry import CELL, HALO, cells

LEAST_TILE = 2 * HALO + 2 * CELL


def fits(backend: Backend, height: int, width: int) -> bool:
    within_sides = height <= backend.max_height and width <= backend.max_width
    return within_sides and height * width <= backend.max_pixels


def cell_logits(backend: Backend, frame: Frame, area: tuple[range, range] | None = None) -> Floats:
    """`area` is the rows and columns of cells that are wanted; the rest stay at minus infinity."""
    height, width = frame.height, frame.width
    if area is None and fits(backend, height, width):
        return np.asarray(backend.run([frame])[0])
    logits = np.full((cells(height), cells(width)), -np.inf, np.float32)
    rows, columns = area or map(range, logits.shape)
    for kept_columns, x in _spans(columns, width, backend.max_width):
        tallest = min(backend.max_height, backend.max_pixels // (x.stop - x.start))
        for kept_rows, y in _spans(rows, height, tallest):
            tile = backend.run([frame.crop(y, x)])[0]
            inside = tile[
                kept_rows.start - y.start // CELL :, kept_columns.start - x.start // CELL :
            ]
            target = logits[kept_rows, kept_columns]
            target[:] = inside[: len(target), : target.shape[1]]
    return logits


def _spans(wanted: range, length: int, most: int) -> Iterator[tuple[slice, slice]]:
    """Equal runs of cells, each with the pixels that decide it."""
    count = 1 if length <= most else -(-len(wanted) // ((most - 2 * HALO) // CELL))
    step = -(-len(wanted) // count)
    for start in range(wanted.start, wanted.stop, step):
        stop = min(start + step, wanted.stop)
        yield (
            slice(start, stop),
            slice(max(start * CELL - HALO, 0), min(stop * CELL + HALO, length)),
        )
