"""The `tensorrt` backend: an FP16 engine on TensorRT 10.3 to 11, or on TensorRT-RTX."""

import dataclasses
import importlib.util
import logging
from functools import partial
from typing import Any, NamedTuple

from srmgap.backends.base import Options
from srmgap.backends.encodings import GPU_FORMATS, Encoding
from srmgap.backends.gpu import engines
from srmgap.backends.gpu.backend import GpuBackend, Launch, Shape
from srmgap.backends.gpu.driver import Gpu, is_jetson
from srmgap.backends.libraries import import_library
from srmgap.backends.onnxruntime import input_shape
from srmgap.backends.registry import say_once
from srmgap.errors import BackendError, ModelError
from srmgap.frames.formats import CAMERA_FORMATS, DEFAULT_COLOUR, PLANAR, YUV_FORMATS
from srmgap.frames.frame import Frame
from srmgap.model.file import INPUT_NAME, OUTPUT_NAME, SCORED_NAMES, Model

TURING = 75
_log = logging.getLogger(__name__)
_loggers: dict[str, Any] = {}  # TensorRT keeps the first logger for the life of the process
_JETSON_ADVICE = (
    ". TensorRT comes with JetPack: apt install nvidia-jetpack, and on JetPack 6 also "
    "nvidia-l4t-dla-compiler. In a container, use the NVIDIA runtime"
)


def library() -> Any:
    only_rtx = not importlib.util.find_spec("tensorrt") and importlib.util.find_spec("tensorrt_rtx")
    extra, advice = ("jetson", _JETSON_ADVICE) if is_jetson() else ("cu13", "")
    return import_library(
        "tensorrt_rtx" if only_rtx else "tensorrt", "The tensorrt backend", extra, advice
    )


def is_rtx(trt: Any) -> bool:
    return bool(trt.__name__ == "tensorrt_rtx")


def fit(trt: Any, model: Model, gpu: Gpu | None, arch: int | None = None) -> engines.Target:
    """For this GPU. TensorRT-RTX finishes an engine on the GPU that loads it, so it can build with
    none at hand, and only a Turing `arch` needs an engine of its own.
    """
    target = partial(engines.Target, "tensorrt", model.metadata.weights_id)
    version = f"{trt.__name__} {trt.__version__}"
    if gpu and not is_rtx(trt):
        return target(f"{gpu.name} sm_{gpu.arch}", version, gpu.multiprocessors)
    is_turing = (gpu.arch if gpu else arch) == TURING
    return target(f"sm_{TURING}" if is_turing else "sm_80 and later", version)


def logger(trt: Any) -> Any:
    """It prints nothing, and keeps the last error for our own message."""

    class Logger(trt.ILogger):  # type: ignore[misc]
        last_error = "no reason given"

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                self.last_error = message
            _log.debug("%s", message)

    return _loggers.setdefault(trt.__name__, Logger())


class _Loaded(NamedTuple):
    # A tuple lets go of its last field first, so each of these outlives those below it.
    engine: Any
    kernel_cache: Any  # TensorRT-RTX's
    context_settings: Any  # what its execution contexts are made with
    is_scored: bool


class TensorRtBackend(GpuBackend):
    """An engine has one input, so there is an engine for each format that stays on the GPU."""

    name = "tensorrt"

    def load(self, model: Model, options: Options) -> None:
        self._trt = library()
        here = fit(self._trt, model, self.gpu)
        found = engines.load(options.engine, here, model)
        self._logger = logger(self._trt)
        self._runtime = self._trt.Runtime(self._logger)
        self._engines: dict[Encoding, _Loaded] = {}
        self.cleanup.callback(self._unload)
        for content, built in found:
            engine = self._runtime.deserialize_cuda_engine(content)
            if engine is None:
                like = found[0][1] if options.engine else built
                raise ModelError(
                    f"TensorRT refused the engine ({self._logger.last_error}). "
                    f"Rebuild it: {engines.build_command(here, model, options.engine, like)}"
                )
            self._engines[built.encoding] = _Loaded(engine, *self._settings(engine), built.scored)
        self.formats = tuple(sorted({format for format, _ in self._engines}))
        self.colours = tuple(colour for format, colour in self._engines if format in YUV_FORMATS)
        sizes = [built.max_size for _, built in found if built.max_size]
        self.max_width, self.max_height = map(min, zip(*sizes, strict=True))
        self.max_batch = min(built.max_batch for _, built in found)
        self.max_pixels = self.max_batch * self.max_height * self.max_width
        self._built = found[0][1]
        self._build_command = partial(engines.build_command, here, model, options.engine)

    @property
    def tuned_size(self) -> tuple[int, int]:
        """The width and height that its engines were built to be fastest at."""
        return self._built.size or (self.max_width, self.max_height)

    def readable(self, frame: Frame) -> Frame:
        readable = super().readable(frame)
        if self.reads_luma:
            is_converted = frame.format not in (*self.formats, *YUV_FORMATS)
        else:
            is_converted = readable.format == "bgr"
        if is_converted and frame.format in CAMERA_FORMATS:
            say_once(self._about_converting(Encoding(frame.format, frame.colour)))
        return readable

    def prepare(self, shape: Shape, frames: int, logits: int) -> Launch:
        """A context for each shape, as a captured one must not change. They share their memory."""
        engine, _, settings, is_scored = self._engines[shape.encoding]
        size = engine.device_memory_size_v2
        memory = self.buffer("activations", size)
        addresses = {INPUT_NAME: frames, OUTPUT_NAME: logits}
        if is_scored:  # they must be bound, but the verdict follows the detector's own threshold
            addresses |= {name: self.buffer(name, 4 * shape.batch) for name in SCORED_NAMES}
        context = engine.create_execution_context(settings)
        self._check(context is not None, "make an execution context")
        sides = input_shape(shape.frames)
        self._check(context.set_input_shape(INPUT_NAME, sides), f"take {sides}")
        context.set_device_memory(memory, size)
        for name, address in addresses.items():
            self._check(context.set_tensor_address(name, address), f"bind {name}")
        stream = int(self.stream.handle)
        return Launch(
            lambda: self._check(context.execute_async_v3(stream), "run"),
            capturable=not is_rtx(self._trt),
        )

    def _about_converting(self, encoding: Encoding) -> str:
        problem = f"no TensorRT engine takes {encoding} frames, so the CPU converts each one"
        format = "nv12" if encoding.format in PLANAR else encoding.format
        if format not in GPU_FORMATS:
            return f"{problem}. To spare it, have the camera give NV12 or BGRx"
        # The default colour is left out of the command, which then builds every colour.
        colour = encoding.colour if self._built.scored else DEFAULT_COLOUR
        wanted = dataclasses.replace(self._built, input=format, colour=colour)
        return f"{problem}. Build one: {self._build_command(wanted)}"

    def _settings(self, engine: Any) -> tuple[Any, Any]:
        """TensorRT-RTX runs slow kernels while it compiles better ones, so it alone knows when to
        capture a graph. Its cache shares what it has compiled among the shapes.
        """
        strategy = self._trt.ExecutionContextAllocationStrategy.USER_MANAGED
        if not is_rtx(self._trt):
            return None, strategy
        runtime_config = engine.create_runtime_config()
        runtime_config.set_execution_context_allocation_strategy(strategy)
        runtime_config.cuda_graph_strategy = self._trt.CudaGraphStrategy.WHOLE_GRAPH_CAPTURE
        cache = runtime_config.create_runtime_cache()
        self._check(runtime_config.set_runtime_cache(cache), "cache its kernels")
        return cache, runtime_config

    def _check(self, succeeded: bool, action: str) -> None:
        if not succeeded:
            raise BackendError(f"TensorRT could not {action}: {self._logger.last_error}")

    def _unload(self) -> None:
        self._engines.clear()  # before their runtime
        self._runtime = None
