"""Find splicing and copy-move forgery in pictures and video."""

import importlib
import logging
from typing import TYPE_CHECKING, Any

from srmgap.errors import BackendError, InputError, ModelError, SrmgapError, UsageError

if TYPE_CHECKING:
    from srmgap.checks.regions import Region
    from srmgap.detector import Detector
    from srmgap.feed import Feed
    from srmgap.verdict.alarm import Alarm
    from srmgap.verdict.result import Result

__version__ = "0.2.0"
__all__ = [
    "Alarm",
    "BackendError",
    "Detector",
    "Feed",
    "InputError",
    "ModelError",
    "Region",
    "Result",
    "SrmgapError",
    "UsageError",
]
_HOMES = {
    "Alarm": "verdict.alarm",
    "Detector": "detector",
    "Feed": "feed",
    "Region": "checks.regions",
    "Result": "verdict.result",
}

logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> Any:
    """Import on first use, so that `srmgap --help` and the wheel's build need no numpy."""
    if name not in _HOMES:
        raise AttributeError(f"module 'srmgap' has no attribute {name!r}")
    return getattr(importlib.import_module(f"srmgap.{_HOMES[name]}"), name)
