"""Grouping keypoint pairs into the motions that would carry a region onto its copy."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from srmgap.checks.copy_move.pairs import Pairs
from srmgap.checks.kernels.layout import MOST_LANES
from srmgap.checks.kernels.library import run
from srmgap.frames.arrays import Floats

_MOST_ZOOM = 3.0  # a little past the sizes at which keypoints are sought
_MOST_SEEDS = 100  # the best pairs, around which motions are sought


@dataclass(frozen=True)
class Motion:
    """An affine map, and the keypoints that it carries onto their twins."""

    matrix: Floats  # 2 x 3
    anchors: set[tuple[int, int]]  # x and y


def find_motions(pairs: Pairs) -> Iterator[Motion]:
    """The best supported first, down to those that rest on one pair."""
    table = _both_ways(pairs)
    length, seeds = table.shape[1], min(len(pairs.here), _MOST_SEEDS)
    agrees = np.empty((seeds, length), bool)
    run("find_agreement", table, length, seeds, agrees)
    zoom = np.hypot(table[4], table[5])
    unused = (zoom > 1 / _MOST_ZOOM) & (zoom < _MOST_ZOOM)
    places, (members, close) = table[:2].round().astype(int), np.empty((2, length), bool)
    while unused[:seeds].any():
        matrix = np.empty((2, 3), np.float32)
        run("take_motion", table, length, seeds, agrees, unused, members, close, matrix)
        yield Motion(matrix, set(zip(*places.compress(members, 1).tolist(), strict=True)))


def _both_ways(pairs: Pairs) -> Floats:
    """A column for each pair, and in a second half for each backwards. Spare columns are zero.

    The rows are the two parts of here, there and rotation, and then -1 if mirrored or else 1.
    """
    count = len(pairs.here)
    backwards = 1 / np.where(pairs.mirrored, pairs.rotation.conj(), pairs.rotation)
    ways = np.array(
        [(pairs.here, pairs.there), (pairs.there, pairs.here), (pairs.rotation, backwards)]
    )
    table = np.zeros((7, 2, count + -count % MOST_LANES), np.float32)
    table[0:6:2, :, :count], table[1:6:2, :, :count] = ways.real, ways.imag
    table[6, :, :count] = np.where(pairs.mirrored, -1, 1)
    return table.reshape(len(table), -1)
