"""Thresholds for one kind of sample, and the rate of false alarms that they can be trusted for."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from srmgap.calibration import statistics
from srmgap.calibration.samples import Sample
from srmgap.checks.base import Scored
from srmgap.checks.registry import check_named
from srmgap.model.scoring import logit, sigmoid

_MARGIN = 0.05  # logits: backends differ by less, so none flags a sample that set the threshold


@dataclass(frozen=True)
class Fit:
    """New thresholds, for the checks that ran on some samples."""

    rate: float
    samples: Sequence[Sample]
    outliers: dict[Sample, str]  # each with the check by which it stands out
    before: dict[str, float]
    thresholds: dict[str, float]
    is_enough: bool  # whether the samples suffice to lower a threshold
    set_by_samples: int  # how many of the thresholds are, and not by a floor

    @property
    def scenes(self) -> int:
        return len({sample.scene for sample in self.samples})

    def bound(self) -> float:
        """On the share of new scenes that are flagged, with 95% confidence.

        The outliers count, in case they are genuine. So does each sample that a threshold was set
        just above, which was spared by design; the bound allows for one of those by itself.
        """
        spared = self.set_by_samples - (self.set_by_samples == len(self.thresholds))
        flagged = math.ceil(self._share(self.thresholds) * self.scenes - 1e-9)
        return statistics.upper_bound(flagged + spared, self.scenes)

    def report(self, noun: str) -> Iterator[str]:
        count, scenes = len(self.samples), self.scenes
        alike = f", worth {scenes}, since those that look alike count as one" * (scenes < count)
        yield f"{noun}: {count}{alike}"
        for sample, name in self.outliers.items():
            yield f"  left out, since {name} scores it far above the rest: {sample.name}"
        for name, new in self.thresholds.items():
            old = self.before[name]
            yield (
                f"  {name}: threshold {old:.4f} flagged {self._share({name: old}):.1%}; "
                f"now {new:.4f} flags {self._share({name: new}):.1%}"
            )
        yield (
            f"  in all {self._share(self.thresholds):.1%} are flagged. Of more like them: at most "
            f"{self.bound():.1%}, with 95% confidence"
        )
        if not self.is_enough:
            least = statistics.least_samples(self.rate, len(self.thresholds))
            yield f"  none was lowered: a rate of {100 * self.rate:g}% takes {least} scenes or more"

    def _share(self, thresholds: Mapping[str, float]) -> float:
        return float(_weights(self.samples) @ flagged(self.samples, thresholds)) / self.scenes


def fit(
    samples: Sequence[Sample], rate: float, current: Callable[[str], float], keep_outliers: bool
) -> Fit:
    """The checks share the rate, so that it holds for all of them together.

    The rate buys a number of ranks, and each check gets some of them. With too few for that, a
    threshold only rises, and only as far as these samples need.
    """
    checks = checks_of(samples)
    before = {check.name: current(check.name) for check in checks}
    outliers = {} if keep_outliers else _outliers(samples, checks, before)
    kept = [sample for sample in samples if sample not in outliers] or samples
    weights, shares = _weights(kept), [check.share for check in checks]
    scenes = round(weights.sum())
    ranks = statistics.ranks_for(rate, scenes)
    is_enough = ranks >= len(checks)
    thresholds, set_by_samples = {}, 0
    for check, rank in zip(checks, statistics.dealt(ranks, shares), strict=True):
        above = rank - 1 if is_enough else rate * scenes * check.share / sum(shares)
        cut = statistics.lowest_cut(_values(kept, check.name), weights, above)
        least = check.least_threshold if is_enough else before[check.name]
        thresholds[check.name] = max(sigmoid(cut + _MARGIN), least)
        set_by_samples += thresholds[check.name] > least
    return Fit(rate, samples, outliers, before, thresholds, is_enough, set_by_samples)


def checks_of(samples: Sequence[Sample]) -> list[type[Scored]]:
    names = dict.fromkeys(name for sample in samples for name in sample.evidence)
    return [check for name in names if (check := check_named(name))]


def flagged(samples: Sequence[Sample], thresholds: Mapping[str, float]) -> np.ndarray:
    """For each sample, whether any of these checks flags it."""
    over = [_values(samples, name) > logit(threshold) for name, threshold in thresholds.items()]
    return np.asarray(np.any(over, axis=0))


def _outliers(
    samples: Sequence[Sample], checks: Sequence[type[Scored]], thresholds: Mapping[str, float]
) -> dict[Sample, str]:
    """Those that are flagged now, and that the other scenes' scores do not lead up to."""
    scenes = _scene_indices(samples)
    found: dict[Sample, str] = {}
    for check in checks:
        values, peaks = _values(samples, check.name), np.full(scenes.max() + 1, -np.inf)
        np.maximum.at(peaks, scenes, values)
        limit = statistics.outlier_limit(peaks, logit(check.least_threshold))
        for index in np.flatnonzero(values > max(limit, logit(thresholds[check.name]))):
            found.setdefault(samples[int(index)], check.name)
    return found


def _values(samples: Sequence[Sample], name: str) -> np.ndarray:
    return np.array([sample.evidence.get(name, -math.inf) for sample in samples])


def _scene_indices(samples: Sequence[Sample]) -> np.ndarray:
    return np.unique([sample.scene for sample in samples], return_inverse=True)[1]


def _weights(samples: Sequence[Sample]) -> np.ndarray:
    """Each scene weighs one, which its samples share."""
    scenes = _scene_indices(samples)
    return np.asarray(1 / np.bincount(scenes)[scenes])
