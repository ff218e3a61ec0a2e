"""The steps that a JPEG save quantised with, from histograms of DCT coefficients.

A save leaves each coefficient on a lattice: the multiples of its frequency's step. A later, finer
save on the same grid moves it to the nearest multiple of its own step, and anything else blurs it.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from srmgap.checks.jpeg_history.blocks import LEVELS_A_UNIT
from srmgap.frames.arrays import Floats
from srmgap.system.products import product

_VALUES = np.arange(256) / LEVELS_A_UNIT
_STEPS = np.arange(2, 65)
_ROUNDING = 0.36  # the spread that rounding pixels to bytes gives a coefficient
_BLURS = (0.5, 0.9, 1.5)
_SHARP = 0.45
_STRAY_SHARES = np.array([0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7])
_LEAST_GAIN = 12.0  # nats, by which a lattice must explain a histogram better than none does
_SURENESS = 4.0  # standard errors
_LEAST_FREQUENCIES = 3


class Lattice(NamedTuple):
    """One frequency's."""

    frequency: int  # its index in FREQUENCIES
    step: int
    later_step: int  # of a later save on the same grid; 1 if none shows
    blur: float
    # For each magnitude, the log-odds that a block with it was not in that save.
    evidence: Floats


def find_lattices(histograms: Floats) -> list[Lattice]:
    """The earliest save's, from each frequency's histogram. Empty if no save shows."""
    outer = _best(histograms, [1] * len(histograms), (_ROUNDING,), 0.05)
    inner = _best(histograms, [last.step if last else 1 for last in outer], _BLURS, 0.35)
    earlier = [one for one in inner if one and one.later_step > 1]
    found = [
        one if one and (one.later_step > 1 or not last) else last
        for last, one in zip(outer, inner, strict=True)
    ]
    kept = [one for one in found if one]
    if earlier[1:]:
        # A lone lattice is the last save's, which every block is on. The exception is where that
        # save's step is 1, as it is only at low frequencies: there it is the earlier save's.
        highest, coarsest = earlier[len(earlier) // 2].frequency, max(e.later_step for e in earlier)
        kept = [
            one
            for one in kept
            if one.later_step > 1 or (one.frequency < highest and one.step > coarsest)
        ]
    return kept if len(kept) >= _LEAST_FREQUENCIES else []


def mean_blur(lattices: list[Lattice]) -> float:
    return sum(one.blur for one in lattices) / len(lattices)


def show_the_last_step(lattices: list[Lattice]) -> bool:
    """Whether a JPEG save on this grid was the last thing that changed the pixels."""
    saved_again = sum(one.later_step > 1 for one in lattices)
    return mean_blur(lattices) < _SHARP or saved_again > 0.3 * len(lattices)


def lattice_gains(histograms: Floats) -> Floats:
    """For each histogram, in nats, how much better its best lattice explains it than none."""
    gains = product(_candidates(1, _BLURS[:2], 0.35).gains, histograms.T)
    return np.asarray(gains.max(0).clip(0), np.float32)


def _best(
    histograms: Floats, later_steps: list[int], blurs: tuple[float, ...], strays: float
) -> list[Lattice | None]:
    """For each frequency. Those with the same later step share their candidates."""
    found: list[Lattice | None] = [None] * len(histograms)
    for later_step in set(later_steps):
        candidates = _candidates(later_step, blurs, strays)
        frequencies = [f for f, step in enumerate(later_steps) if step == later_step]
        for at, row in _winners(candidates, histograms[frequencies]):
            frequency, (step, blur) = frequencies[at], candidates.lattices[row]
            # The more coefficients stray all over the picture, the less one stray means.
            logs = _log_ratios(step, later_step, blur)
            evidence = -logs[(logs @ histograms[frequency]).argmax()]
            found[frequency] = Lattice(frequency, step, later_step, blur, evidence)
    return found


def _winners(candidates: "_Candidates", histograms: Floats) -> list[tuple[int, int]]:
    """The index of each histogram that a lattice explains, and of its best lattice."""
    gains = product(candidates.gains, histograms.T)
    rows = np.flatnonzero(gains.max(1) >= _LEAST_GAIN)
    if not len(rows):
        return []
    in_gaps, room = (product(part[rows], histograms.T) for part in candidates.gaps)
    # Without a lattice, counts only fall away from zero. So gaps must be emptier than the points
    # beyond them, whatever shape that fall has.
    has_gaps = room - in_gaps > np.maximum(0.3 * room, _SURENESS * np.sqrt(room + in_gaps))
    gains = gains[rows] * has_gaps
    explained = np.flatnonzero(gains.max(0) >= _LEAST_GAIN)
    return list(zip(explained.tolist(), rows[gains.argmax(0)[explained]].tolist(), strict=True))


class _Candidates(NamedTuple):
    """Each table has a row for each lattice, which multiplies a histogram."""

    lattices: list[tuple[int, float]]  # step and blur
    gains: Floats
    # These count what lies in the gaps, and what would if each were as full as the point beyond it.
    gaps: tuple[Floats, Floats]


@functools.lru_cache(maxsize=256)
def _candidates(later_step: int, blurs: tuple[float, ...], strays: float) -> _Candidates:
    lattices = [
        (int(step), blur)
        for blur in blurs
        for step in _STEPS
        if step > later_step and step >= 4.4 * blur
    ]
    steps, spreads = np.array(lattices).reshape(-1, 2).T[..., None]
    ratios = _ratios(steps, later_step, spreads)
    is_gap, is_point = ratios < 0.4, ratios > 1
    # Number the runs of gap and point, so that each gap shares its number with the next point.
    kind = np.take_along_axis(is_gap, _latest(is_gap | is_point), 1)
    runs: Any = np.cumsum(np.diff(kind, axis=1, prepend=False) & kind, 1)
    runs = runs + 256 * np.arange(len(runs))[:, None]
    gap_widths, point_widths = (
        np.bincount(runs.ravel(), part.ravel(), runs.size)[runs] for part in (is_gap, is_point)
    )
    room = is_point * gap_widths / np.maximum(point_widths, 1)
    tables = np.log((1 - strays) * ratios + strays), is_gap & (point_widths > 0), room
    gains, *gaps = (np.asarray(table, np.float32) for table in tables)
    return _Candidates(lattices, gains, (gaps[0], gaps[1]))


def _latest(marks: np.ndarray) -> np.ndarray:
    """For each place in a row, the index of the last marked place so far."""
    return np.maximum.accumulate(marks * np.arange(marks.shape[1]), 1)


@functools.lru_cache(maxsize=2048)
def _log_ratios(step: int, later_step: int, blur: float) -> Floats:
    strays = _STRAY_SHARES[:, None]
    return np.asarray(np.log((1 - strays) * _ratios(step, later_step, blur) + strays), np.float32)


def _ratios(step: Any, later_step: int, blur: Any) -> np.ndarray:
    """How much likelier each magnitude is on this lattice than on none."""
    saved = np.rint(_VALUES / later_step) * later_step if later_step > 1 else _VALUES
    width = later_step if later_step > 1 else 1 / LEVELS_A_UNIT
    miss = np.abs(saved - np.rint(saved / step) * step)
    chance = sum(
        _normal_below((off + width / 2) / blur) - _normal_below((off - width / 2) / blur)
        for off in (miss, step - miss)
    )
    ratios = chance * step / width
    # Zero is on every lattice, and smooth parts are near it with or without one.
    is_zero = (saved < step / 2) & (ratios > 0.1)
    return np.where(is_zero | (_VALUES[-1] - later_step <= _VALUES), 1, ratios)


def _normal_below(z: Any) -> Any:
    return 0.5 + 0.5 * np.tanh(math.sqrt(2 / math.pi) * (z + 0.044715 * z**3))
