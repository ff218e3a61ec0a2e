"""Pairs of SIFT keypoints that look alike, plainly or mirrored."""

from dataclasses import dataclass

import cv2
import numpy as np

from srmgap.frames.arrays import Pixels

_LEAST_SHIFT = 12  # pixels
_MOST_KEYPOINTS, _MOST_PAIRS = 7000, 400
_NEIGHBOURS = 5
_RATIO = 0.8


@dataclass(frozen=True)
class Pairs:
    """Places are complex numbers, so a similarity is `rotation * z + shift`. Best pairs first."""

    here: np.ndarray
    there: np.ndarray
    rotation: np.ndarray
    mirrored: np.ndarray
    # Every keypoint, and how unlike it its second look-alike is: text and tiles have many.
    places: np.ndarray
    runner_up: np.ndarray


def find_pairs(gray: Pixels, allowed: Pixels | None) -> Pairs | None:
    sift = cv2.SIFT.create(_MOST_KEYPOINTS, contrastThreshold=0.006, edgeThreshold=12)
    keypoints, raw = sift.detectAndCompute(gray, allowed)
    if len(keypoints) <= _NEIGHBOURS:
        return None
    # SIFT returns more than it was asked for when many keypoints are equally strong.
    keypoints, raw = keypoints[:_MOST_KEYPOINTS], raw[:_MOST_KEYPOINTS]
    places = np.array([complex(*point.pt) for point in keypoints]) - (0.25 + 0.25j)  # SIFT's bias
    arrows = np.array([point.size for point in keypoints]) * np.exp(
        1j * np.radians([point.angle for point in keypoints])
    )
    nearest, distances = _nearest(np.sqrt(raw / (raw.sum(1, keepdims=True) + 1e-6)))
    mirrored, others = np.divmod(nearest, len(places))
    distances[np.abs(places[others] - places[:, None]) < _LEAST_SHIFT] = np.inf
    rows, best = np.arange(len(places)), distances.argmin(1)
    twin, closest, is_mirrored = others[rows, best], distances[rows, best], mirrored[rows, best] > 0
    distances[np.abs(places[others] - places[twin, None]) < 4] = np.inf  # the twin itself, again
    runner_up = np.minimum(distances.min(1), 0.6)
    ratio = closest / (runner_up + 1e-3)
    chosen = np.argsort(ratio, kind="stable")[: min(_MOST_PAIRS, np.count_nonzero(ratio < _RATIO))]
    rotation = arrows[twin] / np.where(is_mirrored, arrows.conj(), arrows)
    return Pairs(
        places[chosen],
        places[twin[chosen]],
        rotation[chosen],
        is_mirrored[chosen],
        places,
        runner_up,
    )


def _nearest(descriptors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Among the descriptors, then their mirror images: rows reversed and directions negated."""
    flipped = descriptors.reshape(-1, 4, 4, 8)[:, ::-1, :, -np.arange(8)].reshape(-1, 128)
    candidates = np.vstack([descriptors, flipped]).T
    nearest = np.empty((len(descriptors), _NEIGHBOURS), np.intp)
    likeness = np.empty(nearest.shape, np.float32)
    for first in range(0, len(descriptors), 256):
        block = descriptors[first : first + 256] @ candidates
        rows = np.arange(len(block))
        block[rows, first + rows] = -1
        for rank in range(_NEIGHBOURS):
            nearest[first + rows, rank] = best = block.argmax(1)
            likeness[first + rows, rank] = block[rows, best]
            block[rows, best] = -1
    return nearest, np.sqrt(np.maximum(2 - 2 * likeness, 0))
