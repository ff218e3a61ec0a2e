"""`Detector.events` and `Detector.stream`: from sources to results, alarms and ends."""

import logging
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import islice, takewhile
from typing import Any, NamedTuple

from srmgap.errors import InputError, UsageError, naming_what_is_missing
from srmgap.feed import Feed
from srmgap.feeds import Feeds, Gauge, NewFeed, VideoOutcome
from srmgap.frames.frame import Frame
from srmgap.judging import Judge
from srmgap.sources.events import (
    STOPPED,
    WHOLE,
    Event,
    Failure,
    Link,
    PassedOver,
    SourceOptions,
    Status,
    VideoEnd,
)
from srmgap.sources.listing import listed
from srmgap.system.parallel import in_order
from srmgap.verdict.alarm import AlarmEvent
from srmgap.verdict.result import Result

SMALL_PIXELS = 4_000_000  # a decoded picture beyond this is judged alone, since memory counts
SHARED_PIXELS = 13_000_000  # and a picture file beyond this, which is a phone's photo
_log = logging.getLogger(__name__)
Outcome = VideoOutcome | PassedOver


class Judging(NamedTuple):
    """What a stream needs of a detector."""

    judge: Judge
    new_feed: NewFeed
    pictures_at_once: int  # on threads
    processes: int  # that may judge picture files, or 0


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
    with naming_what_is_missing("reading this source"):
        items, are_arrays = listed(source)
        if are_arrays:
            yield from _of_arrays(judging.new_feed(None, True), items, options, stop)
        else:
            # A count of verdicts can be kept only where the files are read.
            yield from _of_sources(judging, items, options, stop, not options.max_frames)


def _of_sources(
    judging: Judging,
    sources: Iterator[Any],
    options: SourceOptions,
    stop: threading.Event,
    shares_files: bool,
) -> Iterator[Outcome]:
    from srmgap.folders import FileJudge, judge_picture  # with the decoders, which arrays spare
    from srmgap.sources import opening
    from srmgap.sources.unread import Unread

    network, feeds = judging.judge.network, Feeds(judging.new_feed)
    at_once = max(judging.pictures_at_once, judging.processes if shares_files else 0)
    most_unread = SHARED_PIXELS if shares_files and at_once > 1 else 0
    spare = network.options.spare_threads if network.options.threads > 1 else None
    events = opening.events(sources, options, network.stage, spare, feeds.abandoned, most_unread)
    judge_file = FileJudge(judging.judge, judging.pictures_at_once, judging.processes > 0)

    def judge(event: Event | Unread) -> Iterable[Outcome]:
        match event:
            case Unread() if judged := judge_file(event.found):
                return [judged]
            case Unread():  # it has pages or frames, which are read when their turn comes
                return _of_sources(judging, iter([event.found]), options, stop, False)
            case Frame(is_picture=True):
                return [judge_picture(judging.judge, event)]
            case Failure() | PassedOver():
                return [event]
            case Link():  # the files are done, and cameras may run for months
                judge_file.close()
        return feeds.take(event)

    def pixels(event: Event | Unread) -> int:
        if isinstance(event, Frame):
            return event.height * event.width
        return event.pixels if isinstance(event, Unread) else 0

    def may_share(event: Event | Unread) -> bool:
        """A video's events keep to the caller's thread."""
        if isinstance(event, Frame):
            is_small = pixels(event) <= SMALL_PIXELS
            return event.is_picture and is_small and judging.pictures_at_once > 1
        return isinstance(event, (Unread, Failure, PassedOver))

    wanted = takewhile(lambda _: not stop.is_set(), events)
    groups = in_order(judge, wanted, at_once, may_share, pixels, at_once * SHARED_PIXELS)
    with closing(events), closing(judge_file), closing(groups):
        for group in groups:
            yield from group
            if stop.is_set():  # pictures that were begun ahead are dropped
                break
    yield from feeds.stop_all()


def _of_arrays(
    feed: Feed, arrays: Iterator[Any], options: SourceOptions, stop: threading.Event
) -> Iterator[Outcome]:
    """On the caller's thread and never ahead, since an iterator may refill one buffer."""
    chosen = islice(islice(enumerate(arrays), 0, None, options.every), options.max_frames)
    gauge = Gauge(None)
    for number, array in takewhile(lambda _: not stop.is_set(), chosen):
        result = feed.predict(array, options.format, options.width, options.colour, frame=number)
        yield result
        yield from result.alarms
        yield from gauge.count()
        if stop.is_set():
            break
    yield feed.end(STOPPED if stop.is_set() or gauge.frames == options.max_frames else WHOLE)


def _log_passed_over(source: str, reason: str) -> None:
    _log.warning("%s: passed over: %s", source, reason)
