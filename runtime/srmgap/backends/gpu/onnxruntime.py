"""The `onnxruntime-cuda` backend: the FP32 model, bound to our device buffers."""

import io
import logging
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from srmgap.backends.base import Options
from srmgap.backends.encodings import plain_encoding
from srmgap.backends.gpu.backend import GpuBackend, Launch, Shape
from srmgap.backends.libraries import import_library
from srmgap.backends.onnxruntime import input_shape, open_session
from srmgap.errors import BackendError, UnavailableError
from srmgap.model.file import INPUT_NAME, OUTPUT_NAME, Model

PROVIDER = "CUDAExecutionProvider"
_log = logging.getLogger(__name__)


def open_cuda_session(onnx: bytes, threads: int, settings: dict[str, str]) -> Any:
    ort = import_library("onnxruntime", "The onnxruntime-cuda backend", "onnxruntime-gpu")
    if PROVIDER not in ort.get_available_providers():
        raise UnavailableError(
            "this ONNX Runtime has no CUDA provider. Run: pip uninstall onnxruntime "
            "onnxruntime-gpu && pip install '.[onnxruntime-gpu]'"
        )
    if hasattr(ort, "preload_dlls"):  # from 1.21; or it misses the CUDA and cuDNN that pip brings
        with redirect_stdout(io.StringIO()) as printed:
            ort.preload_dlls()
        _log.debug("%s", printed.getvalue())
    session = open_session(onnx, threads, (PROVIDER, settings))
    # It lists CUDA even where CUDA cannot start, and then quietly takes the CPU.
    if session.get_providers()[0] != PROVIDER:
        raise BackendError("ONNX Runtime could not start CUDA and would have run on the CPU")
    return session


class OnnxCudaBackend(GpuBackend):
    name = "onnxruntime-cuda"
    max_batch = 64

    def load(self, model: Model, options: Options) -> None:
        settings = {
            "user_compute_stream": str(int(self.stream.handle)),
            "cudnn_conv_algo_search": "HEURISTIC",  # the default searches anew for every size
            "use_tf32": "0",  # its 10 bits upset the high-pass filters of the first layer
        }
        self._session = open_cuda_session(model.onnx, options.threads, settings)
        self.formats = (plain_encoding(model.weights.channels).format,)
        self.cleanup.callback(delattr, self, "_session")

    def prepare(self, shape: Shape, frames: int, logits: int) -> Launch:
        binding = self._session.io_binding()
        binding.bind_input(INPUT_NAME, "cuda", 0, np.uint8, input_shape(shape.frames), frames)
        binding.bind_output(OUTPUT_NAME, "cuda", 0, np.float32, shape.logits, logits)

        def enqueue() -> None:
            try:
                self._session.run_with_iobinding(binding)
            except Exception as error:  # its error types share no base
                raise BackendError(f"ONNX Runtime failed: {error}") from error

        return Launch(enqueue, capturable=False)  # its shape arithmetic runs on the host
