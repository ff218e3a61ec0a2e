"""How much each block of a video has changed lately."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from srmgap.checks.grids import contrast
from srmgap.frames.arrays import Floats, Mask

_USUAL_SHARE = 0.75  # of a block's steps: the largest, as at a key frame, come to a still one too
_LEAST_CHANGE = 0.02  # gray levels: what a block that the encoder skips is taken to change by
_JITTER_CONTRAST = 10.0  # gray levels from block to block that double what noise and shake do
_TEXTURED = 3.0  # gray levels: a flat or burnt-out block has no change to show
DEAD = 1.0  # the life of a block that changes by twice the least
MOST_STIR = 3.5  # the life that an encoder alone may add to that: half a gray level
CLEAR_LEAD = 2.0  # of one block's life over another's: four times the change


@dataclass(frozen=True)
class Life:
    """Grids of one shape, with a place for each block.

    Attributes:
        levels: The log2 of each block's usual change, given its contrast. It is 0 for none.
        picture: The mean brightness.
        textured: The counted blocks that have detail.
        counted: The blocks that are neither ignored nor set aside.
    """

    levels: Floats
    picture: Floats
    textured: Mask
    counted: Mask

    @classmethod
    def of(cls, samples: Sequence[Floats], counted: Mask) -> "Life":
        steps = [np.abs(later - earlier) for earlier, later in pairwise(samples)]
        usual = int(len(steps) * _USUAL_SHARE)
        # Sinks the largest steps to the end, which is far quicker than sorting each block's.
        for last in range(len(steps) - 1, usual - 1, -1):
            for at in range(last):
                pair = steps[at], steps[at + 1]
                steps[at], steps[at + 1] = np.minimum(*pair), np.maximum(*pair)
        picture = np.mean(samples, 0)
        detail = contrast(picture)
        change = np.mean(steps[:usual], 0) / (1 + detail / _JITTER_CONTRAST)
        levels = np.log2(1 + change / _LEAST_CHANGE)
        return cls(levels, picture, (detail > _TEXTURED) & counted, counted)
