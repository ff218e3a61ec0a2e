"""The `cpu` backend: the C library's network, called from Python."""

import ctypes
import functools
import os
import weakref
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_int, c_void_p

import numpy as np

from srmgap.backends.base import Backend, Options
from srmgap.backends.cpu import layout
from srmgap.backends.cpu.packing import pack, yuv_rules
from srmgap.errors import BackendError, UnavailableError, UsageError
from srmgap.frames.arrays import Floats
from srmgap.frames.formats import COLOURS
from srmgap.frames.frame import Frame
from srmgap.geometry import cells
from srmgap.limits import MAX_PIXELS
from srmgap.model.file import Model
from srmgap.routines.compiled import LIBRARY as LIBRARY

# The result and the arguments of each function in network.h.
_ENTRY_POINTS = {
    "srmgap_usable_set": (c_char_p, c_int),
    "srmgap_network_open": (c_void_p, c_void_p, c_int, c_int, c_int),
    "srmgap_network_allow": (None, c_void_p, c_int),
    "srmgap_network_run": (ctypes.c_bool, c_void_p, POINTER(layout.Image), c_void_p),
    "srmgap_network_close": (None, c_void_p),
}


@functools.cache
def _library() -> ctypes.CDLL:
    if not LIBRARY.exists():
        raise UnavailableError("the fused kernels are not built; they come with a Linux install")
    library = ctypes.CDLL(str(LIBRARY))
    for name, (result, *arguments) in _ENTRY_POINTS.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def instruction_sets() -> list[str]:
    """Those that this processor runs, fastest first."""
    names: list[str] = []
    while name := _library().srmgap_usable_set(len(names)):
        names.append(name.decode())
    return names


class CpuBackend(Backend):
    name = "cpu"
    formats = tuple(layout.FORMATS)
    colours = COLOURS
    # Its memory grows with a frame's width alone.
    max_width = 8192
    max_height = max_pixels = MAX_PIXELS

    def __init__(self, model: Model, options: Options) -> None:
        usable = instruction_sets()
        self.isa = os.environ.get("SRMGAP_ISA") or usable[0]
        if self.isa not in usable:
            raise UsageError(f"SRMGAP_ISA={self.isa}: this processor runs {', '.join(usable)}")
        self._channels = model.weights.channels
        self._rule_table = yuv_rules()
        addresses = (rule.ctypes.data for rule in self._rule_table)
        self._rules = dict(zip(COLOURS, addresses, strict=True))
        self._network: _Network | None = _Network(model, options, usable.index(self.isa))

    @property
    def reads_luma(self) -> bool:
        return self._channels == 1

    def run(self, frames: Sequence[Frame]) -> Floats:
        (frame,), network = frames, self._network
        if network is None:
            raise UsageError("this backend is closed")
        planes = list(map(_with_whole_rows, frame.planes))
        image = layout.Image(
            frame.width, frame.height, self.formats.index(frame.format), self._rules[frame.colour],
            *(number for plane in planes for number in (plane.ctypes.data, plane.strides[0])),
        )  # fmt: skip
        logits = np.empty((1, cells(frame.height), cells(frame.width)), np.float32)
        network.share_threads()
        if not _library().srmgap_network_run(network.handle, image, logits.ctypes.data):
            raise MemoryError(f"no memory for a frame of {frame.width}x{frame.height}")
        return logits

    def close(self) -> None:
        self._network = None


class _Network:
    """The library's network and its helper threads. They end when nothing refers to this."""

    def __init__(self, model: Model, options: Options, instruction_set: int) -> None:
        weights, library = pack(model.weights), _library()
        self._options = options
        self.handle = library.srmgap_network_open(
            weights.ctypes.data, model.weights.channels, options.threads, instruction_set
        )
        if not self.handle:
            raise BackendError(
                f"no memory for the network, or no room for {options.threads} threads"
            )
        # Not at exit, when a daemon thread may still be judging.
        weakref.finalize(self, library.srmgap_network_close, self.handle).atexit = False
        options.spare_threads.on_change = weakref.WeakMethod(self.share_threads)

    def share_threads(self) -> None:
        """Helpers join and leave in the middle of a frame, as other work frees a thread."""
        _library().srmgap_network_allow(self.handle, self._options.idle_threads)


def _with_whole_rows(plane: np.ndarray) -> np.ndarray:
    return plane if plane[0].flags.c_contiguous else np.ascontiguousarray(plane)
