"""Which block grids a picture was saved on, as a whole or in a part."""

import math

import numpy as np

from srmgap.checks.jpeg_history.blocks import Origin
from srmgap.checks.jpeg_history.lattices import lattice_gains
from srmgap.checks.kernels.layout import GRID_FREQUENCIES, LEVELS, SIDE, TILE
from srmgap.checks.kernels.library import run
from srmgap.frames.arrays import Floats, Mask, Pixels

_WINDOWS = 400  # of 16 x 16: the busier half of an even sample, since a flat block shows no lattice
_PROBES = np.arange(2, 2 * SIDE, 4)  # the rows and columns by which a window's contrast is judged
_LEAST_GAIN = 25.0  # nats, over all frequencies: twice what one frequency's lattice needs
_LEAST_LEAD = 2  # times its neighbours' gain: a grid that is one pixel off shows a faint copy
_MOST_GRIDS = 2  # the last save's, and one from before a crop
# In standard errors. One tile may dip by chance, but hardly two at the same offsets.
_LEAST_TILE_DIP, _LEAST_TILES = 4.0, 2
# A known grid dips everywhere. Held at this, it lets another grid share its row or its column.
_KNOWN_DIP = _LEAST_TILE_DIP + 0.01
_LOUDNESS_SPREAD = 0.7  # nats: that of the logarithm of noise's magnitude, once it is rounded
_STANDARD_ERROR = _LOUDNESS_SPREAD * math.sqrt(TILE // 2 * TILE // SIDE)  # of a tile's sum


def whole_grids(gray: Pixels) -> list[Origin]:
    """Those on which a sample of the busier blocks lies on some lattice."""
    gains = lattice_gains(histograms_on_every_grid(gray, _busy_windows(gray)).reshape(-1, LEVELS))
    by_origin = gains.reshape(SIDE, SIDE, -1).sum(2).tolist()
    peaks = [
        (-gain, top, left)
        for top, row in enumerate(by_origin)
        for left, gain in enumerate(row)
        if gain > _LEAST_GAIN
        and all(
            gain > _LEAST_LEAD * max(row[(left + by) % SIDE], by_origin[(top + by) % SIDE][left])
            for by in (-1, 1)
        )
    ]
    return [(top, left) for _, top, left in sorted(peaks)[:_MOST_GRIDS]]


def histograms_on_every_grid(gray: Pixels, corners: np.ndarray) -> np.ndarray:
    """Tops x lefts x the lowest frequencies x levels, over windows of 16 x 16 at flat offsets."""
    counts = np.zeros((SIDE, SIDE, GRID_FREQUENCIES, LEVELS), np.int32)
    run("count_on_every_grid", gray, gray.shape[1], corners.astype(np.int32), len(corners), counts)
    return counts


def _busy_windows(gray: Pixels) -> np.ndarray:
    width = gray.shape[1]
    rows, columns = (side // SIDE - 1 for side in gray.shape)
    places = np.linspace(0, rows * columns - 1, min(rows * columns, 2 * _WINDOWS)).astype(int)
    corners = (places // columns * width + places % columns) * SIDE
    probes = gray.take((_PROBES[:, None] * width + _PROBES).reshape(-1, 1) + corners)
    busiest = np.argsort(probes.max(0) - probes.min(0), kind="stable")[-_WINDOWS:]
    return np.asarray(corners[busiest])


def partial_grid(gray: Pixels, known: list[Origin]) -> tuple[Origin, Mask] | None:
    """A grid that only some tiles show, and those tiles.

    A save zeroes the highest frequencies, so they dip where a window lines up with its blocks.
    """
    if (len(gray) // TILE) * (gray.shape[1] // TILE) < 2 * _LEAST_TILES:
        return None
    across, down = loudness(gray)
    across, down = _dips(across, {x for _, x in known}), _dips(down, {y for y, _ in known})
    is_clear = np.minimum(down.max(2), across.max(2)) > _LEAST_TILE_DIP
    votes = np.where(is_clear, SIDE * down.argmax(2) + across.argmax(2), -1)
    counts = np.bincount(votes[is_clear], minlength=SIDE**2)
    counts[[SIDE * top + left for top, left in known]] = 0
    best = int(counts.argmax())
    return (divmod(best, SIDE), votes == best) if counts[best] >= _LEAST_TILES else None


def loudness(gray: Pixels) -> Floats:
    """Across and down x rows x columns of tiles x 8 offsets: the highest frequency's, in nats."""
    rows, columns = (side // TILE for side in gray.shape)
    sums, line = np.zeros((2, rows, columns, SIDE), "f4"), np.empty(columns * TILE + SIDE, "u1")
    run("sum_loudness", gray, gray.shape[1], rows, columns, line, *sums)
    return sums


def _dips(sums: Floats, known: set[int]) -> Floats:
    """In each tile, how much quieter each offset is than the median of the unknown ones."""
    others = np.sort(sums[..., [offset for offset in range(SIDE) if offset not in known]])
    middle = others.shape[2] // 2
    dips = ((others[..., middle, None] + others[..., ~middle, None]) / 2 - sums) / _STANDARD_ERROR
    for offset in known:
        np.minimum(dips[..., offset], _KNOWN_DIP, out=dips[..., offset])
    return np.asarray(dips, np.float32)
