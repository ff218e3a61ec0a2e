"""How cell logits become one score. Every backend, evaluation and calibration share this."""

from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from srmgap.frames.arrays import Floats
from srmgap.routines import scoring as rule
from srmgap.routines.scoring import REFERENCE_CELLS as REFERENCE_CELLS
from srmgap.routines.scoring import logit as logit
from srmgap.routines.scoring import sigmoid as sigmoid


class Scoring(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The rule that turns a map of cell logits into one logit."""

    # How many of the hottest cells are averaged. None, the paper's way, means all.
    peaks: Annotated[int, Meta(ge=1)] | None
    size_penalty: Annotated[float, Meta(ge=0, le=100)]  # logits, for each factor of e in area

    def allowance(self, cell_count: int) -> float:
        """The more cells, the hotter the hottest are by chance alone."""
        return rule.allowance(cell_count, self.size_penalty)

    def evidence(self, logits: Floats) -> float:
        """A logit for the whole picture, from the flat array of the cells that count."""
        logits, peaks = np.ascontiguousarray(logits, np.float32), self.peaks or rule.ALL_PEAKS
        return rule.evidence(logits, logits.size, peaks, self.size_penalty, np.empty_like(logits))


def probabilities(logits: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits), np.float32)
