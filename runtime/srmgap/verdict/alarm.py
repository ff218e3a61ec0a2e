"""Turning verdicts on frames into events that are worth acting on."""

from collections import deque
from dataclasses import dataclass

from srmgap.errors import UsageError
from srmgap.verdict.result import Result


@dataclass(frozen=True)
class AlarmEvent:
    """The start or end of an alarm, with the frame that decided it."""

    event: str  # "alarm_start" or "alarm_end"
    source: str | None
    frame: int | None
    time: float | None
    score: float


class Alarm:
    """Debounces the verdicts on one source's frames, so that a stray hit wakes nobody.

    Args:
        hits: The alarm starts when this many of the last `window` frames are tampered.
        window: How many frames are remembered.
        clear: It ends after this many clean frames in a row. An inconclusive one is not clean.
    """

    def __init__(self, hits: int = 5, window: int = 8, clear: int = 15) -> None:
        if not 1 <= hits <= window or clear < 1:
            raise UsageError("an alarm needs 1 <= hits <= window, and clear >= 1")
        self.active = False
        self._hits, self._clear = hits, clear
        self._recent: deque[bool] = deque(maxlen=window)
        self._clean_run = 0

    def update(self, result: Result) -> AlarmEvent | None:
        """Take the next frame's result. Gives an event if the alarm started or ended."""
        hit = result.tampered
        self._recent.append(hit)
        self._clean_run = 0 if hit or result.inconclusive else self._clean_run + 1
        if self.active and self._clean_run >= self._clear:
            self._recent.clear()
        elif self.active or sum(self._recent) < self._hits:
            return None
        self.active = not self.active
        name = "alarm_start" if self.active else "alarm_end"
        return AlarmEvent(name, result.source, result.frame, result.time, result.score)
