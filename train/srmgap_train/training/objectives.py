"""The two things a network can be taught, and how each turns cells into a patch's logit."""

import torch.nn.functional as F
from torch import Tensor

from srmgap.model.scoring import Scoring
from srmgap_train.data.patches import UNKNOWN

SCORINGS = {"cells": Scoring(peaks=4, size_penalty=0.3), "patch": Scoring(None, 0.0)}
_PEAK_CELLS = 4
_UNTOUCHED_WEIGHT = 2.0  # real pictures have far more untouched cells than these patches do


def patch_logits(objective: str, logits: Tensor) -> Tensor:
    cells = logits.flatten(1)
    return (cells if objective == "patch" else cells.topk(_PEAK_CELLS).values).mean(1)


def loss(objective: str, logits: Tensor, cells: Tensor, tampered: Tensor) -> Tensor:
    whole = F.binary_cross_entropy_with_logits(patch_logits(objective, logits), tampered.float())
    if objective == "patch":
        return whole
    weights = (cells == 1) + _UNTOUCHED_WEIGHT * (cells == 0)
    each = F.binary_cross_entropy_with_logits(logits, cells.clamp(min=0), weights, reduction="sum")
    # A picture is judged by its hottest cells, so the peaks get a term of their own.
    return each / (cells != UNKNOWN).sum().clamp(min=1) + 0.25 * whole
