"""Choosing a backend, and having it prove itself."""

import importlib
import inspect
import traceback
import warnings
from collections.abc import Callable
from itertools import takewhile

from srmgap.backends.base import Backend, Options
from srmgap.backends.proving import prove
from srmgap.errors import BackendError, MissingExtraError, ModelError, UnavailableError, UsageError
from srmgap.model.file import Model

# In the order that `auto` tries them, except that of the first two it takes the faster.
BACKENDS = {
    "tensorrt": "gpu.tensorrt:TensorRtBackend",
    "cuda": "gpu.fused:FusedBackend",
    "onnxruntime-cuda": "gpu.onnxruntime:OnnxCudaBackend",
    "cpu": "cpu.backend:CpuBackend",
    "onnxruntime": "onnxruntime:OnnxBackend",
}
ENGINE_BACKENDS = ("tensorrt", "cuda")
GPU_BACKENDS = (*ENGINE_BACKENDS, "onnxruntime-cuda")
_said: set[str] = set()


def open_backend(name: str, model: Model, options: Options) -> Backend:
    """A backend asked for by name runs or raises."""
    if name == "auto":
        return _best_ready(model, options)
    if name not in BACKENDS:
        raise UsageError(f"unknown backend {name!r}: choose from auto, {', '.join(BACKENDS)}")
    if options.engine and name not in ENGINE_BACKENDS:
        raise UsageError(f"the {name} backend takes no engine")
    module, kind = BACKENDS[name].split(":")
    backend: Backend = getattr(importlib.import_module(f"srmgap.backends.{module}"), kind)(
        model, options
    )
    try:
        prove(backend, model)
    except BaseException:
        backend.close()
        raise
    return backend


def say_once(message: str) -> None:
    """A warning, since a program that set up no logging would run slowly unawares."""
    if message not in _said:
        _said.add(message)
        stack = traceback.walk_stack(inspect.currentframe())
        modules = [frame.f_globals.get("__name__", "") for frame, _ in stack]
        ours = takewhile(lambda module: module.startswith(("srmgap.", "contextlib")), modules)
        warnings.warn(message, RuntimeWarning, stacklevel=len(list(ours)) + 1)  # the caller's line


def _best_ready(model: Model, options: Options) -> Backend:
    from srmgap.backends.gpu import driver, engines

    if options.engine:
        return open_backend(engines.read_description(options.engine).backend, model, options)
    has_gpu = driver.is_installed()
    reasons: dict[str, str] = {}

    def attempt(name: str) -> Backend | None:
        try:
            return open_backend(name, model, options)
        except (UnavailableError, MissingExtraError) as error:
            reasons[name] = str(error)
        except (BackendError, ModelError) as error:
            reasons[name] = str(error)
            say_once(f"not using {name}: {error}")
        return None

    if has_gpu and (backend := _faster_engine(model, attempt)):
        return backend
    for name in BACKENDS:
        if name in ENGINE_BACKENDS or (name in GPU_BACKENDS and not has_gpu):
            continue
        if backend := attempt(name):
            if has_gpu:
                why = reasons["tensorrt"]
                say_once(f"running on {name}; the tensorrt backend is not ready: {why}")
            return backend
    listed = "".join(f"\n  {name}: {reason}" for name, reason in reasons.items())
    raise BackendError(f"no backend can run here:{listed}")


def _faster_engine(model: Model, attempt: Callable[[str], Backend | None]) -> Backend | None:
    from srmgap.backends.gpu import race

    record = race.record_path(model)
    known = record and race.remembered(record)
    ready = filter(None, map(attempt, sorted(ENGINE_BACKENDS, key=lambda name: name != known)))
    if known or not record:
        return next(ready, None)
    opened: list[Backend] = []
    best = None
    try:
        opened.extend(ready)
        best = race.winner(opened, model, record) if len(opened) > 1 else next(iter(opened), None)
    finally:
        for backend in opened:
            if backend is not best:
                backend.close()
    return best
