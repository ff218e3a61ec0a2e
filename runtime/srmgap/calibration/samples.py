"""What the checks made of pictures and clips that are said to be genuine."""

import math
import zlib
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TypeGuard

import cv2
import numpy as np

from srmgap.calibration.hot_spots import HotSpots
from srmgap.calibration.scenes import Scenes, signature
from srmgap.checks.registry import check_named
from srmgap.detector import Detector
from srmgap.errors import InputError
from srmgap.frames.arrays import Pixels
from srmgap.frames.encoding import CODECS, last_frame
from srmgap.frames.frame import Frame
from srmgap.limits import MIN_SIDE
from srmgap.model.metadata import NETWORK
from srmgap.routines.debounce import HITS, WINDOW
from srmgap.sources.events import BROKEN, VideoEnd
from srmgap.system.parallel import in_order
from srmgap.verdict.result import Result

_CAMERAS_SIDE = 1280  # a larger photo is reduced to this, as a camera reduces its sensor's picture
_QUANTISERS = 22, 34  # from a generous bit rate to a mean one
_DRIFT = 2  # pixels that the scene moves by before a predicted frame


@dataclass(frozen=True, eq=False)
class Sample:
    """One picture, or one whole clip."""

    name: str
    scene: int  # samples that look alike share a number
    evidence: dict[str, float]  # by check; for a clip, the most that lasted for an alarm
    sha256: str | None = None


@dataclass
class Samples:
    pictures: list[Sample] = field(default_factory=list)
    clips: list[Sample] = field(default_factory=list)
    encoded: list[Sample] = field(default_factory=list)  # the pictures as frames, if asked for
    inconclusive: int = 0
    disproved: dict[str, str] = field(default_factory=dict)  # by name: why it cannot be genuine
    hot_spots: HotSpots = field(default_factory=HotSpots)

    @classmethod
    def of(
        cls, events: Iterable[object], detector: Detector, encode: bool, independent: bool = False
    ) -> "Samples":
        """From `detector.events`.

        Args:
            encode: Whether each picture is also judged as a frame, after a video encoder.
            independent: Whether samples that look alike are still scenes of their own.
        """

        def with_frame(event: object) -> tuple[object, float | None]:
            return event, _as_a_frame(event, detector) if encode and _is_picture(event) else None

        collector = _Collector(independent)
        at_once = detector.pictures_at_once if encode else 1
        for event, as_a_frame in in_order(with_frame, events, at_once, _is_picture):
            if isinstance(event, VideoEnd):
                collector.end(event)
            elif _is_picture(event):
                collector.picture(event, as_a_frame)
            elif isinstance(event, Result):
                collector.frame(event)
        if not (collector.samples.pictures or collector.samples.clips):
            raise InputError("nothing to calibrate on: no picture or clip could be judged")
        return collector.samples


class _Clip:
    """For each check, the most evidence that enough frames held together to start an alarm."""

    def __init__(self) -> None:
        self.scene: int | None = None  # None while every frame has been inconclusive
        self._recent: deque[dict[str, float]] = deque(maxlen=WINDOW)
        self._held: dict[str, float] = defaultdict(lambda: -math.inf)

    def add(self, result: Result) -> None:
        self._recent.append({} if result.origin.flaw else _evidence(result))
        for name in self._recent[-1]:
            self._held[name] = max(self._held[name], self._nth_highest(name, HITS))

    def evidence(self) -> dict[str, float]:
        """A clip that is too short for an alarm gives what all its frames held."""
        if len(self._recent) < HITS:
            return {name: self._nth_highest(name, len(self._recent)) for name in self._held}
        return dict(self._held)

    def _nth_highest(self, name: str, rank: int) -> float:
        values = sorted(found.get(name, -math.inf) for found in self._recent)
        return values[-rank] if rank <= len(values) else -math.inf


class _Collector:
    def __init__(self, independent: bool) -> None:
        self.samples, self._independent = Samples(), independent
        self._scenes = {True: Scenes(), False: Scenes()}  # of pictures, and of clips
        self._clips: dict[object, _Clip] = defaultdict(_Clip)
        self._count = 0

    def picture(self, result: Result, as_a_frame: float | None) -> None:
        name = f"{result.source}" + (f", page {result.page}" if result.page else "")
        if proofs := [check for check in result.fired if not _is_calibrated(check)]:
            self.samples.disproved[name] = result.reasons.get(proofs[0], f"{proofs[0]} flags it")
        elif result.inconclusive:
            self.samples.inconclusive += 1
        else:
            sample = Sample(name, self._scene(result), _evidence(result), result.origin.sha256)
            self.samples.pictures.append(sample)
            self.samples.hot_spots.add(result)
            if as_a_frame is not None:
                self.samples.encoded.append(replace(sample, evidence={NETWORK: as_a_frame}))

    def frame(self, result: Result) -> None:
        clip = self._clips[result.video]
        clip.add(result)
        if not result.inconclusive:
            clip.scene = self._scene(result) if clip.scene is None else clip.scene
            self.samples.hot_spots.add(result)

    def end(self, end: VideoEnd) -> None:
        clip = self._clips.pop(end.video, None)
        if clip is None or end.ending == BROKEN:  # its error has been given
            return
        if clip.scene is None:
            self.samples.inconclusive += 1
        else:
            sample = Sample(str(end.source), clip.scene, clip.evidence(), end.sha256)
            self.samples.clips.append(sample)

    def _scene(self, result: Result) -> int:
        self._count += 1
        if self._independent:
            return self._count
        return self._scenes[result.frame is None].number_of(signature(_pixels(result)))


def _as_a_frame(result: Result, detector: Detector) -> float | None:
    """The network's evidence after an encoder, whose settings follow from the file alone."""
    if result.inconclusive:
        return None
    rng = np.random.default_rng(zlib.crc32(f"{result.origin.sha256}{result.page}".encode()))
    picture = _pixels(result).bgr()
    if np.isfinite(result.logits).all():  # what is ignored has its place at this size only
        picture = _reduced(picture)
    clip = [np.roll(picture, _DRIFT, axis=1), picture][rng.integers(2) :]
    quantiser = int(rng.integers(*_QUANTISERS, endpoint=True))
    try:
        judged = detector.judge(last_frame(clip, CODECS[rng.integers(len(CODECS))], quantiser))
    except InputError:  # a mask to ignore does not fit once an odd row is dropped
        return None
    return judged.findings[NETWORK].evidence


def _reduced(picture: Pixels) -> Pixels:
    zoom = _CAMERAS_SIDE / max(picture.shape)
    if zoom >= 1:
        return picture
    size = [max(MIN_SIDE, round(side * zoom)) for side in picture.shape[1::-1]]
    return np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), np.uint8)


def _pixels(result: Result) -> Frame:
    assert result.kept_frame, "a source's frames are kept"
    return result.kept_frame


def _is_picture(event: object) -> TypeGuard[Result]:
    return isinstance(event, Result) and event.frame is None


def _is_calibrated(name: str) -> bool:
    return bool((check := check_named(name)) and check.share)


def _evidence(result: Result) -> dict[str, float]:
    return {name: found.evidence for name, found in result.findings.items() if _is_calibrated(name)}
