"""Where a wiped box may lie. Each pixel along its edge leaves a streak at right angles to it."""

from typing import NamedTuple

import cv2
import numpy as np

from srmgap.frames.arrays import Floats

LEAST_SIDE = 16  # pixels
_FAINT = 0.7  # gray levels. Stronger streaks count no more, or one door frame would outweigh all
_NEAR, _FAR = 2, 7  # pixels from an edge, between which a streak must keep its shape
_RUN = 32  # pixels along an edge, over which streaks are first sought
_EDGES, _BOXES = 4, 300  # how many are tried: of each of the four sides, and in all
_LEAST_STREAKS = 2  # pixels, along the weaker pair of sides
_MOST_DETAIL = 0.7  # gray levels inside the box that are no streak: an encoder's errors


class _Edges(NamedTuple):
    """Edges along rows. Of each pair, streaks run down from one and up from the other."""

    totals: list[Floats]  # of the evidence, summed along each row
    rows: list[list[int]]  # the likeliest
    columns: list[int]  # where each of those begins and ends, in turn

    def between(
        self, first: np.ndarray, last: np.ndarray, start: np.ndarray, stop: np.ndarray
    ) -> Floats:
        """The evidence of two opposite sides. One that runs through a plain area has none."""
        one, other = (
            (total[row, stop] - total[row, start]).clip(0)
            for total, row in zip(self.totals, (first, last), strict=True)
        )
        return np.asarray(one + other)


def likely_boxes(gray: Floats) -> np.ndarray:
    """N x 4: left, top, right and bottom."""
    if min(gray.shape) < 2 * _RUN:
        return np.empty((0, 4), int)
    ripples = _ripples(gray)
    level, upright = _edges(ripples), _edges(_ripples(gray.T))
    # A side with no streaks is guessed from where its neighbour's end.
    sides = np.ix_(*(
        np.unique(own.rows[end] + neighbours.columns[end::2])
        for end in (0, 1)
        for own, neighbours in ((upright, level), (level, upright))
    ))  # fmt: skip
    left, top, right, bottom = sides
    streaks = np.minimum(
        level.between(top, bottom, left, right), upright.between(left, right, top, bottom)
    )
    sums = cv2.integral(np.abs(_ripples(ripples.T))).T
    detail = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    streaks *= np.minimum(right - left, bottom - top) >= LEAST_SIDE
    streaks *= detail < _MOST_DETAIL * (right - left) * (bottom - top)
    found = np.flatnonzero(streaks > _LEAST_STREAKS)
    places = np.unravel_index(found[np.argsort(-streaks.flat[found])[:_BOXES]], streaks.shape)
    return np.stack([side.ravel()[at] for side, at in zip(sides, places, strict=True)], 1)


def _ripples(gray: Floats) -> Floats:
    """What changes along a row within a few pixels."""
    rows = np.ascontiguousarray(gray)
    fine, coarse = (cv2.GaussianBlur(rows, (size, 1), 0) for size in (3, 15))
    return np.asarray(fine - coarse, np.float32)


def _edges(ripples: Floats) -> _Edges:
    height, width = ripples.shape
    signs = np.clip(cv2.blur(ripples, (1, 3)) / _FAINT, -1, 1)
    signs = np.pad(signs, ((_FAR, _FAR), (0, 0)), "edge")
    found = _Edges([], [], [])
    for way in (1, -1):
        near, far, outside = (signs[_FAR + way * rows :][:height] for rows in (_NEAR, _FAR, -_FAR))
        # A ripple counts if it goes on inward and not outward.
        evidence = near * (far - outside) - (near - far) ** 2
        total = np.pad(evidence.cumsum(1), ((0, 0), (1, 0)))
        runs = total[:, _RUN:] - total[:, :-_RUN]
        found.totals.append(total)
        found.rows.append([])
        for _ in range(_EDGES):
            row, start = map(int, np.unravel_index(runs.argmax(), runs.shape))
            middle = start + _RUN // 2
            first, last = total[row, :middle].argmin(), middle + total[row, middle:].argmax()
            runs[max(row - _FAR, 0) : row + _FAR, max(first - _RUN, 0) : last] = -np.inf
            found.rows[-1].append(row)
            found.columns.extend([int(first), min(int(last), width - 1)])
    return found
