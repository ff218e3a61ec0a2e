"""The ONNX file on ONNX Runtime: the portable reference, on the CPU or on CUDA."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from srmgap.backends.base import Backend, Options
from srmgap.backends.encodings import plain_encoding
from srmgap.backends.libraries import import_library
from srmgap.errors import BackendError
from srmgap.frames.arrays import Floats
from srmgap.frames.frame import Frame
from srmgap.model.file import INPUT_NAME, Model


def open_session(onnx: bytes, threads: int, provider: Any = "CPUExecutionProvider") -> Any:
    ort = import_library("onnxruntime", "Running an ONNX file", "onnxruntime")
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.enable_mem_pattern = False  # it keeps a plan for every size it has seen
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return ort.InferenceSession(onnx, options, providers=[provider], enable_fallback=False)
    except Exception as error:  # its error types share no base
        raise BackendError(f"ONNX Runtime cannot load the model: {error}") from error


def input_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """A batch's shape as a graph has it: one byte a pixel gets no axis of its own."""
    return shape[:3] if shape[3:] == (1,) else shape


class OnnxBackend(Backend):
    name = "onnxruntime"
    # It holds whole layers in memory, some 200 bytes a pixel.
    max_height = max_width = 2048
    max_pixels = 1920 * 1088
    max_batch = 64

    def __init__(self, model: Model, options: Options) -> None:
        self._session = open_session(model.onnx, options.threads)
        self.formats = (plain_encoding(model.weights.channels).format,)

    def run(self, frames: Sequence[Frame]) -> Floats:
        batch = np.stack([np.asarray(frame.planes[0]) for frame in frames])
        feed = {INPUT_NAME: batch.reshape(input_shape(batch.shape))}
        return np.asarray(self._session.run(None, feed)[0])

    def close(self) -> None:
        self._session = None
