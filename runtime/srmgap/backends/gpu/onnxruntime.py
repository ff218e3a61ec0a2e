"""The `onnxruntime-cuda` backend: the FP32 model, bound to our device buffers."""

from typing import Any

import numpy as np

from srmgap.backends.base import Options
from srmgap.backends.gpu.backend import GpuBackend, Launch, Shape
from srmgap.backends.onnxruntime import open_session
from srmgap.errors import BackendError, UnavailableError, require
from srmgap.model.file import INPUT_NAME, OUTPUT_NAME, Model

PROVIDER = "CUDAExecutionProvider"


def open_cuda_session(onnx: bytes, threads: int, settings: dict[str, str]) -> Any:
    ort = require("onnxruntime", "The onnxruntime-cuda backend", "onnxruntime-gpu")
    if PROVIDER not in ort.get_available_providers():
        raise UnavailableError(
            "this ONNX Runtime has no CUDA provider. Run: pip uninstall onnxruntime "
            "onnxruntime-gpu && pip install '.[onnxruntime-gpu]'"
        )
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
        }
        self._session = open_cuda_session(model.onnx, options.threads, settings)
        self.cleanup.callback(delattr, self, "_session")

    def prepare(self, shape: Shape, frames: int, logits: int) -> Launch:
        binding = self._session.io_binding()
        binding.bind_input(INPUT_NAME, "cuda", 0, np.uint8, (*shape, 3), frames)
        binding.bind_output(OUTPUT_NAME, "cuda", 0, np.float32, shape.logits, logits)

        def enqueue() -> None:
            try:
                self._session.run_with_iobinding(binding)
            except Exception as error:  # its error types share no base
                raise BackendError(f"ONNX Runtime failed: {error}") from error

        return Launch(enqueue, capturable=False)  # its shape arithmetic runs on the host
