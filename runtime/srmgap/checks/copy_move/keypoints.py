"""Keypoints, each described by the harmonics of a few rings around it.

A copy repeats pixels, and not just shapes, so plain correlation tells it from a look-alike. In
harmonics, turning a patch only shifts phases and mirroring it only flips signs.
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from srmgap.frames.arrays import Floats, Pixels
from srmgap.system.products import product

_LEVELS, _LEVEL_STEP = 5, 1.26  # sizes of the picture that are searched, and their ratio
_PIXELS_A_KEYPOINT, _MOST_KEYPOINTS = 110, 2400  # at the first level
_LEAST_RESPONSE, _EDGE_PENALTY = 2.0, 0.12
_RADII, _ANGLES, _HARMONICS = np.array([1.6, 3.2, 5.0, 7.0]), 16, 5
_RINGS = (
    np.outer(_RADII, np.exp(2j * np.pi * np.arange(_ANGLES) / _ANGLES)).ravel().astype(np.complex64)
)
_FOURIER = np.exp(-2j * np.pi * np.outer(np.arange(_ANGLES), np.arange(_HARMONICS)) / _ANGLES)
# Higher harmonics are weaker in photos, and say more. A small ring has too few pixels for them.
_EMPHASIS = np.maximum(np.arange(_HARMONICS), 0.7) * (np.arange(_HARMONICS) < 2 * _RADII[:, None])


@dataclass(frozen=True)
class Keypoints:
    """From top to bottom. Places and arrows are complex numbers, x + iy."""

    places: np.ndarray
    arrows: np.ndarray  # each one's size and direction
    # Two halves of a unit vector: the part that a mirror keeps, and the part that it negates.
    even: Floats
    odd: Floats


def find_keypoints(gray: Pixels, allowed: Pixels | None) -> Keypoints:
    """`allowed` is not zero where keypoints may lie."""
    first_count = min(gray.size / _PIXELS_A_KEYPOINT, _MOST_KEYPOINTS)
    level: Any = cv2.GaussianBlur(gray.astype(np.float32), (5, 5), 0.8)
    found = []
    for index in range(_LEVELS):
        size = _LEVEL_STEP**index
        if index:
            level = cv2.resize(level, None, fx=1 / _LEVEL_STEP, fy=1 / _LEVEL_STEP)
            level = cv2.GaussianBlur(level, (3, 3), 0.45)
        spots = _blobs_and_saddles(level, round(first_count / size**2.5))
        around = (spots.astype(np.complex64)[:, None] + _RINGS).view(np.float32)
        if len(spots):
            rings = cv2.remap(level, around.reshape(len(spots), -1, 2), None, cv2.INTER_LINEAR)
            found.append(
                ((spots + 0.5 + 0.5j) * size - (0.5 + 0.5j), np.full(len(spots), size), rings)
            )
    nothing = np.empty(0, complex), np.empty(0), np.empty((0, len(_RINGS)), np.float32)
    places, sizes, rings = map(np.concatenate, zip(nothing, *found, strict=True))
    order = np.argsort(places.imag)
    if allowed is not None:
        order = order[allowed[places.imag.astype(int), places.real.astype(int)][order] > 0]
    return _described(places[order], sizes[order], np.asarray(rings[order], np.float32))


def _blobs_and_saddles(level: Any, count: int) -> np.ndarray:
    """The strongest peaks of the Hessian's determinant, to a fraction of a pixel."""
    smooth = cv2.GaussianBlur(level, (5, 5), 1.0)
    xx, yy, xy = (cv2.Sobel(smooth, -1, *order) for order in ((2, 0), (0, 2), (1, 1)))
    # A point on an edge looks like every other point along it.
    response = cv2.absdiff(xx * yy, xy * xy) - _EDGE_PENALTY * np.square(xx + yy)
    is_peak = (response >= cv2.dilate(response, np.ones((5, 5)))) & (response >= _LEAST_RESPONSE)
    margin = int(_RADII[-1]) + 1
    is_peak[:margin] = is_peak[-margin:] = is_peak[:, :margin] = is_peak[:, -margin:] = False
    peaks, flat, width = np.flatnonzero(is_peak), response.ravel(), level.shape[1]
    if len(peaks) > count:
        peaks = peaks[np.argpartition(-flat[peaks], count)[:count]]
    spots = peaks % width + 1j * (peaks // width)
    for step, direction in ((1, 1), (width, 1j)):
        before, middle, after = flat[peaks - step], flat[peaks], flat[peaks + step]
        spots += direction * (after - before) / (4 * middle - 2 * (before + after) + 1e-6)
    return np.asarray(spots)


def _described(places: np.ndarray, sizes: np.ndarray, rings: Floats) -> Keypoints:
    centred = (rings - rings.mean(1, keepdims=True)).reshape(-1, _ANGLES)
    fourier = np.ascontiguousarray(_FOURIER, np.complex64).view(np.float32)
    parts = np.ascontiguousarray(product(fourier.T, centred.T).T)
    harmonics = parts.view(np.complex64).reshape(-1, len(_RADII), _HARMONICS)
    # The direction in which a patch grows brighter is turned to point along x.
    direction = np.exp(-1j * np.angle(np.einsum("nr->n", harmonics[..., 1])))
    turns = (direction[:, None] ** np.arange(_HARMONICS)).astype(np.complex64)
    upright = harmonics * turns[:, None] * _EMPHASIS.astype(np.float32)
    reals = upright.view(np.float32)
    reals /= np.sqrt(np.einsum("nrh,nrh->n", reals, reals))[:, None, None] + 1e-6
    even, odd = upright.real[:, _EMPHASIS > 0], upright.imag[..., 1:][:, _EMPHASIS[:, 1:] > 0]
    return Keypoints(places, sizes * direction, *map(np.ascontiguousarray, (even, odd)))
