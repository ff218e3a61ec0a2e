"""The slower checks on video: about a frame a second, with the findings carried in between."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from srmgap.checks.base import Finding, Findings
from srmgap.frames.coverage import Covered, cells_of
from srmgap.frames.frame import Frame
from srmgap.system.worker import Worker

SAMPLE_SECONDS = 1.0
CONFIRM_SECONDS = 0.2  # from a first hit to the sample that confirms it


class Background:
    """Runs one job at a time beside the caller, and rests as long as each took."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._worker: Worker | None = None
        self._rest_until = 0.0
        self._queue: list[object] = []  # those that were turned away, in the order that they asked

    def offer(self, asker: object, prepare: Callable[[], Callable[[], None]]) -> None:
        """If it is `asker`'s turn, start the job that `prepare` gives. If not, it asks again."""
        with self._lock:
            if asker not in self._queue:
                self._queue.append(asker)
            idle = time.monotonic() - self._rest_until
            # A camera that has gone quiet must not hold up the queue.
            is_next = self._queue[0] is asker or idle > SAMPLE_SECONDS
            if idle < 0 or not is_next:
                return
            if not (self._worker and self._worker.is_alive):
                # OpenCV aborts the process if Python exits in the middle of its work.
                self._worker = Worker("srmgap-checks", holds_up_exit=True)
            if self._worker.is_idle():
                del self._queue[: self._queue.index(asker) + 1]
                self._worker.start(partial(self._run, prepare()))

    def close(self) -> None:
        with self._lock:
            if self._worker:
                self._worker.stop()

    def withdraw(self, asker: object) -> None:
        with self._lock:
            if asker in self._queue:
                self._queue.remove(asker)

    def _run(self, job: Callable[[], None]) -> None:
        started = time.monotonic()
        job()
        self._rest_until = 2 * time.monotonic() - started


class Sampler:
    """For one video. A hit is carried only once two samples in a row agree on it.

    Otherwise one false alarm would fill a second of frames, and so start an alarm.
    """

    def __init__(
        self,
        examine: Callable[[Frame, Covered | None], Findings],
        is_hit: Callable[[str, Finding], bool],
        background: Background | None,
    ) -> None:
        """With a `background`, as for a live source, no frame waits for a sample."""
        self._examine, self._is_hit, self._background = examine, is_hit, background
        self._due = 0.0
        self._last: Findings = {}
        self._carried: tuple[tuple[int, int], Findings] = (0, 0), {}
        self._failure: Exception | None = None

    def findings(self, frame: Frame, covered: Covered | None, seconds: float) -> Findings:
        """What the slower checks have to say of this frame: their own findings, or earlier ones.

        `seconds` is on a clock that never runs backward.
        """
        if self._failure:
            raise self._failure
        if seconds >= self._due - 1e-6 and not frame.origin.flaw:
            if self._background is None:
                return self._sample(frame, covered, seconds)
            self._background.offer(
                self, lambda: partial(self._sample_aside, frame.owned(), covered, seconds)
            )
        size, carried = self._carried
        if size != (frame.width, frame.height):
            return {}
        return {name: _within(covered, found) for name, found in carried.items()}

    def close(self) -> None:
        if self._background:
            self._background.withdraw(self)

    def _sample_aside(self, frame: Frame, covered: Covered | None, seconds: float) -> None:
        try:
            self._sample(frame, covered, seconds)
        except Exception as error:
            self._failure = error

    def _sample(self, frame: Frame, covered: Covered | None, seconds: float) -> Findings:
        found = self._examine(frame, covered)
        carried, wait = {}, SAMPLE_SECONDS
        for name, finding in found.items():
            was_hit = name in self._last and self._is_hit(name, self._last[name])
            if was_hit or not self._is_hit(name, finding):
                carried[name] = replace(finding, frame=frame.origin.frame, milliseconds=0)
            else:
                wait = CONFIRM_SECONDS
        self._last, self._due = found, seconds + wait
        self._carried = (frame.width, frame.height), carried
        return found


def _within(covered: Covered | None, finding: Finding) -> Finding:
    """Less the candidates that lie in what has been set aside since the sample was taken."""
    if covered is None:
        return finding
    kept = [
        region
        for region in finding.candidates
        if all(covered.cells[cells_of(box, 0)].any() for box in (region.box, region.twin) if box)
    ]
    if len(kept) == len(finding.candidates):
        return finding
    return replace(finding, evidence=Finding.of(kept).evidence, candidates=kept)
