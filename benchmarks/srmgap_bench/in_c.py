"""Timing an exported C library, from a C program that takes its turns with the others."""

import platform
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from srmgap.errors import BackendError, UsageError, require
from srmgap.frames.arrays import Floats
from srmgap.geometry import cells
from srmgap.model.file import Model
from srmgap_bench.footprint import peak_megabytes
from srmgap_bench.inputs import Frames, in_format
from srmgap_bench.peers import Case
from srmgap_bench.timing import Contender

NAME = "C library"
_COLD_STARTS = 5  # each is short enough for one hiccup to double it


class Program:
    """timer.c, built against the library in `folder`, with one case's frames."""

    def __init__(self, folder: Path, model: Model, frames: Frames, format: str, case: Case) -> None:
        require("llvmlite", "--c-library", "export")
        from srmgap_export.cpu.build import SYSTEM_LIBRARIES, run_compiler
        from srmgap_export.cpu.c_library import STATIC

        if not (folder / STATIC).is_file():
            raise UsageError(
                f"{folder} has no {STATIC}: run `srmgap export --format c -o {folder}`"
            )
        work = Path(case.cleanup.enter_context(tempfile.TemporaryDirectory()))
        self._program, self._file, self._case = work / "timer", work / "frames", case
        self._model = model.sha256
        run_compiler(
            platform.machine(), "-O2", f"-DFORMAT=SRMGAP_{format.upper()}", f"-I{folder}",
            Path(__file__).with_name("timer.c"), folder / STATIC, "-o", self._program,
            *SYSTEM_LIBRARIES,
        )  # fmt: skip
        self._buffers = np.stack([in_format(pixels, format) for pixels in frames.pixels])
        self._buffers.tofile(self._file)
        self._running = case.cleanup.enter_context(self._started(len(self._buffers)))

    def contender(self) -> Contender:
        def run(batch: Sequence[int]) -> float:
            return float(_ask(self._running, f"{batch[0]}"))

        return _TimedInC(NAME, None, False, run, range(len(self._buffers)))

    def logits(self, frame: int) -> Floats:
        _, *logits = _ask(self._running, f"{frame % len(self._buffers)}?").split()
        return np.array(logits, np.float32).reshape(1, cells(self._case.height), -1)

    def footprint(self) -> dict[str, float | None]:
        """Of a new process that holds one frame: from its start to a verdict, and its memory."""
        times = []
        for _ in range(_COLD_STARTS):
            began = time.perf_counter()
            with self._started(1) as process:
                _ask(process, "0")
                times.append((time.perf_counter() - began) * 1e3)
                peak = peak_megabytes(process.pid)
        return {"cold_start_ms": statistics.median(times), "peak_memory_mb": peak}

    @contextmanager
    def _started(self, frames: int) -> Iterator[Any]:
        case, (size, pitch) = self._case, self._buffers.strides[:2]
        arguments = map(
            str, (self._file, frames, size, case.width, case.height, pitch, case.threads)
        )
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(
            [self._program, *arguments], text=True, bufsize=1, **pipes
        ) as process:
            if _answer(process) != self._model:
                raise UsageError("the C library holds another model: name that one with --model")
            yield process


class _TimedInC(Contender):
    """By the program's own clock, which leaves the pipe out."""

    def time_once(self, batch: Sequence[Any]) -> None:
        self.latencies.append(self.run(batch))


def _ask(process: Any, line: str) -> str:
    print(line, file=process.stdin)
    return _answer(process)


def _answer(process: Any) -> str:
    if not (line := process.stdout.readline()):
        raise BackendError(f"the C library failed: {process.stderr.read().strip()}")
    return str(line.strip())
