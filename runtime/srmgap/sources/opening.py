"""From whatever a caller names as a source to one run of events."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any

from srmgap.errors import InputError
from srmgap.frames.frame import Frame
from srmgap.sources import discovery, files, pipes
from srmgap.sources.cameras import connector
from srmgap.sources.connections import Connect
from srmgap.sources.discovery import Entry
from srmgap.sources.endings import at_most, with_end
from srmgap.sources.events import Event, Failure, PassedOver, SourceOptions
from srmgap.sources.live import watch
from srmgap.system.parallel import read_ahead
from srmgap.system.text import without_passwords

_SOURCE_TYPES = (str, int, os.PathLike, Entry)


def listed(source: Any) -> tuple[Iterator[Any], bool]:
    """The sources or the arrays that `source` holds, and whether they are arrays."""
    if _is_source(source):
        return iter([source]), False
    if not isinstance(source, Iterable) or getattr(source, "ndim", 4) < 4:
        raise InputError("stream takes sources or an iterable of arrays; use predict for one array")
    items = iter(source)
    first = list(islice(items, 1))
    return chain(first, items), bool(first) and not _is_source(first[0])


def events(
    sources: Iterator[Any],
    options: SourceOptions,
    stage: Callable[[Frame], Frame],
    spare_threads: threading.Semaphore | None,
    abandoned: set[str | None],
) -> Generator[Event, None, None]:
    """Files first, decoded ahead if a thread is spare; then all live sources together."""
    live: list[tuple[str, Connect]] = []

    def finite() -> Generator[Event, None, None]:
        for source in sources:
            is_name = isinstance(source, (str, int))
            if is_name and (connect := connector(str(source), options)):
                live.append((without_passwords(str(source)), connect))
                continue
            for event in at_most(_finite_events(source, options), options.max_frames):
                yield stage(event) if isinstance(event, Frame) and event.height else event

    ahead = read_ahead(finite(), spare_threads, _is_piped) if spare_threads else finite()
    with closing(ahead):
        yield from ahead
    yield from watch(_told_apart(live), options, abandoned)


def _is_piped(event: Event) -> bool:
    return isinstance(event, Frame) and event.origin.source == pipes.NAME


def _is_source(item: Any) -> bool:
    return isinstance(item, _SOURCE_TYPES) or hasattr(item, "read")


def _finite_events(source: Any, options: SourceOptions) -> Iterator[Event]:
    if hasattr(source, "read"):
        yield from with_end(pipes.read_pipe(source, options))
        return
    is_name, is_empty = isinstance(source, (str, os.PathLike)), True
    for entry in discovery.find(os.fspath(source)) if is_name else [source]:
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
