"""What sets a date stamp aside."""

import importlib.util
from collections.abc import Sequence

from srmgap.checks.over_time import Aside, AsideFinder, Moment
from srmgap.frames.coverage import Box

DATE_STAMP = "date stamp"


class DateStampFinder(AsideFinder):
    name = "date_stamp"
    looks_for = "a camera's date stamp in a corner of a picture, which is then not judged"
    needs_video = False

    def find(self, moment: Moment) -> Sequence[Aside]:
        """Only a stamp that a check has flagged is sought, which spares other pictures the time."""
        if not moment.suspects or not importlib.util.find_spec("cv2"):  # it then stays flagged
            return ()
        # Imported here so that a process that judges only frames never loads OpenCV.
        from srmgap.checks.date_stamp.search import find_stamps, is_near_an_edge

        size = moment.frame.width, moment.frame.height
        suspects = [box for box in moment.suspects if is_near_an_edge(box, size)]
        return [
            Aside(stamp, DATE_STAMP)
            for stamp in (find_stamps(moment.frame.bgr()) if suspects else ())
            if any(_meet(stamp, box) for box in suspects)
        ]


def _meet(one: Box, other: Box) -> bool:
    return all(one[axis] < other[axis + 2] and other[axis] < one[axis + 2] for axis in (0, 1))
