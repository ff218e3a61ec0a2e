"""The kernels for this processor. They are written in `srmgap_export.checks`."""

import ctypes
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from srmgap.backends.cpu.backend import instruction_sets
from srmgap.checks.kernels import layout
from srmgap.errors import UnavailableError

FOLDER = Path(__file__).parent


def run(kernel: str, *arguments: np.ndarray | int) -> None:
    """Without the GIL. Nothing is checked: each array must be as the kernel's docstring says."""
    _function(kernel, len(arguments))(*map(_as_integer, arguments))


def _as_integer(argument: Any) -> Any:
    if not isinstance(argument, np.ndarray):
        return argument
    try:  # a picture makes hundreds of these calls, and this way is three times as fast
        return ctypes.addressof(ctypes.c_char.from_buffer(argument.data))
    except (TypeError, ValueError):  # it is read-only, or empty
        assert argument.flags.c_contiguous
        return argument.ctypes.data


@functools.cache
def _function(kernel: str, arguments: int) -> Callable[..., None]:
    variant, address_of = _library()
    prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * arguments)
    return prototype(address_of(layout.symbol(kernel, variant)))


@functools.cache
def _library() -> tuple[str, Callable[[str], int]]:
    if (FOLDER / layout.LIBRARY).exists():
        library = ctypes.CDLL(str(FOLDER / layout.LIBRARY))
        usable, asked = instruction_sets(), os.environ.get("SRMGAP_ISA")
        variant = asked if asked and asked in usable else usable[0]
        return variant, lambda name: ctypes.cast(library[name], ctypes.c_void_p).value or 0
    if (FOLDER / layout.PORTABLE_TEXT).exists():
        from srmgap.checks.kernels.compiling import compiled

        return layout.PORTABLE, compiled(FOLDER / layout.PORTABLE_TEXT).get_function_address
    raise UnavailableError("the checks' kernels are not built; install srmgap with pip")
