"""The end of a scored graph: srmgap.model.scoring's rule, for each frame of the batch."""

import numpy as np

from srmgap.model.file import OUTPUT_NAME, SCORED_NAMES
from srmgap.model.graph import Graph
from srmgap.model.scoring import REFERENCE_CELLS, Scoring

_FILLER = -1e30  # under any logit


def add_score(graph: Graph, scoring: Scoring, threshold: float) -> None:
    def count(cells: str) -> tuple[str, str]:
        """Ones at the real cells, and how many. TensorRT would compute a Shape on the host."""
        ones = graph.cast(graph.arithmetic("Greater", cells, _FILLER), np.float32)
        return ones, total(ones)

    def total(cells: str) -> str:
        return graph.node("ReduceSum", cells, graph.constant([1]), keepdims=0)

    cells = hottest = graph.node("Flatten", OUTPUT_NAME)
    if scoring.peaks is not None:
        # TopK needs at least as many values as it keeps, and a small frame may have fewer.
        pads, filler = graph.constant([0, 0, 0, scoring.peaks]), graph.constant(_FILLER, np.float32)
        hottest = graph.node(
            "TopK", graph.node("Pad", cells, pads, filler), graph.constant([scoring.peaks])
        )
        graph.nodes[-1].output.append(f"{hottest}_places")
    is_real, peaks = count(hottest)
    peak = graph.node("Div", total(graph.node("Mul", hottest, is_real)), peaks)
    area = graph.arithmetic("Div", count(cells)[1], REFERENCE_CELLS)
    excess = graph.node("Log", graph.arithmetic("Max", area, 1))
    evidence = graph.node("Sub", peak, graph.arithmetic("Mul", excess, scoring.size_penalty))
    score, tampered = SCORED_NAMES
    graph.arithmetic("Greater", graph.node("Sigmoid", evidence, name=score), threshold, tampered)
    graph.output(score, np.float32, graph.sides[:1])
    graph.output(tampered, bool, graph.sides[:1])
