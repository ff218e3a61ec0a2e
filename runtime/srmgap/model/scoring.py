"""How cell logits become one score. Every backend, evaluation and calibration share this."""

import math
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from srmgap.frames.arrays import Floats

REFERENCE_CELLS = 1024  # 512 x 512 pixels


class Scoring(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The rule that turns a map of cell logits into one logit."""

    # How many of the hottest cells are averaged. None, the paper's way, means all.
    peaks: Annotated[int, Meta(ge=1)] | None
    size_penalty: Annotated[float, Meta(ge=0, le=100)]  # logits, for each factor of e in area

    def allowance(self, cell_count: int) -> float:
        """The more cells, the hotter the hottest are by chance alone."""
        return self.size_penalty * math.log(max(cell_count / REFERENCE_CELLS, 1))

    def evidence(self, logits: Floats) -> float:
        """A logit for the whole picture, from the flat array of the cells that count."""
        return self.peak(logits) - self.allowance(logits.size)

    def peak(self, logits: Floats) -> float:
        if self.peaks is not None and logits.size > self.peaks:
            logits = np.partition(logits, -self.peaks)[-self.peaks :]
        return float(logits.sum()) / logits.size


def sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(min(-logit, 700)))


def logit(probability: float) -> float:
    clipped = min(max(probability, 1e-15), 1 - 1e-15)
    return math.log(clipped / (1 - clipped))


def probabilities(logits: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits), np.float32)
