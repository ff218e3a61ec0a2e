"""Grouping keypoint pairs into the motions that would carry a region onto its copy."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from srmgap.checks.copy_move.keypoints import Pairs

_MOST_ZOOM = 3.0


@dataclass(frozen=True)
class Motion:
    matrix: np.ndarray  # 2 x 3, affine
    anchors: np.ndarray  # N x 2: keypoints that it carries onto their twins


def find_motions(pairs: Pairs) -> Iterator[Motion]:
    """The best supported first, down to those that rest on one pair."""
    here, there = np.r_[pairs.here, pairs.there], np.r_[pairs.there, pairs.here]
    mirrored = np.tile(pairs.mirrored, 2)
    rotation = np.r_[
        pairs.rotation, 1 / np.where(pairs.mirrored, pairs.rotation.conj(), pairs.rotation)
    ]
    count = len(pairs.here)
    offsets = here - here[:count, None]
    offsets = np.where(mirrored[:count, None], offsets.conj(), offsets)
    miss = np.abs(there[:count, None] + rotation[:count, None] * offsets - there)
    agrees = (miss < 2.5 + 0.12 * np.abs(offsets)) & (np.abs(offsets) < 100)
    agrees &= (mirrored[:count, None] == mirrored) & (
        np.abs(rotation / rotation[:count, None] - 1) < 0.35
    )
    unused = (np.abs(np.log(np.abs(rotation))) < np.log(_MOST_ZOOM)).astype(bool)
    while unused[:count].any():
        support = np.count_nonzero(agrees & unused, axis=1) * unused[:count]
        seed = int(support.argmax())
        members = agrees[seed] & unused
        kind = unused & (mirrored == mirrored[seed])
        spent = members.copy()
        for _ in range(3):  # each fit reaches further pairs, which make a better fit
            matrix = _fit(here[members], there[members], rotation[seed], bool(mirrored[seed]))
            moved = matrix @ np.stack([here.real, here.imag, np.ones(len(here))])
            close = kind & (np.abs(moved[0] + 1j * moved[1] - there) < 2.5)
            if not close.any() or (close == members).all():
                break
            members = close
        spent |= members
        unused &= ~(spent | np.roll(spent, count))
        anchors = np.unique(here[members].round())
        yield Motion(matrix, np.stack([anchors.real, anchors.imag], 1))


def _fit(here: np.ndarray, there: np.ndarray, rotation: complex, mirrored: bool) -> np.ndarray:
    """Least squares on `there = a here + b conj(here) + c`, drawn to the keypoints' rotation."""
    offsets = here - here.mean()
    design = np.vstack(
        [np.stack([offsets, offsets.conj()], 1), np.diag([12, 4] if mirrored else [4, 12])]
    )
    prior = [0, 4 * rotation] if mirrored else [4 * rotation, 0]
    a, b = np.linalg.lstsq(design, np.r_[there - there.mean(), prior], rcond=None)[0]
    columns = np.array(
        [a + b, 1j * (a - b), there.mean() - a * here.mean() - b * here.mean().conj()]
    )
    return np.stack([columns.real, columns.imag])
