"""Find splicing and copy-move forgery in pictures and video."""

import importlib
import logging
from typing import TYPE_CHECKING, Any

from srmgap.errors import (
    BackendError,
    InputError,
    MissingExtraError,
    ModelError,
    SrmgapError,
    UsageError,
)

if TYPE_CHECKING:
    from srmgap.checks.regions import Region
    from srmgap.detector import Detector
    from srmgap.feed import Feed
    from srmgap.sources.events import Failure, PassedOver, Status, VideoEnd
    from srmgap.verdict.alarm import Alarm, AlarmEvent
    from srmgap.verdict.result import Result

__version__ = "0.3.0"
__all__ = [
    "Alarm",
    "AlarmEvent",
    "BackendError",
    "Detector",
    "Failure",
    "Feed",
    "InputError",
    "MissingExtraError",
    "ModelError",
    "PassedOver",
    "Region",
    "Result",
    "SrmgapError",
    "Status",
    "UsageError",
    "VideoEnd",
]
_HOMES = {
    "Alarm": "verdict.alarm",
    "AlarmEvent": "verdict.alarm",
    "Detector": "detector",
    "Failure": "sources.events",
    "Feed": "feed",
    "PassedOver": "sources.events",
    "Region": "checks.regions",
    "Result": "verdict.result",
    "Status": "sources.events",
    "VideoEnd": "sources.events",
}

logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> Any:
    """Import on first use, so that `srmgap --help` and the wheel's build need no numpy."""
    if name not in _HOMES:
        raise AttributeError(f"module 'srmgap' has no attribute {name!r}")
    return getattr(importlib.import_module(f"srmgap.{_HOMES[name]}"), name)
