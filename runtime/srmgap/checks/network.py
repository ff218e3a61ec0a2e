"""The network check. It owns the backend, the lock on it, and batching."""

import math
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from srmgap.backends import tiling
from srmgap.backends.base import Backend, Options
from srmgap.backends.registry import open_backend
from srmgap.checks.base import Check, Finding
from srmgap.checks.seams import SeamFinding
from srmgap.errors import BackendError, UsageError
from srmgap.frames.arrays import Floats, Pixels
from srmgap.frames.coverage import Covered
from srmgap.frames.frame import Frame
from srmgap.model.file import Model
from srmgap.model.metadata import NETWORK

Timed = tuple[Finding, dict[str, float]]  # with its milliseconds, by phase
# A forked child never frees its parent's backend, which would wait for threads that are gone.
_inherited: list[Backend] = []


class NetworkCheck(Check):
    name = NETWORK
    looks_for = "seams"
    explanation = "An edge looks cut and pasted, or painted, rather than photographed."
    share = 2.0
    least_threshold = 0.0

    def __init__(self, model: Model, backend: str, options: Options) -> None:
        super().__init__(model.settings(self.name))
        self._model, self.options = model, options
        self._lock, self._process = threading.Lock(), os.getpid()
        self._is_closed = False
        self.backend = open_backend(backend, model, options)

    def examine(self, frame: Frame, covered: Covered | None) -> Finding:
        return self.examine_all([self.readable(frame)], covered)[0][0]

    def examine_all(self, frames: Sequence[Frame], covered: Covered | None) -> list[Timed]:
        """Readable frames of one size and format, in as few launches as the backend allows."""
        height, width = frames[0].height, frames[0].width
        step = min(self.backend.max_batch, self.backend.max_pixels // (height * width))
        step = step if tiling.fits(self.backend, height, width) else 1
        found = []
        for first in range(0, len(frames), step):
            batch = [f.staged or self.backend.input_of(f) for f in frames[first : first + step]]
            with self._holding_backend() as backend:
                started = time.perf_counter()
                maps: Any = (
                    backend.run(batch)
                    if len(batch) > 1
                    else [tiling.cell_logits(backend, batch[0], covered.area if covered else None)]
                )
                took = {"inference": (time.perf_counter() - started) * 1e3, **backend.take_phases()}
            for logits in maps:
                share = {phase: ms / len(batch) for phase, ms in took.items()}
                found.append((self.finding(logits, covered, (width, height)), share))
        return found

    def finding(self, logits: Floats, covered: Covered | None, size: tuple[int, int]) -> Finding:
        """It keeps `logits`, and sets those outside `covered` to minus infinity."""
        counted = logits[covered.cells] if covered else logits.ravel()
        if not math.isfinite(counted.sum()):
            raise BackendError(f"the {self.backend.name} backend gave NaN or infinity")
        if covered:
            logits[~covered.cells] = -np.inf
        scoring = self._model.metadata.scoring
        return SeamFinding(scoring.evidence(counted), heat=logits, scoring=scoring, size=size)

    def readable(self, frame: Frame) -> Frame:
        """The frame in a format that the backend takes."""
        return self.backend.readable(frame)

    def stage(self, frame: Frame) -> Frame:
        """Convert and upload a frame ahead of time, while another thread holds the backend."""
        frame = self.readable(frame)
        return replace(frame, staged=self.backend.stage(self.backend.input_of(frame)))

    def lend(self, shape: tuple[int, ...]) -> Pixels:
        with self._holding_backend() as backend:
            return backend.lend(shape)

    def adopt(self, cuda_array: Any) -> Any:
        self.ensure_usable()
        return self.backend.adopt(cuda_array)

    @contextmanager
    def leaving_a_processor(self) -> Iterator[None]:
        """For this thread's own work, while other threads run the network."""
        checking = self.options.checking
        checking.add(threading.get_ident())
        try:
            yield
        finally:
            checking.remove(threading.get_ident())

    def close(self) -> None:
        with self._lock:
            if not self._is_closed and self._process == os.getpid():
                self.backend.close()
            self._is_closed = True

    def ensure_usable(self) -> None:
        """Raise if closed. A forked child has none of the backend's threads, so it opens anew."""
        if self._is_closed:
            raise UsageError("this detector is closed")
        if self._process == os.getpid():
            return
        if not self.backend.survives_fork:
            raise BackendError(
                "CUDA cannot be used after a fork: make the detector in the child, "
                "or start the child with multiprocessing's 'spawn'"
            )
        with self._lock:
            if self._process != os.getpid():
                _inherited.append(self.backend)
                self.options = replace(self.options)
                self.backend = open_backend(self.backend.name, self._model, self.options)
                self._process = os.getpid()

    @contextmanager
    def _holding_backend(self) -> Iterator[Backend]:
        self.ensure_usable()
        with self._lock:
            if self._is_closed:  # while this thread waited
                raise UsageError("this detector is closed")
            yield self.backend
