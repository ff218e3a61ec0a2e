"""Checking a motion pixel by pixel: where does the picture really repeat under it?"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from srmgap.checks.copy_move.motions import Motion
from srmgap.checks.copy_move.planes import Blur, as_plane
from srmgap.checks.kernels.layout import MOST_LANES, WINDOW, Measures
from srmgap.checks.kernels.library import run
from srmgap.frames.arrays import Floats, Pixels

_NOISE_BLUR, _SHAPE_BLUR = Blur(2, 0.5), Blur(6, 1.5)  # fine detail is what lies between them
_BORDER = WINDOW // 2 + 1  # blank pixels around the picture, for a window and a slope at its edge
_REACH = 40  # pixels around the anchors that are compared
_ALIGNED_REACH = 8  # and that are aligned: as far as a keypoint's rings
_MOST_ALIGNED = 3000  # pixels: anchors that span more have fitted the motion well already
_BRIDGE = np.ones((5, 5), np.uint8)  # joins parts of a copy across its flat spots
_LEAST_POINTS = 30  # fewer pixels than this repeat by chance
_MOST_POINTS = 1500  # a sample of a large region's pixels measures it as well as all of them
_ALIKE, _ANCHORED = 1, 2  # values in a mask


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


class _Window(NamedTuple):
    """In the picture with its border."""

    left: int
    top: int
    columns: int
    rows: int

    @property
    def pitch(self) -> int:
        """Of a buffer that has room for a row, its margins and a last whole vector."""
        return self.columns + WINDOW + 2 * MOST_LANES


class Detail:
    """A picture's fine detail, which like objects do not share but copies do."""

    def __init__(self, gray: Pixels, pixels: Pixels) -> None:
        self._pixels = pixels
        framed = cv2.copyMakeBorder(gray, *(_BORDER,) * 4, cv2.BORDER_REFLECT_101)
        self._smooth = _NOISE_BLUR.of(as_plane(np.asarray(framed, np.uint8)))
        self._fine = _SHAPE_BLUR.of(self._smooth)
        fine = np.subtract(self._smooth, self._fine, out=self._fine)
        fine[:_BORDER] = fine[-_BORDER:] = fine[:, :_BORDER] = fine[:, -_BORDER:] = 0

    def overlap(self, motion: Motion) -> Overlap | None:
        anchors = [(x + _BORDER, y + _BORDER) for x, y in motion.anchors]
        (a, b, right), (c, d, down) = motion.matrix.tolist()
        right, down = right + _BORDER * (1 - a - b), down + _BORDER * (1 - c - d)
        matrix = np.array([(a, b, right), (c, d, down)], np.float32)
        self._align(matrix, self._around(anchors, _ALIGNED_REACH))
        window = self._around(anchors, _REACH)
        correlation, region = self._repeating(matrix, window, anchors)
        if cv2.countNonZero(region) < _LEAST_POINTS:
            return None
        everywhere = cv2.findNonZero(region).reshape(-1, 2)
        stride = 1 + len(everywhere) // _MOST_POINTS
        points, found = everywhere[::stride].copy(), np.empty(len(Measures._fields), np.float32)
        run(
            "measure", self._fine, *self._fine.shape, _BORDER, self._pixels, *window,
            matrix, correlation, window.pitch, region, points, len(points), found,
        )  # fmt: skip
        sums = Measures(*found.tolist())
        outline = _hull(everywhere) + window[:2]
        return Overlap(
            outline=outline - _BORDER,
            twin_outline=outline @ matrix[:, :2].T + (matrix[:, 2] - _BORDER),
            area=stride * sums.weight,
            likeness=sums.likeness / sums.weight,
            shared=sums.shared / len(points),
            tint=max(abs(sums.blue), abs(sums.green), abs(sums.red)) / len(points),
            anchors=len(anchors),
        )

    def _around(self, anchors: list[tuple[int, int]], reach: int) -> _Window:
        (left, right), (top, bottom) = (
            (max(min(places) - reach, _BORDER), min(max(places) + reach + 1, side - _BORDER))
            for places, side in zip(zip(*anchors, strict=True), self._fine.shape[::-1], strict=True)
        )
        return _Window(left, top, right - left, bottom - top)

    def _align(self, matrix: Floats, window: _Window) -> None:
        """Keypoints place a copy to a pixel or two; its detail needs a tenth of one."""
        if window.columns * window.rows <= _MOST_ALIGNED:
            seen = np.zeros((window.rows + 2, window.pitch), np.float32)
            run("align", self._smooth, *self._smooth.shape, *window, seen, window.pitch, matrix)

    def _repeating(
        self, matrix: Floats, window: _Window, anchors: list[tuple[int, int]]
    ) -> tuple[Floats, Pixels]:
        """The window's correlation, and a mask of what correlates well and reaches an anchor."""
        work = np.zeros((2 * (WINDOW + 1), window.pitch), np.float32)
        correlation = np.empty((window.rows, window.pitch), np.float32)
        wide = np.empty(correlation.shape, np.uint8)
        run(
            "correlate", self._fine, *self._fine.shape, *window,
            matrix, work, window.pitch, correlation, wide,
        )  # fmt: skip
        alike = wide[:, : window.columns]
        joined = cv2.dilate(alike, _BRIDGE)
        for x, y in anchors:
            if joined[y - window.top, x - window.left] == _ALIKE:
                cv2.floodFill(
                    joined, None, (x - window.left, y - window.top), (_ANCHORED,), flags=8
                )
        return correlation, alike & (joined == _ANCHORED)


def _hull(points: np.ndarray) -> np.ndarray:
    """Of points that come row by row, so that only each row's ends need sorting."""
    (ends,) = (points[1:, 1] != points[:-1, 1]).nonzero()
    outermost = points.take(np.concatenate([ends, ends + 1, (0, -1)]), 0)
    return cv2.convexHull(outermost).reshape(-1, 2)
