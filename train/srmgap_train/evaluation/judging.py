"""Judging labelled pictures."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from srmgap.detector import Detector
from srmgap.errors import InputError
from srmgap.frames.arrays import Mask, Pixels
from srmgap.frames.frame import NO_PICTURE, UNKNOWN_ORIGIN, Frame, Origin
from srmgap.frames.pictures import picture_size
from srmgap.sources.pictures import decode
from srmgap.streaming import SMALL_PIXELS
from srmgap.system.parallel import in_order
from srmgap.verdict.result import Result
from srmgap_train.data import loading
from srmgap_train.data.datasets import Sample
from srmgap_train.data.masks import MaskMismatchError
from srmgap_train.data.synthesis import processing
from srmgap_train.data.synthesis.chance import Dice
from srmgap_train.data.synthesis.forger import Forger
from srmgap_train.evaluation.conditions import CONDITIONS, ORIGINAL

DOCUMENTS = "synthetic documents"
_PORTRAIT_SOURCES = 24


@dataclass(frozen=True)
class Case:
    """A labelled picture."""

    name: str
    tampered: bool
    kind: str
    pixels: Pixels
    mask: Mask | None
    origin: Origin = UNKNOWN_ORIGIN


@dataclass(frozen=True)
class Verdict:
    """A case's label, beside what the detector made of it."""

    name: str
    tampered: bool
    kind: str
    score: float
    flagged: bool
    inconclusive: str | None
    pixel_f1: float | None  # None without a mask
    top_region_hits: bool | None  # None without a mask or a region
    scores: dict[str, float]  # by check
    threshold: float


@dataclass
class Problems:
    unreadable: list[str] = field(default_factory=list)
    mismatched_masks: list[str] = field(default_factory=list)
    without_mask: list[str] = field(default_factory=list)


def read_case(sample: Sample, problems: Problems) -> Case:
    """A picture whose mask does not fit still counts in the figures that need none."""
    frame, mask = next(decode(sample.path)), None
    if frame.origin.flaw == NO_PICTURE:
        raise InputError(f"{sample.path}: its first page is too small")
    try:
        mask = sample.read_mask((frame.height, frame.width))
    except MaskMismatchError as error:
        problems.mismatched_masks.append(str(error))
    if sample.tampered and sample.mask is None:
        problems.without_mask.append(str(sample.path))
    return Case(str(sample.path), sample.tampered, sample.kind, frame.bgr(), mask, frame.origin)


def document_cases(genuine: Sequence[Sample], pairs: int) -> Iterator[Case]:
    """Made-up cards and pages, untouched and forged, with portraits cut from `genuine`."""
    if not pairs:
        return
    if not genuine:
        raise InputError(
            "synthetic documents take their portraits from pictures, and there are none"
        )
    forger = Forger(loading.load(genuine[:_PORTRAIT_SOURCES], budget=50_000_000), seed=2**31)
    for number in range(2 * pairs):
        dice, forged = Dice(2**31, number, 2), number % 2 == 1
        picture, mask = forger.document(dice, forged, None)
        pixels = processing.jpeg(picture, dice.integer(80, 95))
        yield Case(f"document {number}", forged, DOCUMENTS, pixels, mask > 0 if forged else None)


def judge_all(
    detector: Detector,
    cases: Iterable[Case | Sample],
    conditions: Sequence[str],
    problems: Problems,
) -> Iterator[tuple[Case, dict[str, Verdict], Result]]:
    """Each case's verdicts by condition, and its result under the first."""

    def attempt(case: Case | Sample) -> tuple[Case, dict[str, Verdict], Result] | None:
        first, *others = conditions
        verdicts, result = {}, None
        try:
            case = case if isinstance(case, Case) else read_case(case, problems)
        except InputError as error:
            problems.unreadable.append(str(error))
            return None
        try:
            verdicts[first], result = _judge(detector, case, first)
            for condition in others:
                verdicts[condition] = _judge(detector, case, condition)[0]
        except InputError as error:
            problems.unreadable.append(f"{case.name}: {error}")
        return None if result is None else (case, verdicts, result)

    return filter(None, in_order(attempt, cases, detector.pictures_at_once, _is_small))


def _is_small(case: Case | Sample) -> bool:
    """Whether it may be read and judged beside others."""
    try:
        return isinstance(case, Case) or math.prod(picture_size(case.path)) <= SMALL_PIXELS
    except InputError:
        return True  # it is named when it is read


def _judge(detector: Detector, case: Case, condition: str) -> tuple[Verdict, Result]:
    changed = CONDITIONS[condition](case.pixels)
    if condition == ORIGINAL:  # only now does the file still speak for the pixels
        changed = Frame.of_picture(case.pixels, case.origin)
    elif not isinstance(changed, Frame):
        changed = Frame.of_picture(np.ascontiguousarray(changed))
    result = detector.judge(changed)
    f1 = hits = None
    if case.mask is not None and case.mask.any():
        truth = _at_size(case.mask, result.width, result.height)
        f1 = pixel_f1(truth, result)
        if result.regions:
            # Twins tie for the top, and a mask may mark the copy alone.
            tied = [
                region.box
                for region in result.regions[:2]
                if region.score == result.regions[0].score
            ]
            hits = any(truth[top:bottom, left:right].any() for left, top, right, bottom in tied)
    facts = result.score, result.tampered, result.inconclusive, f1, hits
    return Verdict(
        case.name, case.tampered, case.kind, *facts, result.scores, result.threshold
    ), result


def pixel_f1(truth: Mask, result: Result) -> float:
    if not result.regions:
        return 0.0
    masks = truth & result.mask, truth, result.mask
    shared, marked, found = (int(np.count_nonzero(mask)) for mask in masks)
    return 2 * shared / max(marked + found, 1)


def _at_size(mask: Mask, width: int, height: int) -> Mask:
    """For the conditions that change the picture's size."""
    resized = cv2.resize(mask.astype(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST)
    return np.asarray(resized > 0)
