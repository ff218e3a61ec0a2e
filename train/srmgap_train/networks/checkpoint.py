"""A network's weights, with all that a run needs to resume. Loading one runs no code from it."""

import dataclasses
import io
import zipfile
from pathlib import Path
from typing import Any

import msgspec
import torch

from srmgap.errors import ModelError
from srmgap.model.file import Model
from srmgap.model.metadata import (
    FORMAT_VERSION,
    NETWORK,
    CheckSettings,
    Metadata,
    require_network,
    validated,
)
from srmgap.model.probe import probe_frames
from srmgap.model.scoring import Scoring
from srmgap.system.files import write_atomically
from srmgap_train.networks.srm_gap import Architecture, SrmGap

_HOLDING_TENSORS = ("weights", "progress")


class Checkpoint(msgspec.Struct, forbid_unknown_fields=True):
    """The network as it was trained, unfolded, and the settings that its model will have."""

    architecture: Architecture
    weights: dict[str, Any]
    scoring: Scoring
    checks: dict[str, CheckSettings] = msgspec.field(
        default_factory=lambda: {NETWORK: CheckSettings(0.5)}
    )
    provenance: dict[str, Any] = {}
    progress: dict[str, Any] | None = None  # the trainer's state
    format_version: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        require_network(self.checks)

    def network(self) -> SrmGap:
        network = SrmGap(self.architecture)
        network.load_state_dict(self.weights)
        return network

    def model(self) -> Model:
        """The folded network. Its probe holds the logits of the network as published."""
        if not self.architecture.is_exportable:
            raise ModelError("the paper's other variants are for training only")
        network = self.network().eval()
        weights = network.fold()
        frames = probe_frames(weights.channels)
        probe = [network.reference_logits(frame).ravel().tolist() for frame in frames]
        metadata = Metadata(weights.identity(), self.scoring, self.checks, probe, self.provenance)
        return Model.of(weights, metadata)

    def on_luma(self) -> "Checkpoint":
        """The one-channel network that gives what this one gives for a picture with no colour."""
        first = self.network().srm.on_frames().detach().sum(1, keepdim=True)
        architecture = dataclasses.replace(self.architecture, gray=True, luma=True)
        weights = self.weights | {"srm.weight": first}
        return msgspec.structs.replace(self, architecture=architecture, weights=weights)

    def save(self, path: Path) -> None:
        fields = {
            name: value if name in _HOLDING_TENSORS else msgspec.to_builtins(value)
            for name, value in msgspec.structs.asdict(self).items()
        }
        content = io.BytesIO()
        torch.save(fields, content)
        write_atomically(path, content.getvalue())

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        if not path.is_file():
            raise ModelError(f"{path}: no such file")
        try:
            with zipfile.ZipFile(path) as archive:
                if archive.testzip():  # torch does not look at the checksums
                    raise ModelError("the file is damaged")
            checkpoint = validated(torch.load(path, map_location="cpu", weights_only=True), cls)
            checkpoint.network()
        except ModelError as error:
            raise ModelError(f"{path}: {error}") from error
        except Exception as error:  # unpickling can raise anything
            if path.suffix == ".onnx":
                raise ModelError(f"{path}: this needs a checkpoint, not a model") from error
            raise ModelError(
                f"{path}: the file is damaged, or is not a srmgap checkpoint"
            ) from error
        return checkpoint
