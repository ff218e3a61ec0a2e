"""The network's finding: hot cells lie on seams, so a region is what a run of them encloses."""

from dataclasses import dataclass

import numpy as np

from srmgap.checks.base import Finding
from srmgap.checks.regions import Region
from srmgap.frames.arrays import Floats
from srmgap.geometry import CELL
from srmgap.model.scoring import Scoring, sigmoid

SPLICED = "splice"
_SPREAD = 2.0  # logits: a region grows into cells this much cooler than the threshold


@dataclass(frozen=True, eq=False, kw_only=True)
class SeamFinding(Finding):
    """Its regions depend on the threshold, and are traced only when they are asked for."""

    scoring: Scoring
    size: tuple[int, int]  # the frame's width and height

    def regions(self, least: float) -> list[Region]:
        assert self.heat is not None
        return seam_regions(self.heat, self.scoring, least, self.size)


def seam_regions(
    logits: Floats, scoring: Scoring, least: float, size: tuple[int, int]
) -> list[Region]:
    import cv2

    allowance = scoring.allowance(int(np.isfinite(logits).sum()))
    level = min(least + allowance, float(logits.max()))
    warm = (logits >= min(level, max(level - _SPREAD, 0))).astype(np.uint8)
    joined = cv2.dilate(warm, np.ones((2, 2), np.uint8))  # bridges a gap of one cell
    _, labels, stats, _ = cv2.connectedComponentsWithStats(joined)
    regions = []
    for label in np.unique(labels[logits >= level]):
        left, top, width, height = stats[label, :4]
        window = np.s_[top : top + height, left : left + width]
        inside = (labels[window] == label) & (warm[window] > 0)
        origins = (np.argwhere(inside)[:, ::-1] + (left, top)) * CELL
        corners = origins[:, None] + np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * (CELL - 1)
        outline = cv2.convexHull(corners.reshape(-1, 2).astype(np.int32))
        # Scored as the picture is: a small region's peaks include the cool cells around it.
        around = logits[max(top - 1, 0) : top + height + 1, max(left - 1, 0) : left + width + 1]
        peak = scoring.peak(around[np.isfinite(around)])
        regions.append(Region.around(outline, sigmoid(peak - allowance), SPLICED, size))
    return regions
