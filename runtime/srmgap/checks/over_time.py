"""What a check that needs earlier frames is, and what it is shown of each frame."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from srmgap.checks.base import Finding, Scored, Switchable
from srmgap.frames import formats
from srmgap.frames.arrays import Floats, Pixels
from srmgap.frames.coverage import MARGIN, Box, Covered, cells_of
from srmgap.frames.frame import Frame


@dataclass(eq=False)
class Moment:
    """One frame, as the checks over time see it.

    Attributes:
        frame: Its owner may refill it, so keep what `luma` gives and never the frame.
        seconds: Since the video's first frame. It never runs backward, even if `time` does.
        covered: The cells that count, or None when all do.
        logits: The network's, for each cell, before anything is set aside.
        limit: The logit that the hottest cells must pass for the network to flag this frame.
        suspects: In a lone picture, the boxes of what was flagged. Empty in a video.
    """

    frame: Frame
    seconds: float
    covered: Covered | None
    logits: Floats
    limit: float
    suspects: Sequence[Box] = ()
    _lumas: dict[int, Pixels] = field(default_factory=dict, repr=False)

    @property
    def time(self) -> float:
        """As the frame's record gives it."""
        return self.frame.origin.time or 0.0

    def luma(self, step: int) -> Pixels:
        """The Y or green of every `step`th pixel. Checks share it, so it is read-only."""
        if step not in self._lumas:
            every = slice(None, None, step)
            self._lumas[step] = self._brightness(every, every)
            self._lumas[step].flags.writeable = False
        return self._lumas[step]

    def luma_in(self, box: Box) -> Pixels:
        """A copy of the Y or green of every pixel in a box."""
        left, top, right, bottom = box
        return self._brightness(slice(top, bottom), slice(left, right))

    def _brightness(self, rows: slice, columns: slice) -> Pixels:
        return formats.brightness(self.frame.planes, self.frame.format, rows, columns)


class CheckOverTime(Scored, ABC):
    """Each video gets its own, which sees every judged frame in order, but for damaged ones.

    A video that changes its size gets a new one. Whatever it keeps must stay bounded.
    """

    @abstractmethod
    def follow(self, moment: Moment) -> Finding:
        """What this frame shows, given the earlier ones."""


class Aside(NamedTuple):
    """A part of a frame that the camera drew itself, and that no check may count."""

    box: Box
    kind: str  # such as "clock"
    margin: int = MARGIN  # cells around the box that go with it

    def to_dict(self) -> dict[str, Any]:
        return {"box": list(self.box), "kind": self.kind}


class AsideFinder(Switchable, ABC):
    """It lives as a `CheckOverTime` does, and sees each frame before any check's verdict."""

    needs_video: ClassVar[bool] = True  # if not, a new one is shown each picture that is flagged

    @abstractmethod
    def find(self, moment: Moment) -> Sequence[Aside]:
        """All that is to be set aside in this frame."""


def without(asides: Sequence[Aside], moment: Moment) -> Covered | None:
    """The cells that still count, or None if none would."""
    counted = moment.covered.cells.copy() if moment.covered else np.ones(moment.logits.shape, bool)
    for aside in asides:
        counted[cells_of(aside.box, aside.margin)] = False
    return Covered.of(counted) if counted.any() else None
