"""The check for a wiped box."""

import math

import numpy as np

from srmgap.checks.base import Check, Finding
from srmgap.checks.regions import Region
from srmgap.frames.coverage import Covered
from srmgap.frames.frame import Frame
from srmgap.geometry import CELL
from srmgap.model.scoring import sigmoid

_MOST_PIXELS = 500_000  # larger frames are reduced: the streaks are long enough to survive it
_STEEPNESS = 6.0  # logits, from no fit to one that is just enough


class WipedCheck(Check):
    name = "wiped"
    looks_for = "a box in a video that was filled in from its edges"
    explanation = "A box holds only streaks drawn in from its edges, as when a logo is removed."
    share = 0.25
    needs = ("cv2",)

    def applies(self, frame: Frame) -> bool:
        return not frame.is_picture

    def examine(self, frame: Frame, covered: Covered | None) -> Finding:
        # Imported here so that a process that runs only the network never loads OpenCV.
        import cv2

        from srmgap.checks.wiped import edges, filling

        step = math.ceil(math.sqrt(frame.height * frame.width / _MOST_PIXELS))
        whole = cv2.cvtColor(frame.bgr(), cv2.COLOR_BGR2GRAY)
        size = max(frame.width // step, 1), max(frame.height // step, 1)
        whole = whole[: size[1] * step, : size[0] * step]
        gray = np.asarray(cv2.resize(whole, size, interpolation=cv2.INTER_AREA), np.float32)
        regions = []
        for box, fit in filling.best_fits(gray, edges.likely_boxes(gray)):
            left, top, right, bottom = box * step
            if (
                not covered
                or covered.cells[(top + bottom) // 2 // CELL, (left + right) // 2 // CELL]
            ):
                outline = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
                score = sigmoid(_STEEPNESS * (fit - 1))
                regions.append(
                    Region.around(outline, score, "removal", (frame.width, frame.height))
                )
        return Finding.of(sorted(regions, key=lambda region: region.score)[-1:])
