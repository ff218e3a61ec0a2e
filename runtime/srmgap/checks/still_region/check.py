"""The still-region check. docs/video.md says how it tells a frozen part from a quiet one."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from srmgap.checks.base import Finding
from srmgap.checks.burnt_in.places import is_stamp
from srmgap.checks.grids import bounds, grown
from srmgap.checks.over_time import CheckOverTime, Moment
from srmgap.checks.persistence import Streak
from srmgap.checks.still_region.life import CLEAR_LEAD, DEAD, MOST_STIR, Life
from srmgap.checks.still_region.shapes import least_side, likeliest_box, likeliest_shape
from srmgap.checks.thumbnails import block_means, counted_blocks, region_of
from srmgap.frames.arrays import Floats, Mask
from srmgap.model.metadata import CheckSettings

STILL = "still-region"
_SAMPLE_SECONDS = 0.195
_LEAST_SAMPLES, _MOST_SAMPLES = 7, 12  # 1.2 and 2.2 s
_SAMPLES_A_SEARCH = 2
_SAME_PLACE = 0.5  # of the blocks in either
_LEAST_GRID = 16  # blocks along the frame's shorter side
_LEAST_TEXTURED = 0.15  # of a region: a privacy mask, a clear sky or a black bar has less
_FULL_SIZE = 0.16  # of the frame's shorter side: a region that is thinner counts for less
_LEAST_DEAD = 0.7  # of its detail
_LEAST_LIVING = 0.1  # of the frame: with less, the whole picture is at rest
_LIVE_RIM = 0.74  # the share of the rim that lives, at which the evidence is 0 if it lasts
_LUCK = 0.28  # what one look may add to that, since an encoder's skipped patches wander
_FREE_SHAPE = 0.08  # more of it must, if there are no straight sides to go by
_OTHER_DEAD = 0.1  # of the detail elsewhere may be as dead, with no doubt cast
_DOUBT = 2.0  # of the rim is discounted for each further share that is
_OUTLINE_LEVELS = 12.0  # a step in brightness that shows a real thing's outline
_STRAIGHT = 0.9  # of its box that a region at the frame's edge must fill, unlike a skyline
_LOGITS = 20.0  # for a share that is higher by 1


class _Found(NamedTuple):
    margin: float
    blocks: Mask


class StillRegionCheck(CheckOverTime):
    name = "still_region"
    looks_for = "parts of a video that have stopped"
    explanation = "A part of the picture does not change at all, while everything around it does."
    share = 0.5

    def __init__(self, settings: CheckSettings) -> None:
        super().__init__(settings)
        self._samples: deque[Floats] = deque(maxlen=_MOST_SAMPLES)
        self._taken = 0
        self._due = 0.0
        self._blocks: Mask | None = None
        self._streak = Streak()
        self._finding = Finding()

    def follow(self, moment: Moment) -> Finding:
        if moment.seconds < self._due:
            return self._finding
        self._due, self._taken = moment.seconds + _SAMPLE_SECONDS, self._taken + 1
        self._samples.append(blocks := block_means(moment))
        is_due = self._taken >= _LEAST_SAMPLES and self._taken % _SAMPLES_A_SEARCH
        if is_due and min(blocks.shape) >= _LEAST_GRID:
            found = _search(Life.of(self._samples, counted_blocks(moment, blocks.shape)))
            self._finding = self._weigh(found, moment) if found else Finding()
            self._blocks = found.blocks if found else None
        return self._finding

    def _weigh(self, found: _Found, moment: Moment) -> Finding:
        blocks, last = found.blocks, self._blocks
        if last is None or (blocks & last).sum() < _SAME_PLACE * (blocks | last).sum():
            self._streak = Streak()
        self._streak = self._streak.with_look(found.margin)
        evidence = _LOGITS * self._streak.margin(_LUCK)
        return Finding(evidence, [region_of(blocks, moment, evidence, STILL)])


def _search(life: Life) -> _Found | None:
    if np.mean(life.levels > DEAD) < _LEAST_LIVING:
        return None
    places = (likeliest_box(life), 0.0), (likeliest_shape(life), _FREE_SHAPE)
    found = [
        _Found(_live_rim(life, blocks) - _LIVE_RIM - stricter, blocks)
        for blocks, stricter in places
        if blocks is not None
    ]
    return max((f for f in found if math.isfinite(f.margin)), key=lambda f: f[0], default=None)


def _live_rim(life: Life, blocks: Mask) -> float:
    """The share of a dead region's rim that lives, less what speaks for a real thing at rest."""
    rows, columns = bounds(blocks)
    height, width = rows.stop - rows.start, columns.stop - columns.start
    core, near = ~grown(~blocks, 2, 2), grown(blocks)  # a flat mask's outline is no detail
    detail, rim = core & life.textured, grown(near, 2, 2) & ~near & life.counted
    elsewhere = life.textured & ~near
    if min(height, width) < least_side(life) or not (rim.any() and elsewhere.any()):
        return -math.inf
    if detail.sum() <= _LEAST_TEXTURED * core.sum():
        return -math.inf
    # When the light changes, an encoder fades a frozen part too, and mends it imperfectly.
    stir = max(float(np.quantile(life.levels[detail], _LEAST_DEAD)) - DEAD, 0)
    if stir > MOST_STIR:
        return -math.inf
    # The backing of a camera's name, or its logo, is as still as any forgery.
    if is_stamp((columns.start, rows.start, columns.stop, rows.stop), *blocks.shape[::-1]):
        return -math.inf
    at_edge = blocks[[0, -1]].any() or blocks[:, [0, -1]].any()
    if at_edge and blocks.sum() < _STRAIGHT * height * width:
        return -math.inf
    living = ((life.levels[rim] - stir) / (CLEAR_LEAD + min(stir, 1))).clip(0, 1)
    # A real thing at rest has an outline, and there are others like it.
    picture = life.picture
    inner_most, inner_least = (
        sign * grown(np.where(blocks, sign * picture, -np.inf), 3, 3)[rim] for sign in (1, -1)
    )
    runs_on = np.abs(picture[rim] - picture[rim].clip(inner_least, inner_most)) < _OUTLINE_LEVELS
    others = np.mean(life.levels[elsewhere] < DEAD / 2 + stir + min(stir, 1)) - _OTHER_DEAD
    doubt = _DOUBT * max(others, 0) * (1 - np.mean(runs_on) + min(stir, 1))
    size = min(min(height, width) / min(blocks.shape) / _FULL_SIZE, 1)
    return float(living.mean() * math.sqrt(size) - doubt)
