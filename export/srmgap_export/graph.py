"""The folded network as an ONNX graph: uint8 N x H x W x 3 BGR in, FP32 cell logits out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from srmgap.frames.arrays import Floats
from srmgap.geometry import CELL, INPUT_CENTRE, POOLED_LAYERS
from srmgap.model.file import INPUT_NAME, OUTPUT_NAME, Weights
from srmgap.model.half import to_half

_OPSET, _IR_VERSION = 17, 8  # old enough for TensorRT 10.3


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def node(self, kind: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"{kind.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def constant(self, values: Any, dtype: Any = np.int64, name: str = "") -> str:
        name = name or f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name


def build_graph(
    weights: Weights,
    half: bool = False,
    unfolded: tuple[Floats, Floats] | None = None,
    shape: Sequence[int] | None = None,
) -> bytes:
    """`unfolded`, the kernels of layers 1 and 2, and a fixed `shape` are for the peers."""
    graph = _Graph()
    dtype = np.float16 if half else np.float32

    def convolve(x: str, part: str, kernel: Floats, bias: Floats | None, pad: int) -> str:
        operands = [graph.constant(to_half(kernel) if half else kernel, dtype, f"{part}.weight")]
        if bias is not None:
            operands.append(graph.constant(bias, dtype, f"{part}.bias"))
        return graph.node("Conv", x, *operands, name=part, pads=[pad] * 4)

    x = _preprocess(graph, dtype, shape)
    for index, (kernel, bias) in enumerate(weights.layers):
        pad = kernel.shape[-1] // 2
        if unfolded and not index:
            x, kernel, pad = convolve(x, "srm", unfolded[0], None, pad), unfolded[1], 0
        x = graph.node("Relu", convolve(x, f"conv{index}", kernel, bias, pad))
        if index in POOLED_LAYERS:
            x = graph.node("AveragePool", x, kernel_shape=(2, 2), strides=(2, 2))
    x = convolve(x, "head", weights.head[0].reshape(1, -1, 1, 1), weights.head[1], 0)
    x = graph.node("Cast", x, to=TensorProto.FLOAT)
    graph.node("Squeeze", x, graph.constant([1]), name=OUTPUT_NAME)

    sides = shape or ("batch", "height", "width")
    frames = helper.make_tensor_value_info(INPUT_NAME, TensorProto.UINT8, (*sides, 3))
    logits = helper.make_tensor_value_info(
        OUTPUT_NAME, TensorProto.FLOAT, (sides[0], "rows", "columns")
    )
    model = helper.make_model(
        helper.make_graph(graph.nodes, "srmgap", [frames], [logits], graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="srmgap",
    )
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


def _preprocess(graph: _Graph, dtype: Any, shape: Sequence[int] | None) -> str:
    # The cast comes first: TensorRT does nothing else with uint8.
    x = graph.node("Cast", INPUT_NAME, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
    x = graph.node("Sub", x, graph.constant(INPUT_CENTRE, dtype))
    x = graph.node("Transpose", x, perm=(0, 3, 1, 2))
    if shape:
        extra = [-side % CELL for side in shape[1:]]
        if not any(extra):
            return x
        pads = graph.constant([0] * 6 + extra)
    else:
        sides = graph.node("Gather", graph.node("Shape", INPUT_NAME), graph.constant([1, 2]))
        cell = graph.constant([CELL])
        cells = graph.node("Div", graph.node("Add", sides, graph.constant([CELL - 1])), cell)
        missing = graph.node("Sub", graph.node("Mul", cells, cell), sides)
        pads = graph.node("Concat", graph.constant([0] * 6), missing, axis=0)
    return graph.node("Pad", x, pads, mode="reflect")
