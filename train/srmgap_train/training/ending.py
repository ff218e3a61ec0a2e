"""How a run ends: with thresholds that suit its new weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from srmgap.calibration.outcome import DEFAULT_RATE, Calibration, calibrate, refuse_forgeries
from srmgap.commands.arguments import tuned_detector
from srmgap.commands.calibrate import sample
from srmgap.commands.terminal import say
from srmgap.detector import Detector
from srmgap.model.file import Model
from srmgap.model.metadata import NETWORK
from srmgap.sources import discovery
from srmgap_train.training.data import Data, genuine

_SCREENED = 100  # files, and frames of each, that are looked over before a run
_MOST_TRAINED = 500  # files that were trained on, and that make up for too few held out


@dataclass(frozen=True)
class Ending:
    """It is saved with the run, so that a resumed one ends the same way."""

    calibrate_on: Sequence[str] = ()  # with none, the held-out genuine files
    rate: float = DEFAULT_RATE
    fit_matcher: int = 0  # on this many photos

    def screen(self, data: Data, threads: int | None) -> None:
        """Have the shipped model look over some of what is said to be genuine, before any work."""
        entries = (entry for source in self.calibrate_on for entry in discovery.find(source))
        named = [entry.path for entry in entries if isinstance(entry, discovery.Found)]
        with tuned_detector({"threads": threads}) as detector:
            for paths in filter(None, (genuine(data.training + data.validation), named)):
                samples = sample(detector, _some(paths, _SCREENED), max_frames=_SCREENED)
                refuse_forgeries(samples, detector.model, self.rate)

    def calibration(self, model: Model, data: Data, threads: int | None) -> Calibration:
        """On files that were not trained on. The frames' threshold is always fitted anew."""
        with tuned_detector({"model": model, "threads": threads}) as detector:
            samples = sample(detector, self.calibrate_on or genuine(data.validation), encode=True)
            outcome = calibrate(samples, model, self.rate)
            if self.calibrate_on or (outcome.pictures and outcome.pictures.is_enough):
                return outcome
            say(
                "too few files were held out, so calibration starts from those that were trained on"
            )
            return calibrate(samples, self._on_trained_files(detector, data), self.rate)

    def _on_trained_files(self, detector: Detector, data: Data) -> Model:
        """Only the network has learned from them and scores them too low, so its may only rise."""
        some, model = _some(genuine(data.training), _MOST_TRAINED), detector.model
        checks = calibrate(sample(detector, some, encode=True), model, self.rate).checks
        old, new = model.settings(NETWORK), checks[NETWORK]
        network = msgspec.structs.replace(
            new,
            threshold=max(old.threshold, new.threshold),
            frame_threshold=max(old.threshold_for(False), new.threshold_for(False)),
        )
        return model.with_metadata(checks=checks | {NETWORK: network})


def _some(paths: list[Path], most: int) -> list[Path]:
    return paths[:: 1 + (len(paths) - 1) // most]
