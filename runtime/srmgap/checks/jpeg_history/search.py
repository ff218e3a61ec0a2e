"""From a picture to the regions where its JPEG history breaks.

The ideas are those of Lin et al. (2009), Bianchi and Piva (2012) and Nikoukhah et al. (2021).
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from srmgap.checks.jpeg_history import grids
from srmgap.checks.jpeg_history.blocks import Blocks, Origin
from srmgap.checks.jpeg_history.lattices import (
    Lattice,
    evidence_tables,
    find_lattices,
    mean_blur,
    show_the_last_step,
)
from srmgap.checks.jpeg_history.toning import Toning
from srmgap.checks.kernels.layout import SIDE, TILE
from srmgap.checks.regions import Region
from srmgap.frames.arrays import Floats, Mask, Pixels
from srmgap.model.scoring import sigmoid

OTHER_HISTORY = "jpeg-history"
_MOST_REGIONS = 8  # on one grid: more would tell a reviewer nothing new
# Evidence is in nats.
_SURE = 5.0  # a block counts for no more, since its coefficients err together
_CLEAR = 1.5  # a block with this much, for or against, is clearly off the lattice or on it
_LEAST_MEAN = 0.5  # what each block costs its region, so that faint strays never add up
_LEAST_MASS = 8.0  # of a region: more than any one block gives
# A region's score: even odds at about five sure blocks, and four times the odds for twice the mass.
_MASS_AT_EVEN_ODDS, _STEEPNESS = 20.0, 2
# Times the lattices' blur, by whether a JPEG save came last, which makes some speckle of its own.
_MOST_SPECKLE = {False: 0.025, True: 0.06}
_LEAST_BUSYNESS = 4  # coefficients that are clearly not zero: a plain gradient has fewer
_PAGE_SHARE = 0.15  # of blocks in one flat gray, from which a picture may be a screenshot
_NEIGHBOURS, _SURROUNDINGS = np.ones((3, 3), np.uint8), np.ones((5, 5), np.uint8)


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
        blocks = Blocks(gray, pixels, origin, counted)
        is_busy = blocks.busyness > 0
        counts = blocks.histograms(
            is_busy if tiles is None else is_busy & blocks.under(tiles, TILE)
        )
        if lattices := find_lattices(counts):
            saves.append(_Save(blocks, lattices, evidence_tables(lattices, counts)))
    ends_as_jpeg = any(show_the_last_step(save.lattices) for save in saves)
    return [region for save in saves for region in save.breaks(ends_as_jpeg)]


class _Save:
    """An earlier save, and for each block the log-odds that it was not in that save."""

    def __init__(self, blocks: Blocks, lattices: list[Lattice], tables: Floats) -> None:
        self._blocks, self.lattices, self._tables = blocks, lattices, tables
        self._frequencies = [one.frequency for one in lattices]
        # Clipping and a plain gradient's rounding throw a block off its lattice, never onto it.
        most = np.float32(_SURE) * (blocks.usable & (blocks.busyness >= _LEAST_BUSYNESS))
        evidence = np.minimum(blocks.summed(self._frequencies, tables), most)
        self._evidence: Any = np.maximum(evidence, -_SURE) * blocks.counted
        near = cv2.blur(self._evidence, _NEIGHBOURS.shape, borderType=cv2.BORDER_CONSTANT)
        self._is_off = (near + cv2.blur(near, _NEIGHBOURS.shape) > 2 * _LEAST_MEAN).view(np.uint8)

    def breaks(self, ends_as_jpeg: bool) -> Iterator[Region]:
        """Where this save's lattices end."""
        if not self._is_off.any():
            return
        if self._speckle() * mean_blur(self.lattices) > _MOST_SPECKLE[ends_as_jpeg]:
            return
        count, labels = cv2.connectedComponents(self._is_off, connectivity=4)
        worth = (self._evidence - _LEAST_MEAN).ravel()
        masses = np.bincount(np.asarray(labels, np.intp).ravel(), worth, count)
        masses[0] = 0
        for label in np.argsort(-masses)[:_MOST_REGIONS]:
            if masses[label] < _LEAST_MASS:
                return
            inside = labels == label
            if self._stands_on_a_page(inside):
                continue
            mass = masses[label] * self._toning.foreignness(self._histograms(inside))
            if mass >= _LEAST_MASS:
                is_most = 2 * np.count_nonzero(inside) > inside.size
                yield self._region(self._enclosed(inside) if is_most else inside, mass)

    @cached_property
    def _elsewhere(self) -> Mask:
        return np.asarray(cv2.dilate(self._is_off, _NEIGHBOURS) == 0)

    @cached_property
    def _toning(self) -> Toning:
        return Toning(self.lattices, self._tables, self._histograms(self._elsewhere))

    def _histograms(self, chosen: Mask) -> Floats:
        return self._blocks.histograms(chosen).take(self._frequencies, 0)

    def _speckle(self) -> float:
        """Away from the regions, the share of the clear blocks that are off the lattice.

        An edit leaves the rest of a picture alone. A palette, or a codec that picks a transform for
        each block as AVIF, HEIC and H.264 do, breaks the lattice here and there all over it.
        """
        evidence = self._evidence[self._elsewhere]
        off, on = np.count_nonzero(evidence > _CLEAR), np.count_nonzero(evidence < -_CLEAR)
        return int(off) / max(int(off + on), 1)

    def _stands_on_a_page(self, inside: Mask) -> bool:
        """In a screenshot, text and pictures with other histories stand apart on a plain ground."""
        is_flat = self._blocks.busyness == 0
        grays = self._blocks.first_pixels()[is_flat]
        if np.bincount(grays, minlength=1).max() < _PAGE_SHARE * is_flat.size:
            return False
        around = cv2.dilate(inside.view(np.uint8), _SURROUNDINGS).view(bool) & ~inside
        return bool(is_flat[around].sum() >= (self._evidence[around] < -_LEAST_MEAN).sum())

    def _enclosed(self, outside: Mask) -> Mask:
        """When most of the picture lacks a history, the part that has it is the odd one."""
        has_history = (cv2.blur(self._evidence, _NEIGHBOURS.shape) < -_LEAST_MEAN) & ~outside
        return np.asarray(has_history if has_history.any() else outside)

    def _region(self, inside: Mask, mass: float) -> Region:
        # Traced at twice the size, so that an outline runs along blocks' edges and not centres.
        doubled = inside.view(np.uint8).repeat(2, 0).repeat(2, 1)
        outlines = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        halves = max(outlines, key=cv2.contourArea)
        corners = halves // 2 * SIDE + halves % 2 * (SIDE - 1) + self._blocks.origin[::-1]
        score = sigmoid(_STEEPNESS * math.log(mass / _MASS_AT_EVEN_ODDS))
        height, width = self._blocks.gray.shape
        return Region.around(corners, score, OTHER_HISTORY, (width, height))
