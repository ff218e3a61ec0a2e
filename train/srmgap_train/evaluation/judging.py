"""Judging labelled pictures, and the figures that follow from the verdicts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import mean
from typing import Any

import cv2
import numpy as np

from srmgap.detector import Detector
from srmgap.errors import InputError
from srmgap.frames.arrays import Mask, Pixels
from srmgap.frames.frame import Frame
from srmgap.frames.pictures import read_picture
from srmgap.streaming import SMALL_PIXELS
from srmgap.system.parallel import in_order
from srmgap.verdict.result import Result
from srmgap_train.data import loading
from srmgap_train.data.datasets import Sample
from srmgap_train.data.masks import MaskMismatchError
from srmgap_train.data.synthesis import processing
from srmgap_train.data.synthesis.chance import Dice
from srmgap_train.data.synthesis.forger import Forger
from srmgap_train.evaluation import metrics
from srmgap_train.evaluation.conditions import CONDITIONS

ALL, DOCUMENTS = "all", "synthetic documents"
_PORTRAIT_SOURCES = 24


@dataclass(frozen=True)
class Case:
    """A labelled picture."""

    name: str
    tampered: bool
    kind: str
    pixels: Pixels
    mask: Mask | None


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


def read_cases(samples: Sequence[Sample], problems: Problems) -> Iterator[Case]:
    """A picture whose mask does not fit still counts in the figures that need none."""
    for sample in samples:
        try:
            pixels = read_picture(sample.path)
            mask = sample.read_mask(pixels.shape)
        except MaskMismatchError as error:
            problems.mismatched_masks.append(str(error))
            mask = None
        except InputError as error:
            problems.unreadable.append(str(error))
            continue
        if sample.tampered and sample.mask is None:
            problems.without_mask.append(str(sample.path))
        yield Case(str(sample.path), sample.tampered, sample.kind, pixels, mask)


def document_cases(genuine: Sequence[Sample], pairs: int) -> Iterator[Case]:
    """Made-up cards and pages, untouched and forged, with portraits cut from `genuine`."""
    if not pairs:
        return
    forger = Forger(loading.load(genuine[:_PORTRAIT_SOURCES], budget=50_000_000), seed=2**31)
    for number in range(2 * pairs):
        dice, forged = Dice(2**31, number, 2), number % 2 == 1
        picture, mask = forger.document(dice, forged, None)
        pixels = processing.jpeg(picture, dice.integer(80, 95))
        yield Case(f"document {number}", forged, DOCUMENTS, pixels, mask > 0 if forged else None)


def judge_all(
    detector: Detector, cases: Iterable[Case], conditions: Sequence[str], problems: Problems
) -> Iterator[tuple[Case, dict[str, Verdict], Result]]:
    """Each case's verdicts by condition, and its result under the first."""

    def attempt(case: Case) -> tuple[Case, dict[str, Verdict], Result] | None:
        first, *others = conditions
        verdicts, result = {}, None
        try:
            verdicts[first], result = _judge(detector, case, first)
            for condition in others:
                verdicts[condition] = _judge(detector, case, condition)[0]
        except InputError as error:
            problems.unreadable.append(f"{case.name}: {error}")
        return None if result is None else (case, verdicts, result)

    at_once = detector.pictures_at_once
    return filter(
        None, in_order(attempt, cases, at_once, lambda case: case.pixels.size <= 3 * SMALL_PIXELS)
    )


def _judge(detector: Detector, case: Case, condition: str) -> tuple[Verdict, Result]:
    pixels = np.ascontiguousarray(CONDITIONS[condition](case.pixels))
    result = detector.judge(Frame.of_picture(pixels))
    f1 = hits = None
    if case.mask is not None and case.mask.any():
        truth = _at_size(case.mask, result.width, result.height)
        f1 = float(2 * (truth & result.mask).sum() / max(truth.sum() + result.mask.sum(), 1))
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


def groups(verdicts: Sequence[Verdict]) -> dict[str, list[Verdict]]:
    """Each forgery type with the genuine pictures that it is told from."""
    real = [verdict for verdict in verdicts if verdict.kind != DOCUMENTS]
    kinds = sorted({verdict.kind for verdict in real if verdict.tampered})
    found = {ALL: real}
    for kind in kinds if len(kinds) > 1 else []:
        found[kind] = [v for v in real if v.kind == kind or not v.tampered]
    found[DOCUMENTS] = [verdict for verdict in verdicts if verdict.kind == DOCUMENTS]
    return {name: members for name, members in found.items() if members}


def scores_by_class(verdicts: Sequence[Verdict]) -> tuple[list[float], list[float]]:
    """Genuine, then forged."""
    return [v.score for v in verdicts if not v.tampered], [v.score for v in verdicts if v.tampered]


def figures(verdicts: Sequence[Verdict]) -> dict[str, Any]:
    """A figure that these pictures cannot give is None."""
    genuine, forged = scores_by_class(verdicts)
    return _ranking_figures(verdicts) | {
        "genuine": len(genuine),
        "forged": len(forged),
        "auc_interval": metrics.auc_interval(genuine, forged) if genuine and forged else None,
        "pixel_f1": _mean([v.pixel_f1 for v in verdicts]),
        "top_region_hit_rate": _mean([v.top_region_hits for v in verdicts]),
        "inconclusive": sum(v.inconclusive is not None for v in verdicts),
        "by_check": {
            name: _ranking_figures([_by_one_check(verdict, name) for verdict in verdicts])
            for name in verdicts[0].scores
        },
    }


def _by_one_check(verdict: Verdict, name: str) -> Verdict:
    score = verdict.scores[name]
    return replace(verdict, score=score, flagged=score > verdict.threshold)


def _ranking_figures(verdicts: Sequence[Verdict]) -> dict[str, Any]:
    genuine, forged = scores_by_class(verdicts)
    both = bool(genuine and forged)
    return {
        "auc": metrics.auc(genuine, forged) if both else None,
        "detection_rate": _mean([v.flagged for v in verdicts if v.tampered]),
        "false_alarm_rate": _mean([v.flagged for v in verdicts if not v.tampered]),
        "detection_at_1_percent": metrics.detection_at(genuine, forged, 0.01) if both else None,
        "detection_at_2_percent": metrics.detection_at(genuine, forged, 0.02) if both else None,
    }


def _mean(values: Sequence[float | None]) -> float | None:
    known = [float(value) for value in values if value is not None]
    return mean(known) if known else None


def _at_size(mask: Mask, width: int, height: int) -> Mask:
    """For the conditions that change the picture's size."""
    resized = cv2.resize(mask.astype(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST)
    return np.asarray(resized > 0)
