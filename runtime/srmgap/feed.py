"""One camera or video, frame after frame."""

import time as clock
from collections.abc import Callable
from typing import Any

from srmgap.checks.quality import FreezeWatch
from srmgap.frames.formats import DEFAULT_COLOUR
from srmgap.frames.frame import DAMAGED, Frame, Origin
from srmgap.verdict.result import Result

FrameOf = Callable[[Any, str | None, int | None, str], Frame]


class Feed:
    """Judges one camera's frames in order. Get one from `Detector.feed`, for each camera.

    It numbers and times the frames, notices a frozen picture, and runs the slower checks on about
    one frame a second. On a live feed they run in the background, and no frame waits for them.
    """

    def __init__(
        self, judge: Callable[[Frame], Result], frame_of: FrameOf, source: str | None, live: bool
    ) -> None:
        self._judge, self._frame_of, self._source = judge, frame_of, source
        self._freeze = FreezeWatch() if live else None
        self._next_number = 0
        self._began: float | None = None

    def predict(
        self,
        image: Any,
        format: str | None = None,
        width: int | None = None,
        colour: str = DEFAULT_COLOUR,
        *,
        frame: int | None = None,
        time: float | None = None,
        damaged: bool = False,
    ) -> Result:
        """Judge the next frame.

        Args:
            image, format, width, colour: An array and its layout, as for `Detector.predict`.
            frame: Its number. The default is one more than the last.
            time: Its seconds into the video. The default is by the clock, from the first frame.
            damaged: Whether its decoder reported errors. Its verdict is then inconclusive.
        """
        now = clock.monotonic()
        self._began = now if self._began is None else self._began
        number = self._next_number if frame is None else frame
        self._next_number = number + 1
        seconds = now - self._began if time is None else time
        origin = Origin(
            self._source,
            frame=number,
            time=seconds,
            captured=clock.time(),
            flaw=DAMAGED if damaged else None,
        )
        taken = self._frame_of(image, format, width, colour)
        taken.origin, taken.is_picture = origin, False
        return self.judge(taken)

    def judge(self, frame: Frame) -> Result:
        """Judge a frame whose origin already has its number and time."""
        result = self._judge(frame)
        if self._freeze and result.look:
            result.is_frozen = self._freeze.is_frozen(result.look, frame.origin.time or 0)
        return result
