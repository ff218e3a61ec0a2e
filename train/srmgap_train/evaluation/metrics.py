"""ROC curves, their area, and 95% intervals."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

Scores = Sequence[float] | np.ndarray
Interval = tuple[float, float]
_RESAMPLES = 1000
_DRAWS_AT_ONCE = 100_000  # which stay in the processor's cache
_Z = 1.96  # standard deviations that hold 95%


def auc(genuine: Scores, forged: Scores) -> float:
    """The chance that a forged picture outscores a genuine one; a tie counts half."""
    ranked = np.sort(genuine)
    beaten = np.searchsorted(ranked, forged, "left") + np.searchsorted(ranked, forged, "right")
    return float(beaten.mean() / (2 * len(ranked)))


def auc_interval(genuine: Scores, forged: Scores) -> Interval:
    """A bootstrap interval, each class resampled on its own."""
    return _middle(_resampled_aucs(genuine, forged))


def auc_gain_interval(before: tuple[Scores, Scores], after: tuple[Scores, Scores]) -> Interval:
    """For two models' genuine and forged scores on the same pictures, resampled alike."""
    return _middle(_resampled_aucs(*after) - _resampled_aucs(*before))


def mean_interval(values: Scores) -> Interval:
    rng, values = np.random.default_rng(0), np.asarray(values)
    return _middle([rng.choice(values, len(values)).mean() for _ in range(_RESAMPLES)])


def share_interval(hits: int, count: int) -> Interval:
    """Wilson's, which stays sound when there are few, or none."""
    centre, total = hits + _Z**2 / 2, count + _Z**2
    reach = _Z * math.sqrt(hits * (count - hits) / count + _Z**2 / 4)
    return max(0.0, (centre - reach) / total), min(1.0, (centre + reach) / total)


def share_gain_interval(gained: int, lost: int, count: int) -> Interval:
    """Agresti and Min's, for paired verdicts: half a pair is added to each of the four kinds."""
    count += 2
    reach = _Z * math.sqrt(gained + lost + 1 - (gained - lost) ** 2 / count)
    return max(-1.0, (gained - lost - reach) / count), min(1.0, (gained - lost + reach) / count)


def mean(values: Iterable[float | None]) -> float | None:
    """Of those that are known."""
    known = [value for value in values if value is not None]
    return math.fsum(known) / len(known) if known else None


def detection_at(genuine: Scores, forged: Scores, false_alarms: float) -> float:
    """The share of forgeries over the lowest threshold that flags at most this share of genuine."""
    allowed = int(false_alarms * len(genuine) + 1e-9)
    return float(np.mean(np.asarray(forged) > np.sort(genuine)[-1 - allowed]))


def roc(genuine: Scores, forged: Scores) -> tuple[np.ndarray, np.ndarray]:
    """False-alarm and detection rates at every threshold."""
    thresholds = np.append(np.unique(np.concatenate([genuine, forged])), np.inf)
    alarms, detections = (
        1 - np.searchsorted(np.sort(scores), thresholds) / len(scores)
        for scores in (genuine, forged)
    )
    return alarms, detections


def _resampled_aucs(genuine: Scores, forged: Scores) -> np.ndarray:
    """A resample only changes how often each picture counts, so the scores are ranked once."""
    rng, order = np.random.default_rng(0), np.argsort(genuine)
    ranked = np.asarray(genuine)[order]
    below, up_to = np.searchsorted(ranked, forged, "left"), np.searchsorted(ranked, forged, "right")
    count, areas = len(ranked), []
    at_once = max(1, _DRAWS_AT_ONCE // (count + len(below)))
    for done in range(0, _RESAMPLES, at_once):
        rows = np.arange(min(at_once, _RESAMPLES - done))[:, None]
        drawn = rng.integers(count, size=(len(rows), count)) + count * rows
        times = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        beaten = np.pad(times[:, order].cumsum(axis=1), ((0, 0), (1, 0)))
        picks = rng.integers(len(below), size=(len(rows), len(below)))
        areas.append((beaten[rows, below[picks]] + beaten[rows, up_to[picks]]).sum(axis=1))
    return np.asarray(np.concatenate(areas) / (2 * count * len(below)))


def _middle(resampled: Scores) -> Interval:
    low, high = np.percentile(resampled, (2.5, 97.5))
    return float(low), float(high)
