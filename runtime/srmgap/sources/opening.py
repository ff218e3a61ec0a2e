"""From whatever a caller names as a source to one run of events."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import Any

from srmgap.errors import InputError
from srmgap.frames.frame import Frame
from srmgap.sources import discovery, files, pipes
from srmgap.sources.cameras import connector
from srmgap.sources.connections import Connect
from srmgap.sources.endings import at_most, with_end
from srmgap.sources.events import Event, Failure, PassedOver, SourceOptions
from srmgap.sources.live import watch
from srmgap.sources.unread import Unread, unread
from srmgap.system.parallel import read_ahead
from srmgap.system.text import without_passwords


def events(
    sources: Iterator[Any],
    options: SourceOptions,
    stage: Callable[[Frame], Frame],
    spare_threads: threading.Semaphore | None,
    abandoned: set[str | None],
    most_unread: int,
) -> Generator[Event | Unread, None, None]:
    """Files first, decoded ahead if a thread is spare; then all live sources together.

    Picture files of up to `most_unread` pixels are not decoded here.
    """
    live: list[tuple[str, Connect]] = []

    def finite() -> Generator[Event | Unread, None, None]:
        for source in sources:
            is_name = isinstance(source, (str, int))
            if is_name and (connect := connector(str(source), options)):
                live.append((without_passwords(str(source)), connect))
                continue
            for event in at_most(_finite_events(source, options, most_unread), options.max_frames):
                yield stage(event) if isinstance(event, Frame) and event.height else event

    ahead = read_ahead(finite(), spare_threads, _is_piped) if spare_threads else finite()
    with closing(ahead):
        yield from ahead
    yield from watch(_told_apart(live), options, abandoned)


def _is_piped(event: Event | Unread) -> bool:
    return isinstance(event, Frame) and event.origin.source == pipes.NAME


def _finite_events(
    source: Any, options: SourceOptions, most_unread: int
) -> Iterator[Event | Unread]:
    if hasattr(source, "read"):
        yield from with_end(pipes.read_pipe(source, options))
        return
    is_name, is_empty = isinstance(source, (str, os.PathLike)), True
    for entry in discovery.find(os.fspath(source)) if is_name else [source]:
        if most_unread and (picture := unread(entry)) and picture.pixels <= most_unread:
            is_empty = False
            yield picture
            continue
        for event in with_end(files.read_found([entry], options.every)):
            is_empty = is_empty and isinstance(event, PassedOver)
            yield event
    if is_name and is_empty:
        yield Failure.of(os.fspath(source), InputError("no pictures or videos found"))


def _told_apart(live: list[tuple[str, Connect]]) -> list[tuple[str, Connect]]:
    """Two cameras' names may differ only in what is hidden. They are numbered in order."""
    counts = Counter(name for name, _ in live)
    return [
        (f"{name} #{number}" if counts[name] > 1 else name, connect)
        for number, (name, connect) in enumerate(live, 1)
    ]
