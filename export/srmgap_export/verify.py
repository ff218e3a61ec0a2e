"""Comparing an export with its source before anything is written."""

from collections.abc import Callable

import numpy as np

from srmgap.backends.encodings import Encoding, encoded
from srmgap.errors import ModelError
from srmgap.frames.arrays import Floats, Pixels
from srmgap.frames.frame import Frame
from srmgap.model.probe import probe_frames
from srmgap.model.scoring import probabilities

FP32_TOLERANCE, FP16_TOLERANCE = 1e-4, 0.01
Network = Callable[[Pixels], Floats]  # one frame to its logits


def _trial_frames(encoding: Encoding) -> list[tuple[Frame, Pixels]]:
    """Each with the BGR that it stands for."""
    one, other = probe_frames()
    pictures = [one, other, one[:32, :32], np.tile(np.hstack([one, other]), (3, 2, 1))[:144]]
    return [encoded(picture, encoding) for picture in pictures]


def compare(
    export: Callable[[Frame], Floats], source: Network, tolerance: float, encoding: Encoding
) -> float:
    """The largest difference in cell probability, which must be within the tolerance."""
    differences = [
        np.abs(probabilities(export(frame)) - probabilities(source(bgr))).max()
        for frame, bgr in _trial_frames(encoding)
    ]
    return check(float(np.max(differences)), tolerance, "cell probability")


def check(difference: float, tolerance: float, measure: str) -> float:
    if not difference <= tolerance:
        raise ModelError(
            f"the export differs from its source by {difference:.2g} in {measure}, "
            f"over the limit of {tolerance:g}; nothing was written"
        )
    return difference
