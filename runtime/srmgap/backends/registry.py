"""Choosing a backend, and having it prove itself."""

import importlib
import warnings

from srmgap.backends.base import Backend, Options
from srmgap.backends.proving import prove
from srmgap.errors import BackendError, MissingExtraError, ModelError, UnavailableError, UsageError
from srmgap.model.file import Model

# In the order that `auto` tries them.
BACKENDS = {
    "tensorrt": "gpu.tensorrt:TensorRtBackend",
    "cuda": "gpu.fused:FusedBackend",
    "onnxruntime-cuda": "gpu.onnxruntime:OnnxCudaBackend",
    "cpu": "cpu.backend:CpuBackend",
    "onnxruntime": "onnxruntime:OnnxBackend",
}
GPU_BACKENDS = ("tensorrt", "cuda", "onnxruntime-cuda")
_said: set[str] = set()


def open_backend(name: str, model: Model, options: Options) -> Backend:
    """A backend asked for by name runs or raises."""
    if name == "auto":
        return _first_ready(model, options)
    if name not in BACKENDS:
        raise UsageError(f"unknown backend {name!r}: choose from auto, {', '.join(BACKENDS)}")
    if options.engine and name not in ("tensorrt", "cuda"):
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


def _first_ready(model: Model, options: Options) -> Backend:
    from srmgap.backends.gpu import driver, engines

    if options.engine:
        return open_backend(engines.read_description(options.engine).backend, model, options)
    has_gpu = driver.is_installed()
    reasons = {}
    for name in BACKENDS:
        if name in GPU_BACKENDS and not has_gpu:
            continue
        try:
            backend = open_backend(name, model, options)
        except (UnavailableError, MissingExtraError) as error:
            reasons[name] = str(error)
            continue
        except (BackendError, ModelError) as error:
            reasons[name] = str(error)
            _say_once(f"not using {name}: {error}")
            continue
        if has_gpu and name not in ("tensorrt", "cuda"):
            _say_once(
                f"running on {name}; the tensorrt backend is not ready: {reasons['tensorrt']}"
            )
        return backend
    listed = "".join(f"\n  {name}: {reason}" for name, reason in reasons.items())
    raise BackendError(f"no backend can run here:{listed}")


def _say_once(message: str) -> None:
    """A warning, since a program that set up no logging would run slowly unawares."""
    if message not in _said:
        _said.add(message)
        warnings.warn(message, RuntimeWarning, stacklevel=6)
