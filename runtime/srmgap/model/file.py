"""A model file: standard ONNX, with what the runtime needs in its metadata."""

import dataclasses
import functools
import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from google.protobuf.message import DecodeError

from srmgap.errors import ModelError, require
from srmgap.frames.arrays import Floats
from srmgap.geometry import CHANNELS, kernel_shapes
from srmgap.model.metadata import NETWORK, CheckSettings, Metadata, validated
from srmgap.model.onnx_file import OnnxGraph, OnnxModel
from srmgap.model.probe import PROBE_CELLS
from srmgap.system.files import PathLike, write_atomically

_DATA = Path(__file__).parents[1] / "data"
SHIPPED_MODEL, SHIPPED_CHECKPOINT = _DATA / "model.onnx", _DATA / "checkpoint.pt"
# Wherever a model or a checkpoint is asked for, these names will do.
SHIPPED_MODELS = {"default": SHIPPED_MODEL, "camera": _DATA / "camera.onnx"}
SHIPPED_CHECKPOINTS = {"default": SHIPPED_CHECKPOINT, "camera": _DATA / "camera.pt"}
INPUT_NAME, OUTPUT_NAME = "frames", "logits"
SCORED_NAMES = "score", "tampered"  # the further outputs of `srmgap export --scored`
_METADATA_KEY, _VARIANT_KEY = "srmgap", "srmgap.variant"


@dataclass(frozen=True)
class Weights:
    """The folded network in FP32."""

    layers: list[tuple[Floats, Floats]]  # kernels are outputs x inputs x height x width
    head: tuple[Floats, Floats]  # 16 weights and 1 bias

    @property
    def channels(self) -> int:
        """Of its input: 3 for BGR, or 1 for luma."""
        return int(self.layers[0][0].shape[1])

    def named(self) -> dict[str, Floats]:
        parts = {f"conv{index}": layer for index, layer in enumerate(self.layers)}
        return {
            f"{part}.{role}": array
            for part, pair in (parts | {"head": self.head}).items()
            for role, array in zip(("weight", "bias"), pair, strict=True)
        }

    def identity(self) -> str:
        return hashlib.sha256(
            b"".join(part.tobytes() for part in self.named().values())
        ).hexdigest()


@dataclass(frozen=True)
class Model:
    """A loaded model file. `onnx` is its bytes, and `sha256` their hash."""

    onnx: bytes
    weights: Weights
    metadata: Metadata
    sha256: str
    path: Path | None = None

    @classmethod
    def load(cls, path: PathLike | None = None) -> "Model":
        """From a file, or by the name "default" or "camera"."""
        file = model_path(path)
        try:
            return dataclasses.replace(cls.from_bytes(file.read_bytes()), path=file)
        except OSError as error:
            raise ModelError(f"{file}: {error.strerror}") from error
        except ModelError as error:
            raise ModelError(f"{file}: {error}") from error

    @classmethod
    def from_bytes(cls, content: bytes) -> "Model":
        if is_checkpoint(content):
            raise ModelError("this is a checkpoint; make a model of it with `srmgap export`")
        try:
            graph = OnnxGraph.FromString(OnnxModel.FromString(content).graph)
            metadata = read_metadata(content)
            if variant := read_variant(content):
                raise ModelError(
                    f"this graph ({variant}) is for other tools; give srmgap the model that it "
                    "was exported from"
                )
            if metadata.precision != "fp32":
                raise ModelError("this FP16 graph is for other tools; give srmgap the FP32 model")
            if any(side.dim_value for side in graph.input[0].type.tensor_type.shape.dim[:3]):
                raise ModelError(
                    "this graph has a fixed shape, and srmgap takes frames of any size; give it "
                    "the model that the graph was made from"
                )
            weights = _read_weights({item.name: item.raw_data for item in graph.initializer})
        except (DecodeError, LookupError, TypeError, ValueError) as error:
            raise ModelError("the file is damaged, or is not an ONNX model") from error
        if weights.identity() != metadata.weights_id:
            raise ModelError("the file is damaged: its weights do not match their hash")
        if any(len(logits) != PROBE_CELLS for logits in metadata.probe):
            raise ModelError(f"the file is damaged: a probe frame has {PROBE_CELLS} logits")
        return cls(content, weights, metadata, hashlib.sha256(content).hexdigest())

    @classmethod
    def of(cls, weights: Weights, metadata: Metadata) -> "Model":
        require("onnx", "Making a model", "export")
        from srmgap.model.graph import model_graph

        return cls.from_bytes(model_graph(weights).file(metadata_entries(metadata)))

    def with_metadata(self, **changes: Any) -> "Model":
        metadata = msgspec.structs.replace(self.metadata, **changes)
        return Model.from_bytes(attach_metadata(self.onnx, metadata))

    def settings(self, check: str) -> CheckSettings:
        """Where a model is older than a check or its weights, the shipped model's stand in."""
        own = self.metadata.checks.get(check)
        if own and (own.weights or check == NETWORK):
            return own
        shipped = _shipped_checks().get(check, CheckSettings(threshold=0.5))
        return msgspec.structs.replace(own, weights=shipped.weights) if own else shipped

    def save(self, path: PathLike) -> None:
        write_atomically(path, self.onnx)


def model_path(name: PathLike | None) -> Path:
    return _named_file(name, SHIPPED_MODELS)


def checkpoint_path(name: PathLike | None) -> Path:
    return _named_file(name, SHIPPED_CHECKPOINTS)


def _named_file(name: PathLike | None, shipped: Mapping[str, Path]) -> Path:
    """Only a str is a name. A Path, or "./camera", is a file."""
    if name is None:
        return shipped["default"]
    return shipped[name] if isinstance(name, str) and name in shipped else Path(name)


def is_checkpoint(content: bytes) -> bool:
    return content.startswith(b"PK\x03\x04")


def metadata_entries(metadata: Metadata, variant: str = "") -> dict[str, str]:
    """`variant` names what sets a graph's input or outputs apart from a model's."""
    entries = {_METADATA_KEY: json.dumps(msgspec.to_builtins(metadata))}
    return entries | {_VARIANT_KEY: variant} if variant else entries


def attach_metadata(onnx: bytes, metadata: Metadata) -> bytes:
    """The graph keeps its bytes."""
    proto = OnnxModel.FromString(onnx)
    del proto.metadata_props[:]
    for key, value in (_entries(onnx) | metadata_entries(metadata)).items():
        proto.metadata_props.add(key=key, value=value)
    return bytes(proto.SerializeToString())


def read_variant(onnx: bytes) -> str:
    return _entries(onnx).get(_VARIANT_KEY, "")


def read_metadata(onnx: bytes) -> Metadata:
    entries = _entries(onnx)
    if _METADATA_KEY not in entries:
        raise ModelError("this is not a model written by `srmgap export`, or it is cut off")
    return validated(json.loads(entries[_METADATA_KEY]), Metadata)


def _entries(onnx: bytes) -> dict[str, str]:
    return {entry.key: entry.value for entry in OnnxModel.FromString(onnx).metadata_props}


@functools.cache
def _shipped_checks() -> dict[str, CheckSettings]:
    return read_metadata(SHIPPED_MODEL.read_bytes()).checks


def _read_weights(tensors: Mapping[str, bytes]) -> Weights:
    def pair(part: str, *shape: int) -> tuple[Floats, Floats]:
        weight, bias = (
            np.frombuffer(tensors[f"{part}.{r}"], np.float32) for r in ("weight", "bias")
        )
        return weight.reshape(shape), bias.reshape(shape[0] if shape[1:] else 1)

    channels = 1 if len(tensors["conv0.weight"]) == 4 * math.prod(kernel_shapes(1)[0]) else 3
    layers = [pair(f"conv{index}", *shape) for index, shape in enumerate(kernel_shapes(channels))]
    return Weights(layers, pair("head", CHANNELS))
