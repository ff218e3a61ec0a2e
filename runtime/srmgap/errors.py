"""The errors that srmgap raises on purpose."""

import importlib
from typing import Any


class SrmgapError(Exception):
    """Base of every error whose message is meant for the user."""


class InputError(SrmgapError):
    """A picture, video, stream or data set cannot be judged."""


class ModelError(SrmgapError):
    """A model, checkpoint or engine file cannot be used."""


class BackendError(SrmgapError):
    """A backend cannot run here, or gave a wrong answer."""


class UnavailableError(BackendError):
    """What a backend needs is absent, as opposed to broken."""


class UsageError(SrmgapError, ValueError):
    """An argument makes no sense, or a closed detector was used. It is a ValueError too."""


class MissingExtraError(SrmgapError):
    """An optional dependency is not installed."""

    def __init__(self, feature: str, module: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs {module}. In the srmgap checkout, run: pip install '.[{extra}]'"
        )


def require(module: str, feature: str, extra: str) -> Any:
    """Import an optional module, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(feature, error.name or module, extra) from error
