"""The videos of one stream, each with its feed and its status."""

import time
from collections.abc import Callable, Iterator

from srmgap.errors import InputError
from srmgap.feed import Feed
from srmgap.frames.frame import Frame
from srmgap.sources.events import BROKEN, STOPPED, Ended, Failure, Link, Status, VideoEnd
from srmgap.verdict.alarm import AlarmEvent
from srmgap.verdict.result import Result

STATUS_SECONDS = 5.0
VideoOutcome = Result | AlarmEvent | VideoEnd | Status | Failure
NewFeed = Callable[[str | None, bool], Feed]  # from a name, and whether it is live


class Feeds:
    """Hands each event of a video to its feed, from the first frame until its source ends."""

    def __init__(self, new_feed: NewFeed) -> None:
        self.abandoned: set[str | None] = set()  # sources whose further frames are not wanted
        self._new_feed = new_feed
        self._feeds: dict[str | None, dict[int | None, Feed]] = {}  # by source, then by track
        self._gauges: dict[str | None, Gauge] = {}

    def take(self, event: Frame | Link | Ended) -> list[VideoOutcome]:
        source = event.origin.source if isinstance(event, Frame) else event.source
        if isinstance(event, Ended):
            self.abandoned.discard(source)
            return self._end(source, event.ending, event.problem)
        if source in self.abandoned:
            return []
        if source not in self._gauges:
            self._gauges[source] = Gauge(source)
        return self._judge(event) if isinstance(event, Frame) else self._note(event)

    def stop_all(self) -> Iterator[VideoOutcome]:
        for source in list(self._feeds):
            yield from self._end(source, STOPPED, None)

    def _judge(self, frame: Frame) -> list[VideoOutcome]:
        source = frame.origin.source
        try:
            result = self._feed(source, frame.origin.track, frame.origin.is_live).judge(frame)
        except (InputError, MemoryError) as error:
            self.abandoned.add(source)  # every further frame would fail in the same way
            failure = Failure.of(str(source), error)
            return [failure, *self._end(source, BROKEN, failure.reason)]
        return [result, *result.alarms, *self._gauges[source].count()]

    def _note(self, link: Link) -> list[VideoOutcome]:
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

    def _end(self, source: str | None, ending: str, problem: str | None) -> list[VideoOutcome]:
        self._gauges.pop(source, None)
        return [feed.end(ending, problem) for feed in self._feeds.pop(source, {}).values()]


class Gauge:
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
