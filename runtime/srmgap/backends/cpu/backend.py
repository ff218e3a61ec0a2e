"""The `cpu` backend: the fused kernels, on the calling thread and a few helpers."""

import ctypes
import os
import platform
import queue
import threading
import weakref
from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from srmgap.backends.base import Backend, Options
from srmgap.backends.cpu import layout
from srmgap.backends.cpu.plan import plan
from srmgap.errors import UnavailableError, UsageError
from srmgap.frames.arrays import Floats
from srmgap.frames.frame import Frame
from srmgap.geometry import POOLED_LAYERS, cells
from srmgap.model.file import Model, Weights

LIBRARY = Path(__file__).with_name(layout.LIBRARY)
_AVX2 = {"avx2", "fma", "bmi1", "bmi2", "f16c", "movbe", "abm"}
_X86_NEEDS = {
    "avx512": _AVX2 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"},
    "avx2": _AVX2,
    "sse2": set(),
}


def instruction_sets() -> list[str]:
    """Those that this processor runs, fastest first."""
    if platform.machine() == "aarch64":
        return ["neon"]
    with open("/proc/cpuinfo") as lines:
        flags = next(set(line.split()) for line in lines if line.startswith("flags"))
    return [name for name, needs in _X86_NEEDS.items() if needs <= flags]


class CpuBackend(Backend):
    name = "cpu"

    def __init__(self, model: Model, options: Options) -> None:
        if not LIBRARY.exists():
            raise UnavailableError(
                "the fused kernels are not built; they come with a Linux install"
            )
        usable = instruction_sets()
        self.isa = os.environ.get("SRMGAP_ISA") or usable[0]
        if self.isa not in usable:
            raise UsageError(f"SRMGAP_ISA={self.isa}: this processor runs {', '.join(usable)}")
        self._kernel = getattr(ctypes.CDLL(str(LIBRARY)), f"srmgap_{self.isa}")
        self._kernel.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
        self._kernel.restype = None
        self._weights = _Aligned.holding(pack(model.weights))
        self._scratch, self._maps = _Aligned(layout.SCRATCH_FLOATS), _Aligned(0)
        self._threads, self._checking = options.threads, options.checking
        self._jobs: queue.SimpleQueue[array[int] | None] = queue.SimpleQueue()
        self._latest = array("q", [0])
        for _ in range(options.threads - 1):
            arguments = (self._kernel, self._jobs, options.spare_threads, self._latest)
            threading.Thread(target=_help, args=arguments, name="srmgap-cpu", daemon=True).start()
        self._stop_helpers = weakref.finalize(self, self._jobs.put, None)

    def run(self, frames: Sequence[Frame]) -> Floats:
        ((frame,),) = (one.planes for one in frames)
        if frame.strides[1:] != (3, 1):
            frame = np.ascontiguousarray(frame)
        height, width = frame.shape[:2]
        rows, columns = cells(height), cells(width)
        work = plan(rows, columns, self._threads)
        if len(self._maps.floats) < work.floats:
            self._maps = _Aligned(work.floats)
        header = layout.Job(
            frame.ctypes.data, frame.strides[0], height, width,
            self._weights.address, self._maps.address, work.tasks_address, len(work.tasks),
            self._latest[0] + 1, self._latest.buffer_info()[0],
        )  # fmt: skip
        job = array("q", header)
        job.frombytes(bytes(8 * (1 + len(work.tasks))))
        # A helper that wakes late finds every task taken, and touches only `job` and `_latest`.
        for _ in range(min(self._threads - len(self._checking), len(work.tasks)) - 1):
            self._jobs.put(job)
        self._kernel(job.buffer_info()[0], self._scratch.address, True)
        return self._maps.floats[work.logits_offset : work.floats].reshape(1, rows, columns).copy()

    def close(self) -> None:
        self._stop_helpers()
        self._maps = _Aligned(0)


def pack(weights: Weights) -> Floats:
    """The weights in Winograd's domain, in the order that the kernels read them."""
    parts = []
    for index, (layer, (kernel, bias)) in enumerate(
        zip(layout.CONVOLUTIONS, weights.layers, strict=True)
    ):
        across = layer.across.weight_matrix() if layer.across else np.eye(layer.size)
        down = np.einsum("py,oiyx->pxio", layer.down.weight_matrix(), kernel)
        scale = 0.25 if index in POOLED_LAYERS else 1
        parts += [np.einsum("qx,pxio->pqio", across, down).ravel() * scale, bias * scale]
    return np.concatenate([*parts, *weights.head]).astype(np.float32)


def _help(
    kernel: Any,
    jobs: "queue.SimpleQueue[array[int] | None]",
    spare: threading.Semaphore,
    latest: "array[int]",
) -> None:
    """`latest` is held so that it outlives the backend, since the kernel reads it."""
    scratch = _Aligned(layout.SCRATCH_FLOATS)
    while (job := jobs.get()) is not None:
        with spare:
            kernel(job.buffer_info()[0], scratch.address, False)
    jobs.put(None)  # for the next helper


class _Aligned:
    """Floats that start on a cache line."""

    def __init__(self, count: int) -> None:
        spare = np.empty(count + 16, np.float32)
        self.floats = spare[-spare.ctypes.data % 64 // 4 :][:count]
        self.address = self.floats.ctypes.data

    @classmethod
    def holding(cls, values: Floats) -> "_Aligned":
        aligned = cls(len(values))
        aligned.floats[:] = values
        return aligned
