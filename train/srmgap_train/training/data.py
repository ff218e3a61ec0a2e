"""A run's data: what it learns from, and what it holds out."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from srmgap.errors import InputError, UsageError
from srmgap.model import seen
from srmgap.model.metadata import Fields
from srmgap.sources.pictures import file_hash
from srmgap_train.data.datasets import Sample, read_datasets, split

_FOLDS = 10  # one is held out
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Data:
    """Data sets, split. The fingerprint tells whether a resumed run has the same ones."""

    training: list[Sample]
    validation: list[Sample]
    fingerprint: str

    @classmethod
    def read(cls, roots: Sequence[Path], seed: int) -> "Data":
        samples, names, where = [], [], ", ".join(map(str, roots))
        for sample in read_datasets(roots):
            root = next(root for root in roots if sample.path.is_relative_to(root))
            names.append(sample.path.relative_to(root).as_posix())
            # Several folders are drawn from as the subfolders of one would be.
            collection = sample.collection or (root.resolve().name if roots[1:] else "")
            samples.append(replace(sample, collection=collection))
        forged = sum(sample.tampered for sample in samples)
        if len(samples) - forged < 2 or forged == 1:
            raise InputError(f"{where}: each class needs two pictures or more, one to validate on")
        held_out, *rest = split(samples, _FOLDS, seed)
        training = [sample for fold in rest for sample in fold]
        if {s.tampered for s in training} != {s.tampered for s in held_out}:
            raise InputError(f"{where}: too few different source photos to validate on")
        fingerprint = hashlib.sha256("\n".join(names).encode(errors="replace")).hexdigest()
        return cls(training, held_out, fingerprint)

    def by_use(self) -> dict[str, list[Sample]]:
        return {seen.TRAINED: self.training, seen.HELD_OUT: self.validation}

    def noted_in(self, provenance: Fields) -> Fields:
        for use, samples in self.by_use().items():
            hashes = []
            for sample in samples:
                with suppress(OSError):  # it is named when it is read
                    hashes.append(file_hash(sample.path))
            provenance = seen.noting(provenance, use, hashes)
        return provenance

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


def genuine(samples: Sequence[Sample]) -> list[Path]:
    return [sample.path for sample in samples if not sample.tampered]
