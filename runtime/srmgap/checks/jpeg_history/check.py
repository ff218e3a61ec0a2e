"""The JPEG-history check."""

from srmgap.checks.base import Check, Finding
from srmgap.frames.coverage import Covered
from srmgap.frames.frame import Frame


class JpegHistoryCheck(Check):
    name = "jpeg_history"
    looks_for = "parts with another JPEG history"
    explanation = (
        "One part bears the marks of an earlier JPEG save and another does not, "
        "so one of them was changed or added since."
    )
    share = 1.5
    needs = ("cv2",)

    def examine(self, frame: Frame, covered: Covered | None) -> Finding:
        # Imported here so that a process that judges only frames never loads OpenCV.
        from srmgap.checks.jpeg_history.search import find_breaks

        return Finding.of(find_breaks(frame.bgr(), covered.cells if covered else None))
