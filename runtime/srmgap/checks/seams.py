"""The network's finding: hot cells lie on seams, so a region is what a run of them encloses."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from srmgap.checks.base import Finding
from srmgap.checks.regions import Region
from srmgap.frames.arrays import Floats
from srmgap.geometry import CELL
from srmgap.model.scoring import Scoring, sigmoid
from srmgap.routines.cells import Window
from srmgap.routines.scoring import ALL_PEAKS
from srmgap.routines.seams import Tracing, begin_tracing, next_region

SPLICED = "splice"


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
    logits = np.ascontiguousarray(logits, np.float32)
    rows, columns = logits.shape
    tracing = Tracing(columns, rows, scoring.peaks or ALL_PEAKS, scoring.size_penalty)
    taken, hottest = np.empty(logits.size, np.uint8), np.empty_like(logits)
    members = np.empty(logits.size, np.int64)
    begin_tracing(tracing, logits, least, taken)
    regions = []
    while count := next_region(tracing, logits, taken, hottest, members, Window()):
        outline = _outline(np.sort(members[:count]).tolist(), columns)
        regions.append(Region.around(outline, sigmoid(tracing.evidence), SPLICED, size))
    return regions


def _outline(cells: list[int], columns: int) -> np.ndarray:
    """The convex hull of the pixels in these cells, which are in the map's order."""
    lefts, rights = [], []
    for row, group in groupby(cells, lambda cell: cell // columns):
        in_row = [cell % columns for cell in group]
        for y in (row * CELL, row * CELL + CELL - 1):
            lefts.append((in_row[0] * CELL, y))
            rights.append((in_row[-1] * CELL + CELL - 1, y))
    return np.array(_bulging(rights) + _bulging(lefts[::-1]))


def _bulging(side: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Those of a side's points at which it turns clockwise."""
    kept: list[tuple[int, int]] = []
    for x, y in side:
        while len(kept) > 1:
            (x0, y0), (x1, y1) = kept[-2:]
            if (x1 - x0) * (y - y1) > (y1 - y0) * (x - x1):
                break
            kept.pop()
        kept.append((x, y))
    return kept
