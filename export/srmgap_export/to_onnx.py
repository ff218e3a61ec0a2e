"""A checkpoint to a model, and a model to each of its graphs."""

from typing import TYPE_CHECKING

import msgspec
import numpy as np

from srmgap.frames.arrays import Floats
from srmgap.frames.formats import YUV_FORMATS
from srmgap.frames.frame import Frame
from srmgap.model.file import Model, attach_metadata
from srmgap.model.metadata import NETWORK
from srmgap.model.scoring import sigmoid
from srmgap_export import verify
from srmgap_export.evaluator import all_outputs, evaluator
from srmgap_export.graph import build_graph
from srmgap_export.variant import Variant

if TYPE_CHECKING:
    from srmgap_train.networks.checkpoint import Checkpoint


def from_checkpoint(checkpoint: "Checkpoint") -> tuple[Model, float]:
    """The model, and how far its cell probabilities are from PyTorch's."""
    reference = checkpoint.network().eval().reference_logits
    content, difference = export_graph(checkpoint.model(), Variant(), reference)
    return Model.from_bytes(content), difference


def export_graph(
    model: Model, variant: Variant, reference: verify.Network | None = None
) -> tuple[bytes, float]:
    """A graph built anew from the weights, and how far it is from the reference or the model."""
    scoring = model.metadata.scoring
    verdict = (scoring, model.settings(NETWORK).threshold) if variant.is_scored else None
    graph = build_graph(model.weights, variant.is_half, encoding=variant.encoding, verdict=verdict)
    run = all_outputs(graph)

    def checked_logits(frame: Frame) -> Floats:
        logits, *scored = run(np.concatenate(frame.planes))
        if scored:
            error = abs(scored[0] - sigmoid(scoring.evidence(logits.ravel())))
            verify.check(error, verify.FP32_TOLERANCE, "score")
        return np.asarray(logits)

    # Converting YUV in FP32 rounds a rare pixel the other way from the host's integers.
    is_exact = not variant.is_half and variant.encoding.format not in YUV_FORMATS
    tolerance = verify.FP32_TOLERANCE if is_exact else verify.FP16_TOLERANCE
    source = reference or evaluator(model.onnx)
    difference = verify.compare(checked_logits, source, tolerance, variant.encoding)
    precision = "fp16" if variant.is_half else "fp32"
    metadata = msgspec.structs.replace(model.metadata, precision=precision)
    return attach_metadata(graph, metadata, variant.label), difference
