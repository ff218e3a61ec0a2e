"""A model's network between another input and other outputs."""

from collections.abc import Mapping, Sequence

from srmgap.backends.encodings import Encoding, plain_encoding
from srmgap.frames.arrays import Floats
from srmgap.model.file import Weights
from srmgap.model.graph import ANY_SIDES, Graph, Side, Sides, add_network
from srmgap.model.scoring import Scoring
from srmgap_export.graph_input import add_input
from srmgap_export.graph_score import add_score


def build_graph(
    weights: Weights,
    half: bool = False,
    unfolded: tuple[Floats, Floats] | None = None,
    shape: Sequence[Side] = ANY_SIDES,
    encoding: Encoding | None = None,
    verdict: tuple[Scoring, float] | None = None,
    entries: Mapping[str, str] | None = None,
) -> bytes:
    """An ONNX file. `shape` is the batch, height and width, and `encoding` by default the model's.

    `unfolded`, the kernels of layers 1 and 2, is for the peers. `verdict`, a scoring rule and a
    threshold, adds the outputs `score` and `tampered`.
    """
    graph = Graph(Sides(*shape), half)
    pixels = add_input(graph, encoding or plain_encoding(weights.channels), weights.channels)
    add_network(graph, pixels, weights, unfolded)
    if verdict:
        add_score(graph, *verdict)
    return graph.file(entries)
