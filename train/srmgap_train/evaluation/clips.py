"""Judging labelled videos by the alarms that they raise, and the figures that follow."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from statistics import median
from typing import Any

from srmgap.detector import Detector
from srmgap.errors import InputError
from srmgap.system.parallel import in_order
from srmgap.verdict.alarm import START, VideoClock
from srmgap.verdict.values import TAMPERED
from srmgap_train.data.masks import MaskMismatchError
from srmgap_train.data.samples import Sample
from srmgap_train.evaluation import metrics
from srmgap_train.evaluation.figures import ALL
from srmgap_train.evaluation.judging import Problems, pixel_f1


@dataclass(frozen=True)
class Raised:
    """The start of an alarm."""

    time: float
    by: tuple[str, ...]  # the checks that fired, or a cause such as "frozen"
    is_false: bool  # it came in a genuine clip, or before the forgery


@dataclass(frozen=True)
class ClipVerdict:
    """A video's label, beside the alarms that it raised."""

    name: str
    tampered: bool
    kind: str  # of forgery; or the group of a genuine clip
    seconds: float
    start: float | None  # of the forgery
    flagged: bool  # a forged clip was caught, or a genuine one raised a false alarm
    seconds_to_alarm: float | None  # from the start of the forgery
    alarms: list[Raised]
    pixel_f1: float | None  # over the forged frames; None without a mask
    scores: dict[str, float]  # by check: the highest of any frame
    inconclusive: float  # the share of its frames


def judge_all(
    detector: Detector, samples: Iterable[Sample], problems: Problems
) -> Iterator[ClipVerdict]:
    """A video that cannot be judged to its end counts in no figure."""

    def attempt(sample: Sample) -> ClipVerdict | None:
        try:
            try:
                return _judge(detector, sample)
            except MaskMismatchError as error:
                problems.mismatched_masks.append(str(error))
                return _judge(detector, sample, use_mask=False)
        except InputError as error:
            problems.unreadable.append(str(error))
            return None

    return filter(None, in_order(attempt, samples, detector.pictures_at_once, lambda _: True))


def _judge(detector: Detector, sample: Sample, use_mask: bool = True) -> ClipVerdict:
    alarms, overlaps, clock = [], [], VideoClock()
    frames = inconclusive = 0
    highest: dict[str, float] = {}
    with closing(sample.frame_masks()) as masks, closing(detector.stream(sample.path)) as results:
        for result in results:
            if (result.origin.track or 1) > 1:
                raise InputError(f"{sample.path}: it has several video tracks, and only one label")
            seconds = clock.advance(result.time)
            is_forged = masks.has_begun(seconds)
            frames, inconclusive = frames + 1, inconclusive + bool(result.inconclusive)
            highest |= {n: max(s, highest.get(n, s)) for n, s in result.scores.items()}
            alarms += [
                Raised(seconds, e.checks if e.cause == TAMPERED else (e.cause,), not is_forged)
                for e in result.alarms
                if e.event == START
            ]
            if is_forged and use_mask:
                truth = masks.at(result.frame or 0, seconds, (result.height, result.width))
                if truth is not None and truth.any():
                    overlaps.append(pixel_f1(truth, result))
    if sample.tampered and not masks.has_begun(clock.seconds):
        raise InputError(f"{sample.path}: it ends before its forgery starts, at {masks.start:g} s")
    caught = next((alarm.time for alarm in alarms if not alarm.is_false), None)
    return ClipVerdict(
        name=str(sample.path),
        tampered=sample.tampered,
        kind=sample.kind if sample.tampered else sample.collection or sample.kind,
        seconds=clock.seconds * frames / max(frames - 1, 1),  # the last frame lasts too
        start=masks.start if sample.tampered else None,
        flagged=caught is not None if sample.tampered else bool(alarms),
        seconds_to_alarm=None if caught is None else max(caught - masks.start, 0.0),
        alarms=alarms,
        pixel_f1=metrics.mean(overlaps),
        scores=highest,
        inconclusive=inconclusive / frames,
    )


def figures(verdicts: Sequence[ClipVerdict]) -> dict[str, dict[str, dict[str, Any]]]:
    """For the forged and for the genuine clips: of all of them, and of each kind."""
    found = {}
    for name, is_forged, more in (("forged", True, _of_forged), ("genuine", False, _of_genuine)):
        clips = [verdict for verdict in verdicts if verdict.tampered == is_forged]
        kinds = sorted({clip.kind for clip in clips})
        groups = {kind: [clip for clip in clips if clip.kind == kind] for kind in kinds}
        groups = {ALL: clips} | groups if len(kinds) > 1 else groups
        found[name] = {kind: _of_any(members) | more(members) for kind, members in groups.items()}
    return found


def _of_any(clips: Sequence[ClipVerdict]) -> dict[str, Any]:
    flagged = [clip for clip in clips if clip.flagged]
    first = (next(a for a in clip.alarms if a.is_false != clip.tampered) for clip in flagged)
    return {
        "clips": len(clips),
        "alarm_rate": len(flagged) / len(clips),
        "alarm_rate_interval": metrics.share_interval(len(flagged), len(clips)),
        "first_alarm_by": dict(Counter(name for alarm in first for name in alarm.by).most_common()),
        "inconclusive_frames": metrics.mean(clip.inconclusive for clip in clips),
    }


def _of_forged(clips: Sequence[ClipVerdict]) -> dict[str, Any]:
    waits = [clip.seconds_to_alarm for clip in clips if clip.seconds_to_alarm is not None]
    return {
        "median_seconds_to_alarm": median(waits) if waits else None,
        "most_seconds_to_alarm": max(waits, default=None),
        "alarmed_too_early": sum(any(alarm.is_false for alarm in clip.alarms) for clip in clips),
        "pixel_f1": metrics.mean(clip.pixel_f1 for clip in clips),
    }


def _of_genuine(clips: Sequence[ClipVerdict]) -> dict[str, Any]:
    alarms, seconds = sum(len(clip.alarms) for clip in clips), sum(clip.seconds for clip in clips)
    return {
        "minutes": seconds / 60,
        "false_alarms_a_clip": alarms / len(clips),
        "false_alarms_an_hour": 3600 * alarms / seconds if seconds else None,
    }
