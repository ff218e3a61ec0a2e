"""Which block grids a picture was saved on, as a whole or in a part."""

import cv2
import numpy as np

from srmgap.checks.jpeg_history import blocks
from srmgap.checks.jpeg_history.blocks import SIDE, Origin
from srmgap.checks.jpeg_history.lattices import lattice_gains
from srmgap.frames.arrays import Floats, Mask, Pixels

TILE = 8 * SIDE
_WINDOWS, _FREQUENCIES = 400, 5
_LEAST_GAIN = 25.0  # nats
_MOST_GRIDS = 2
_LEAST_TILE_DIP, _LEAST_TILES = 4.0, 2  # in standard errors
_LOGARITHM = np.rint(32 * np.log1p(np.arange(256))).astype(np.uint8)
_STANDARD_ERROR = 32 * 0.7 * np.sqrt(TILE // 2 * TILE // SIDE)  # of a tile's sum, on noise


def whole_grids(gray: Pixels) -> list[Origin]:
    """Those on which a sample of the busier blocks lies on some lattice."""
    windows = np.lib.stride_tricks.sliding_window_view(gray, (2 * SIDE,) * 2)[::SIDE, ::SIDE]
    count = windows.shape[0] * windows.shape[1]
    places = np.linspace(0, count - 1, min(count, 2 * _WINDOWS)).astype(int)
    sample = windows[np.divmod(places, windows.shape[1])]
    busyness = np.ptp(sample[:, 2::4, 2::4].reshape(len(sample), -1), axis=1)
    sample = sample[np.argsort(busyness, kind="stable")[-_WINDOWS:]]
    levels = blocks.magnitudes_on_every_grid(sample, _FREQUENCIES)
    gains = lattice_gains(histograms(levels.reshape(-1, len(sample))))
    by_origin = gains.reshape(SIDE, SIDE, -1).sum(2)
    # A grid that is one pixel off shows a faint copy of the true one's lattice.
    around = np.max([np.roll(by_origin, by, axis) for by in (-1, 1) for axis in (0, 1)], 0)
    peaks = np.argwhere((by_origin > _LEAST_GAIN) & (by_origin > 2 * around)).tolist()
    peaks.sort(key=lambda origin: -by_origin[origin[0], origin[1]])
    return [(top, left) for top, left in peaks[:_MOST_GRIDS]]


def partial_grid(gray: Pixels, known: list[Origin]) -> tuple[Origin, Mask] | None:
    """A grid that only some tiles show, and those tiles.

    A save zeroes the highest frequencies, so they dip where a window lines up with its blocks.
    """
    tiled = gray[: len(gray) // TILE * TILE, : gray.shape[1] // TILE * TILE]
    if tiled.size < 2 * _LEAST_TILES * TILE**2:
        return None
    across = _dips(tiled[::2], [left for _, left in known])
    down = _dips(np.asarray(cv2.transpose(tiled[:, ::2])), [top for top, _ in known]).swapaxes(0, 1)
    is_clear = np.minimum(down.max(2), across.max(2)) > _LEAST_TILE_DIP
    votes = np.where(is_clear, SIDE * down.argmax(2) + across.argmax(2), -1)
    counts = np.bincount(votes[is_clear], minlength=SIDE**2)
    counts[[SIDE * top + left for top, left in known]] = 0
    best = int(counts.argmax())
    return (divmod(best, SIDE), votes == best) if counts[best] >= _LEAST_TILES else None


def histograms(levels: Pixels) -> Floats:
    """Of each row of bytes."""
    keys = levels + np.arange(0, 256 * len(levels), 256)[:, None]
    return np.bincount(keys.ravel(), minlength=256 * len(levels)).reshape(-1, 256).astype("f4")


def _dips(rows: Pixels, known: list[int]) -> Floats:
    """Tiles down x tiles across x 8 offsets: how much quieter each offset is than the others."""
    highest = cv2.filter2D(rows, cv2.CV_16S, 4 * blocks.BASIS[-1:], anchor=(0, 0))
    loudness = cv2.LUT(cv2.convertScaleAbs(highest), _LOGARITHM)
    bands = loudness.reshape(-1, TILE // 2, loudness.shape[1]).sum(1, np.uint16)
    sums = bands.reshape(len(bands), -1, TILE // SIDE, SIDE).sum(2, np.float32)
    others = np.delete(sums, known, 2)
    dips = (np.median(others, 2)[..., None] - sums) / _STANDARD_ERROR
    dips[..., known] = np.minimum(dips[..., known], _LEAST_TILE_DIP + 0.01)
    return np.asarray(dips, np.float32)
