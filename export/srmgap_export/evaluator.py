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
        taps = kernel.reshape(len(kernel), -1).astype(np.float32)
        sums = np.empty((len(x), len(kernel), *windows.shape[2:4]), x.dtype)
        for frame, row in np.ndindex(len(x), windows.shape[2]):  # a frame's windows take gigabytes
            columns = windows[frame, :, row].transpose(0, 2, 3, 1).reshape(taps.shape[1], -1)
            sums[frame, :, row] = taps @ columns + bias[:, None]
        return (sums,)


class AveragePool(OpRun):
    def _run(self, x: Any, **attributes: Any) -> tuple[Any]:
        windows = np.lib.stride_tricks.sliding_window_view(x, attributes["kernel_shape"], (2, 3))
        down, across = attributes["strides"]
        windows = windows[:, :, ::down, ::across]
        taps = [windows[..., y, x].astype(np.float32) for y, x in np.ndindex(windows.shape[4:])]
        return (np.mean(taps, 0).astype(x.dtype),)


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
