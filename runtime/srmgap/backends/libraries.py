"""Importing a backend's library, which may be installed and still fail to load."""

from typing import Any

from srmgap.errors import BackendError, require


def import_library(module: str, feature: str, extra: str, advice: str = "") -> Any:
    try:
        return require(module, feature, extra)
    except (ImportError, OSError) as error:  # a shared library is missing, or of another version
        raise BackendError(f"{module} is installed but cannot load: {error}{advice}") from error
