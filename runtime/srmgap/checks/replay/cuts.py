"""Where a video jumps. A loop jumps back to its start; a machine comes round without a jump."""

from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from srmgap.checks.replay.history import History

_NEAR_SECONDS = 0.21  # a step is measured against those this near, which spans repeated frames
_LEAST_RATIO = 1.3  # of a cut's size to the largest near step's: a machine's steps are more alike
_ONWARD = 0.5  # a jump that correlates so with the motion around it is only frames that were lost
_LEAST_LEVELS, _LEAST_PIXELS = 2.0, 4  # of a jump: a key frame makes up to one level
_MOST_PIXELS = 24  # that are followed, for speed
_REMEMBERED = 16  # cuts
_LANDING = 0.4  # of the jump: how near to the earlier picture a cut must land
_SWITCHED = 0.6  # of the jump: if so much came about by other jumps, a lamp or a digit made it


@dataclass
class _Cut:
    seconds: float  # of the first frame after it
    pixels: NDArray[np.intp]  # that jumped
    is_switch: bool = False


class Cuts:
    """The latest jumps in a history."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._cuts: deque[_Cut] = deque(maxlen=_REMEMBERED)
        self._searched_to = 0.0

    def search(self, frame_seconds: float) -> None:
        """Look among the frames that have come since the last search."""
        history, near = self._history, max(int(_NEAR_SECONDS / frame_seconds), 2)
        first = max(history.index(self._searched_to) - near - 1, 0)
        times = history.times[first:]
        changes = np.diff(history.frames(slice(first, len(history.times))), axis=0)
        steps, sizes = np.abs(changes), np.sqrt(np.square(changes).sum(1))
        for at in range(near, len(steps) - near):
            others = [*range(at - near, at), *range(at + 1, at + near + 1)]
            self._searched_to = times[at + 2]
            gap = max(
                (times[at + 1] - times[at]) / frame_seconds, 1
            )  # frames may have been dropped
            if sizes[at] <= _LEAST_RATIO * gap * sizes[others].max():
                continue
            onward = changes[at - 1] + changes[at + 1]
            if changes[at] @ onward > _ONWARD * sizes[at] * np.sqrt(onward @ onward):
                continue
            excess = steps[at] - gap * steps[others].max(0)
            pixels = np.argsort(excess)[-_MOST_PIXELS:]
            pixels = pixels[excess[pixels] >= _LEAST_LEVELS]
            if len(pixels) >= _LEAST_PIXELS:
                self._cuts.append(_Cut(times[at + 1], pixels))

    def go_back(self, lag: float, frame_seconds: float) -> bool:
        """Whether a cut within the last `lag` seconds lands on the picture `lag` before it."""
        since = self._history.times[-1] - lag - 2 * _NEAR_SECONDS
        return any(
            self._goes_back(cut, lag, frame_seconds)
            for cut in self._cuts
            if cut.seconds >= since and not cut.is_switch
        )

    def _goes_back(self, cut: _Cut, lag: float, frame_seconds: float) -> bool:
        history, at = self._history, self._history.index(cut.seconds)
        # Not a blend: the frame before this one may lie across the loop's last cut.
        landing = history.index(cut.seconds - lag - frame_seconds / 4)
        if landing >= at - 1:
            return False
        course = history.course(slice(landing, at + 1), cut.pixels)
        jump = course[-1] - course[-2]
        size = np.square(jump).sum()
        if np.square(course[-1] - course[:2]).sum(1).min() > _LANDING**2 * size:
            return False
        steps = np.diff(np.einsum("ij,j", course[:-1], jump / size))
        near = max(int(_NEAR_SECONDS / frame_seconds), 2)
        around = np.convolve(np.abs(steps), np.ones(2 * near + 1))[near:-near]
        # A lamp may switch partway through an exposure, and so over two frames.
        is_sudden = (steps < -0.1) & (-steps > 0.4 * around)
        cut.is_switch = bool(-steps[is_sudden].sum() > _SWITCHED)
        return not cut.is_switch
