"""The folded network as an ONNX graph: uint8 frames in, FP32 cell logits out."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper

from srmgap.backends.encodings import BGR, Encoding
from srmgap.frames.arrays import Floats
from srmgap.geometry import CELL, POOLED_LAYERS
from srmgap.model.file import INPUT_NAME, OUTPUT_NAME, SCORED_NAMES, Weights
from srmgap.model.half import to_half
from srmgap.model.scoring import Scoring
from srmgap_export.graph_input import centred_bgr, input_sides
from srmgap_export.graph_nodes import Nodes
from srmgap_export.graph_score import add_score

_OPSET, _IR_VERSION = 17, 8  # old enough for TensorRT 10.3


def build_graph(
    weights: Weights,
    half: bool = False,
    unfolded: tuple[Floats, Floats] | None = None,
    shape: Sequence[int] | None = None,
    encoding: Encoding = BGR,
    verdict: tuple[Scoring, float] | None = None,
) -> bytes:
    """`unfolded`, the kernels of layers 1 and 2, and a fixed `shape` are for the peers.

    `verdict`, a scoring rule and a threshold, adds the outputs `score` and `tampered`.
    """
    graph = Nodes()
    dtype = np.float16 if half else np.float32

    def convolve(x: str, part: str, kernel: Floats, bias: Floats | None, pad: int) -> str:
        operands = [graph.constant(to_half(kernel) if half else kernel, dtype, f"{part}.weight")]
        if bias is not None:
            operands.append(graph.constant(bias, dtype, f"{part}.bias"))
        return graph.node("Conv", x, *operands, name=part, pads=[pad] * 4)

    x = _pad_to_cells(graph, centred_bgr(graph, encoding, dtype), shape)
    for index, (kernel, bias) in enumerate(weights.layers):
        pad = kernel.shape[-1] // 2
        if unfolded and not index:
            x, kernel, pad = convolve(x, "srm", unfolded[0], None, pad), unfolded[1], 0
        x = graph.node("Relu", convolve(x, f"conv{index}", kernel, bias, pad))
        if index in POOLED_LAYERS:
            x = graph.node("AveragePool", x, kernel_shape=(2, 2), strides=(2, 2))
    x = convolve(x, "head", weights.head[0].reshape(1, -1, 1, 1), weights.head[1], 0)
    x = graph.cast(x, np.float32)
    graph.node("Squeeze", x, graph.constant([1]), name=OUTPUT_NAME)

    sides = encoding.array_shape(*shape) if shape else input_sides(encoding)
    frames = helper.make_tensor_value_info(INPUT_NAME, TensorProto.UINT8, sides)
    outputs = [
        helper.make_tensor_value_info(OUTPUT_NAME, TensorProto.FLOAT, (sides[0], "rows", "columns"))
    ]
    if verdict:
        add_score(graph, *verdict)
        for name, kind in zip(SCORED_NAMES, (TensorProto.FLOAT, TensorProto.BOOL), strict=True):
            outputs.append(helper.make_tensor_value_info(name, kind, sides[:1]))
    model = helper.make_model(
        helper.make_graph(graph.nodes, "srmgap", [frames], outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="srmgap",
    )
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


def _pad_to_cells(graph: Nodes, x: str, shape: Sequence[int] | None) -> str:
    if shape:
        extra = [-side % CELL for side in shape[1:]]
        if not any(extra):
            return x
        pads = graph.constant([0] * 6 + extra)
    else:
        sides = graph.node("Gather", graph.node("Shape", x), graph.constant([2, 3]))
        cell = graph.constant([CELL])
        cells = graph.node("Div", graph.node("Add", sides, graph.constant([CELL - 1])), cell)
        missing = graph.node("Sub", graph.node("Mul", cells, cell), sides)
        pads = graph.node("Concat", graph.constant([0] * 6), missing, axis=0)
    return graph.node("Pad", x, pads, mode="reflect")
