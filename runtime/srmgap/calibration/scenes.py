"""Telling which samples show the same scene, and so are worth no more than one."""

import cv2
import numpy as np

from srmgap.frames import formats
from srmgap.frames.arrays import Floats
from srmgap.frames.frame import Frame

_SIDE = 32  # of a thumbnail
_READ = 8 * _SIDE  # pixels along each side that a thumbnail is averaged from
_SURROUND = 5, 5  # its mean is taken away, since unrelated pictures often share a bright top
_ALIKE = 0.6  # a correlation: no two of the shipped model's calibration photos reach 0.5
_REMEMBERED = 4096  # which keeps the time for each sample flat


def signature(frame: Frame) -> Floats:
    """The detail of a thumbnail, at unit length."""
    steps = (slice(None, None, max(1, side // _READ)) for side in (frame.height, frame.width))
    levels = formats.brightness(frame.planes, frame.format, *steps).astype(np.float32)
    small = cv2.resize(levels, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    detail = (small - cv2.blur(small, _SURROUND)).ravel()
    return np.asarray(detail / max(float(np.linalg.norm(detail)), 1e-3), np.float32)


class Scenes:
    """A sample joins the scene of the earlier one that it is most like, so a pan is one scene."""

    def __init__(self) -> None:
        self._signatures = np.zeros((_REMEMBERED, _SIDE**2), np.float32)
        self._numbers = np.zeros(_REMEMBERED, int)
        self._count = 0

    def number_of(self, signature: Floats) -> int:
        # Not BLAS, whose threads would go on spinning beside the checks'.
        likeness = np.einsum("ij,j", self._signatures[: self._count + 1], signature)
        is_known = likeness.max() > _ALIKE
        number = int(self._numbers[likeness.argmax()]) if is_known else self._count
        slot, self._count = self._count % _REMEMBERED, self._count + 1
        self._signatures[slot], self._numbers[slot] = signature, number
        return number
