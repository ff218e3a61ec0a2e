"""Grouping keypoint pairs into the motions that would carry a region onto its copy."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from srmgap.checks.copy_move.pairs import Pairs

_MOST_ZOOM = 3.0
_MOST_SEEDS = 100  # the best pairs, around which motions are sought


@dataclass(frozen=True)
class Motion:
    """An affine map, and the keypoints that it carries onto their twins."""

    matrix: np.ndarray  # 2 x 3
    anchors: np.ndarray  # N x 2


def find_motions(pairs: Pairs) -> Iterator[Motion]:
    """The best supported first, down to those that rest on one pair."""
    count = len(pairs.here)
    backwards = 1 / np.where(pairs.mirrored, pairs.rotation.conj(), pairs.rotation)
    here, there, rotation = (
        np.concatenate(both, dtype=np.complex64)
        for both in (
            (pairs.here, pairs.there),
            (pairs.there, pairs.here),
            (pairs.rotation, backwards),
        )
    )
    mirrored, seeds = np.tile(pairs.mirrored, 2), np.s_[: min(count, _MOST_SEEDS), None]
    offsets = here - here[seeds]
    offsets = np.where(mirrored[seeds], offsets.conj(), offsets)
    miss, reach = np.abs(there[seeds] + rotation[seeds] * offsets - there), np.abs(offsets)
    agrees = (miss < 2.5 + 0.15 * reach) & (reach < 100) & (mirrored[seeds] == mirrored)
    agrees &= np.abs(rotation * (1 / rotation[seeds]) - 1) < 0.4
    unused = np.abs(np.log(np.abs(rotation))) < np.log(_MOST_ZOOM)
    while unused[: len(agrees)].any():
        seed = int(((agrees & unused).sum(1) * unused[: len(agrees)]).argmax())
        members = agrees[seed] & unused
        kind = unused & (mirrored == mirrored[seed])
        spent = members.copy()
        for _ in range(3):  # each fit reaches further pairs, which make a better fit
            a, b, c = _fit(here[members], there[members], rotation[seed], bool(mirrored[seed]))
            close = kind & (np.abs(a * here + b * here.conj() + c - there) < 2.5)
            if not close.any() or (close == members).all():
                break
            members = close
        spent |= members
        spent[seed] = True
        unused.reshape(2, count)[:, spent[:count] | spent[count:]] = False  # in both directions
        columns = np.array([a + b, 1j * (a - b), c])
        anchors = np.array([*set(here[members].round().tolist())])
        yield Motion(
            np.array([columns.real, columns.imag]), np.array([anchors.real, anchors.imag]).T
        )


def _fit(
    here: np.ndarray, there: np.ndarray, rotation: complex, mirrored: bool
) -> tuple[complex, complex, complex]:
    """Least squares on `there = a here + b conj(here) + c`, drawn to the keypoints' rotation."""
    start, end = complex(here.sum()) / len(here), complex(there.sum()) / len(here)
    z, w = here - start, there - end
    spread, skew = complex(np.vdot(z, z)), complex(z @ z)
    # The term that the keypoints' rotation belongs to is held loosely, and the other near zero.
    hold_a, hold_b = (144, 16) if mirrored else (16, 144)
    want_a = complex(np.vdot(z, w)) + (0 if mirrored else hold_a * complex(rotation))
    want_b = complex(z @ w) + (hold_b * complex(rotation) if mirrored else 0)
    determinant = (spread + hold_a) * (spread + hold_b) - abs(skew) ** 2
    a = (want_a * (spread + hold_b) - want_b * skew.conjugate()) / determinant
    b = (want_b * (spread + hold_a) - want_a * skew) / determinant
    return a, b, end - a * start - b * start.conjugate()
