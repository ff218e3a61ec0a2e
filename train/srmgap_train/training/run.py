"""One run of `srmgap train`, and its folder of outputs."""

import dataclasses
import os
from pathlib import Path

import msgspec
import numpy as np
import torch
from torch.utils.data import Dataset

import srmgap
from srmgap.commands.terminal import say
from srmgap.errors import InputError, UsageError
from srmgap.model.metadata import CheckSettings
from srmgap.model.seen import CALIBRATED
from srmgap.system.files import write_json
from srmgap_train.data import loading
from srmgap_train.data.patches import LabelledPatches, LumaPatches, Patch, SynthesisedPatches
from srmgap_train.evaluation import metrics
from srmgap_train.networks.checkpoint import Checkpoint
from srmgap_train.training.data import Data
from srmgap_train.training.ending import Ending
from srmgap_train.training.interrupting import stopping_between_steps
from srmgap_train.training.machine import Machine
from srmgap_train.training.matcher import fit_matcher
from srmgap_train.training.objectives import SCORINGS
from srmgap_train.training.plots import save_curves
from srmgap_train.training.trainer import Settings, Trainer

CHECKPOINT, MODEL = "checkpoint.pt", "model.onnx"
BEST_CHECKPOINT, BEST_MODEL = "best.pt", "best.onnx"  # by the loss on the held-out patches
_VALIDATION_PATCHES = 768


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
        self._provenance = data.noted_in(start.provenance) if machine.rank == 0 else {}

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
        if leads:
            self._write_split({})
        with stopping_between_steps(trainer.network, self._save if leads else lambda: None):
            for loss in trainer.train(self._patches(seen, settings.seed), check_every):
                if leads:
                    self._validate({"training_loss": loss})
                    self._save_if_best()
                    self._save()
                    write_json(self._folder / "history.json", self._history)
                    save_curves(self._history, self._folder / "curves.png")

    def finish(self, threads: int | None) -> None:
        """Calibrate the best weights and the last, and write a model of each."""
        before, after = (self._history[end]["validation_auc"] for end in (0, -1))
        say(f"validation AUC on patches: {before:.3f} before, {after:.3f} after")
        fitted, folder = {}, self._folder
        if photos := self._ending.fit_matcher:
            genuine = [sample for sample in self._data.training if not sample.tampered]
            fitted = fit_matcher(genuine, photos, self._trainer.settings.seed, threads)
        last = self._calibrated(self._checkpoint(), fitted, threads)
        if (folder / BEST_CHECKPOINT).exists():
            best = Checkpoint.load(folder / BEST_CHECKPOINT)
            if best.provenance["step"] == self._trainer.step:
                best = msgspec.structs.replace(last, progress=None)
            else:
                say(f"the validation loss was lowest at step {best.provenance['step']}")
                best = self._calibrated(best, fitted, threads)
            best.model().save(folder / BEST_MODEL)
            best.save(folder / BEST_CHECKPOINT)
            say(f"wrote {folder / BEST_MODEL}")
        last.save(folder / CHECKPOINT)
        last.model().save(folder / MODEL)  # which marks the run as finished
        say(f"wrote {folder / MODEL}")

    def _calibrated(
        self, checkpoint: Checkpoint, fitted: dict[str, CheckSettings], threads: int | None
    ) -> Checkpoint:
        checkpoint.checks = checkpoint.checks | fitted
        outcome = self._ending.calibration(checkpoint.model(), self._data, threads)
        for line in outcome.report():
            say(line)
        used = outcome.samples.pictures + outcome.samples.clips
        self._write_split({CALIBRATED: [os.path.abspath(sample.name) for sample in used]})
        checkpoint.checks, checkpoint.provenance = outcome.checks, outcome.provenance
        return checkpoint

    def _write_split(self, more: dict[str, list[str]]) -> None:
        paths = {
            use: [os.path.abspath(sample.path) for sample in samples]
            for use, samples in self._data.by_use().items()
        }
        write_json(self._folder / "split.json", paths | more)

    def _save(self) -> None:
        self._checkpoint().save(self._folder / CHECKPOINT)

    def _save_if_best(self) -> None:
        losses = [entry["validation_loss"] for entry in self._history if entry["step"]]
        if losses[-1] == min(losses):
            best = msgspec.structs.replace(self._checkpoint(), progress=None)
            best.save(self._folder / BEST_CHECKPOINT)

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
        provenance = self._provenance | {
            "srmgap": srmgap.__version__,
            "torch": str(torch.__version__),
            "pictures": len(self._data.training),
            "step": trainer.step,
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
