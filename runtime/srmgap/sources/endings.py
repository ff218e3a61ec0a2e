"""Ending each video with an event that says whether all of it was given."""

from collections.abc import Iterator
from typing import TypeVar

from srmgap.frames.frame import Frame
from srmgap.sources.events import BROKEN, STOPPED, WHOLE, Ended, Event, Failure

Item = TypeVar("Item")


def with_end(events: Iterator[Event]) -> Iterator[Event]:
    """The events of one file or pipe, and then its end, if it is a video."""
    video, problem = None, None
    for event in events:
        video = _video_of(event) or video
        problem = event.reason if isinstance(event, Failure) else problem
        yield event
    if video:
        yield Ended(video, BROKEN if problem else WHOLE, problem)


def at_most(events: Iterator[Item], frames: int | None) -> Iterator[Item | Ended]:
    """A video that is cut short by this ends as stopped."""
    given = 0
    for event in events:
        yield event
        if (given := given + isinstance(event, Frame)) == frames:
            if video := _video_of(event):
                yield Ended(video, STOPPED)
            return


def _video_of(event: object) -> str | None:
    return event.origin.source if isinstance(event, Frame) and not event.is_picture else None
