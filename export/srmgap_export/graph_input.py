"""The start of a graph: from a frame's bytes to centred BGR, N x 3 x H x W."""

from typing import Any

import numpy as np

from srmgap.backends.encodings import CHROMA_CENTRE, FRACTION_BITS, Encoding, yuv_rule
from srmgap.geometry import INPUT_CENTRE
from srmgap.model.file import INPUT_NAME
from srmgap_export.graph_nodes import Nodes

_END = 2**31 - 1


def input_sides(encoding: Encoding) -> tuple[str | int, ...]:
    if encoding.format == "nv12":
        return "batch", "luma_and_chroma_rows", "width"
    return "batch", "height", "width", len(encoding.format)


def centred_bgr(graph: Nodes, encoding: Encoding, dtype: Any) -> str:
    """Only a Cast reads the input: TensorRT does nothing else with uint8, not even Shape."""
    if encoding.format == "nv12":
        x = graph.cast(
            _from_nv12(graph, graph.cast(INPUT_NAME, np.float32), encoding.colour), dtype
        )
    else:
        x = graph.node("Transpose", graph.cast(INPUT_NAME, dtype), perm=(0, 3, 1, 2))
        x = graph.slice(x, 1, 0, 3) if encoding.format == "bgrx" else x
    return graph.node("Sub", x, graph.constant(INPUT_CENTRE, dtype))


def _from_nv12(graph: Nodes, x: str, colour: str) -> str:
    """In FP32 whatever the network's precision, since FP16 would round to other bytes."""
    rule, one = yuv_rule(colour), 1 << FRACTION_BITS

    def term(values: str, centre: int, gains: Any) -> str:
        centred = graph.arithmetic("Sub", values, centre)
        scaled = graph.arithmetic("Mul", centred, np.reshape(gains, (1, -1, 1, 1)) / one)
        return graph.node("Floor", scaled) if rule.drops_fractions else scaled

    x = graph.node("Unsqueeze", x, graph.constant([1]))
    rows = graph.node("Gather", graph.node("Shape", x), graph.constant([2]))
    height = graph.node("Mul", graph.node("Div", rows, graph.constant([3])), graph.constant([2]))
    luma = graph.arithmetic("Max", graph.slice(x, 2, 0, height), rule.least_luma)
    chroma = graph.slice(x, 2, height, _END)
    u, v = (
        term(graph.slice(chroma, 3, start, _END, step=2), CHROMA_CENTRE, gains)
        for start, gains in enumerate((rule.u_gains, rule.v_gains))
    )
    tint = graph.node(
        "Resize",
        graph.arithmetic("Add", graph.node("Add", u, v), rule.rounding / one),
        "",
        graph.constant([1, 1, 2, 2], np.float32),
        mode="nearest",
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
    )
    total = graph.node("Floor", graph.node("Add", term(luma, rule.black, rule.luma_gain), tint))
    return graph.arithmetic("Min", graph.arithmetic("Max", total, 0), 255)
