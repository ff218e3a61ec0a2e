"""One run of `srmgap train`: its data, its folder of outputs, and its calibration."""

import dataclasses
import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import torch
from torch.utils.data import Dataset

import srmgap
from srmgap import calibration
from srmgap.commands import calibrate
from srmgap.commands.arguments import tuned_detector
from srmgap.commands.terminal import say
from srmgap.errors import InputError, UsageError
from srmgap.sources import discovery
from srmgap.system.files import write_json
from srmgap_train.data import loading
from srmgap_train.data.datasets import Sample, read_dataset, split
from srmgap_train.data.patches import LabelledPatches, LumaPatches, Patch, SynthesisedPatches
from srmgap_train.evaluation import metrics
from srmgap_train.networks.checkpoint import Checkpoint
from srmgap_train.training.machine import Machine
from srmgap_train.training.matcher import fit_matcher
from srmgap_train.training.objectives import SCORINGS
from srmgap_train.training.plots import save_curves
from srmgap_train.training.trainer import Settings, Trainer

CHECKPOINT, MODEL = "checkpoint.pt", "model.onnx"
_FOLDS = 10  # one is held out
_VALIDATION_PATCHES, _SCREENED = 768, 100
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Data:
    """A data set, split. The fingerprint tells whether a resumed run has the same one."""

    training: list[Sample]
    validation: list[Sample]
    fingerprint: str

    @classmethod
    def read(cls, root: Path, seed: int) -> "Data":
        samples = read_dataset(root)
        forged = sum(sample.tampered for sample in samples)
        if len(samples) - forged < 2 or forged == 1:
            raise InputError(f"{root}: each class needs two pictures or more, one to validate on")
        held_out, *rest = split(samples, _FOLDS, seed)
        training = [sample for fold in rest for sample in fold]
        if {s.tampered for s in training} != {s.tampered for s in held_out}:
            raise InputError(f"{root}: too few different source photos to validate on")
        names = "\n".join(sample.path.relative_to(root).as_posix() for sample in samples)
        return cls(training, held_out, hashlib.sha256(names.encode(errors="replace")).hexdigest())

    def to_calibrate_on(self, ending: "Ending") -> list[str | Path]:
        if ending.calibrate_on:
            return [ending.calibrate_on]
        return [sample.path for sample in self.validation if not sample.tampered]

    def refuse_forgeries(self, ending: "Ending", threads: int | None) -> None:
        """Have the shipped model look over some of what is said to be genuine, before any work."""
        groups = [[s.path for s in self.training + self.validation if not s.tampered]]
        if ending.calibrate_on:
            found = discovery.find(ending.calibrate_on)
            groups.append([item.path for item in found if isinstance(item, discovery.Found)])
        with tuned_detector({"threads": threads}) as detector:
            for paths in groups:
                some = paths[:: 1 + len(paths) // _SCREENED]
                calibrate.sample(detector, some, max_frames=_SCREENED).refuse_forgeries(ending.rate)

    def choose_objective(self, wanted: str | None) -> str:
        forged = [sample for sample in self.training + self.validation if sample.tampered]
        unmasked = [sample for sample in forged if sample.mask is None]
        if forged and len(unmasked) == len(forged):
            if wanted == "cells":
                raise UsageError("--objective cells needs masks/ for the tampered pictures")
            return "patch"
        for sample in unmasked:
            _log.warning("%s has no mask; it is labelled as a whole", sample.path)
        return wanted or "cells"


@dataclass(frozen=True)
class Ending:
    """How a run is finished. It is saved with the run, so that a resumed one ends the same way."""

    calibrate_on: str | None = None  # None: the held-out genuine pictures
    rate: float = calibration.DEFAULT_RATE
    fit_matcher: int = 0  # on this many photos


class Run:
    """Trains, validates and saves, then calibrates and writes the model."""

    def __init__(
        self,
        folder: Path,
        data: Data,
        start: Checkpoint,
        settings: Settings,
        ending: Ending,
        machine: Machine,
    ) -> None:
        """`start` holds new weights, weights to fine-tune, or a run's progress."""
        self._folder, self._data, self._start, self._ending = folder, data, start, ending
        self._trainer = Trainer(start.network(), settings, machine)
        self._history: list[dict[str, float]] = []
        if start.progress:
            if start.progress["data"] != data.fingerprint:
                raise UsageError("the pictures are not those that this run began with")
            self._trainer.restore(start.progress["trainer"])
            self._history = start.progress["history"]

    def train(self, check_every: int) -> None:
        trainer, data = self._trainer, self._data
        settings, leads = trainer.settings, trainer.machine.rank == 0
        if trainer.step == settings.steps:
            return
        items, unseen = loading.load(data.training + data.validation), set(data.validation)
        seen = [item for item in items if item.sample not in unseen]
        held = [item for item in items if item.sample in unseen]
        labels = {sample.tampered for sample in data.training}
        if any({item.sample.tampered for item in part} != labels for part in (seen, held)):
            raise InputError("too few of the pictures can be read to train and validate on")
        count = min(_VALIDATION_PATCHES, max(64, settings.steps * settings.batch // 20))
        held_out = self._patches(held, settings.seed + 1)
        self._validation = [held_out[index] for index in range(count if leads else 0)]
        if leads and not self._history:
            self._validate({})
        for loss in trainer.train(self._patches(seen, settings.seed), check_every):
            if leads:
                self._validate({"training_loss": loss})
                self._checkpoint().save(self._folder / CHECKPOINT)
                write_json(self._folder / "history.json", self._history)
                save_curves(self._history, self._folder / "curves.png")

    def finish(self, threads: int | None) -> None:
        """Calibrate on pictures that were not trained on, and write the model."""
        before, after = (self._history[end]["validation_auc"] for end in (0, -1))
        say(f"validation AUC on patches: {before:.3f} before, {after:.3f} after")
        checkpoint, ending = self._checkpoint(), self._ending
        if ending.fit_matcher:
            genuine = [sample for sample in self._data.training if not sample.tampered]
            fitted = fit_matcher(genuine, ending.fit_matcher, self._trainer.settings.seed, threads)
            checkpoint.checks = checkpoint.checks | fitted
        model = checkpoint.model()
        with tuned_detector({"model": model, "threads": threads}) as detector:
            samples = calibrate.sample(detector, self._data.to_calibrate_on(ending))
        outcome = calibration.calibrate(samples, model, ending.rate)
        for line in outcome.report():
            say(line)
        checkpoint.checks = outcome.checks(model)
        checkpoint.provenance["calibration"] = outcome.provenance()
        checkpoint.model().save(self._folder / MODEL)
        checkpoint.save(self._folder / CHECKPOINT)
        say(f"wrote {self._folder / MODEL}")

    def _patches(self, items: list[loading.Loaded], seed: int) -> Dataset[Patch]:
        settings = self._trainer.settings
        patches: Dataset[Patch]
        if any(item.sample.tampered for item in items):
            patches = LabelledPatches(items, seed)
        else:
            patches = SynthesisedPatches(items, seed, settings.handling, settings.video)
        return LumaPatches(patches, seed) if self._start.architecture.luma else patches

    def _validate(self, entry: dict[str, float]) -> None:
        loss, logits = self._trainer.assess(self._validation)
        forged = np.array([bool(patch.tampered) for patch in self._validation])
        area = metrics.auc(logits[~forged], logits[forged])
        step = self._trainer.step
        self._history.append(
            {"step": step, **entry, "validation_loss": loss, "validation_auc": area}
        )
        say(f"step {step}: validation loss {loss:.4f}, AUC {area:.3f}")

    def _checkpoint(self) -> Checkpoint:
        trainer = self._trainer
        provenance = self._start.provenance | {
            "srmgap": srmgap.__version__,
            "torch": str(torch.__version__),
            "pictures": len(self._data.training),
            "settings": dataclasses.asdict(trainer.settings),
        }
        progress = {
            "data": self._data.fingerprint,
            "trainer": trainer.state(),
            "history": self._history,
            "ending": dataclasses.asdict(self._ending),
        }
        return msgspec.structs.replace(
            self._start,
            weights=dict(trainer.network.state_dict()),
            scoring=SCORINGS[trainer.settings.objective],
            provenance=provenance,
            progress=progress,
        )
