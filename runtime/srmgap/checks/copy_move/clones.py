"""Pixel-exact copies, which a lossless file keeps even where they are too small for keypoints."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from srmgap.checks.kernels.layout import SIDE as BLOCK
from srmgap.frames.arrays import Mask, Pixels
from srmgap.geometry import CELL

_SIDE = 5  # of the windows that are compared
_MOST_PIXELS = 2_200_000  # a 1080p screenshot; a larger picture is not searched, to bound the time
_SAMPLES = 100_000  # windows, chosen by their content, so that a copy's are chosen too
_LEAST_GRAIN = (
    10  # of a window's 16 inner pixels that differ from their neighbours: flat ones repeat
)
_LEAST_WINDOWS = 50  # a patch of about 11 x 11
_LEAST_PAIRS = (
    6  # of sampled windows, so that a large picture's sparse sample still means something
)
# A forger makes a few copies, which then hold most of the repeats. Text and tiles have many shifts.
_MOST_SHIFTS, _LEAST_SHARE_OF_REPEATS = 4, 0.8
_LEAST_DENSITY = 0.1  # windows for each pixel of their hull: a patch, and not a scatter
_MIXER, _FOLD = np.uint64(0x9E3779B97F4A7C15), np.uint64(29)  # Fibonacci hashing, and a last stir


def find_clones(pixels: Pixels, counted: Mask | None) -> Iterator[tuple[float, list[np.ndarray]]]:
    """The logarithm of a copy's size over the least, and the outlines of a region and its copy."""
    if pixels.size > 3 * _MOST_PIXELS:
        return
    stride = math.ceil(pixels.size / 3 / _SAMPLES)
    places, hashes = _grainy_windows(pixels, stride)
    if counted is not None:
        keep = counted[places[:, 1] // CELL, places[:, 0] // CELL]
        places, hashes = places[keep], hashes[keep]
    order, starts, sizes = _grouped(hashes)
    repeats = np.r_[starts[sizes == 2], starts[sizes == 3], starts[sizes == 3] + 1]
    here, there = places[order[repeats]], places[order[repeats + 1]]
    shifts, which, counts = np.unique((there - here) @ (1, 1j), False, True, True)
    best = np.argsort(-counts)[:_MOST_SHIFTS]
    if counts[best].sum() < _LEAST_SHARE_OF_REPEATS * (sizes - 1).sum():
        return
    for index in best:
        shift, windows = shifts[index], counts[index] * stride
        by_codec = shift.real % BLOCK == shift.imag % BLOCK == 0  # JPEG makes equal blocks
        enough = counts[index] >= _LEAST_PAIRS and windows >= _LEAST_WINDOWS
        if enough and not by_codec and abs(shift) > 2 * _SIDE:
            outlines = [_outline(corners[which == index]) for corners in (here, there)]
            if windows > _LEAST_DENSITY * cv2.contourArea(outlines[0]):
                yield math.log(windows / _LEAST_WINDOWS), outlines


def _grainy_windows(pixels: Pixels, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """The corners and hashes of windows in which most pixels differ from their neighbours."""
    packed = cv2.cvtColor(pixels, cv2.COLOR_BGR2BGRA).view(np.uint32)[..., 0]
    differs = (packed[1:, 1:] != packed[:-1, 1:]) & (packed[1:, 1:] != packed[1:, :-1])
    inner = (_SIDE - 1,) * 2
    grain = cv2.boxFilter(differs.view(np.uint8), -1, inner, anchor=(0, 0), normalize=False)
    hashes = _run_hashes(_run_hashes(packed).T).T
    is_grainy = grain[: len(hashes), : hashes.shape[1]] >= _LEAST_GRAIN
    chosen = is_grainy & (hashes < 2**64 // stride - 1)
    return np.argwhere(chosen)[:, ::-1], hashes[chosen]


def _grouped(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A stable order, and where each run of equal hashes starts in it and how long it is."""
    # With its index in the low bits, one plain sort does it, many times faster than an argsort.
    low = np.uint64(2 ** len(hashes).bit_length() - 1)
    keys = np.sort(hashes & ~low | np.arange(len(hashes), dtype=np.uint64))
    starts = np.flatnonzero(np.r_[True, keys[1:] ^ keys[:-1] > low])
    return (keys & low).astype(np.intp), starts, np.diff(starts, append=len(keys))


def _run_hashes(values: np.ndarray) -> np.ndarray:
    """Of each run of _SIDE values down a column."""
    total = np.zeros_like(values[_SIDE - 1 :], np.uint64)
    for offset in range(_SIDE):
        total += values[offset : offset + len(total)]
        total *= _MIXER
    return total ^ (total >> _FOLD)


def _outline(corners: np.ndarray) -> np.ndarray:
    return cv2.convexHull(np.vstack([corners, corners + _SIDE - 1]).astype(np.int32))
