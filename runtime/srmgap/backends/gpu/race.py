"""Which of `tensorrt` and `cuda` is faster on this GPU: timed once, and remembered."""

import hashlib
import statistics
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from srmgap.backends.base import Backend
from srmgap.backends.encodings import encoded, encodings
from srmgap.backends.gpu import engines
from srmgap.backends.gpu.driver import find_gpu
from srmgap.backends.gpu.tensorrt import TensorRtBackend
from srmgap.errors import SrmgapError
from srmgap.model.file import Model
from srmgap.model.probe import probe_frames
from srmgap.system.files import write_atomically

# The first half is thrown away: clocks rise, and TensorRT-RTX is still compiling its kernels.
_SECONDS, _LEAST_ROUNDS = 1.0, 10


def record_path(model: Model) -> Path | None:
    """Where the winner is kept, if the cache holds an engine for each.

    Its name changes with the GPU, the driver, the weights and the engines, any of which may change
    the winner.
    """
    weights = model.metadata.weights_id
    built = [one for _, one in engines.cached() if one.weights_id in (None, weights)]
    if {one.backend for one in built} != engines.SUFFIXES.keys():
        return None
    try:
        gpu = find_gpu()
    except SrmgapError:  # each backend will say why
        return None
    facts = gpu.name, gpu.multiprocessors, gpu.driver, weights, sorted(one.sha256 for one in built)
    return (
        engines.cache_folder() / f"{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}.winner"
    )


def remembered(record: Path) -> str | None:
    with suppress(OSError, ValueError):
        if (name := record.read_text().strip()) in engines.SUFFIXES:
            return name
    return None


def winner(backends: Sequence[Backend], model: Model, record: Path) -> Backend:
    """They take turns on one frame, of the size and format that TensorRT's engine is for."""
    tensorrt = next(backend for backend in backends if isinstance(backend, TensorRtBackend))
    width, height = tensorrt.tuned_size
    probe = probe_frames(model.weights.channels)[0]
    picture = np.resize(probe, (height, width, *probe.shape[2:]))
    frame, _ = encoded(picture, encodings(tensorrt.formats, tensorrt.colours)[-1])
    staged = [backend.stage(frame) or frame for backend in backends]
    rounds: list[list[float]] = []
    end = time.perf_counter() + _SECONDS
    while len(rounds) < _LEAST_ROUNDS or time.perf_counter() < end:
        rounds.append([])
        for backend, on_gpu in zip(backends, staged, strict=True):
            started = time.perf_counter()
            backend.run([on_gpu])
            rounds[-1].append(time.perf_counter() - started)
    medians = [statistics.median(times) for times in zip(*rounds[len(rounds) // 2 :], strict=True)]
    best = backends[medians.index(min(medians))]
    with suppress(OSError):  # with a read-only cache, they are timed at each start
        write_atomically(record, f"{best.name}\n".encode())
    return best
