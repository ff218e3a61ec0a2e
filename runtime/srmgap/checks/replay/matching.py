"""How closely the last second of a video moves as an earlier second did."""

import numpy as np

from srmgap.checks.grids import grown
from srmgap.checks.replay.history import COLUMNS, ROWS, History, evened
from srmgap.frames.arrays import Floats

_STEPS, _STEP_SECONDS = 8, 0.095  # a stretch is this many changes, each over at least this long
_SPOILT_STEPS = 2  # a key frame in either stretch changes it in a way of its own
_SPOILT_PIXELS = 6  # and so do the digits of a clock that runs on
_LEAST_STEPS, _LEAST_PIXELS = 3.0, 10.0  # that share a match: a blink or a digit has fewer
_QUIET_LEVELS = 3.0  # a pixel that changes by less shows noise, not a thing that moves
_LEAST_NOISE_PATTERNS = 3.5  # flicker has one or two, and noise as many as it has steps


class Stretch:
    """The newest frames, to be compared with earlier ones."""

    def __init__(self, history: History) -> None:
        self._history = history
        picked = [len(history.times) - 1]
        while len(picked) <= _STEPS and picked[-1] >= 0:
            picked.append(history.index(history.times[picked[-1]] - _STEP_SECONDS) - 1)
        self.is_whole = picked[-1] >= 0
        frames = np.array(picked[::-1]).clip(0)
        self._times = history.times[frames]
        self._changes = np.diff(history.frames(frames), axis=0)
        self._evened = evened(self._changes)

    @property
    def frame_seconds(self) -> float:
        """The usual time from one frame to the next."""
        times = self._history.times
        return float(times[-1] - self._times[0]) / (
            len(times) - 1 - self._history.index(self._times[0])
        )

    @property
    def moving_share(self) -> float:
        """Of the picture."""
        return float(np.mean(np.abs(self._changes).max(0) > _QUIET_LEVELS))

    def likeness(self, lag: float) -> float:
        """The correlation with the changes `lag` seconds ago, or 0 if too few of them carry it."""
        now, then = _without_spoilt_steps(self._evened, evened(self._earlier(lag)))
        spoilt = np.argpartition(np.square(now - then).sum(0), -_SPOILT_PIXELS)[-_SPOILT_PIXELS:]
        now[:, spoilt] = then[:, spoilt] = 0
        shared = np.maximum(now * then, 0)
        if _spread(shared.sum(1)) < _LEAST_STEPS or _spread(shared.sum(0)) < _LEAST_PIXELS:
            return 0.0
        return _correlation(now, then)

    def noise_likeness(self, lag: float) -> float:
        """The same, for the quiet parts alone, whose noise no machine repeats."""
        both = np.stack([self._changes, self._earlier(lag)])
        peaks = np.abs(both).max((0, 1)).reshape(ROWS, COLUMNS)
        is_quiet = (grown(peaks) < _QUIET_LEVELS) & (peaks > 0)
        if is_quiet.mean() < 0.5:
            return 0.0
        noise = both.reshape(2, _STEPS, ROWS, COLUMNS) * is_quiet
        # A lamp's flicker rolls down the picture in bands, and does repeat.
        noise -= (noise.sum(3) / np.maximum(is_quiet.sum(1), 1))[..., None].astype(
            np.float32
        ) * is_quiet
        flat = noise.reshape(2, _STEPS, -1)
        # Every pixel gets the same say, so that a faint reflection of a fan cannot decide.
        flat /= np.sqrt(np.square(flat).sum((0, 1))) + 1e-6
        now, then = _without_spoilt_steps(*flat)
        crossed = np.einsum("ik,jk", now, then)
        patterns = np.trace(crossed) ** 2 / (np.square(crossed).sum() + 1e-9)
        return _correlation(now, then) if patterns >= _LEAST_NOISE_PATTERNS else 0.0

    def _earlier(self, lag: float) -> Floats:
        return np.diff(self._history.at(self._times - lag), axis=0)


def _without_spoilt_steps(now: Floats, then: Floats) -> tuple[Floats, Floats]:
    kept = np.argsort(np.square(now - then).sum(1))[:-_SPOILT_STEPS]
    return now[kept], then[kept]


def _correlation(first: Floats, second: Floats) -> float:
    sizes = np.square(first).sum() * np.square(second).sum()
    return float((first * second).sum() / np.sqrt(sizes + 1e-9))


def _spread(weights: Floats) -> float:
    """How many equal weights these are worth."""
    return float(weights.sum() ** 2 / (np.square(weights).sum() + 1e-9))
