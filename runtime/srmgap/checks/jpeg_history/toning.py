"""Telling an edit from a change to the whole picture, such as a tone curve or a vignette.

Such a change multiplies coefficients, by more in one place than in another. So it moves large ones
off their lattice everywhere, and leaves zeros at zero. An edit does the opposite: it leaves the
rest of the picture as it was, and fills the gap beside zero.

Each histogram here has a row for each lattice.
"""

import numpy as np

from srmgap.checks.jpeg_history.lattices import VALUES, Lattice
from srmgap.frames.arrays import Floats

# Places on a lattice, in its steps.
_FIRST_GAP_ENDS, _POINTS_REACH = 0.62, 0.3
_FAR = 4.5  # from here on, a gain of a tenth moves a coefficient into a gap
_CLEARLY_OFF = 1.0  # nats: a level with more evidence than this lies in a gap
_HARSHNESS = 3  # the power of a gap's fullness: a region whose gap is half full keeps an eighth
_LEAST_COUNT = 0.1  # added to both sides of a ratio, so that an empty region gives 1
_BENEFIT_OF_DOUBT = 10  # far coefficients that are taken to fit, for a picture that has few
_LEAST_FIT = 0.05  # of the first points, below which a ratio to it is noise
# How well far points fit, beside the first. It is under 0.4 in nine of ten toned pictures that
# show a break, and over 0.7 in about as many forgeries.
_TONED, _UNTOUCHED = 0.4, 0.7
# How close to zero a region's small coefficients lie, with the same kind of margins.
_KEPT_ZEROS, _LOST_ZEROS = 0.65, 0.45


class Toning:
    """What the blocks that lie away from every break say of the picture as a whole."""

    def __init__(self, lattices: list[Lattice], evidence: Floats, elsewhere: Floats) -> None:
        self._steps = steps = VALUES / np.array([one.step for one in lattices], np.float32)[:, None]
        self._fits = np.cos(2 * np.pi * steps)  # 1 on a point, and -1 midway between two
        self._is_gap = (evidence > _CLEARLY_OFF) & (steps < _FIRST_GAP_ENDS)
        first = max(self._mean_fit(elsewhere * (np.rint(steps) == 1)), _LEAST_FIT)
        far = elsewhere * (steps >= _FAR)
        far[:, -1] = 0  # the last level holds all that is larger
        fit = (self._summed_fit(far) / first + _BENEFIT_OF_DOUBT) / (far.sum() + _BENEFIT_OF_DOUBT)
        self._untouched = _ramp(float(fit), _TONED, _UNTOUCHED)

    def foreignness(self, region: Floats) -> float:
        """From 0 to 1: how far a region's break is from what toning would make."""
        lost_zeros = _ramp(self._mean_fit(region * (self._steps < 0.5)), _KEPT_ZEROS, _LOST_ZEROS)
        return max(self._untouched, lost_zeros) * self._gaps_fullness(region) ** _HARSHNESS

    def _gaps_fullness(self, region: Floats) -> float:
        """Pixels from elsewhere fill the first gap more densely than they do the first point."""
        is_point = (abs(self._steps - 1) < _POINTS_REACH) & self._is_gap.any(1, keepdims=True)
        gaps, points = (
            float(((region * part).sum(1) / np.maximum(part.sum(1), 1)).sum()) + _LEAST_COUNT
            for part in (self._is_gap, is_point)
        )
        return min(gaps / points, 1)

    def _summed_fit(self, counts: Floats) -> float:
        return float((counts * self._fits).sum())

    def _mean_fit(self, counts: Floats) -> float:
        return self._summed_fit(counts) / max(float(counts.sum()), 1)


def _ramp(value: float, at_zero: float, at_one: float) -> float:
    return float(min(max((value - at_zero) / (at_one - at_zero), 0), 1))
