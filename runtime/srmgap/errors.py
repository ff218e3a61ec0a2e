"""The errors that srmgap raises on purpose."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# What the usual install has beyond one for frames alone: each module's name and its package.
_USUAL = {
    "av": ("PyAV", "av"),
    "cv2": ("OpenCV", "opencv-python-headless"),
    "filelock": ("filelock", "filelock"),
    "httpx2": ("httpx2", "httpx2"),
    "m3u8": ("m3u8", "m3u8"),
    "PIL": ("Pillow", "pillow"),
    "simplejpeg": ("simplejpeg", "simplejpeg"),
    "tqdm": ("tqdm", "tqdm"),
}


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

    def __init__(self, feature: str, module: str, extra: str | None) -> None:
        """With no `extra`, it is one that only an install for frames alone leaves out."""
        if extra:
            remedy = f"In the srmgap checkout, run: pip install '.[{extra}]'"
        else:
            module, remedy = _USUAL[module][0], f"Run: pip install {_USUAL[module][1]}"
        super().__init__(f"{feature} needs {module}. {remedy}")


@contextmanager
def naming_what_is_missing(feature: str) -> Iterator[None]:
    """For code that imports, when it first needs it, what an install for frames alone lacks."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (module := (error.name or "").partition(".")[0]) not in _USUAL:
            raise
        raise MissingExtraError(feature, module, None) from error


def require(module: str, feature: str, extra: str) -> Any:
    """Import an optional module, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(feature, error.name or module, extra) from error
