"""Running a graph on ONNX's own evaluator.

Export cannot depend on ONNX Runtime, whose CPU package overwrites the GPU one. The evaluator's
pooling loops in Python and its FP16 convolution has no BLAS, so those two are given here.
"""

from typing import Any

import numpy as np
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from srmgap.model.file import INPUT_NAME
from srmgap_export.verify import Network


class Conv(OpRun):
    """Sums in FP32 and rounds once, as tensor cores do."""

    def _run(self, x: Any, kernel: Any, bias: Any, **attributes: Any) -> tuple[Any]:
        top, left, bottom, right = attributes["pads"]
        padded = np.pad(x.astype(np.float32), ((0, 0), (0, 0), (top, bottom), (left, right)))
        windows = np.lib.stride_tricks.sliding_window_view(padded, kernel.shape[2:], (2, 3))
        sums = np.tensordot(windows, kernel.astype(np.float32), ((1, 4, 5), (1, 2, 3))) + bias
        return (sums.transpose(0, 3, 1, 2).astype(x.dtype),)


class AveragePool(OpRun):
    def _run(self, x: Any, **attributes: Any) -> tuple[Any]:
        windows = np.lib.stride_tricks.sliding_window_view(x, attributes["kernel_shape"], (2, 3))
        down, across = attributes["strides"]
        return (windows[:, :, ::down, ::across].mean((4, 5), np.float32).astype(x.dtype),)


def evaluator(graph: bytes) -> Network:
    session: Any = ReferenceEvaluator(graph, new_ops=[Conv, AveragePool])
    return lambda frame: np.asarray(session.run(None, {INPUT_NAME: frame[None]})[0][0])
