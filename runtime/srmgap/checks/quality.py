"""Telling when a frame shows nothing that could be judged. It gives a reason, and no score."""

from functools import cached_property

import numpy as np

from srmgap.frames import formats
from srmgap.frames.arrays import Pixels
from srmgap.frames.coverage import Covered
from srmgap.frames.frame import Frame
from srmgap.routines import blindness
from srmgap.routines.blindness import FEW_ROWS, MANY_ROWS
from srmgap.routines.cells import Window, to_pixels

BLANK, SATURATED, BLURRED, FROZEN = "blank", "saturated", "blurred", "frozen"
_REASONS = {blindness.BLANK: BLANK, blindness.SATURATED: SATURATED, blindness.BLURRED: BLURRED}
_PLAIN_CONTRAST = 48  # gray levels along a row


class Look:
    """A few rows of a frame clear most frames. Before one is called blind, many rows are read."""

    def __init__(self, frame: Frame, covered: Covered | None) -> None:
        self._frame, self._covered = frame.to_keep(), covered
        self._many_rows = None
        if frame.is_borrowed:  # it will be gone by the time that the reason is asked for
            self.rows = _sample(frame, covered, FEW_ROWS)
            contrasty = np.count_nonzero(np.ptp(self.rows, axis=1) > _PLAIN_CONTRAST)
            if contrasty < FEW_ROWS // 2:
                self._many_rows = _sample(frame, covered, MANY_ROWS)

    @cached_property
    def rows(self) -> Pixels:
        assert self._frame is not None
        return _sample(self._frame, self._covered, FEW_ROWS)

    def reason(self) -> str | None:
        """Why the frame cannot be judged, or None if it can."""
        if (found := _reason(self.rows)) is None:
            return None
        if self._frame:
            return _reason(_sample(self._frame, self._covered, MANY_ROWS))
        return found if self._many_rows is None else _reason(self._many_rows)


def _sample(frame: Frame, covered: Covered | None, count: int) -> Pixels:
    """The brightness along about `count` rows. Ignored pixels repeat the last counted one."""
    area, sample = Window(0, 0, frame.width, frame.height), blindness.Sample()
    if covered:
        rows, columns = covered.area
        area = Window(columns.start, rows.start, columns.stop, rows.stop)
        to_pixels(area, frame.width, frame.height)
    blindness.place_sample(area, count, sample)
    y, x = slice(sample.top, area.bottom, sample.down), slice(area.left, area.right, sample.across)
    levels = formats.brightness(frame.planes, frame.format, y, x)
    if frame.format in formats.YUV_FORMATS and not frame.colour.endswith("full"):
        blindness.to_full_range(levels, levels.size)
    if covered is None:
        return levels
    counted = covered.cells.view(np.uint8)
    return levels[: blindness.drop_ignored(levels, sample, counted, counted.shape[1])]


def _reason(rows: Pixels) -> str | None:
    return _REASONS.get(blindness.blindness(rows, rows.shape[1], len(rows)))
