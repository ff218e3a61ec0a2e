"""A model repository for Triton Inference Server, on its ONNX Runtime backend."""

from pathlib import Path

import onnx
from onnx import TensorProto

_MODEL_NAME = "srmgap"
_TYPES: dict[int, str] = {
    TensorProto.UINT8: "UINT8",
    TensorProto.FLOAT: "FP32",
    TensorProto.BOOL: "BOOL",
}
_WITHOUT_TF32 = """\
# TF32's 10 bits upset the high-pass filters of the first layer.
optimization { execution_accelerators { gpu_execution_accelerator {
  name: "cuda"
  parameters { key: "use_tf32" value: "0" }
} } }"""


def paths(repository: Path) -> tuple[Path, Path]:
    """Of the graph, as the model's version 1, and of its configuration."""
    return repository / _MODEL_NAME / "1" / "model.onnx", repository / _MODEL_NAME / "config.pbtxt"


def config(graph: bytes, max_batch: int) -> bytes:
    """It has no `name`, so that the model takes its folder's, which a user may change."""
    tensors = onnx.load_from_string(graph).graph
    lines = ['backend: "onnxruntime"', f"max_batch_size: {max_batch}"]
    lines += [f"input {{ {_described(tensor)} }}" for tensor in tensors.input]
    lines += [f"output {{ {_described(tensor)} }}" for tensor in tensors.output]
    lines += ["dynamic_batching { }"] * (max_batch > 1)
    return "\n".join([*lines, _WITHOUT_TF32, ""]).encode()


def _described(tensor: onnx.ValueInfoProto) -> str:
    """Triton leaves the batch out of a shape, and takes no empty one."""
    kind = tensor.type.tensor_type
    sides = [side.dim_value or -1 for side in kind.shape.dim[1:]]
    shape = f"dims: {sides}" if sides else "dims: [1] reshape { shape: [] }"
    return f'name: "{tensor.name}" data_type: TYPE_{_TYPES[kind.elem_type]} {shape}'
