"""Which of the files that a model is measured on it has seen before."""

from collections.abc import Sequence
from contextlib import suppress

from srmgap.errors import InputError
from srmgap.model import seen
from srmgap.model.file import Model
from srmgap.sources.pictures import file_hash
from srmgap_train.data.samples import Sample


class Overlap:
    """It reads each file once, and only if a model lists what it has seen."""

    def __init__(self, samples: Sequence[Sample], models: Sequence[Model]) -> None:
        self._marks: dict[Sample, str] = {}
        uses = seen.TRAINED, seen.HELD_OUT, seen.CALIBRATED
        if any(seen.marks(model.metadata.provenance, use) for model in models for use in uses):
            for sample in samples:
                with suppress(OSError):  # it is named when it is judged
                    self._marks[sample] = seen.mark(file_hash(sample.path))

    def among(self, samples: Sequence[Sample], model: Model, use: str) -> list[Sample]:
        marks = seen.marks(model.metadata.provenance, use)
        return [sample for sample in samples if self._marks.get(sample) in marks]

    def held_out(self, samples: Sequence[Sample], models: Sequence[Model]) -> list[Sample]:
        """Those that some model's run held out, and that none was trained on."""
        held, trained = (
            {sample for model in models for sample in self.among(samples, model, use)}
            for use in (seen.HELD_OUT, seen.TRAINED)
        )
        if not held - trained:
            raise InputError(
                "--held-out leaves nothing: give a --model from `srmgap train`, and the data that "
                "it was trained with"
            )
        return [sample for sample in samples if sample in held and sample not in trained]
