"""The steps that a JPEG save quantised with, from histograms of DCT coefficients.

A save leaves each coefficient on a lattice: the multiples of its frequency's step. A later, finer
save on the same grid moves it to the nearest multiple of its own step, and anything else blurs it.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from srmgap.checks.kernels.layout import GAIN_STEP, LEVELS, LEVELS_A_UNIT
from srmgap.checks.kernels.library import run
from srmgap.frames.arrays import Floats

VALUES = np.arange(LEVELS, dtype=np.float32) / LEVELS_A_UNIT  # the magnitude of each level
_STEPS = np.arange(2, 65)  # a step of 1 is no lattice, and a coarser one leaves nearly all zero
_LEAST_FREQUENCIES = 3  # one or two may fit by chance
_LEAST_SPACING = 4.4  # blurs to a step: closer points run together, and leave no gap
_ROUNDING = 0.36  # the spread that rounding pixels to bytes gives a coefficient
_SHARP = 0.45  # a mean blur between that and the least of the next: nothing came after the save
_LEAST_SAVED_AGAIN = 0.3  # of the frequencies: a later save shows only where its step is over 1
# The shares of stray coefficients that are tried for a lattice once it is found.
_STRAY_SHARES = np.array([0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7])
_GAP_RATIO = 0.4  # a level that a lattice makes this much less likely lies in its gap
_NEAR_ZERO_RATIO = 0.1  # down to this, a level below the first gap counts as zero


class _Search(NamedTuple):
    """What is assumed while a lattice is sought."""

    blurs: tuple[float, ...]
    strays: float  # the share of coefficients that are off it


# Nearly every block is on the last save's lattice. An earlier one's has been blurred by colour
# conversions and saves since, and an edit may have taken a third of it away.
_LAST_SAVE, _EARLIER_SAVE = _Search((_ROUNDING,), 0.05), _Search((0.5, 0.9, 1.5), 0.35)
_ANY_GRID = _Search((0.5, 0.9), 0.35)  # fewer blurs, since it is tried on 64 grids


class Lattice(NamedTuple):
    """One frequency's."""

    frequency: int  # its index in FREQUENCIES
    step: int
    later_step: int  # of a later save on the same grid; 1 if none shows
    blur: float


def find_lattices(histograms: Floats) -> list[Lattice]:
    """The earliest save's, from each frequency's histogram. Empty if no save shows."""
    outer = _best(histograms, [1] * len(histograms), _LAST_SAVE)
    inner = _best(histograms, [last.step if last else 1 for last in outer], _EARLIER_SAVE)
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
    return mean_blur(lattices) < _SHARP or saved_again > _LEAST_SAVED_AGAIN * len(lattices)


def evidence_tables(lattices: list[Lattice], histograms: Floats) -> Floats:
    """For each lattice and level, the log-odds that a block with it was not in that save."""
    logs = np.array([_log_ratios(one.step, one.later_step, one.blur) for one in lattices])
    # The more coefficients stray all over the picture, the less one stray means.
    fits = np.einsum("nsl,nl->ns", logs, histograms[[one.frequency for one in lattices]])
    return np.asarray(-logs[np.arange(len(logs)), fits.argmax(1)])


def lattice_gains(histograms: np.ndarray) -> Floats:
    """For each int32 histogram, the nats by which its best lattice explains it better than none."""
    gains, best = _gains_by_level(), np.zeros(len(histograms), np.float32)
    run("find_best_gains", histograms, len(histograms), gains, gains.shape[1], best)
    return best


@functools.cache
def _gains_by_level() -> Floats:
    gains = _candidates(1, _ANY_GRID).tables[0]
    return np.pad(gains, ((0, -len(gains) % GAIN_STEP), (0, 0))).T.copy()


def _best(histograms: Floats, later_steps: list[int], search: _Search) -> list[Lattice | None]:
    """For each frequency. Those with the same later step share their candidates."""
    found: list[Lattice | None] = [None] * len(histograms)
    for later_step in set(later_steps):
        lattices, tables = _candidates(later_step, search)
        frequencies = [f for f, step in enumerate(later_steps) if step == later_step]
        chosen, best = histograms.take(frequencies, 0), np.empty(len(frequencies), np.int32)
        run("find_best_lattices", chosen, len(chosen), tables, len(lattices), best)
        for frequency, row in zip(frequencies, best.tolist(), strict=True):
            if row >= 0:
                step, blur = lattices[row]
                found[frequency] = Lattice(frequency, step, later_step, blur)
    return found


class _Candidates(NamedTuple):
    lattices: list[tuple[int, float]]  # step and blur
    # Three, each with a row for each lattice that multiplies a histogram. They give its gain, what
    # lies in its gaps, and what would if each were as full as the point beyond it. Without a
    # lattice, counts only fall away from zero, so that last is a floor whatever their shape.
    tables: Floats


@functools.cache
def _candidates(later_step: int, search: _Search) -> _Candidates:
    blurs, strays = search
    lattices = [
        (int(step), blur)
        for blur in blurs
        for step in _STEPS
        if step > later_step and step >= _LEAST_SPACING * blur
    ]
    steps, spreads = np.array(lattices).reshape(-1, 2).T[..., None]
    ratios = _ratios(steps, later_step, spreads)
    is_gap, is_point = ratios < _GAP_RATIO, ratios > 1
    # Number the runs of gap and point, so that each gap shares its number with the next point.
    kind = np.take_along_axis(is_gap, _latest(is_gap | is_point), 1)
    runs: Any = np.cumsum(np.diff(kind, axis=1, prepend=False) & kind, 1)
    runs = runs + LEVELS * np.arange(len(runs))[:, None]
    gap_widths, point_widths = (
        np.bincount(runs.ravel(), part.ravel(), runs.size)[runs] for part in (is_gap, is_point)
    )
    room = is_point * gap_widths / np.maximum(point_widths, 1)
    tables = np.log((1 - strays) * ratios + strays), is_gap & (point_widths > 0), room
    return _Candidates(lattices, np.array(tables, np.float32))


def _latest(marks: np.ndarray) -> np.ndarray:
    """For each place in a row, the index of the last marked place so far."""
    return np.maximum.accumulate(marks * np.arange(marks.shape[1]), 1)


@functools.lru_cache(maxsize=2048)
def _log_ratios(step: int, later_step: int, blur: float) -> Floats:
    strays = _STRAY_SHARES[:, None]
    return np.asarray(np.log((1 - strays) * _ratios(step, later_step, blur) + strays), np.float32)


def _ratios(step: Any, later_step: int, blur: Any) -> np.ndarray:
    """How much likelier each magnitude is on this lattice than on none."""
    saved = np.rint(VALUES / later_step) * later_step if later_step > 1 else VALUES
    width = later_step if later_step > 1 else 1 / LEVELS_A_UNIT
    miss = np.abs(saved - np.rint(saved / step) * step)
    chance = sum(
        _normal_below((off + width / 2) / blur) - _normal_below((off - width / 2) / blur)
        for off in (miss, step - miss)
    )
    ratios = chance * step / width
    # Zero is on every lattice, and smooth parts are near it with or without one.
    is_zero = (saved < step / 2) & (ratios > _NEAR_ZERO_RATIO)
    return np.where(is_zero | (VALUES[-1] - later_step <= VALUES), 1, ratios)


def _normal_below(z: Any) -> Any:
    """The normal distribution's, by its usual approximation in tanh."""
    return 0.5 + 0.5 * np.tanh(math.sqrt(2 / math.pi) * (z + 0.044715 * z * z * z))
