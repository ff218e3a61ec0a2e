"""The last ten minutes of a video, as thumbnails, with an index of how they moved."""

import functools

import numpy as np
from numpy.typing import NDArray

from srmgap.frames.arrays import Floats

Times = NDArray[np.float64]
ROWS, COLUMNS = 14, 32  # of a thumbnail
SHORTEST_LAG, LONGEST_LAG = 0.9, 610.0  # seconds: a little beyond what is promised
LEAST_GAP = 1 / 40  # seconds between the frames that are kept, which bounds their number
_SPARE_SECONDS = 30.0  # the oldest are let go this many at a time
_CAPACITY = int((LONGEST_LAG + _SPARE_SECONDS) / LEAST_GAP) + 2
_FRACTIONS = 256  # of a gray level, in a stored thumbnail
_SKETCH_TIMES = np.array([-0.6, -0.4, -0.2, 0.0])  # seconds before its frame
_SKETCH_LENGTH = 48  # unrelated sketches then agree by 0.14, give or take
_NOISE = 0.5  # gray levels that an encoder leaves in a thumbnail
_SAME_PLACE = 0.3  # seconds: nearer likenesses are one


def evened(changes: Floats) -> Floats:
    """Roughly the square root, so that many small changes outweigh a few large ones."""
    return np.asarray(changes / np.sqrt(np.abs(changes) + np.float32(_NOISE)))


@functools.cache
def _projection() -> Floats:
    shape = _SKETCH_LENGTH, (len(_SKETCH_TIMES) - 1) * ROWS * COLUMNS
    return np.random.default_rng(0).standard_normal(shape, np.float32)


class History:
    """It takes 1.1 kB for each frame that it holds: 21 MB at 30 frames a second, 28 MB at most."""

    def __init__(self) -> None:
        self._count = 0
        self._times = np.empty(_CAPACITY)
        self._thumbnails = np.empty((_CAPACITY, ROWS * COLUMNS), np.uint16)
        self._sketches = np.empty((_CAPACITY, _SKETCH_LENGTH), np.float32)
        self.counted = np.ones(ROWS * COLUMNS, np.float32)  # 0 where a pixel is to be left out

    @property
    def times(self) -> Times:
        return self._times[: self._count]

    def takes(self, seconds: float) -> bool:
        return not self._count or bool(seconds - self.times[-1] >= LEAST_GAP)

    def add(self, seconds: float, thumbnail: Floats) -> None:
        if self._count and seconds - self._times[0] > LONGEST_LAG + _SPARE_SECONDS:
            first = self.index(seconds - LONGEST_LAG)
            for store in (self._times, self._thumbnails, self._sketches):
                store[: self._count - first] = store[first : self._count]
            self._count -= first
        last, self._count = self._count, self._count + 1
        self._times[last], self._thumbnails[last] = seconds, thumbnail * _FRACTIONS
        moments = self.at(seconds + _SKETCH_TIMES)
        sketch = np.einsum("ij,j", _projection(), evened(moments[1:] - moments[:-1]).ravel())
        self._sketches[last] = sketch / (np.sqrt(sketch @ sketch) + 1e-6)

    def index(self, seconds: float) -> int:
        """Of the first frame at or after a time."""
        return int(self.times.searchsorted(seconds))

    def frames(self, which: slice | NDArray[np.intp]) -> Floats:
        return np.asarray(self._thumbnails[which] * (self.counted / np.float32(_FRACTIONS)))

    def course(self, which: slice, pixels: NDArray[np.intp]) -> Floats:
        """A few pixels of many frames."""
        return np.asarray(self._thumbnails[which, pixels] / np.float32(_FRACTIONS))

    def at(self, seconds: Times) -> Floats:
        """Thumbnails between frames are blended, so that no frame rate need match another."""
        times = self.times
        after = np.minimum(times.searchsorted(seconds), self._count - 1)
        before = np.maximum(after - 1, 0)
        share = (times[after] - seconds) / np.maximum(times[after] - times[before], LEAST_GAP)
        later = self.frames(after)
        back = share.clip(0, 1).astype(np.float32)[:, None]
        return np.asarray(later + (self.frames(before) - later) * back)

    def likely_lags(self, least: float, most: int, within: float = LONGEST_LAG) -> list[float]:
        """How long ago the video moved as it does now, to a likeness of `least`. Best first."""
        now = self.times[-1]
        window = slice(self.index(now - within), self.index(now - SHORTEST_LAG))
        ago = now - self.times[window]
        likeness = np.einsum("ij,j", self._sketches[window], self._sketches[self._count - 1])
        lags: list[float] = []
        while len(lags) < most and likeness.size and likeness[best := likeness.argmax()] >= least:
            lags.append(float(ago[best]))
            likeness[np.abs(ago - lags[-1]) < _SAME_PLACE] = 0
        return lags
