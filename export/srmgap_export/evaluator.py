"""Running a graph on ONNX's own evaluator.

Export cannot depend on ONNX Runtime, whose CPU package overwrites the GPU one. The evaluator's
pooling and resizing loop in Python and its FP16 convolution has no BLAS, so those are given here.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from srmgap.frames.arrays import Pixels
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


class Resize(OpRun):
    """To the nearest, by whole factors."""

    def _run(self, x: Any, roi: Any, scales: Any, **attributes: Any) -> tuple[Any]:
        for axis, scale in enumerate(scales):
            x = x.repeat(int(scale), axis)
        return (x,)


def all_outputs(graph: bytes) -> Callable[[Pixels], list[Any]]:
    """From one frame's bytes to each of the graph's outputs for it."""
    session: Any = ReferenceEvaluator(graph, new_ops=[Conv, AveragePool, Resize])
    return lambda frame: [output[0] for output in session.run(None, {INPUT_NAME: frame[None]})]


def evaluator(graph: bytes) -> Network:
    run = all_outputs(graph)
    return lambda frame: np.asarray(run(frame)[0])
