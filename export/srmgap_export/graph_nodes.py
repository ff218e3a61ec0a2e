"""Collecting an ONNX graph's nodes and constants. A tensor is known by its name."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Nodes:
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

    def arithmetic(self, kind: str, x: str, operand: Any, name: str = "") -> str:
        """An FP32 tensor with a constant."""
        return self.node(kind, x, self.constant(operand, np.float32), name=name)

    def cast(self, x: str, dtype: Any) -> str:
        return self.node("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def slice(self, x: str, axis: int, start: int | str, stop: int | str, step: int = 1) -> str:
        """`start` and `stop` are numbers, or tensors that hold one."""
        ends = (end if isinstance(end, str) else self.constant([end]) for end in (start, stop))
        return self.node("Slice", x, *ends, self.constant([axis]), self.constant([step]))
