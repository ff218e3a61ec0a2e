"""Pairs of keypoints that look alike, plainly or mirrored."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from srmgap.checks.copy_move.keypoints import Keypoints
from srmgap.checks.kernels.layout import INDEX_BITS, TABLE_STEP, UNLIKE
from srmgap.checks.kernels.library import run
from srmgap.frames.arrays import Floats

_LEAST_KEYPOINTS = 3  # one, its twin and a runner-up
# Of the keypoints with the closest twins, and of the pairs kept. Any copy's are among the first.
_MOST_COMPARED, _MOST_PAIRS = 400, 200
_RATIO = 0.7  # a twin must be this much closer than the runner-up, as in Lowe's test
_NOISE = 0.03  # the distance that noise alone puts between descriptors
# Keypoints of like slope are compared first. The twins found in each band of columns limit how
# far the slope of a better one can differ, which spares about two thirds of all comparisons.
_BANDS = (0, 3 * TABLE_STEP, 10 * TABLE_STEP)
_ROUNDING = 1e-5  # of the unlikeness of equal descriptors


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
    if points.count < _LEAST_KEYPOINTS:
        return None
    rows, twins, distances = closest_twins(points, _MOST_COMPARED)
    runner_up = runners_up(points, rows, twins)
    ratio = (distances + _NOISE) / (runner_up + _NOISE)
    chosen = np.argsort(ratio, kind="stable")[: min(_MOST_PAIRS, np.count_nonzero(ratio < _RATIO))]
    here, there = rows[chosen], twins[chosen]
    is_mirrored = (points.odd(here) * points.odd(there)).sum(0) < 0
    arrows = points.arrows(here)
    rotation = points.arrows(there) / np.where(is_mirrored, arrows.conj(), arrows)
    places = points.places(rows)
    return Pairs(places[chosen], points.places(there), rotation, is_mirrored, places, runner_up)


def closest_twins(points: Keypoints, most: int) -> tuple[np.ndarray, np.ndarray, Floats]:
    """The keypoints most like another that is clear of them, those others, and their distances."""
    length, most = points.table.shape[1], min(most, points.count)
    assert length <= 2**INDEX_BITS
    best, limit = np.full(length, UNLIKE, np.float32), np.array([UNLIKE], np.float32)
    for nearest, furthest in pairwise((*_BANDS, length + _BANDS[-1])):
        run("find_twins", points.table, length, nearest, furthest, limit, best)
        rows = np.argpartition(best[: points.count], most - 1)[:most]
        limit[0] = max(best[rows[-1]], _ROUNDING)
    rows.sort()
    bits = best[rows].view(np.int32)
    twins = bits & (2**INDEX_BITS - 1)
    return rows, twins, _distance((bits ^ twins).view(np.float32))


def runners_up(points: Keypoints, chosen: np.ndarray, twins: np.ndarray) -> Floats:
    """How far from alike the next look-alike is, of those clear of both a keypoint and its twin."""
    tables = points.columns(chosen), points.columns(twins)
    least = np.full(tables[0].shape[1], UNLIKE, np.float32)
    run("find_runners_up", points.table, points.table.shape[1], *tables, len(least), least)
    return _distance(least[: len(chosen)])


def _distance(unlikeness: Floats) -> Floats:
    """Between unit vectors, from one minus their product."""
    return np.sqrt(2 * np.maximum(unlikeness, 0), dtype=np.float32)
