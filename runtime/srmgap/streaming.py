"""`Detector.stream`: from sources to results."""

import logging
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import islice, takewhile
from typing import Any, NamedTuple

from srmgap.backends.base import Options
from srmgap.errors import InputError, UsageError
from srmgap.feed import Feed
from srmgap.frames.frame import Frame
from srmgap.frames.lanes import ForEachVideo
from srmgap.sources import opening
from srmgap.sources.events import Event, Failure, Link, PassedOver, SourceOptions, Status
from srmgap.system.parallel import in_order
from srmgap.verdict.result import Result

STATUS_SECONDS = 5.0
SMALL_PIXELS = 4_000_000  # beyond this the network keeps every thread busy, and memory counts
_log = logging.getLogger(__name__)
Outcome = Result | Failure | PassedOver | Link


class Judging(NamedTuple):
    """What a stream needs of a detector."""

    judge: Callable[[Frame], Result]
    new_feed: Callable[[str | None, bool], Feed]
    stage: Callable[[Frame], Frame]
    options: Options
    pictures_at_once: int


class Listeners(NamedTuple):
    on_error: Callable[[str, InputError], None] | None
    on_status: Callable[[Status], None] | None
    on_pass: Callable[[str, str], None] | None


def stream(
    judging: Judging,
    source: Any,
    options: SourceOptions,
    listeners: Listeners,
    stop: threading.Event,
) -> Generator[Result, None, None]:
    if options.every < 1:
        raise UsageError(f"every must be 1 or more, got {options.every}")
    unreported: list[str] = []
    meter = _Meter()
    with closing(_outcomes(judging, source, options, stop)) as outcomes:
        for outcome in outcomes:
            if isinstance(outcome, PassedOver):
                (listeners.on_pass or _log_passed_over)(outcome.source, outcome.reason)
            elif isinstance(outcome, Failure):
                if listeners.on_error:
                    listeners.on_error(outcome.source, outcome.error)
                else:
                    unreported.append(str(outcome.error))
            else:
                if isinstance(outcome, Result):
                    yield outcome
                if listeners.on_status and (status := meter.note(outcome)):
                    listeners.on_status(status)
            if stop.is_set():  # pictures that were begun ahead are dropped
                break
    if unreported:
        raise InputError("\n".join(unreported))


def _is_small_picture(event: Event) -> bool:
    """Whether this may be judged beside others."""
    if not isinstance(event, Frame):
        return not isinstance(event, Link)  # which must not wait in a queue
    return event.is_picture and event.height * event.width <= SMALL_PIXELS


def _outcomes(
    judging: Judging, source: Any, options: SourceOptions, stop: threading.Event
) -> Generator[Outcome, None, None]:
    items, are_arrays = opening.listed(source)
    if are_arrays:
        yield from _judge_arrays(judging.new_feed(None, True), items, options, stop)
        return
    spare = judging.options.spare_threads if judging.options.threads > 1 else None
    abandoned: set[str | None] = set()
    events = opening.events(items, options, judging.stage, spare, abandoned)
    wanted = takewhile(lambda _: not stop.is_set(), events)
    judge = _Judge(judging, abandoned)
    outcomes = in_order(judge, wanted, judging.pictures_at_once, _is_small_picture)
    with closing(events), closing(outcomes):
        yield from filter(None, outcomes)


def _judge_arrays(
    feed: Feed, arrays: Iterator[Any], options: SourceOptions, stop: threading.Event
) -> Iterator[Result]:
    """On the caller's thread and never ahead, since an iterator may refill one buffer."""
    chosen = islice(islice(enumerate(arrays), 0, None, options.every), options.max_frames)
    for number, array in takewhile(lambda _: not stop.is_set(), chosen):
        yield feed.predict(array, options.format, options.width, options.colour, frame=number)


class _Judge:
    """Sends pictures straight to the detector, and each video's frames through its own feed."""

    def __init__(self, judging: Judging, abandoned: set[str | None]) -> None:
        self._judging, self._abandoned = judging, abandoned
        self._feeds = ForEachVideo(lambda origin: judging.new_feed(origin.source, origin.is_live))

    def __call__(self, event: Event) -> Outcome | None:
        if not isinstance(event, Frame):
            return event
        source = event.origin.source
        try:
            if event.is_picture:
                return self._judging.judge(event)
            return None if source in self._abandoned else self._feeds.of(event.origin).judge(event)
        except (InputError, MemoryError) as error:
            if not event.is_picture:  # every further frame would fail in the same way
                self._abandoned.add(source)
            return Failure.of(str(source), error)


class _Meter:
    """Gives each video a status every few seconds, and at once when its link goes down or up."""

    def __init__(self) -> None:
        self._gauges: dict[str | None, _Gauge] = {}  # by lane

    def note(self, outcome: Result | Link) -> Status | None:
        if isinstance(outcome, Result) and outcome.frame is None:
            return None
        key = outcome.source if isinstance(outcome, Link) else outcome.origin.lane
        if key not in self._gauges or self._gauges[key].link.source != outcome.source:
            self._gauges[key] = _Gauge(outcome.source)
        return self._gauges[key].note(outcome)


class _Gauge:
    def __init__(self, source: str | None) -> None:
        self.link = Link(source, None, 0, 0)
        self._frames = self._frames_before = 0
        self._since = time.monotonic()

    def note(self, outcome: Result | Link) -> Status | None:
        was_up = self.link.problem is None
        if isinstance(outcome, Link):
            self.link = outcome
        else:
            self._frames += 1
        link, elapsed = self.link, time.monotonic() - self._since
        if elapsed < STATUS_SECONDS and was_up == (link.problem is None):
            return None
        fps = round((self._frames - self._frames_before) / max(elapsed, 1e-3), 2)
        self._since, self._frames_before = self._since + elapsed, self._frames
        state = "reconnecting" if link.problem else "running"
        return Status(
            link.source, state, link.problem, fps, self._frames, link.dropped, link.reconnects
        )


def _log_passed_over(source: str, reason: str) -> None:
    _log.warning("%s: passed over: %s", source, reason)
