"""ROC curves and their area."""

from collections.abc import Sequence

import numpy as np

Scores = Sequence[float] | np.ndarray


def auc(genuine: Scores, forged: Scores) -> float:
    """The chance that a forged picture outscores a genuine one; a tie counts half."""
    ranked = np.sort(genuine)
    beaten = np.searchsorted(ranked, forged, "left") + np.searchsorted(ranked, forged, "right")
    return float(beaten.mean() / (2 * len(ranked)))


def auc_interval(genuine: Scores, forged: Scores) -> tuple[float, float]:
    """A 95% bootstrap interval, each class resampled on its own."""
    rng = np.random.default_rng(0)
    areas = [
        auc(rng.choice(genuine, len(genuine)), rng.choice(forged, len(forged))) for _ in range(1000)
    ]
    low, high = np.percentile(areas, (2.5, 97.5))
    return float(low), float(high)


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
