"""Telling when a frame shows nothing that could be judged. It gives a reason, and no score."""

from functools import cached_property

import numpy as np

from srmgap.frames import formats
from srmgap.frames.arrays import Pixels
from srmgap.frames.coverage import Covered
from srmgap.frames.frame import Frame
from srmgap.geometry import CELL

BLANK, SATURATED, BLURRED, FROZEN = "blank", "saturated", "blurred", "frozen"
_FEW_ROWS, _MANY_ROWS = 24, 720
_COLUMNS = 480  # blur is judged against the picture's width, not its pixels
# One line of burnt-in text makes no picture. Three lines do, and so does a strip of landscape.
_LEAST_BANDS, _LEAST_SHARE = 3, 0.07
_PLAIN_CONTRAST = 48  # gray levels along a row
_FULL_RANGE = ((np.arange(256) - 16) * 255 / 219).clip(0, 255).round().astype(np.uint8)


class Look:
    """A few rows of a frame clear most frames. Before one is called blind, many rows are read."""

    def __init__(self, frame: Frame, covered: Covered | None) -> None:
        self._frame, self._covered = frame.to_keep(), covered
        self._many_rows = None
        if frame.is_borrowed:  # it will be gone by the time that the reason is asked for
            self.rows = _sample(frame, covered, _FEW_ROWS)
            contrasty = np.count_nonzero(np.ptp(self.rows, axis=1) > _PLAIN_CONTRAST)
            if contrasty < _FEW_ROWS // 2:
                self._many_rows = _sample(frame, covered, _MANY_ROWS)

    @cached_property
    def rows(self) -> Pixels:
        assert self._frame is not None
        return _sample(self._frame, self._covered, _FEW_ROWS)

    def reason(self) -> str | None:
        """Why the frame cannot be judged, or None if it can."""
        if (found := _reason(self.rows)) is None:
            return None
        if self._frame:
            return _reason(_sample(self._frame, self._covered, _MANY_ROWS))
        return found if self._many_rows is None else _reason(self._many_rows)


def _sample(frame: Frame, covered: Covered | None, count: int) -> Pixels:
    """The brightness along about `count` rows. Ignored pixels repeat the last counted one."""
    height, width = frame.height, frame.width
    rows, columns = covered.area if covered else (range(height), range(width))
    top, bottom = rows.start * CELL, min(rows.stop * CELL, height)
    left, right = columns.start * CELL, min(columns.stop * CELL, width)
    down, across = max(1, (bottom - top) // count), max(1, (right - left) // _COLUMNS)
    y, x = slice(top + down // 2, bottom, down), slice(left, right, across)
    levels = formats.brightness(frame.planes, frame.format, y, x)
    if frame.format in formats.YUV_FORMATS and not frame.colour.endswith("full"):
        levels = _FULL_RANGE.take(levels)
    if covered is None:
        return levels
    counted = covered.cells[np.ix_(np.r_[y] // CELL, np.r_[x] // CELL)]
    index = np.where(counted, np.arange(counted.shape[1]), counted.argmax(1)[:, None])
    filled = np.take_along_axis(levels, np.maximum.accumulate(index, 1), 1)
    return filled[counted.any(1)] if counted.any() else levels


def _reason(rows: Pixels) -> str | None:
    is_white = np.count_nonzero(rows >= 250) > 0.7 * rows.size
    # A page is mostly white too, but its ink is dark, and a dazzled camera sees nothing dark.
    if is_white and not _is_enough(rows.min(1) < 150):
        return SATURATED
    if rows.shape[1] <= 16:
        return None
    sums = rows.cumsum(1, np.int32)
    fine, coarse = _steps(sums, 2), _steps(sums, 8).max(1) / 8
    # Sensor noise makes steps in every row, but only small ones.
    noise = min(float(fine.sum(1).min()) / fine.shape[1] * 2.5, 25)
    steepest = fine.max(1) / 2 - noise
    # Among many rows, noise alone puts a few just over the limit.
    least_step = 3 if len(rows) < 2 * _FEW_ROWS else 3 + noise / 2
    if _is_enough(steepest > np.maximum(0.4 * coarse, least_step)):
        return None
    return BLURRED if _is_enough(coarse > 4 + noise / 2) else BLANK


def _is_enough(has_detail: np.ndarray) -> bool:
    """Whether the rows with detail make a picture."""
    count = np.count_nonzero(has_detail)
    if len(has_detail) < 2 * _FEW_ROWS:
        return bool(count >= _LEAST_BANDS)
    thick = has_detail[2:] & has_detail[1:-1] & has_detail[:-2]
    bands = np.count_nonzero(thick[1:] & ~thick[:-1])
    return bool(bands >= _LEAST_BANDS or count >= _LEAST_SHARE * len(has_detail))


def _steps(sums: np.ndarray, reach: int) -> np.ndarray:
    """How much the next `reach` pixels differ from the last, at each place."""
    runs = sums[:, reach:] - sums[:, :-reach]
    return np.asarray(np.abs(runs[:, reach:] - runs[:, :-reach]))
