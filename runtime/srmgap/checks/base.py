"""What a check is, and what it finds."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from srmgap.checks.regions import Region
from srmgap.frames.arrays import Floats
from srmgap.frames.coverage import Covered
from srmgap.frames.frame import Frame
from srmgap.model.metadata import CheckSettings
from srmgap.model.scoring import logit


@dataclass(frozen=True, eq=False)
class Finding:
    """What one check saw in one frame. Logits and scores are on that check's own scale."""

    evidence: float = -math.inf  # a logit; minus infinity when nothing was found
    candidates: Sequence[Region] = ()  # however weak
    heat: Floats | None = None  # a logit for each 16x16 cell
    frame: int | None = None  # the frame that was looked at, if it was an earlier one of the video
    milliseconds: float = 0.0  # what it cost this frame
    reason: str | None = None  # what was found, in words that are shown if the check fires
    earlier: float | None = None  # the time in the video that this frame repeats or goes back to
    notes: tuple[str, ...] = ()  # always shown, and never a part of the verdict

    @classmethod
    def of(cls, candidates: Sequence[Region]) -> "Finding":
        """A finding that is as strong as its strongest candidate."""
        return cls(max((logit(r.score) for r in candidates), default=-math.inf), candidates)

    def regions(self, least: float) -> list[Region]:
        """The candidates whose evidence reaches the logit `least`."""
        return [region for region in self.candidates if logit(region.score) >= least]


Findings = dict[str, Finding]  # by the check's name


class Switchable:
    """Whatever has a name, a switch and its own settings in the model file."""

    name: ClassVar[str]  # in records, in the model file, and as the name of its switch
    looks_for: ClassVar[str]  # completes "look for ...", in the command's help

    def __init__(self, settings: CheckSettings) -> None:
        self.settings = settings


class Scored(Switchable):
    """Whatever gives a `Finding`, and so has a threshold."""

    explanation: ClassVar[str]  # for a reviewer: what it means when this check fires
    # Its weight when calibration divides the false-alarm rate. With 0 it is not calibrated.
    share: ClassVar[float] = 1.0
    # Calibration sets no threshold below this, even where genuine pictures gave no evidence at all.
    least_threshold: ClassVar[float] = 0.5


class Check(Scored, ABC):
    """One way of finding forgery in one picture. It keeps no state, so threads may share it."""

    reads_pixels: ClassVar[bool] = True  # if so, `examine` is given BGR on the host
    needs: ClassVar[tuple[str, ...]] = ()  # modules that an install for frames alone may lack

    def applies(self, frame: Frame) -> bool:
        """Whether this check can say anything of this frame. If not, it is not run on it."""
        return True

    @abstractmethod
    def examine(self, frame: Frame, covered: Covered | None) -> Finding:
        """`covered` holds the cells that count, or is None when all do."""
