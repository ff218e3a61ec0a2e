"""The folded network as an ONNX graph. Only making a model needs this, and so onnx."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from srmgap.frames.arrays import Floats
from srmgap.geometry import CELL, INPUT_CENTRE, LAYERS, cells
from srmgap.model.file import INPUT_NAME, OUTPUT_NAME, Weights
from srmgap.model.half import to_half

_OPSET, _IR_VERSION = 17, 8  # old enough for TensorRT 10.3
Side = int | str  # a fixed length, or the name of an open one


class Sides(NamedTuple):
    """Of the frames that a graph takes. The height and width are fixed together or not at all."""

    batch: Side = "batch"
    height: Side = "height"
    width: Side = "width"

    @property
    def fixed_size(self) -> tuple[int, int] | None:
        """The height and width."""
        if isinstance(self.height, int) and isinstance(self.width, int):
            return self.height, self.width
        return None


ANY_SIDES = Sides()


class Graph:
    """Collects nodes and constants. A tensor is known by its name."""

    def __init__(self, sides: Sides = ANY_SIDES, is_half: bool = False) -> None:
        self.sides, self.is_half = sides, is_half
        self.dtype: Any = np.float16 if is_half else np.float32  # what the network computes in
        self.nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def input(self, dtype: Any, shape: Sequence[Side]) -> str:
        self._inputs.append(helper.make_tensor_value_info(INPUT_NAME, _type(dtype), shape))
        return INPUT_NAME

    def output(self, name: str, dtype: Any, shape: Sequence[Side]) -> None:
        self._outputs.append(helper.make_tensor_value_info(name, _type(dtype), shape))

    def node(self, kind: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"{kind.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def constant(self, values: Any, dtype: Any = np.int64, name: str = "") -> str:
        name = name or f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def arithmetic(self, kind: str, x: str, operand: Any, name: str = "") -> str:
        """An FP32 tensor with a constant."""
        return self.node(kind, x, self.constant(operand, np.float32), name=name)

    def cast(self, x: str, dtype: Any) -> str:
        return self.node("Cast", x, to=_type(dtype))

    def file(self, entries: Mapping[str, str] | None = None) -> bytes:
        """The checked ONNX file, with these metadata entries."""
        model = helper.make_model(
            helper.make_graph(self.nodes, "srmgap", self._inputs, self._outputs, self._constants),
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="srmgap",
        )
        helper.set_model_props(model, dict(entries or {}))
        onnx.checker.check_model(model, full_check=True)
        return bytes(model.SerializeToString())


def model_graph(weights: Weights) -> Graph:
    """What a model file holds: uint8 frames of any size in, FP32 cell logits out."""
    graph = Graph()
    add_network(graph, add_byte_input(graph, weights.channels, graph.dtype), weights)
    return graph


def add_byte_input(graph: Graph, depth: int, dtype: Any) -> str:
    """uint8 N x H x W x `depth`, or N x H x W for one byte a pixel, to N x `depth` x H x W.

    Only a Cast reads the input: TensorRT does nothing else with uint8, not even Shape.
    """
    if depth == 1:
        x = graph.cast(graph.input(np.uint8, graph.sides), dtype)
        return graph.node("Unsqueeze", x, graph.constant([1]))
    x = graph.cast(graph.input(np.uint8, (*graph.sides, depth)), dtype)
    return graph.node("Transpose", x, perm=(0, 3, 1, 2))


def add_network(
    graph: Graph, pixels: str, weights: Weights, unfolded: tuple[Floats, Floats] | None = None
) -> None:
    """From N x channels x H x W `pixels`, from 0 to 255, to the output `logits`.

    `unfolded` is the paper's layers 1 and 2, to use in place of the one that they fold into.
    """

    def convolve(x: str, part: str, kernel: Floats, bias: Floats | None, pad: int) -> str:
        rounded = to_half(kernel) if graph.is_half else kernel
        operands = [graph.constant(rounded, graph.dtype, f"{part}.weight")]
        if bias is not None:
            operands.append(graph.constant(bias, graph.dtype, f"{part}.bias"))
        return graph.node("Conv", x, *operands, name=part, pads=[pad] * 4)

    x = _pad_to_cells(graph, graph.node("Sub", pixels, graph.constant(INPUT_CENTRE, graph.dtype)))
    for index, (layer, (kernel, bias)) in enumerate(zip(LAYERS, weights.layers, strict=True)):
        pad = layer.size // 2
        if unfolded and not index:
            x, kernel, pad = convolve(x, "srm", unfolded[0], None, pad), unfolded[1], 0
        x = graph.node("Relu", convolve(x, f"conv{index}", kernel, bias, pad))
        if layer.is_pooled:
            x = graph.node("AveragePool", x, kernel_shape=(2, 2), strides=(2, 2))
    x = convolve(x, "head", weights.head[0].reshape(1, -1, 1, 1), weights.head[1], 0)
    graph.node("Squeeze", graph.cast(x, np.float32), graph.constant([1]), name=OUTPUT_NAME)
    size = graph.sides.fixed_size
    grid: Sequence[Side] = [cells(side) for side in size] if size else ("rows", "columns")
    graph.output(OUTPUT_NAME, np.float32, (graph.sides.batch, *grid))


def _pad_to_cells(graph: Graph, x: str) -> str:
    if size := graph.sides.fixed_size:
        extra = [-side % CELL for side in size]
        if not any(extra):
            return x
        pads = graph.constant([0] * 6 + extra)
    else:
        sides = graph.node("Gather", graph.node("Shape", x), graph.constant([2, 3]))
        cell = graph.constant([CELL])
        whole = graph.node("Div", graph.node("Add", sides, graph.constant([CELL - 1])), cell)
        missing = graph.node("Sub", graph.node("Mul", whole, cell), sides)
        pads = graph.node("Concat", graph.constant([0] * 6), missing, axis=0)
    return graph.node("Pad", x, pads, mode="reflect")


def _type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
