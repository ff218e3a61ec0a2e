"""A model's numbers, as the kernels read them."""

import numpy as np
from numpy.typing import NDArray

from srmgap.backends.cpu import layout
from srmgap.backends.encodings import CHROMA_CENTRE, FRACTION_BITS, yuv_rule
from srmgap.frames.arrays import Floats
from srmgap.frames.formats import COLOURS
from srmgap.geometry import LAYERS
from srmgap.model.file import Weights


def pack(weights: Weights) -> Floats:
    """The weights in Winograd's domain. Pooling is a sum in the kernels, so its quarter is here."""
    parts = []
    for layer, shape, (kernel, bias) in zip(
        layout.convolutions(weights.channels), LAYERS, weights.layers, strict=True
    ):
        across = layer.across.weight_matrix() if layer.across else np.eye(layer.size)
        down = np.einsum("py,oiyx->pxio", layer.down.weight_matrix(), kernel)
        both = np.einsum("qx,pxio->pqio", across, down).ravel()
        parts.append(np.concatenate([both, bias]) * (0.25 if shape.is_pooled else 1))
    packed = np.zeros(layout.WEIGHT_FLOATS, np.float32)
    parts.append(np.concatenate(weights.head))
    for offset, part in zip(layout.WEIGHT_OFFSETS, parts, strict=True):
        packed[offset : offset + len(part)] = part
    return packed


def yuv_rules() -> NDArray[np.int64]:
    """A flattened rule for each of COLOURS."""
    rules = [np.hstack([CHROMA_CENTRE, FRACTION_BITS, *yuv_rule(colour)]) for colour in COLOURS]
    return np.array(rules, np.int64)
