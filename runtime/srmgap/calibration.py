"""Thresholds from genuine pictures, for a chosen false-alarm rate."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from srmgap.checks.base import Check
from srmgap.checks.registry import check_named
from srmgap.checks.seams import seam_regions
from srmgap.errors import InputError
from srmgap.frames.coverage import Box
from srmgap.model.file import Model
from srmgap.model.metadata import NETWORK, CheckSettings
from srmgap.model.scoring import Scoring, logit, sigmoid
from srmgap.verdict.result import Result

DEFAULT_RATE = 0.05
_MARGIN = 0.05  # logits: backends differ by less, so none flags a picture that set the threshold
_LEAST_FOR_HOT_CELLS = 8
_USUAL_RATE = 0.02  # at which a sound model may flag genuine pictures, whatever rate is asked for
_NAMED, _MOST_SIZES = 5, 64


@dataclass
class Samples:
    """What the checks made of pictures and frames that are said to be genuine."""

    evidence: list[dict[str, float]] = field(default_factory=list)  # each one's logits, by check
    flagged: list[tuple[float, str]] = field(default_factory=list)  # score and name
    independent: int = 0  # how many independent pictures they are worth
    blind: int = 0
    hot: dict[tuple[int, int], list[Box]] = field(default_factory=dict)  # by width and height

    @classmethod
    def of(cls, results: Iterable[Result]) -> "Samples":
        samples, heat = cls(), _Heat()
        series: dict[Any, list[float]] = defaultdict(list)
        for result in results:
            if result.inconclusive:
                samples.blind += 1
                continue
            samples.evidence.append({name: f.evidence for name, f in result.findings.items()})
            if result.tampered:
                samples.flagged.append((result.score, str(result.source)))
            if result.frame is None:
                samples.independent += 1
            else:
                series[result.source, result.origin.track].append(samples.evidence[-1][NETWORK])
            heat.add(result)
        if not samples.evidence:
            raise InputError("nothing to calibrate on: every picture was inconclusive")
        samples.independent += sum(map(independent_samples, series.values()))
        samples.hot = heat.always_hot()
        return samples

    def refuse_forgeries(self, rate: float) -> None:
        """A threshold that is set above forgeries blinds the model to them."""
        count, flagged = len(self.evidence), len(self.flagged)
        least_true_rate = 1 - upper_bound(count - flagged, count)
        if least_true_rate > 1.5 * max(rate, _USUAL_RATE):
            worst = list(dict.fromkeys(name for _, name in sorted(self.flagged, reverse=True)))
            lines = [
                f"{flagged} of these {count} samples are flagged as tampered, far more than a rate "
                f"of {100 * rate:g}% allows. If they are forged, the model would go blind to them.",
                *(f"flagged: {name}" for name in worst[:_NAMED]),
                *self.hints(),
                "Nothing was written. Take the forgeries out, or pass --force if all are genuine.",
            ]
            raise InputError("\n".join(lines))

    def hints(self) -> Iterator[str]:
        for (width, height), boxes in self.hot.items():
            options = " ".join("--ignore {},{},{},{}".format(*box) for box in boxes)
            yield f"always hot at {width}x{height}, as a timestamp or logo would be: {options}"

    def share_over(self, thresholds: Mapping[str, float]) -> float:
        """How many of them any of these checks flags."""
        limits = {name: logit(threshold) for name, threshold in thresholds.items()}
        hits = (any(found.get(n, -math.inf) > limits[n] for n in limits) for found in self.evidence)
        return sum(hits) / len(self.evidence)


@dataclass(frozen=True)
class Calibration:
    """New thresholds, for the checks that ran on the samples."""

    rate: float
    samples: Samples
    before: dict[str, float]
    thresholds: dict[str, float]

    def report(self) -> Iterator[str]:
        samples = self.samples
        count, independent = len(samples.evidence), samples.independent
        yield f"calibrated on {count} genuine samples, worth {independent} independent ones"
        if samples.blind:
            yield f"{samples.blind} more were inconclusive and left out"
        for name, new in self.thresholds.items():
            old = self.before[name]
            yield (
                f"{name}: threshold {old:.4f} flagged {samples.share_over({name: old}):.1%}; "
                f"now {new:.4f} flags {samples.share_over({name: new}):.1%}"
            )
        flagged = samples.share_over(self.thresholds)
        bound = upper_bound(round(flagged * independent), independent)
        yield (
            f"together they flag {flagged:.1%}. On more like them: at most {bound:.1%}, "
            "with 95% confidence"
        )
        if independent < (least := least_samples(self.rate, len(self.thresholds))):
            yield (
                f"a rate of {100 * self.rate:g}% over these checks takes {least} independent "
                "pictures or more, so no threshold was lowered"
            )
        yield from samples.hints()

    def checks(self, model: Model) -> dict[str, CheckSettings]:
        """The model's settings, with the new thresholds."""
        return model.metadata.checks | {
            name: msgspec.structs.replace(model.settings(name), threshold=threshold)
            for name, threshold in self.thresholds.items()
        }

    def provenance(self) -> dict[str, Any]:
        samples = self.samples
        return {
            "rate": self.rate,
            "samples": len(samples.evidence),
            "independent": samples.independent,
        }


def calibrate(samples: Samples, model: Model, rate: float) -> Calibration:
    """The checks share the rate, so that it holds for any set of them.

    A new picture like n samples outranks the kth highest with a chance of k / (n + 1). So the
    rate buys a number of ranks, and each check gets some of them.
    """
    names = dict.fromkeys(name for found in samples.evidence for name in found)
    checks = [check for name in names if (check := check_named(name))]
    ranks = int(rate * (samples.independent + 1) + 1e-9)
    before = {check.name: model.settings(check.name).threshold for check in checks}
    thresholds = {}
    for check, rank in zip(checks, _dealt(ranks, checks), strict=True):
        values = [found[check.name] for found in samples.evidence if check.name in found]
        # A sample is one rank if it is independent, and a part of one if it is a video's frame.
        above = int((rank - 1) * len(values) / samples.independent)
        least = check.least_threshold if ranks >= len(checks) else before[check.name]
        thresholds[check.name] = max(sigmoid(sorted(values)[-1 - above] + _MARGIN), least)
    return Calibration(rate, samples, before, thresholds)


def least_samples(rate: float, checks: int) -> int:
    return math.ceil(checks / rate - 1e-9) - 1


def _dealt(ranks: int, checks: Sequence[type[Check]]) -> list[int]:
    """One for each check, then the rest by their shares."""
    dealt = [1] * len(checks)
    for _ in range(ranks - len(checks)):
        dealt[min(range(len(checks)), key=lambda at: (dealt[at] + 0.5) / checks[at].share)] += 1
    return dealt


def independent_samples(series: Sequence[float]) -> int:
    """What a video's frames are worth, from how long their scores stay alike."""
    centred = np.array(series) - np.mean(series)
    if np.ptp(centred) < 1e-6:
        return 1
    power = np.abs(np.fft.rfft(centred, 2 * len(centred))) ** 2
    correlation = np.fft.irfft(power)[: len(centred)] / (centred @ centred)
    alike = correlation[1 : np.argmax(correlation <= 0)]
    # Scores may flicker while the scene stays the same, so 25 frames never count for more than one.
    return max(1, int(len(centred) / max(1 + 2 * alike.sum(), 25)))


def upper_bound(flagged: int, count: int) -> float:
    """Clopper and Pearson's one-sided 95% limit on a rate."""
    hits = np.arange(flagged + 1)
    ways = np.cumsum(np.log(np.r_[1, (count - hits[1:] + 1) / hits[1:]]))
    low, high = 0.0, 1.0 - 1e-12
    for _ in range(30):
        rate = (low + high) / 2
        chance = np.exp(ways + hits * math.log(rate) + (count - hits) * math.log1p(-rate)).sum()
        low, high = (rate, high) if chance > 0.05 else (low, rate)
    return high


class _Heat:
    """How often each cell is hot, for each frame size."""

    def __init__(self) -> None:
        self._frames: Counter[tuple[int, int]] = Counter()
        self._hot: dict[tuple[int, int], Any] = defaultdict(int)

    def add(self, result: Result) -> None:
        if len(self._frames) >= _MOST_SIZES and (result.width, result.height) not in self._frames:
            return
        self._frames[result.width, result.height] += 1
        self._hot[result.width, result.height] += (result.logits > 0).astype(np.float32)

    def always_hot(self) -> dict[tuple[int, int], list[Box]]:
        found = {}
        for size, count in self._frames.items():
            always = self._hot[size] >= 0.8 * count
            if count >= _LEAST_FOR_HOT_CELLS and always.any():
                regions = seam_regions(
                    np.where(always, 9, -9).astype(np.float32), Scoring(None, 0), 0, size
                )
                found[size] = [region.box for region in regions]
        return found
