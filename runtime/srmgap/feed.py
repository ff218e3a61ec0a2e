"""One camera or video, frame after frame. All that depends on its earlier frames is kept here."""

import time as clock
from collections.abc import Sequence
from functools import partial
from typing import Any

from srmgap.buffers import Buffers
from srmgap.checks import registry
from srmgap.checks.base import Findings
from srmgap.checks.freezing import FreezeWatch
from srmgap.checks.over_time import Aside, AsideFinder, CheckOverTime, Moment
from srmgap.checks.sampling import Background, Sampler
from srmgap.errors import UsageError, naming_what_is_missing
from srmgap.frames.formats import DEFAULT_COLOUR
from srmgap.frames.frame import DAMAGED, Frame, Origin
from srmgap.judging import Judge, asides_in, timed
from srmgap.sources.events import BROKEN, WHOLE, VideoEnd
from srmgap.verdict.alarm import LOST, START, Alarm, AlarmEvent, VideoClock
from srmgap.verdict.result import Result


class Feed:
    """Judges one camera's frames in order. Get one from `Detector.feed`, for each camera.

    It numbers and times the frames, runs the checks over time, notices a frozen picture, and
    raises the alarms. The slower checks run on about one frame a second: on a live feed in the
    background, so that no frame waits for them.

    Attributes:
        alarm: It gives each result its `alarms`. Replace it to debounce in another way.
    """

    def __init__(
        self, judge: Judge, buffers: Buffers, source: str | None, background: Background | None
    ) -> None:
        self.alarm = Alarm()
        self._judge, self._buffers = judge, buffers
        self._past: _Past | None = _Past(judge, background)
        self._freeze = FreezeWatch()
        self._last = Origin(source)
        self._judged = 0
        self._began: float | None = None
        self._problem: str | None = None  # why no frames come just now

    @naming_what_is_missing("judging this frame")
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
        if frame is None:
            frame = 0 if self._last.frame is None else self._last.frame + 1
        origin = Origin(
            self._last.source,
            frame=frame,
            time=now - self._began if time is None else time,
            captured=clock.time(),
            flaw=DAMAGED if damaged else None,
        )
        taken = self._buffers.frame_of(image, format, width, colour)
        taken.origin, taken.is_picture = origin, False
        return self.judge(taken)

    def judge(self, frame: Frame) -> Result:
        """Judge a frame whose origin already has its number and time."""
        if self._past is None:
            raise UsageError("this feed has ended; get another from Detector.feed")
        self._past.advance(frame)
        result = self._judge.judge(frame, self._past)
        self._last, self._judged, self._problem = frame.origin, self._judged + 1, None
        if result.look and not frame.origin.flaw:
            rows, is_key = result.look.rows, frame.origin.is_key
            result.is_frozen = self._freeze.is_frozen(rows, self._past.seconds, is_key)
        result.left_out = self._past.left_out
        result.alarms = tuple(self.alarm.events(result))
        result.alarmed = self.alarm.causes
        return result

    def missing(self, problem: str = "no frame") -> AlarmEvent | None:
        """Call it whenever a read fails. After 5 s of that it gives the alarm for a lost feed."""
        self._problem, last = problem, self._last
        if not self.alarm.becomes_lost():
            return None
        return AlarmEvent(
            START, last.source, last.frame, last.time, 0.0, LOST, last.track,
            model=self._judge.model.sha256, problem=problem,
        )  # fmt: skip

    def end(self, ending: str = WHOLE, problem: str | None = None) -> VideoEnd:
        """Say how much was judged, and let go of the past. A feed that is down ends as broken."""
        if self._past:
            self._past.close()
        self._past, last, problem = None, self._last, problem or self._problem
        return VideoEnd(
            last.source, last.track, last.sha256, BROKEN if problem else ending, problem,
            self._judged, last.time or 0.0,
        )  # fmt: skip


class _Past:
    """The checks that remember earlier frames, and the sampling of the slower ones."""

    def __init__(self, judge: Judge, background: Background | None) -> None:
        self.seconds = 0.0
        self._judge, self._clock = judge, VideoClock()
        sampled, self.left_out = judge.to_sample()
        examine, is_hit = partial(judge.examine, sampled), judge.for_frames.is_hit
        self._sampler = Sampler(examine, is_hit, background) if sampled else None
        self._size = 0, 0
        self._checks: list[CheckOverTime] = []
        self._finders: list[AsideFinder] = []
        self._asides: Sequence[Aside] = ()

    def advance(self, frame: Frame) -> None:
        self.seconds = self._clock.advance(frame.origin.time)
        if self._size != (frame.width, frame.height):
            self._size, self._asides = (frame.width, frame.height), ()
            self._checks = self._judge.new(registry.CHECKS_OVER_TIME)
            self._finders = self._judge.new(registry.ASIDE_FINDERS)

    def asides(self, moment: Moment) -> Sequence[Aside]:
        if not moment.frame.origin.flaw:
            self._asides = asides_in(moment, self._finders)
        return self._asides

    def findings(self, moment: Moment) -> Findings:
        frame, sampler = moment.frame, self._sampler
        sampled = sampler.findings(frame, moment.covered, self.seconds) if sampler else {}
        if frame.origin.flaw:
            return sampled
        return sampled | {check.name: timed(check, check.follow, moment) for check in self._checks}

    def close(self) -> None:
        if self._sampler:
            self._sampler.close()
