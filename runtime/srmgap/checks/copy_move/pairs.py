"""Pairs of keypoints that look alike, plainly or mirrored."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from srmgap.checks.copy_move.keypoints import Keypoints
from srmgap.system.products import product

_LEAST_SHIFT = 12  # pixels
_MOST_COMPARED, _MOST_PAIRS = 400, 200
_ROWS_AT_ONCE = 64  # their likenesses stay in cache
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
    twins, likeness = _most_alike(points, np.arange(len(points.places)), None)
    rows = np.sort(np.argsort(-likeness)[:_MOST_COMPARED])
    twins, closest = twins[rows], _distance(likeness[rows])
    runner_up = _distance(_most_alike(points, rows, points.places[twins])[1])
    ratio = (closest + 0.03) / (runner_up + 0.03)
    chosen = np.argsort(ratio, kind="stable")[: min(_MOST_PAIRS, np.count_nonzero(ratio < _RATIO))]
    here, there = rows[chosen], twins[chosen]
    is_mirrored = (points.odd[here] * points.odd[there]).sum(1) < 0
    arrows = points.arrows[here]
    rotation = points.arrows[there] / np.where(is_mirrored, arrows.conj(), arrows)
    places = points.places
    return Pairs(places[here], places[there], rotation, is_mirrored, places[rows], runner_up)


def _most_alike(
    points: Keypoints, rows: np.ndarray, avoided: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """For each of these keypoints, the best that is clear of it and of its `avoided` place."""
    best, likeness = np.empty(len(rows), np.intp), np.empty(len(rows), np.float32)
    even, odd = np.ascontiguousarray(points.even.T), np.ascontiguousarray(points.odd.T)
    near = [_neighbours(points.places, points.places[rows])]
    near += [] if avoided is None else [_neighbours(points.places, avoided)]
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        part = slice(first, first + _ROWS_AT_ONCE)
        block = product(points.odd[rows[part]], odd)
        np.abs(block, block)  # mirrored or not, whichever fits better
        block += product(points.even[rows[part]], even)
        for owners, columns in near:
            span = slice(*owners.searchsorted((part.start, part.stop)))
            block[owners[span] - first, columns[span]] = -1
        best[part] = block.argmax(1)
        likeness[part] = block[np.arange(len(block)), best[part]]
    return best, likeness


def _neighbours(places: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The index of a centre and of a place, wherever they are close. Places run top to bottom."""
    starts, stops = (
        places.imag.searchsorted(centres.imag + by) for by in (-_LEAST_SHIFT, _LEAST_SHIFT)
    )
    counts = stops - starts
    owners = np.arange(len(centres)).repeat(counts)
    columns = np.arange(len(owners)) + (starts - counts.cumsum() + counts).repeat(counts)
    across = places.real.astype(np.int32).take(columns) - centres.real.astype(np.int32).repeat(
        counts
    )
    close = np.flatnonzero(np.abs(across) < _LEAST_SHIFT)
    return owners.take(close), columns.take(close)


def _distance(likeness: Any) -> Any:
    return np.sqrt(np.maximum(2 - 2 * likeness, 0))
