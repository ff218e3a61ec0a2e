"""From a picture to the regions where its JPEG history breaks.

The ideas are those of Lin et al. (2009), Bianchi and Piva (2012) and Nikoukhah et al. (2021).
"""

import math
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from srmgap.checks.jpeg_history import blocks, grids
from srmgap.checks.jpeg_history.blocks import Origin
from srmgap.checks.jpeg_history.lattices import (
    Lattice,
    evidence_tables,
    find_lattices,
    mean_blur,
    show_the_last_step,
)
from srmgap.checks.kernels.layout import LEVELS, LEVELS_A_UNIT, SIDE, TILE
from srmgap.checks.regions import Region
from srmgap.frames.arrays import Floats, Mask, Pixels
from srmgap.geometry import CELL
from srmgap.model.scoring import sigmoid

OTHER_HISTORY = "jpeg-history"
_MOST_SAMPLED_BLOCKS, _MOST_REGIONS = 6000, 8
# Evidence is in nats. A block counts for no more than _SURE, since its coefficients err together.
_SURE, _LEAST_MEAN, _LEAST_MASS, _MASS_AT_EVEN_ODDS = 5.0, 0.5, 8.0, 20.0
_CLEAR = 1.5
# Times the lattices' blur, by whether a JPEG save came last, which makes some speckle of its own.
_MOST_SPECKLE = {False: 0.025, True: 0.06}
_LEAST_BUSYNESS = 4  # coefficients that are clearly not zero
_PAGE_SHARE = 0.15  # of blocks in one flat gray, from which a picture may be a screenshot


def find_breaks(pixels: Pixels, counted: Mask | None) -> list[Region]:
    """Candidates, however weak. `counted` is the cells that may be used."""
    pixels = np.ascontiguousarray(pixels)
    gray = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), np.uint8)
    whole = grids.whole_grids(gray)
    histories: list[tuple[Origin, Mask | None]] = [(origin, None) for origin in whole]
    if partial := grids.partial_grid(gray, whole):
        histories.append(partial)
    saves = []
    for origin, tiles in histories:
        grid = _Grid(gray, pixels, origin, counted)
        if lattices := find_lattices(counts := grid.histograms(tiles)):
            grid.tables = evidence_tables(lattices, counts)
            saves.append((grid, lattices))
    ends_as_jpeg = any(show_the_last_step(lattices) for _, lattices in saves)
    return [region for grid, lattices in saves for region in grid.breaks(lattices, ends_as_jpeg)]


def _speckle(evidence: Floats, is_off: Pixels) -> float:
    """Away from the regions, the share of the clear blocks that are off the lattice.

    An edit leaves the rest of a picture alone. A palette, or a codec that picks a transform for
    each block as AVIF, HEIC and H.264 do, breaks the lattice here and there all over it.
    """
    elsewhere = evidence[cv2.dilate(is_off, np.ones((3, 3), np.uint8)) == 0]
    clear = elsewhere[abs(elsewhere) > _CLEAR]
    return float(np.mean(clear > 0)) if clear.size else 0.0


class _Grid:
    """A picture's blocks on one grid."""

    def __init__(self, gray: Pixels, pixels: Pixels, origin: Origin, counted: Mask | None) -> None:
        self._gray, self._origin = gray, origin
        self._levels, self._busyness = blocks.transform(gray, origin)
        self._usable = blocks.unclipped(pixels, origin)
        self._counted = True if counted is None else self._by_block(counted, CELL)
        self._usable &= self._counted

    def histograms(self, tiles: Mask | None) -> Floats:
        """Of each frequency, over the whole picture or over some tiles."""
        chosen = self._usable & (self._busyness > 0)
        if tiles is not None:
            chosen &= self._by_block(tiles, TILE)
        places = np.flatnonzero(chosen)
        places = places[:: 1 + len(places) // _MOST_SAMPLED_BLOCKS]
        return blocks.histograms(self._levels, places)

    def breaks(self, lattices: list[Lattice], ends_as_jpeg: bool) -> Iterator[Region]:
        """Where this save's lattices end."""
        evidence = self._evidence(lattices)
        near = cv2.blur(evidence, (3, 3), borderType=cv2.BORDER_CONSTANT)
        is_off = (near + cv2.blur(near, (3, 3)) > 2 * _LEAST_MEAN).astype(np.uint8)
        if _speckle(evidence, is_off) * mean_blur(lattices) > _MOST_SPECKLE[ends_as_jpeg]:
            return
        count, labels, boxes, _ = cv2.connectedComponentsWithStats(is_off, connectivity=4)
        masses = np.bincount(labels.ravel(), (evidence - _LEAST_MEAN).ravel(), count)
        masses[0] = 0
        for label in np.argsort(-masses)[:_MOST_REGIONS]:
            if masses[label] < _LEAST_MASS:
                return
            inside = labels == label
            if self._stands_on_a_page(inside, evidence):
                continue
            mass = masses[label] * self._foreignness(inside, lattices)
            if mass >= _LEAST_MASS:
                is_most = 2 * boxes[label, cv2.CC_STAT_AREA] > inside.size
                yield self._region(self._enclosed(inside, evidence) if is_most else inside, mass)

    def _evidence(self, lattices: list[Lattice]) -> Any:
        """For each block, the log-odds that it was not in this save."""
        frequencies, tables = [one.frequency for one in lattices], self.tables
        evidence = blocks.summed(self._levels, frequencies, tables)
        # Clipping and a plain gradient's rounding throw a block off its lattice, never onto it.
        may_be_off = self._usable & (self._busyness >= _LEAST_BUSYNESS)
        return (evidence.clip(-_SURE, _SURE * may_be_off) * self._counted).astype(np.float32)

    def _foreignness(self, inside: Mask, lattices: list[Lattice]) -> float:
        """From 0 to 1: how full the gap is between zero and each lattice's first point.

        A tone curve stretches the lattices in lights or shadows, but leaves that gap empty.
        Pixels from elsewhere fill it more densely than anything beyond.
        """
        places = np.flatnonzero(inside & self._usable)
        places = places[:: 1 + len(places) // _MOST_SAMPLED_BLOCKS]
        counts = blocks.histograms(self._levels, places)
        gaps = points = 0.1
        for lattice, table in zip(lattices, self.tables, strict=True):
            steps = np.arange(LEVELS) / LEVELS_A_UNIT / lattice.step
            if (is_gap := (table > 1) & (steps < 0.62)).any():
                gaps += counts[lattice.frequency, is_gap].mean()
                points += counts[lattice.frequency, np.abs(steps - 1) < 0.3].mean()
        return min(gaps / points, 1) ** 3

    def _stands_on_a_page(self, inside: Mask, evidence: Floats) -> bool:
        """In a screenshot, text and pictures with other histories stand apart on a plain ground."""
        is_flat = self._busyness == 0
        grays = blocks.first_pixels(self._gray, self._origin)[is_flat]
        if np.bincount(grays, minlength=1).max() < _PAGE_SHARE * is_flat.size:
            return False
        around = cv2.dilate(inside.astype(np.uint8), np.ones((5, 5), np.uint8)).view(bool) & ~inside
        return bool(is_flat[around].sum() >= (evidence[around] < -_LEAST_MEAN).sum())

    def _enclosed(self, outside: Mask, evidence: Floats) -> Mask:
        """When most of the picture lacks a history, the part that has it is the odd one."""
        has_history = (cv2.blur(evidence, (3, 3)) < -_LEAST_MEAN) & ~outside
        return np.asarray(has_history if has_history.any() else outside)

    def _region(self, inside: Mask, mass: float) -> Region:
        # Traced at twice the size, so that an outline runs along blocks' edges and not centres.
        doubled = inside.astype(np.uint8).repeat(2, 0).repeat(2, 1)
        outlines = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        halves = max(outlines, key=cv2.contourArea)
        corners = halves // 2 * SIDE + halves % 2 * (SIDE - 1) + self._origin[::-1]
        score = sigmoid(2 * math.log(mass / _MASS_AT_EVEN_ODDS))
        return Region.around(corners, score, OTHER_HISTORY, (self._gray.shape[1], len(self._gray)))

    def _by_block(self, squares: Mask, side: int) -> Mask:
        """A mask of larger squares, for each block by its centre."""
        rows, columns = (
            np.minimum((start + SIDE * np.arange(count) + SIDE // 2) // side, most - 1)
            for start, count, most in zip(
                self._origin, self._usable.shape, squares.shape, strict=True
            )
        )
        return np.asarray(squares[np.ix_(rows, columns)])
