"""Gray pictures in floats, with room after their last pixel for a kernel's last vectors."""

import cv2
import numpy as np

from srmgap.checks.kernels.layout import SLACK
from srmgap.checks.kernels.library import run
from srmgap.frames.arrays import Floats, Pixels


def as_plane(gray: Pixels) -> Floats:
    plane = _empty(*gray.shape)
    plane[:] = gray
    return plane


def shrunk(plane: Floats, by: float) -> Floats:
    """Bilinear, so for a small step only."""
    small = _empty(*(round(side * (1 / by)) for side in plane.shape))
    return np.asarray(cv2.resize(plane, None, small, 1 / by, 1 / by), np.float32)


class Blur:
    """A Gaussian, as OpenCV's with its mirrored border, and several times as fast."""

    def __init__(self, reach: int, deviation: float) -> None:
        self._reach = reach
        self._weights = cv2.getGaussianKernel(2 * reach + 1, deviation, cv2.CV_32F)[reach:]

    def of(self, plane: Floats) -> Floats:
        """Each of its sides must be longer than the reach."""
        blurred, line = _empty(*plane.shape), _empty(1, plane.shape[1] + 2 * self._reach)
        run("blur", plane, *plane.shape, self._weights, self._reach, line, blurred)
        return blurred


def _empty(height: int, width: int) -> Floats:
    flat = np.empty(height * width + SLACK, np.float32)
    flat[-SLACK:] = 0
    return flat[:-SLACK].reshape(height, width)
