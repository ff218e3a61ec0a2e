"""`Detector.events` and `Detector.stream`: from sources to results, alarms and ends."""

import logging
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import islice, takewhile
from typing import Any, NamedTuple

from srmgap.errors import InputError, UsageError
from srmgap.feed import Feed
from srmgap.frames.frame import Frame
from srmgap.judging import Judge
from srmgap.sources import opening
from srmgap.sources.events import (
    BROKEN,
    STOPPED,
    WHOLE,
    Ended,
    Event,
    Failure,
    Link,
    PassedOver,
    SourceOptions,
    Status,
    VideoEnd,
)
from srmgap.system.parallel import in_order
from srmgap.verdict.alarm import AlarmEvent
from srmgap.verdict.result import Result

STATUS_SECONDS = 5.0
SMALL_PIXELS = 4_000_000  # beyond this the network keeps every thread busy, and memory counts
_log = logging.getLogger(__name__)
Outcome = Result | AlarmEvent | VideoEnd | Status | Failure | PassedOver
NewFeed = Callable[[str | None, bool], Feed]  # from a name, and whether it is live


class Judging(NamedTuple):
    """What a stream needs of a detector."""

    judge: Judge
    new_feed: NewFeed
    pictures_at_once: int


class Listeners(NamedTuple):
    on_error: Callable[[str, InputError], None] | None
    on_status: Callable[[Status], None] | None
    on_pass: Callable[[str, str], None] | None
    on_alarm: Callable[[AlarmEvent], None] | None
    on_end: Callable[[VideoEnd], None] | None


def results_among(
    events: Generator[Outcome, None, None], listeners: Listeners
) -> Generator[Result, None, None]:
    """Everything else goes to its listener."""
    unreported: list[str] = []
    with closing(events):
        for event in events:
            match event:
                case Result():
                    yield event
                case PassedOver():
                    (listeners.on_pass or _log_passed_over)(event.source, event.reason)
                case Failure() if listeners.on_error:
                    listeners.on_error(event.source, event.error)
                case Failure():
                    unreported.append(str(event.error))
                case Status() if listeners.on_status:
                    listeners.on_status(event)
                case AlarmEvent() if listeners.on_alarm:
                    listeners.on_alarm(event)
                case VideoEnd() if listeners.on_end:
                    listeners.on_end(event)
    if unreported:
        raise InputError("\n".join(unreported))


def outcomes(
    judging: Judging, source: Any, options: SourceOptions, stop: threading.Event
) -> Generator[Outcome, None, None]:
    if options.every < 1:
        raise UsageError(f"every must be 1 or more, got {options.every}")
    items, are_arrays = opening.listed(source)
    if are_arrays:
        yield from _of_arrays(judging.new_feed(None, True), items, options, stop)
        return
    network, videos = judging.judge.network, _Videos(judging.new_feed)
    spare = network.options.spare_threads if network.options.threads > 1 else None
    events = opening.events(items, options, network.stage, spare, videos.abandoned)

    def judge(event: Event) -> list[Outcome]:
        if isinstance(event, Frame) and event.is_picture:
            return [_of_picture(judging.judge, event)]
        return [event] if isinstance(event, (Failure, PassedOver)) else videos.take(event)

    wanted = takewhile(lambda _: not stop.is_set(), events)
    judged = in_order(judge, wanted, judging.pictures_at_once, _may_share)
    with closing(events), closing(judged):
        for group in judged:
            yield from group
            if stop.is_set():  # pictures that were begun ahead are dropped
                break
    yield from videos.stop_all()


def _may_share(event: Event) -> bool:
    """Whether this may be judged beside others. A video's events keep to the caller's thread."""
    if isinstance(event, Frame):
        return event.is_picture and event.height * event.width <= SMALL_PIXELS
    return isinstance(event, (Failure, PassedOver))


def _of_picture(judge: Judge, picture: Frame) -> Result | Failure:
    try:
        return judge.judge(picture)
    except (InputError, MemoryError) as error:
        return Failure.of(str(picture.origin.source), error)


def _of_arrays(
    feed: Feed, arrays: Iterator[Any], options: SourceOptions, stop: threading.Event
) -> Iterator[Outcome]:
    """On the caller's thread and never ahead, since an iterator may refill one buffer."""
    chosen = islice(islice(enumerate(arrays), 0, None, options.every), options.max_frames)
    gauge = _Gauge(None)
    for number, array in takewhile(lambda _: not stop.is_set(), chosen):
        result = feed.predict(array, options.format, options.width, options.colour, frame=number)
        yield from (result, *result.alarms, *gauge.count())
        if stop.is_set():
            break
    yield feed.end(STOPPED if stop.is_set() or gauge.frames == options.max_frames else WHOLE)


class _Videos:
    """Hands each event of a video to its feed, from the first frame until its source ends."""

    def __init__(self, new_feed: NewFeed) -> None:
        self.abandoned: set[str | None] = set()  # sources whose further frames are not wanted
        self._new_feed = new_feed
        self._feeds: dict[str | None, dict[int | None, Feed]] = {}  # by source, then by track
        self._gauges: dict[str | None, _Gauge] = {}

    def take(self, event: Frame | Link | Ended) -> list[Outcome]:
        source = event.origin.source if isinstance(event, Frame) else event.source
        if isinstance(event, Ended):
            self.abandoned.discard(source)
            return self._end(source, event.ending, event.problem)
        if source in self.abandoned:
            return []
        if source not in self._gauges:
            self._gauges[source] = _Gauge(source)
        return self._judge(event) if isinstance(event, Frame) else self._note(event)

    def stop_all(self) -> Iterator[Outcome]:
        for source in list(self._feeds):
            yield from self._end(source, STOPPED, None)

    def _judge(self, frame: Frame) -> list[Outcome]:
        source = frame.origin.source
        try:
            result = self._feed(source, frame.origin.track, frame.origin.is_live).judge(frame)
        except (InputError, MemoryError) as error:
            self.abandoned.add(source)  # every further frame would fail in the same way
            failure = Failure.of(str(source), error)
            return [failure, *self._end(source, BROKEN, failure.reason)]
        return [result, *result.alarms, *self._gauges[source].count()]

    def _note(self, link: Link) -> list[Outcome]:
        gauge, lost = self._gauges[link.source], None
        if link.problem:
            lost = self._feed(link.source, None, True).missing(link.problem)
        elif not gauge.frames:
            # A URL that was slow to answer may yet turn out to be a picture or a recording.
            feed = self._feeds.get(link.source, {}).get(None)
            if feed and not feed.alarm.active:
                del self._feeds[link.source]
        return [*gauge.note(link), *([lost] if lost else [])]

    def _feed(self, source: str | None, track: int | None, is_live: bool) -> Feed:
        feeds = self._feeds.setdefault(source, {})
        if track not in feeds:
            feeds[track] = self._new_feed(source, is_live)
        return feeds[track]

    def _end(self, source: str | None, ending: str, problem: str | None) -> list[Outcome]:
        self._gauges.pop(source, None)
        return [feed.end(ending, problem) for feed in self._feeds.pop(source, {}).values()]


class _Gauge:
    """Gives a source a status every few seconds, and at once when its link goes down or up."""

    def __init__(self, source: str | None) -> None:
        self.frames = self._frames_before = 0
        self._link = Link(source, None, 0, 0)
        self._since = time.monotonic()

    def count(self) -> list[Status]:
        self.frames += 1
        return self.note(self._link)

    def note(self, link: Link) -> list[Status]:
        has_changed = (self._link.problem is None) != (link.problem is None)
        self._link, elapsed = link, time.monotonic() - self._since
        if elapsed < STATUS_SECONDS and not has_changed:
            return []
        fps = round((self.frames - self._frames_before) / max(elapsed, 1e-3), 2)
        self._since, self._frames_before = self._since + elapsed, self.frames
        state = "reconnecting" if link.problem else "running"
        return [
            Status(
                link.source, state, link.problem, fps, self.frames, link.dropped, link.reconnects
            )
        ]


def _log_passed_over(source: str, reason: str) -> None:
    _log.warning("%s: passed over: %s", source, reason)
