"""The `tensorrt` backend: an FP16 engine on TensorRT 10.3 to 11, or on TensorRT-RTX."""

import importlib.util
import logging
from typing import Any

from srmgap.backends.base import Options
from srmgap.backends.gpu import engines
from srmgap.backends.gpu.backend import GpuBackend, Launch, Shape
from srmgap.backends.gpu.driver import Gpu
from srmgap.errors import BackendError, ModelError, require
from srmgap.model.file import INPUT_NAME, OUTPUT_NAME, Model

_log = logging.getLogger(__name__)
_loggers: dict[str, Any] = {}  # TensorRT keeps the first logger for the life of the process


def library() -> Any:
    only_rtx = not importlib.util.find_spec("tensorrt") and importlib.util.find_spec("tensorrt_rtx")
    return require("tensorrt_rtx" if only_rtx else "tensorrt", "TensorRT", "cu13")


def is_rtx(trt: Any) -> bool:
    return bool(trt.__name__ == "tensorrt_rtx")


def fit(trt: Any, model: Model, gpu: Gpu | None) -> engines.Target:
    """TensorRT-RTX finishes its engines on the GPU that loads them."""
    name = None if gpu is None or is_rtx(trt) else f"{gpu.name} sm_{gpu.arch}"
    version = f"{trt.__name__} {trt.__version__}"
    return engines.Target("tensorrt", model.metadata.weights_id, name, version)


def logger(trt: Any) -> Any:
    """It prints nothing, and keeps the last error for our own message."""

    class Logger(trt.ILogger):  # type: ignore[misc]
        last_error = "no reason given"

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                self.last_error = message
            _log.debug("%s", message)

    return _loggers.setdefault(trt.__name__, Logger())


class TensorRtBackend(GpuBackend):
    name = "tensorrt"

    def load(self, model: Model, options: Options) -> None:
        self._trt = library()
        here = fit(self._trt, model, self.gpu)
        content, description = engines.load(options.engine, here, model)
        self._logger = logger(self._trt)
        self._runtime = self._trt.Runtime(self._logger)
        self._engine = self._runtime.deserialize_cuda_engine(content)
        self.cleanup.callback(self._unload)
        if self._engine is None:
            raise ModelError(
                f"TensorRT refused the engine ({self._logger.last_error}). "
                f"Rebuild it: {engines.build_command(here, model, options.engine)}"
            )
        assert description.max_size is not None
        self.max_width, self.max_height = description.max_size
        self.max_batch = description.max_batch
        self.max_pixels = self.max_batch * self.max_height * self.max_width

    def prepare(self, shape: Shape, frames: int, logits: int) -> Launch:
        """A context for each shape, as a captured one must not change. They share their memory."""
        size = self._engine.device_memory_size_v2
        memory = self.buffer("activations", size)
        strategy = self._trt.ExecutionContextAllocationStrategy.USER_MANAGED
        context = self._engine.create_execution_context(strategy)
        self._check(context is not None, "make an execution context")
        self._check(context.set_input_shape(INPUT_NAME, (*shape, 3)), f"take {shape}")
        context.set_device_memory(memory, size)
        self._check(context.set_tensor_address(INPUT_NAME, frames), "bind its input")
        self._check(context.set_tensor_address(OUTPUT_NAME, logits), "bind its output")
        stream = int(self.stream.handle)
        return Launch(lambda: self._check(context.execute_async_v3(stream), "run"))

    def _check(self, succeeded: bool, action: str) -> None:
        if not succeeded:
            raise BackendError(f"TensorRT could not {action}: {self._logger.last_error}")

    def _unload(self) -> None:
        self._engine = None  # before its runtime
        self._runtime = None
