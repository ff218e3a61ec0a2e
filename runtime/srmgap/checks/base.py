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

    @classmethod
    def of(cls, candidates: Sequence[Region]) -> "Finding":
        """A finding that is as strong as its strongest candidate."""
        return cls(max((logit(r.score) for r in candidates), default=-math.inf), candidates)

    def regions(self, least: float) -> list[Region]:
        """The candidates whose evidence reaches the logit `least`."""
        return [region for region in self.candidates if logit(region.score) >= least]


class Check(ABC):
    """One way of finding forgery. Any thread may call `examine`, and several at once."""

    name: ClassVar[str]  # in records, in the model file, and as the name of its switch
    looks_for: ClassVar[str]  # completes "look for ...", in the command's help
    explanation: ClassVar[str]  # for a reviewer: what it means when this check fires
    share: ClassVar[float] = 1.0  # its weight when calibration divides the false-alarm rate
    # Calibration sets no threshold below this, even where genuine pictures gave no evidence at all.
    least_threshold: ClassVar[float] = 0.5

    def __init__(self, settings: CheckSettings) -> None:
        self.settings = settings

    def applies(self, frame: Frame) -> bool:
        """Whether this check runs on this frame by default."""
        return frame.is_picture

    @abstractmethod
    def examine(self, frame: Frame, covered: Covered | None) -> Finding:
        """`covered` holds the cells that count, or is None when all do."""
