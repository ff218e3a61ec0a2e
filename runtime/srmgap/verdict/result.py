"""The verdict on one picture or frame."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from srmgap.checks.base import Findings
from srmgap.checks.over_time import Aside
from srmgap.checks.quality import FROZEN, Look
from srmgap.checks.regions import Region
from srmgap.errors import InputError, UsageError, naming_what_is_missing
from srmgap.frames.arrays import Floats, Mask, Pixels
from srmgap.frames.formats import DEFAULT_COLOUR
from srmgap.frames.frame import DAMAGED, Frame, Origin
from srmgap.model.metadata import NETWORK
from srmgap.model.scoring import logit, probabilities, sigmoid
from srmgap.verdict.values import CLEAN, INCONCLUSIVE, TAMPERED

if TYPE_CHECKING:
    from srmgap.verdict.alarm import AlarmEvent


@dataclass(eq=False, repr=False)
class Result:
    """What a `Detector` concluded about one picture or frame.

    Read `verdict`, then `regions` for where to look. No later frame changes a result, and what is
    costly is computed when it is first asked for.

    Attributes:
        threshold: The score above which the verdict is "tampered".
        findings: What each check saw, by the check's name.
        shifts: For each check, the logits that move its evidence onto the network's scale.
        width, height: The frame's size in pixels.
        origin: The file, page or frame that was judged.
        model: The SHA-256 of the model file.
        backend: The name of the backend that ran the network.
        timings: Milliseconds, by phase.
        age: Seconds from a frame's capture to this verdict.
        is_picture: False for a frame, which is held to the frames' threshold.
        set_aside: The camera's own clock, name or logo, whose cells did not count.
        alarms: The alarms that this frame of a feed started or ended.
        alarmed: The causes of the alarms that are on, after this frame.
    """

    threshold: float
    findings: Findings
    shifts: Mapping[str, float]
    width: int
    height: int
    origin: Origin
    model: str
    backend: str
    timings: dict[str, float]
    age: float = 0.0
    look: Look | None = None
    kept_frame: Frame | None = None  # None for a lent or CUDA frame, of which no copy is made
    layout: tuple[str, str] = ("bgr", DEFAULT_COLOUR)  # that frame's format and colour
    is_picture: bool = True
    set_aside: tuple[Aside, ...] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)  # why, for checks that could not run
    is_frozen: bool = False
    alarms: tuple["AlarmEvent", ...] = ()
    alarmed: tuple[str, ...] = ()
    scores: dict[str, float] = field(init=False)  # by check, each on the network's scale
    score: float = field(init=False)  # the highest of them

    def __post_init__(self) -> None:
        self.scores = {
            name: self._score(name, finding.evidence) for name, finding in self.findings.items()
        }
        self.score = max(self.scores.values(), default=0.0)

    def __repr__(self) -> str:
        return f"Result({self.verdict!r}, score={self.score:.4f}, threshold={self.threshold:.4f})"

    @cached_property
    def verdict(self) -> str:
        """ "tampered", "no evidence of tampering", or "inconclusive: " and a reason."""
        if self.tampered:
            return TAMPERED
        return f"{INCONCLUSIVE}{self.blindness}" if self.blindness else CLEAN

    @cached_property
    def blindness(self) -> str | None:
        """What keeps the frame from being judged in full, even if a check fired on it."""
        reason = self.origin.flaw or self.origin.doubt or (self.look and self.look.reason())
        return reason or (FROZEN if self.is_frozen else None)

    @property
    def tampered(self) -> bool:
        """Never true of a damaged frame, since decoding errors look like splices."""
        return self.score > self.threshold and not self.origin.flaw

    @property
    def inconclusive(self) -> str | None:
        """Why the lack of evidence means nothing here, or None."""
        return self.verdict.partition(INCONCLUSIVE)[2] or None

    @property
    def checks(self) -> tuple[str, ...]:
        return tuple(self.findings)

    @property
    def fired(self) -> tuple[str, ...]:
        """The checks that make it tampered."""
        hits = tuple(name for name, score in self.scores.items() if score > self.threshold)
        return hits if self.tampered else ()

    @property
    def reasons(self) -> dict[str, str]:
        """What the checks that fired say in words, if anything."""
        return {name: words for name in self.fired if (words := self.findings[name].reason)}

    @property
    def earlier(self) -> dict[str, float]:
        """The earlier time in the video that a check which fired points to, as `replay` does."""
        return {name: at for name in self.fired if (at := self.findings[name].earlier) is not None}

    @property
    def notes(self) -> dict[str, list[str]]:
        """What is worth knowing but changes no verdict, by check."""
        said = {name: list(found.notes) for name, found in self.findings.items() if found.notes}
        return said | {name: [why] for name, why in self.left_out.items()}

    @property
    def video(self) -> tuple[str | None, int | None]:
        """What tells this frame's video from the others that have not ended yet."""
        return self.source, self.origin.track

    @property
    def source(self) -> str | None:
        return self.origin.source

    @property
    def page(self) -> int | None:
        return self.origin.page

    @property
    def frame(self) -> int | None:
        return self.origin.frame

    @property
    def time(self) -> float | None:
        return self.origin.time

    @property
    def captured(self) -> float | None:
        return self.origin.captured

    @property
    def dropped(self) -> int:
        return self.origin.dropped

    @property
    def logits(self) -> Floats:
        """The network's logit for each 16x16 cell; minus infinity where ignored."""
        heat = self.findings[NETWORK].heat if NETWORK in self.findings else None
        return np.empty((0, 0), np.float32) if heat is None else heat

    @cached_property
    def heatmap(self) -> Floats:
        """The network's probability of a seam in each 16x16 cell."""
        return probabilities(self.logits)

    @cached_property
    def regions(self) -> list[Region]:
        """Strongest first; empty unless `tampered`."""
        return self._regions(self.fired, logit(self.threshold))

    @cached_property
    def near_miss(self) -> Region | None:
        """Where there is no evidence of tampering, the strongest candidate under the threshold."""
        if self.verdict != CLEAN:
            return None
        strongest = max(self.scores, key=self.scores.__getitem__)
        return next(iter(self._regions([strongest], logit(self.score))), None)

    @cached_property
    @naming_what_is_missing("a mask")
    def mask(self) -> Mask:
        """Height x width, true inside the regions."""
        import cv2

        canvas = np.zeros((self.height, self.width), np.uint8)
        for region in self.regions:
            cv2.fillPoly(canvas, [region.outline], (1,))
        return canvas.view(bool)

    @naming_what_is_missing("an overlay")
    def plot(self, image: Pixels | None = None) -> Pixels:
        """A new BGR picture with the heat map, regions and verdict drawn on it.

        Args:
            image: The frame in BGR, or the buffer that was judged. Needed only for a lent or CUDA
                frame.
        """
        from srmgap.verdict.overlay import Marks, draw

        if image is not None and not hasattr(image, "dtype"):
            raise UsageError("plot takes pixels and gives pixels; save them with cv2.imwrite")
        frame = self.kept_frame if image is None else self._frame_in(image)
        if frame is None:
            raise UsageError("no copy is kept of a lent or CUDA frame: call plot(image)")
        maps = (f.heat + self.shifts[n] for n, f in self.findings.items() if f.heat is not None)
        heat = [logits - logit(self.threshold) for logits in maps]
        pixels = frame.bgr() if frame.height else np.full((64, 400, 3), 255, np.uint8)
        marks = Marks(
            self.verdict, self.score, self.regions, self.near_miss, heat,
            set_aside=[aside.box for aside in self.set_aside], reasons=list(self.reasons.values()),
        )  # fmt: skip
        return draw(pixels, marks)

    def to_dict(self) -> dict[str, Any]:
        """An audit record, ready for JSON."""
        origin = vars(self.origin)
        keys = ("sha256", "attachment", "page", "picture", "track", "editor")
        place = {key: origin[key] for key in keys if origin[key] is not None}
        if self.frame is not None:
            place |= {key: origin[key] for key in ("frame", "time", "captured", "dropped")}
            place |= {"damaged": self.origin.flaw == DAMAGED, "age": round(self.age, 6)}
            place["carried"] = {n: f.frame for n, f in self.findings.items() if f.frame is not None}
        words = {
            "reasons": self.reasons,
            "earlier": self.earlier,
            "notes": self.notes,
            "set_aside": [aside.to_dict() for aside in self.set_aside],
        }
        return {
            "source": self.source,
            **place,
            "score": self.score,
            "tampered": self.tampered,
            "inconclusive": self.inconclusive,
            "verdict": self.verdict,
            "threshold": self.threshold,
            "checks": list(self.checks),
            "scores": self.scores,
            "regions": [region.to_dict() for region in self.regions],
            "near_miss": self.near_miss and self.near_miss.to_dict(),
            **{key: value for key, value in words.items() if value},
            "width": self.width,
            "height": self.height,
            "model": self.model,
            "backend": self.backend,
            "timings": {phase: round(ms, 3) for phase, ms in self.timings.items()},
        }

    def _frame_in(self, image: Pixels) -> Frame:
        format, colour = self.layout
        is_plain = image.shape in ((self.height, self.width), (self.height, self.width, 3))
        is_plain |= format == "bgr"  # which may have been converted from another
        with suppress(InputError):
            frame = Frame.of_arrays([image], None if is_plain else format, self.width, colour)
            if frame.height == self.height:
                return frame
        raise UsageError(
            f"plot takes this {self.width}x{self.height} frame, in BGR or as it was judged; "
            f"got {image.dtype} of {image.shape}"
        )

    def _score(self, check: str, evidence: float) -> float:
        return sigmoid(evidence + self.shifts[check]) if evidence > -math.inf else 0.0

    def _regions(self, checks: Sequence[str], least: float) -> list[Region]:
        found = [
            replace(region, score=self._score(name, logit(region.score)))
            for name in checks
            # The margin keeps rounding from losing the region that set the score.
            for region in self.findings[name].regions(least - self.shifts[name] - 1e-6)
        ]
        return sorted(found, key=lambda region: -region.score)
