"""Comparing an export with its source before anything is written."""

from collections.abc import Callable

import numpy as np

from srmgap.backends.encodings import Encoding, encoded
from srmgap.errors import ModelError
from srmgap.frames.arrays import Floats, Pixels
from srmgap.frames.frame import Frame
from srmgap.model.probe import probe_frames
from srmgap.model.scoring import probabilities
from srmgap_export.variant import Size

FP32_TOLERANCE, FP16_TOLERANCE = 1e-4, 0.01
Network = Callable[[Pixels], Floats]  # one frame to its logits
Trial = tuple[Frame, Pixels]  # a frame, and what the model itself would be given for it


def trials(encoding: Encoding, channels: int, size: Size | None = None) -> list[Trial]:
    """Frames of several sizes, or one of the only `size`."""
    one, other = probe_frames(channels)
    pair = np.hstack([one, other])

    def tiled(width: int, height: int) -> Pixels:
        return pair[np.ix_(np.arange(height) % len(pair), np.arange(width) % pair.shape[1])]

    pictures = [tiled(*size)] if size else [one, other, tiled(32, 32), tiled(300, 144)]
    return [encoded(picture, encoding) for picture in pictures]


def compare(
    export: Callable[[Frame], Floats], source: Network, tolerance: float, trials: list[Trial]
) -> float:
    """The largest difference in cell probability, which must be within the tolerance."""
    differences = [
        np.abs(probabilities(export(frame)) - probabilities(source(pixels))).max()
        for frame, pixels in trials
    ]
    return check(float(np.max(differences)), tolerance, "cell probability")


def check(difference: float, tolerance: float, measure: str) -> float:
    if not difference <= tolerance:
        raise ModelError(
            f"the export differs from its source by {difference:.2g} in {measure}, "
            f"over the limit of {tolerance:g}; nothing was written"
        )
    return difference
