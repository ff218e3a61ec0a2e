"""The start of a graph: from a frame to what the network reads, N x channels x H x W.

TensorRT turns a Slice of an open shape into dozens of layers, and a constant of fewer axes than its
partner into three, so there are none here.
"""

from typing import Any

import numpy as np

from srmgap.backends.encodings import (
    CHROMA_CENTRE,
    FRACTION_BITS,
    GRAY,
    Encoding,
    YuvRule,
    yuv_rule,
)
from srmgap.geometry import LUMA_BITS, LUMA_OF_BGR
from srmgap.model.graph import Graph, add_byte_input
from srmgap_export.variant import FLOAT

_ONE = 1 << FRACTION_BITS


def add_input(graph: Graph, encoding: Encoding, channels: int) -> str:
    """Colours are converted in FP32 whatever the network's precision: FP16 gives other bytes."""
    if encoding == GRAY:
        return add_byte_input(graph, 1, graph.dtype)
    if encoding == FLOAT:
        batch, height, width = graph.sides
        x = graph.input(np.float32, (batch, channels, height, width))
    elif encoding.format == "nv12":
        luma, thirds = _split_nv12(graph)
        x = luma if channels == 1 else _bgr_of_yuv(graph, luma, thirds, yuv_rule(encoding.colour))
    elif channels == 1:
        x = _luma_of_bgr(graph, _bgr(graph, encoding, np.float32))
    else:
        return _bgr(graph, encoding, graph.dtype)
    return graph.cast(x, graph.dtype) if graph.is_half else x


def _bgr(graph: Graph, encoding: Encoding, dtype: Any) -> str:
    if encoding.format == "bgr":
        return add_byte_input(graph, 3, dtype)
    return _planes(graph, add_byte_input(graph, 4, dtype), 0, 1, 2)


def _luma_of_bgr(graph: Graph, bgr: str) -> str:
    """Exact, since every sum fits FP32's 24 bits. A convolution might be run in TF32."""
    shares = _with(graph, "Mul", bgr, np.array(LUMA_OF_BGR) / (1 << LUMA_BITS))
    luma = graph.node("ReduceSum", shares, graph.constant([1]))
    return graph.node("Floor", _with(graph, "Add", luma, 0.5))


def _split_nv12(graph: Graph) -> tuple[str, str]:
    """The luma, and the whole buffer as N x 3 x H/2 x W: two thirds of luma, then the chroma."""
    batch, height, width = graph.sides
    rows = height * 3 // 2 if isinstance(height, int) else "luma_and_chroma_rows"
    x = graph.cast(graph.input(np.uint8, (batch, rows, width)), np.float32)
    thirds = _reshaped(graph, graph.node("Unsqueeze", x, graph.constant([1])), 0, 3, -1, 0)
    return _reshaped(graph, _planes(graph, thirds, 0, 1), 0, 1, -1, 0), thirds


def _bgr_of_yuv(graph: Graph, luma: str, thirds: str, rule: YuvRule) -> str:
    def whole(term: str) -> str:
        return graph.node("Floor", term) if rule.drops_fractions else term

    # Each colour's U and V terms, at half size: N x 3 x H/2 x W/2 x 2.
    pairs = _reshaped(
        graph, _with(graph, "Sub", _planes(graph, thirds, 2), CHROMA_CENTRE), 0, 0, 0, -1, 2
    )
    gains = np.transpose([rule.u_gains, rule.v_gains]).reshape(1, 3, 1, 1, 2) / _ONE
    terms = whole(graph.arithmetic("Mul", pairs, gains))
    tint = graph.node("ReduceSum", terms, graph.constant([4]), keepdims=0)
    if rule.rounding:
        tint = _with(graph, "Add", tint, rule.rounding / _ONE)
    tint = graph.node(
        "Resize",
        tint,
        "",
        graph.constant([1, 1, 2, 2], np.float32),
        mode="nearest",
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
    )
    if rule.least_luma:
        luma = _clipped(graph, luma, rule.least_luma)
    if rule.black:
        luma = _with(graph, "Sub", luma, rule.black)
    if rule.luma_gain != _ONE:
        luma = whole(_with(graph, "Mul", luma, rule.luma_gain / _ONE))
    total = graph.node("Add", luma, tint)
    return _clipped(graph, total if rule.drops_fractions else graph.node("Floor", total), 0)


def _with(graph: Graph, kind: str, x: str, values: Any) -> str:
    """Arithmetic with one constant, or with one for each plane."""
    return graph.arithmetic(kind, x, np.reshape(values, (1, -1, 1, 1)))


def _planes(graph: Graph, x: str, *wanted: int) -> str:
    return graph.node("Gather", x, graph.constant(wanted), axis=1)


def _reshaped(graph: Graph, x: str, *shape: int) -> str:
    """A 0 keeps that axis's length, and -1 takes what is left."""
    return graph.node("Reshape", x, graph.constant(shape))


def _clipped(graph: Graph, x: str, least: int) -> str:
    return graph.node("Clip", x, *(graph.constant(end, np.float32) for end in (least, 255)))
