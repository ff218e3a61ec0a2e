"""A checkpoint to a model, and a model to each of its graphs."""

from typing import TYPE_CHECKING

import msgspec
import numpy as np

from srmgap.backends.encodings import plain_encoding
from srmgap.backends.onnxruntime import input_shape
from srmgap.frames.arrays import Floats
from srmgap.frames.formats import YUV_FORMATS
from srmgap.frames.frame import Frame
from srmgap.model.file import Model, metadata_entries
from srmgap.model.graph import ANY_SIDES, Sides
from srmgap.model.metadata import NETWORK
from srmgap.model.scoring import sigmoid
from srmgap_export import verify
from srmgap_export.evaluator import all_outputs, evaluator
from srmgap_export.graph import build_graph
from srmgap_export.variant import FLOAT, Variant

if TYPE_CHECKING:
    from srmgap_train.networks.checkpoint import Checkpoint


def from_checkpoint(checkpoint: "Checkpoint") -> tuple[Model, float]:
    """The model, and how far its cell probabilities are from PyTorch's."""
    reference = checkpoint.network().eval().reference_logits
    content, difference = export_graph(checkpoint.model(), Variant(), reference)
    return Model.from_bytes(content), difference


def export_graph(
    model: Model,
    variant: Variant,
    reference: verify.Network | None = None,
    is_batched: bool = False,
) -> tuple[bytes, float]:
    """A graph built anew from the weights, and how far it is from the reference or the model.

    One of a fixed size takes one frame, unless it `is_batched`.
    """
    scoring, weights = model.metadata.scoring, model.weights
    threshold = model.settings(NETWORK).threshold_for(is_picture=False)
    metadata = msgspec.structs.replace(
        model.metadata, precision="fp16" if variant.is_half else "fp32"
    )
    sides = ANY_SIDES
    if variant.size:
        sides = Sides(sides.batch if is_batched else 1, *variant.size[::-1])
    graph = build_graph(
        weights,
        variant.is_half,
        shape=sides,
        encoding=variant.encoding,
        verdict=(scoring, threshold) if variant.is_scored else None,
        entries=metadata_entries(metadata, variant.label),
    )
    run = all_outputs(graph)

    def checked_logits(frame: Frame) -> Floats:
        pixels = np.concatenate(frame.planes)
        if variant.encoding == FLOAT:
            logits, *scored = run(pixels.transpose(2, 0, 1).astype(np.float32))
        else:
            logits, *scored = run(pixels.reshape(input_shape((1, *pixels.shape))[1:]))
        if scored:
            error = abs(scored[0] - sigmoid(scoring.evidence(logits.ravel())))
            verify.check(error, verify.FP32_TOLERANCE, "score")
        return np.asarray(logits)

    encoding = variant.encoding_for(weights.channels)
    if encoding == FLOAT:
        encoding = plain_encoding(weights.channels)
    # Converting YUV in FP32 rounds a rare pixel the other way from the host's integers.
    is_exact = not variant.is_half and (encoding.format not in YUV_FORMATS or weights.channels == 1)
    tolerance = verify.FP32_TOLERANCE if is_exact else verify.FP16_TOLERANCE
    trials = verify.trials(encoding, weights.channels, variant.size)
    return graph, verify.compare(
        checked_logits, reference or evaluator(model.onnx), tolerance, trials
    )
