"""What a model holds besides its network, and how older formats are brought up to date."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta

from srmgap.errors import ModelError
from srmgap.model.scoring import Scoring

FORMAT_VERSION = 3
NETWORK = "network"
Number = Annotated[float, Meta(ge=-1e9, le=1e9)]  # so neither NaN nor infinite
Threshold = Annotated[float, Meta(ge=0, le=1)]
Fields = dict[str, Any]
T = TypeVar("T")


class CheckSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What was fitted for one check. It fires when its score is over its threshold."""

    threshold: Threshold
    weights: dict[str, Number] = {}
    # Video coding smooths the traces, so frames score lower than pictures. None: as for pictures.
    frame_threshold: Threshold | None = None

    def threshold_for(self, is_picture: bool) -> float:
        return (
            self.threshold if is_picture or self.frame_threshold is None else self.frame_threshold
        )


class Metadata(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The JSON entry of a model file: see docs/files.md."""

    weights_id: Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]
    scoring: Scoring
    checks: dict[str, CheckSettings]
    probe: Annotated[list[list[Number]], Meta(min_length=2, max_length=2)]  # logits, by frame
    provenance: Fields
    precision: Literal["fp32", "fp16"] = "fp32"
    format_version: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        require_network(self.checks)


def require_network(checks: dict[str, CheckSettings]) -> None:
    if NETWORK not in checks:
        raise ValueError("the network has no threshold")


def check_format_version(found: Any, known: int) -> None:
    if type(found) is not int or found < 1:
        raise ModelError(f"the file is damaged: its format is {found!r}")
    if found > known:
        raise ModelError(
            f"the file has format {found} and this srmgap reads up to {known}; upgrade srmgap"
        )


def validated(fields: Fields, kind: type[T]) -> T:
    """A model's metadata or a checkpoint, from the fields of any format."""
    check_format_version(fields["format_version"], FORMAT_VERSION)
    for version in range(fields["format_version"], FORMAT_VERSION):
        fields = _MIGRATIONS[version](dict(fields)) | {"format_version": version + 1}
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        raise ModelError(f"the file is damaged: {error}") from error


def _from_format_1(fields: Fields) -> Fields:
    """It had a threshold for the network alone, and one for the network with the matcher."""
    thresholds = fields.pop("thresholds")
    matcher = {"threshold": thresholds["network+copy_move"]}
    return fields | {"checks": {NETWORK: {"threshold": thresholds[NETWORK]}, "copy_move": matcher}}


def _from_format_2(fields: Fields) -> Fields:
    """It had no `frame_threshold`, whose default judges frames as that format did."""
    return fields


_MIGRATIONS: dict[int, Callable[[Fields], Fields]] = {1: _from_format_1, 2: _from_format_2}
