"""From samples to a model's new settings. Pictures and frames never set each other's thresholds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import msgspec

from srmgap.calibration import fitting, statistics
from srmgap.calibration.fitting import Fit
from srmgap.calibration.samples import Sample, Samples
from srmgap.checks.over_time import CheckOverTime
from srmgap.errors import InputError
from srmgap.model import seen
from srmgap.model.file import Model
from srmgap.model.metadata import NETWORK, CheckSettings, Fields
from srmgap.model.scoring import logit

DEFAULT_RATE = 0.02  # the shipped models' too
_FOR_PICTURES, _FOR_FRAMES = "calibration", "frame_calibration"  # in a model's provenance
_TOO_MANY = 1.5  # times the rate: with more flagged than this, there must be forgeries among them
_NAMED = 5


@dataclass(frozen=True)
class Calibration:
    """A model's new `checks` and `provenance`, and the fits that gave them."""

    checks: dict[str, CheckSettings]
    provenance: Fields
    samples: Samples
    pictures: Fit | None
    encoded: Fit | None
    clips: Fit | None

    def report(self) -> Iterator[str]:
        for name, why in self.samples.disproved.items():
            yield f"left out, since {why}: {name}"
        if self.samples.inconclusive:
            yield f"left out as inconclusive: {self.samples.inconclusive}"
        fits = {
            "pictures": self.pictures,
            "pictures encoded as video, for the frames' threshold": self.encoded,
            "clips, for the frames' thresholds": self.clips,
        }
        for noun, fit in fits.items():
            yield from fit.report(noun) if fit else ()
        if not (self.encoded or self.clips):
            threshold = self.checks[NETWORK].threshold_for(is_picture=False)
            yield f"the network's threshold for frames was not fitted here, and is {threshold:.4f}"
        elif _FOR_FRAMES not in self.provenance:
            yield "frames may be held to too high a threshold: add more genuine pictures or clips"
        yield from self.samples.hot_spots.hints()


def calibrate(
    samples: Samples,
    model: Model,
    rate: float,
    encoded_rate: float | None = None,
    keep_outliers: bool = False,
) -> Calibration:
    """Encoded pictures stand in for footage. Clips then raise that, or with enough, replace it."""
    settings = _Settings(model, keep_outliers)
    pictures = settings.fit(samples.pictures, rate, is_picture=True)
    suspects = {sample.name for sample in pictures.outliers} if pictures else set()
    sound = [sample for sample in samples.encoded if sample.name not in suspects]
    encoded = settings.fit(sound, encoded_rate or rate, is_picture=False)
    clips = settings.fit(samples.clips, rate, is_picture=False)
    hashes = (sample.sha256 for sample in samples.pictures + samples.clips if sample.sha256)
    provenance = seen.noting(model.metadata.provenance, seen.CALIBRATED, hashes)
    if pictures:
        counts = {"samples": len(pictures.samples), "independent": pictures.scenes}
        provenance[_FOR_PICTURES] = {"rate": rate} | counts
    # A fit that could not lower the threshold leaves it to be fitted the next time.
    if any(fit and fit.is_enough for fit in (encoded, clips)):
        counts = {"clips": len(samples.clips), "encoded": len(sound)}
        provenance[_FOR_FRAMES] = {"rate": rate, "encoded_rate": encoded and encoded.rate} | counts
    checks = model.metadata.checks | settings.changed
    return Calibration(checks, provenance, samples, pictures, encoded, clips)


def needs_frames_fitted(model: Model, rate: float) -> bool:
    """Whether its frames' threshold is missing, or was not fitted for its weights and this rate."""
    return bool(model.metadata.provenance.get(_FOR_FRAMES, {}).get("rate") != rate)


def refuse_forgeries(samples: Samples, model: Model, rate: float) -> None:
    """Thresholds that are set above forgeries blind the model to them."""
    for noun, found in (("pictures", samples.pictures), ("clips", samples.clips)):
        thresholds = {
            check.name: model.settings(check.name).threshold_for(noun == "pictures")
            for check in fitting.checks_of(found)
        }
        hits = list(compress(found, fitting.flagged(found, thresholds))) if found else []
        least_true_rate = 1 - statistics.upper_bound(len(found) - len(hits), len(found))
        # A sound model flags its own rate of genuine ones, whatever rate is asked for.
        if least_true_rate > _TOO_MANY * max(rate, DEFAULT_RATE):
            hits.sort(key=lambda s: -max(e - logit(thresholds[n]) for n, e in s.evidence.items()))
            lines = [
                f"{len(hits)} of these {len(found)} {noun} are flagged as tampered, far more than "
                f"a rate of {100 * rate:g}% allows. If they are forged, the model would go blind "
                "to them.",
                *(f"flagged: {sample.name}" for sample in hits[:_NAMED]),
                *samples.hot_spots.hints(),
                "Nothing was written. Take the forgeries out, or pass --force if all are genuine.",
            ]
            raise InputError("\n".join(lines))


class _Settings:
    """A model's settings, as each fit in turn leaves them."""

    def __init__(self, model: Model, keep_outliers: bool) -> None:
        self._model, self._keep_outliers = model, keep_outliers
        self.changed: dict[str, CheckSettings] = {}

    def fit(self, samples: Sequence[Sample], rate: float, is_picture: bool) -> Fit | None:
        if not samples:
            return None
        fit = fitting.fit(
            samples,
            rate,
            lambda name: self._of(name).threshold_for(is_picture),
            self._keep_outliers,
        )
        for check in fitting.checks_of(samples):
            has_one = is_picture or issubclass(check, CheckOverTime)
            change = {"threshold" if has_one else "frame_threshold": fit.thresholds[check.name]}
            self.changed[check.name] = msgspec.structs.replace(self._of(check.name), **change)
        return fit

    def _of(self, name: str) -> CheckSettings:
        return self.changed.get(name) or self._model.settings(name)
