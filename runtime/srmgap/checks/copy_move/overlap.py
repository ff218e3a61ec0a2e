"""Checking a motion pixel by pixel: where does the picture really repeat under it?"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from srmgap.checks.copy_move.motions import Motion
from srmgap.frames.arrays import Pixels

_WINDOW = (7, 7)
_REACH = 40  # pixels around the anchors that are compared
_MOST_POINTS = 1500
_ALIKE = 0.75  # correlation


@dataclass(frozen=True)
class Overlap:
    """A region that repeats under one motion."""

    outline: np.ndarray
    twin_outline: np.ndarray
    area: float  # pixels of detail that repeat, not counting flat parts and straight edges
    likeness: float  # their mean correlation, as Fisher's z
    shared: float  # how much of the region is also its twin, as in a repeating pattern
    tint: float  # the largest difference between the two in mean colour
    anchors: int


class Detail:
    """A picture's fine detail, which like objects do not share but copies do."""

    def __init__(self, gray: Pixels, pixels: Pixels) -> None:
        self._pixels = pixels
        self._smooth = cv2.GaussianBlur(gray.astype(np.float32), (0, 0), 0.5)
        self._fine: Any = self._smooth - cv2.GaussianBlur(self._smooth, (0, 0), 1.5)

    def overlap(self, motion: Motion) -> Overlap | None:
        matrix = self._aligned(motion)
        origin, fine = _around(self._fine, motion.anchors, _REACH)
        moved = _pull(self._fine, matrix, origin, fine.shape)
        energy = cv2.blur(fine * fine + moved * moved, _WINDOW)
        correlation = 2 * cv2.blur(fine * moved, _WINDOW) / (energy + 0.1)
        alike = (correlation > _ALIKE).astype(np.uint8)
        count, labels = cv2.connectedComponents(cv2.dilate(alike, np.ones((5, 5), np.uint8)))
        x, y = (motion.anchors - origin).astype(int).T
        is_anchored = np.zeros(count, np.uint8)
        is_anchored[labels[y, x]] = 1
        region = is_anchored.take(np.asarray(labels)) & alike
        if cv2.countNonZero(region) < 30:
            return None
        # A sample of a large region's pixels measures it as well as all of them.
        everywhere = cv2.findNonZero(region).reshape(-1, 2)
        stride = 1 + len(everywhere) // _MOST_POINTS
        x, y = everywhere[::stride].T
        weight = _cornerness(fine)[y, x] + 1e-6
        likeness = np.arctanh(correlation[y, x].clip(0, 0.999)) @ weight / weight.sum()
        points = everywhere[::stride] + origin
        carried = np.rint(points @ matrix[:, :2].T + matrix[:, 2]).astype(int)
        x, y = (carried - origin).T
        inside = (x >= 0) & (y >= 0) & (x < fine.shape[1]) & (y < len(fine))
        shared = np.count_nonzero(region[y[inside], x[inside]]) / len(points)
        outline = cv2.convexHull(everywhere).reshape(-1, 2) + origin
        twin = outline @ matrix[:, :2].T + matrix[:, 2]
        tint = self._mean_colour(points) - self._mean_colour(carried)
        area, anchors = stride * float(weight.sum()), len(motion.anchors)
        return Overlap(outline, twin, area, float(likeness), shared, abs(tint).max(), anchors)

    def _mean_colour(self, points: np.ndarray) -> np.ndarray:
        places = points[:, 1] * self._fine.shape[1] + points[:, 0]
        return np.array(cv2.mean(self._pixels.reshape(-1, 1, 3).take(places, 0, mode="clip")))

    def _aligned(self, motion: Motion) -> np.ndarray:
        """Keypoints place a copy to a pixel or two; its detail needs a tenth of one."""
        origin, template = _around(self._smooth, motion.anchors, 8)
        matrix = motion.matrix
        shape = template.shape
        if template.size > 3000:  # so many anchors have fitted it well already
            return matrix
        margin = 6
        seen = _pull(
            self._smooth, matrix, origin - margin, (shape[0] + 2 * margin, shape[1] + 2 * margin)
        )
        start = np.array([[1, 0, margin], [0, 1, margin]], np.float32)
        criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 4, 1e-3)
        everywhere = np.ones(seen.shape, np.uint8)
        try:
            nudge = cv2.findTransformECC(
                template, seen, start, cv2.MOTION_AFFINE, criteria, everywhere, 1
            )[1]
        except cv2.error:  # it did not converge
            return matrix
        (a, b, right), (c, d, down) = nudge.tolist()
        if not 0.6 < a * d - b * c < 1.6:
            return matrix
        x, y = origin.tolist()
        right, down = right - a * x - b * y + x - margin, down - c * x - d * y + y - margin
        return np.asarray(matrix @ ((a, b, right), (c, d, down), (0, 0, 1)))


def _around(image: Any, anchors: np.ndarray, reach: int) -> tuple[np.ndarray, Any]:
    low = np.maximum(anchors.min(0).astype(int) - reach, 0)
    high = anchors.max(0).astype(int) + reach + 1
    return low, image[low[1] : high[1], low[0] : high[0]]


def _pull(image: Any, matrix: np.ndarray, origin: np.ndarray, shape: tuple[int, ...]) -> Any:
    """What the motion carries each pixel of a window onto."""
    from_window = matrix.copy()
    from_window[:, 2] += matrix[:, :2] @ origin
    return cv2.warpAffine(
        image, from_window, shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    )


def _cornerness(fine: Any) -> np.ndarray:
    """0 on a straight edge, which matches itself under any shift along it; 1 in texture."""
    dx, dy = (cv2.Sobel(fine, cv2.CV_32F, *order, ksize=1) for order in ((1, 0), (0, 1)))
    xx, yy, xy = (cv2.blur(product, _WINDOW) for product in (dx * dx, dy * dy, dx * dy))
    return np.asarray(4 * (xx * yy - xy * xy) / ((xx + yy) ** 2 + 0.5)).clip(0, 1)
