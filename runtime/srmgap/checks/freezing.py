"""Telling a stuck picture from a still scene.

A live sensor's noise never repeats. An encoder hides that: between key frames it repeats a still
scene exactly, and only the next key frame, which is coded afresh, shows the noise again. So a
picture is stuck when a key frame brings nothing new.
"""

import numpy as np

from srmgap.frames.arrays import Pixels

FROZEN_SECONDS = 5.0  # without a change, and across a key frame
# Where the key frames are not known, a scene may be waiting for one: cameras allow 10 s.
UNKNOWN_CODING_SECONDS = 12.0
_CLOCK_SHARE = 0.02  # of the pixels may change in a stuck picture, as a clock in a corner does
_THAW_SHARE = 0.1  # it takes more to thaw than to freeze, or the alarm would come and go
# Gray levels. A live scene's key frame moves a fifth of its pixels by more than rounding. Between
# key frames, an encoder with bits to spare polishes a stuck picture, but only slightly.
_ROUNDING, _POLISH = 1, 12
_REPEAT_SECONDS = 4.0  # within which polishing stops, and a frame comes again exactly


class FreezeWatch:
    """For one video."""

    def __init__(self) -> None:
        self._last: Pixels = np.empty(0, np.uint8)
        self._key = self._last  # the last key frame, or the last change if that came later
        self._since = self._repeated_at = 0.0
        self._has_key = self._is_frozen = False

    def is_frozen(self, rows: Pixels, seconds: float, is_key: bool | None) -> bool:
        """`rows` are a sample of the next frame's brightness."""
        if rows.shape != self._last.shape or self._has_changed(rows, seconds, is_key):
            self._key, self._has_key = rows, False
            self._since = self._repeated_at = seconds
        elif is_key:
            self._key, self._has_key = rows, True
        self._last, lasted = rows, seconds - self._since
        if is_key is None:
            self._is_frozen = lasted >= UNKNOWN_CODING_SECONDS
        else:
            self._is_frozen = lasted >= FROZEN_SECONDS and self._has_key
        return self._is_frozen

    def _has_changed(self, rows: Pixels, seconds: float, is_key: bool | None) -> bool:
        if is_key is None:
            return _moved(rows, self._key) > _CLOCK_SHARE
        if _moved(rows, self._last) <= _CLOCK_SHARE:
            self._repeated_at = seconds
        if seconds - self._repeated_at > _REPEAT_SECONDS:
            return True
        if not is_key:
            return _moved(rows, self._key, _POLISH) > _CLOCK_SHARE
        news = min(_moved(rows, earlier, _ROUNDING) for earlier in (self._key, self._last))
        return news > (_THAW_SHARE if self._is_frozen else _CLOCK_SHARE)


def _moved(rows: Pixels, earlier: Pixels, levels: int = 0) -> float:
    """The share of the pixels that differ by more than this many gray levels."""
    apart = np.maximum(rows, earlier) - np.minimum(rows, earlier)
    return int(np.count_nonzero(apart > levels)) / apart.size
