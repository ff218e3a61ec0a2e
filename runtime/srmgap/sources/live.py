"""Live sources: always the newest frame of each, and a new connection when an old one fails."""

import logging
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from srmgap.errors import InputError
from srmgap.frames.frame import DAMAGED, Frame, Origin
from srmgap.sources import connections
from srmgap.sources.connections import Connect, Download, Grabbed, HopelessError
from srmgap.sources.endings import at_most, with_end
from srmgap.sources.events import BROKEN, STOPPED, Ended, Event, Failure, Link, SourceOptions
from srmgap.sources.files import read_file
from srmgap.system.worker import Worker

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 8.0
_REFUSED_PAUSE = 300.0  # a camera locks its account after a few wrong logins
_TICK_SECONDS = 0.25
_log = logging.getLogger(__name__)


def watch(
    sources: Sequence[tuple[str, Connect]], options: SourceOptions, abandoned: set[str | None]
) -> Generator[Event, None, None]:
    """The sources take turns, so each gets an equal share of a detector that cannot keep up."""
    news = threading.Event()
    started = [LiveSource(name, connect, options, news) for name, connect in sources]
    running = list(started)
    try:
        while running:
            news.wait(_TICK_SECONDS)
            news.clear()
            for source in list(running):
                yield from source.poll()
                if source.is_over or source.name in abandoned:
                    source.stop()
                    running.remove(source)
                    yield Ended(source.name, STOPPED)
    finally:
        for source in started:
            source.stop()
        deadline = time.monotonic() + connections.STALL_SECONDS
        for source in started:
            source.join(deadline)


def _new_reader() -> Worker:
    return Worker("srmgap-live", holds_up_exit=False)


@dataclass
class _Attempt:
    """One connection. A stalled one is left to time out, since no read can be interrupted."""

    deadline: float  # for its next sign of life
    frames: int = 0
    problem: Exception | None = None
    is_over: threading.Event = field(default_factory=threading.Event)


class LiveSource:
    """A thread drains the connection into a slot that holds one frame."""

    def __init__(
        self, name: str, connect: Connect, options: SourceOptions, news: threading.Event
    ) -> None:
        self.name, self.is_over = name, False
        self._connect, self._options, self._news = connect, options, news
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._newest: tuple[Grabbed, int, float, float] | None = None
        self._ending: Download | Exception | None = None
        self._received = self._dropped = self._reconnects = self._given = 0
        self._problem: str | None = None
        self._began = 0.0
        self._attempt = _Attempt(0)
        self._reader = _new_reader()
        threading.Thread(target=self._supervise, name="srmgap-live", daemon=True).start()

    def poll(self) -> Iterator[Event]:
        """The link's state, then whatever has come since the last call."""
        with self._lock:
            newest, self._newest, dropped, ending = self._newest, None, self._dropped, self._ending
        problem = None if isinstance(ending, Download) else self._problem
        yield Link(self.name, problem, dropped, self._reconnects)
        if newest:
            self._given += 1
            self.is_over = self._given == self._options.max_frames
            yield self._frame(*newest, dropped)
        if isinstance(ending, Download):
            self.is_over = True
            with ending.file:
                events = read_file(Path(ending.file.name), self.name, self._options.every)
                yield from at_most(with_end(events), self._options.max_frames)
        elif isinstance(ending, InputError):
            self.is_over = True
            yield (failure := Failure.of(self.name, ending))
            yield Ended(self.name, BROKEN, failure.reason)
        elif ending:
            raise ending

    def stop(self) -> None:
        self._stopping.set()
        self._attempt.is_over.set()

    def join(self, deadline: float) -> None:
        """Wait for the camera to be released, unless its connection is hanging."""
        self._reader.is_idle(within=deadline - time.monotonic() if self._attempt.frames else 0.05)

    def _frame(
        self, grabbed: Grabbed, number: int, captured: float, seconds: float, dropped: int
    ) -> Frame:
        started = time.perf_counter()
        frame = grabbed.frame()
        frame.origin = Origin(
            self.name, frame=number, time=seconds, captured=captured, dropped=dropped, is_live=True,
            flaw=DAMAGED if grabbed.is_damaged else None, is_key=frame.origin.is_key,
            decode_ms=(time.perf_counter() - started) * 1e3,
        )  # fmt: skip
        return frame

    def _supervise(self) -> None:
        try:
            self._keep_connecting()
        finally:
            self._reader.stop()

    def _keep_connecting(self) -> None:
        pause, give_up = _FIRST_PAUSE, time.monotonic() + self._options.wait
        while True:
            problem = self._try_once()
            if self._stopping.is_set() or self._ending:
                return
            pause = _FIRST_PAUSE if self._attempt.frames > 1 else min(2 * pause, _LONGEST_PAUSE)
            pause = _REFUSED_PAUSE if isinstance(problem, connections.RefusedError) else pause
            # A source that has never given a frame may be mistyped, and not just down.
            is_lost = isinstance(problem, HopelessError) or time.monotonic() + pause > give_up
            if not isinstance(problem, InputError) or (is_lost and not self._received):
                self._end(problem)
                return
            self._problem = str(problem)
            self._news.set()
            _log.warning("%s: %s; reconnecting in %g s", self.name, problem, pause)
            if self._stopping.wait(pause):
                return

    def _try_once(self) -> Exception:
        self._attempt = attempt = _Attempt(time.monotonic() + connections.OPEN_SECONDS)
        if not self._reader.is_idle():  # it still hangs on the last connection
            self._reader = _new_reader()
        self._reader.start(partial(self._drain, attempt))
        while not attempt.is_over.wait(0.1) and not self._stopping.is_set():
            if time.monotonic() > attempt.deadline:
                attempt.is_over.set()
                limit = connections.STALL_SECONDS if attempt.frames else connections.OPEN_SECONDS
                return InputError(f"no data for {limit:g} s")
        return attempt.problem or InputError("the stream ended")

    def _drain(self, attempt: _Attempt) -> None:
        try:
            with closing(self._connect()) as connection:
                for item in connection:
                    if attempt.is_over.is_set() or self._stopping.is_set():
                        return
                    if isinstance(item, Download):
                        self._end(item)
                    elif isinstance(item, Grabbed):
                        attempt.frames += 1
                        attempt.deadline = time.monotonic() + connections.STALL_SECONDS + item.pause
                        self._receive(item)
                    elif item:
                        attempt.deadline = time.monotonic() + connections.OPEN_SECONDS
        except InputError as error:
            # A new one, since a traceback would hold the connection until Python collects it.
            attempt.problem = type(error)(*error.args)
        except Exception as error:
            attempt.problem = error
        finally:
            attempt.is_over.set()

    def _receive(self, grabbed: Grabbed) -> None:
        if self._problem:
            self._problem, self._reconnects = None, self._reconnects + bool(self._received)
            _log.warning("%s: %s", self.name, "reconnected" if self._received else "connected")
        self._began = self._began or time.monotonic()
        number, self._received = self._received, self._received + 1
        if number % self._options.every == 0:
            with self._lock:
                self._dropped += self._newest is not None
                self._newest = grabbed, number, time.time(), time.monotonic() - self._began
            self._news.set()

    def _end(self, ending: Download | Exception) -> None:
        with self._lock:
            self._ending = ending
        self._news.set()
