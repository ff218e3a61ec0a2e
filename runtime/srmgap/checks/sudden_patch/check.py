"""The sudden-patch check. docs/video.md says how it tells a patch from a lamp or a screen."""

import functools
import math
from collections import deque
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from srmgap.checks.base import Finding
from srmgap.checks.grids import bounds, grown
from srmgap.checks.over_time import CheckOverTime, Moment
from srmgap.checks.sudden_patch.patches import compact_part, is_replaced
from srmgap.checks.thumbnails import block_means, counted_blocks, region_of
from srmgap.frames.arrays import Floats, Mask
from srmgap.model.metadata import CheckSettings

SUDDEN = "sudden-patch"
_SHORTEST_STEP, _LONGEST_STEP = 1 / 40, 0.15  # seconds: in a longer one, anything may come or go
_DROPPED = 1.5  # times the longest step near it: frames are missing from such a step
_NEAR_STEPS = 3  # on each side of a jump, in which motion would lead up to it or away
_LEAST_LEVELS, _LEAST_RATIO = 4.0, 2.0  # a block jumps by this many levels over so many near steps
_LEAST_SHARE, _MOST_SHARE = 0.004, 0.4  # of the frame's blocks, that jump
_LEAST_BLOCKS = 9
# A video that repeats each frame for up to this long moves in jumps, each near the last.
_ALONE_SECONDS = 1.1
_JERKY_SECONDS = 10.0  # and one in which other parts have jumped this lately is not trusted
_RIVAL = 0.4  # of a jump's size, from which another one counts against it
_RESTLESS_SECONDS = 600.0  # for which a place that has jumped is taken for a screen or a lamp
_HOLD_SECONDS = 5.0
_FULL_SHARE = 0.015  # of the frame's blocks that jump, at which the evidence is 0
_LOGITS = 2.0  # for each factor of e beyond that


class _Seen(NamedTuple):
    seconds: float
    time: float  # as in the record
    blocks: Floats


@dataclass(eq=False)
class _Jump:
    after: _Seen
    blocks: Mask  # all that jumped
    part: Mask | None = None  # if they make one
    is_suspect: bool = False


class SuddenPatchCheck(CheckOverTime):
    name = "sudden_patch"
    looks_for = "parts of a video that are replaced in an instant"
    explanation = "A part of the picture became something else at once, with no motion to show how."
    share = 0.5

    def __init__(self, settings: CheckSettings) -> None:
        super().__init__(settings)
        self._seen: deque[_Seen] = deque(maxlen=2 * _NEAR_STEPS + 2)
        self._steps: deque[Floats] = deque(maxlen=2 * _NEAR_STEPS + 1)
        self._jumps: deque[_Jump] = deque()
        self._jumped_at: np.ndarray | None = None  # for each block
        self._finding, self._until = Finding(), -math.inf

    def follow(self, moment: Moment) -> Finding:
        if moment.seconds >= self._until:
            self._finding = Finding()
        if not self._seen or moment.seconds - self._seen[-1].seconds >= _SHORTEST_STEP:
            blocks = block_means(moment)
            if self._seen:
                self._steps.append(np.abs(blocks - self._seen[-1].blocks))
            self._seen.append(_Seen(moment.seconds, moment.time, blocks))
            if len(self._seen) == self._seen.maxlen:
                self._jumps.extend(filter(None, [self._middle_jump(moment)]))
                self._settle(moment)
        return self._finding

    def _middle_jump(self, moment: Moment) -> _Jump | None:
        steps = list(self._steps)
        step = steps.pop(_NEAR_STEPS)
        usual = functools.reduce(np.maximum, steps)
        jumped = step > _LEAST_LEVELS + _LEAST_RATIO * usual
        least = max(_LEAST_SHARE * step.size, _LEAST_BLOCKS)
        if np.count_nonzero(jumped) < least:
            return None
        before, after = self._seen[_NEAR_STEPS], self._seen[_NEAR_STEPS + 1]
        jump = _Jump(after, jumped & counted_blocks(moment, step.shape))
        if least <= np.count_nonzero(jump.blocks) <= _MOST_SHARE * step.size:
            jump.part = compact_part(jump.blocks)
        if jump.part is not None and self._is_first_there(jump.part, after.seconds):
            gaps = [later.seconds - earlier.seconds for earlier, later in pairwise(self._seen)]
            is_instant = gaps.pop(_NEAR_STEPS) <= min(_LONGEST_STEP, _DROPPED * max(gaps))
            jump.is_suspect = is_instant and is_replaced(jump.part, before.blocks, after.blocks)
        return jump

    def _is_first_there(self, part: Mask, seconds: float) -> bool:
        if self._jumped_at is None:
            self._jumped_at = np.full(part.shape, -math.inf)
        last = np.median(self._jumped_at[part])
        self._jumped_at[grown(part)] = seconds
        return bool(seconds - last > _RESTLESS_SECONDS)

    def _settle(self, moment: Moment) -> None:
        """Weigh each suspect jump once all that might rival it has been seen."""
        searched_to = self._seen[-1 - _NEAR_STEPS].seconds
        for jump in self._jumps:
            if jump.is_suspect and searched_to - jump.after.seconds >= _ALONE_SECONDS:
                jump.is_suspect = False
                assert jump.part is not None
                if (evidence := self._evidence(jump, jump.part)) > self._finding.evidence:
                    reason = f"It was replaced between two frames, at {jump.after.time:.1f} s."
                    region = region_of(jump.part, moment, evidence, SUDDEN)
                    self._finding = Finding(evidence, [region], reason=reason)
                    self._until = moment.seconds + _HOLD_SECONDS
        while self._jumps and moment.seconds - self._jumps[0].after.seconds > _JERKY_SECONDS:
            self._jumps.popleft()

    def _evidence(self, jump: _Jump, part: Mask) -> float:
        if jump.after.seconds < _ALONE_SECONDS:
            return -math.inf
        size, around = np.count_nonzero(jump.blocks & part), grown(part, *part[bounds(part)].shape)
        for other in self._jumps:
            is_near = abs(other.after.seconds - jump.after.seconds) < _ALONE_SECONDS
            rivals = other.blocks if other.part is not None else other.blocks & around & is_near
            if other is not jump and np.count_nonzero(rivals) >= _RIVAL * size:
                return -math.inf
        return _LOGITS * math.log(size / part.size / _FULL_SHARE)
