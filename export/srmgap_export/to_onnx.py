"""A checkpoint to a model file, and a model file to its FP16 graph."""

from typing import TYPE_CHECKING

import msgspec

from srmgap.model.file import Model, attach_metadata
from srmgap_export import verify
from srmgap_export.evaluator import evaluator
from srmgap_export.graph import build_graph

if TYPE_CHECKING:
    from srmgap_train.networks.checkpoint import Checkpoint


def from_checkpoint(checkpoint: "Checkpoint") -> tuple[Model, float]:
    """The model, and how far its cell probabilities are from PyTorch's."""
    model, reference = checkpoint.model(), checkpoint.network().eval().reference_logits
    return model, verify.compare(evaluator(model.onnx), reference, verify.FP32_TOLERANCE)


def in_half_precision(model: Model) -> tuple[bytes, float]:
    graph = build_graph(model.weights, half=True)
    difference = verify.compare(evaluator(graph), evaluator(model.onnx), verify.FP16_TOLERANCE)
    return attach_metadata(
        graph, msgspec.structs.replace(model.metadata, precision="fp16")
    ), difference
