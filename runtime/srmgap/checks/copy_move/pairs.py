"""Pairs of keypoints that look alike, plainly or mirrored."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from srmgap.checks.copy_move.keypoints import Keypoints
from srmgap.frames.arrays import Floats
from srmgap.system.products import product

_LEAST_SHIFT = 12  # pixels
_MOST_COMPARED, _MOST_PAIRS = 400, 200
_ROWS_AT_ONCE = 96  # their likenesses stay in cache
_RATIO = 0.7


@dataclass(frozen=True)
class Pairs:
    """Places are complex numbers, so a similarity is `rotation * z + shift`. Best pairs first."""

    here: np.ndarray
    there: np.ndarray
    rotation: np.ndarray
    mirrored: np.ndarray
    # The keypoints that have a close twin, and how far each is from its second look-alike.
    # In text and tiles, that one is close too.
    places: np.ndarray
    runner_up: np.ndarray


def find_pairs(points: Keypoints) -> Pairs | None:
    if len(points.places) < 3:
        return None
    table = _Table(points)
    rows = np.sort(np.argsort(-table.best_of_each())[:_MOST_COMPARED])
    twins, *likenesses = table.best_two(rows)
    closest, runner_up = map(_distance, likenesses)
    ratio = (closest + 0.03) / (runner_up + 0.03)
    chosen = np.argsort(ratio, kind="stable")[: min(_MOST_PAIRS, np.count_nonzero(ratio < _RATIO))]
    here, there = rows[chosen], twins[chosen]
    is_mirrored = (points.odd[here] * points.odd[there]).sum(1) < 0
    arrows = points.arrows[here]
    rotation = points.arrows[there] / np.where(is_mirrored, arrows.conj(), arrows)
    places = points.places
    return Pairs(places[here], places[there], rotation, is_mirrored, places[rows], runner_up)


class _Table:
    """How alike every two keypoints are. It is worked out a few rows at a time, and never held."""

    def __init__(self, points: Keypoints) -> None:
        self._points = points
        self._even, self._odd = (np.ascontiguousarray(half.T) for half in (points.even, points.odd))
        self._x, self._y = points.places.real.astype(np.int32), points.places.imag.astype(np.int32)

    def best_of_each(self) -> Floats:
        """The table is symmetric, so the half above its diagonal serves."""
        best = np.full(len(self._x), -1, np.float32)
        for first in range(0, len(best), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            block = self._block(rows, first)
            self._hide_neighbours(block, rows, first)
            np.maximum(best[rows], block.max(1), out=best[rows])
            np.maximum(best[first:], block.max(0), out=best[first:])
        return best

    def best_two(self, chosen: np.ndarray) -> tuple[np.ndarray, Floats, Floats]:
        """Each one's twin, their likeness, and that of the best look-alike clear of both."""
        found = []
        for first in range(0, len(chosen), _ROWS_AT_ONCE):
            rows = chosen[first : first + _ROWS_AT_ONCE]
            block = self._block(rows, 0)
            self._hide_neighbours(block, rows, 0)
            twins = block.argmax(1)
            likeness = block[np.arange(len(block)), twins]
            self._hide_neighbours(block, twins, 0)
            found.append((twins, likeness, block.max(1)))
        twins, likeness, runner_up = map(np.concatenate, zip(*found, strict=True))
        return twins, likeness, runner_up

    def _block(self, rows: slice | np.ndarray, first: int) -> Floats:
        """These rows, from column `first` on."""
        block = product(self._points.odd[rows], self._odd[:, first:])
        np.abs(block, block)  # mirrored or not, whichever fits better
        block += product(self._points.even[rows], self._even[:, first:])
        return block

    def _hide_neighbours(self, block: Floats, centres: slice | np.ndarray, first: int) -> None:
        """In each row, the keypoints near that row's centre. They lie in one band of columns."""
        x, y = (along[centres, None] - (_LEAST_SHIFT - 1) for along in (self._x, self._y))
        side = 2 * _LEAST_SHIFT - 1
        start, stop = self._y.searchsorted((y.min(), y.max() + side))
        band = slice(max(start, first), stop)
        # As unsigned numbers, those below zero are large, so one comparison tests both sides.
        across, down = (self._x[band] - x).view(np.uint32), (self._y[band] - y).view(np.uint32)
        is_near = np.maximum(across, down, out=across) < side
        np.copyto(block[:, band.start - first : stop - first], -1, where=is_near)


def _distance(likeness: Any) -> Any:
    return np.sqrt(np.maximum(2 - 2 * likeness, 0))
