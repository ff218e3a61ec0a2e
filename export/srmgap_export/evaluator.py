"""Running a graph on ONNX's own evaluator.

Export cannot depend on ONNX Runtime, whose CPU package overwrites the GPU one. The evaluator's
pooling and resizing loop in Python and its FP16 convolution has no BLAS, so those are given here.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.numpy_helper import to_array
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from srmgap.model.file import INPUT_NAME
from srmgap_export.verify import Network

_BAND_PIXELS = 1 << 16  # convolved at a time: a whole frame's windows would take gigabytes


class Conv(OpRun):
    """Sums in FP32 and rounds once, as tensor cores do."""

    def _run(self, x: Any, kernel: Any, bias: Any, **attributes: Any) -> tuple[Any]:
        top, left, bottom, right = attributes["pads"]
        padded = np.pad(x.astype(np.float32), ((0, 0), (0, 0), (top, bottom), (left, right)))
        windows = np.lib.stride_tricks.sliding_window_view(padded, kernel.shape[2:], (2, 3))
        taps = kernel.reshape(len(kernel), -1).astype(np.float32)
        sums = np.empty((len(x), len(kernel), *windows.shape[2:4]), x.dtype)
        band = max(_BAND_PIXELS // windows.shape[3], 1)
        for frame, top in product(range(len(x)), range(0, windows.shape[2], band)):
            part = windows[frame, :, top : top + band]
            columns = part.transpose(0, 3, 4, 1, 2).reshape(taps.shape[1], -1)
            found = taps @ columns + bias[:, None]
            sums[frame, :, top : top + band] = found.reshape(len(kernel), *part.shape[1:3])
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


def all_outputs(graph: bytes) -> Callable[[NDArray[Any]], list[Any]]:
    """From one frame's input to each of the graph's outputs for it.

    It goes node by node and forgets each tensor after its last use: the evaluator would keep them
    all, which for a 4K frame is gigabytes.
    """
    model = onnx.load_from_string(graph)
    opsets = {opset.domain: opset.version for opset in model.opset_import}
    nodes, outputs = list(model.graph.node), [output.name for output in model.graph.output]
    steps: list[Any] = [
        ReferenceEvaluator(node, opsets, new_ops=[Conv, AveragePool, Resize]) for node in nodes
    ]
    constants = {tensor.name: to_array(tensor) for tensor in model.graph.initializer}
    last_use = {name: index for index, node in enumerate(nodes) for name in node.input}

    def run(frame: NDArray[Any]) -> list[Any]:
        tensors = constants | {INPUT_NAME: frame[None]}
        for index, (node, step) in enumerate(zip(nodes, steps, strict=True)):
            operands = {name: tensors[name] for name in node.input if name}
            tensors.update(zip(node.output, step.run(None, operands), strict=True))
            for name in operands:
                if last_use[name] == index and name not in outputs:
                    del tensors[name]
        return [tensors[name][0] for name in outputs]

    return run


def evaluator(graph: bytes) -> Network:
    run = all_outputs(graph)
    return lambda frame: np.asarray(run(frame)[0])
