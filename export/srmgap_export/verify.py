"""Comparing an export with its source before anything is written."""

from collections.abc import Callable

import numpy as np

from srmgap.errors import ModelError
from srmgap.frames.arrays import Floats, Pixels
from srmgap.model.probe import probe_frames
from srmgap.model.scoring import probabilities

FP32_TOLERANCE, FP16_TOLERANCE = 1e-4, 0.01
Network = Callable[[Pixels], Floats]  # one frame to its logits


def compare(export: Network, source: Network, tolerance: float) -> float:
    """The largest difference in cell probability, which must be within the tolerance."""
    one, other = probe_frames()
    frames = [one, other, one[:32, :32], np.tile(np.hstack([one, other]), (3, 2, 1))[:144]]
    difference = float(
        np.max([np.abs(probabilities(export(f)) - probabilities(source(f))).max() for f in frames])
    )
    if not difference <= tolerance:
        raise ModelError(
            f"the export differs from its source by {difference:.2g} in cell probability, "
            f"over the limit of {tolerance:g}; nothing was written"
        )
    return difference
