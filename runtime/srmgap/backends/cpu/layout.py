"""The contract between the compiled library and the Python that calls it."""

import ctypes
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from srmgap.backends.cpu.winograd import Winograd
from srmgap.geometry import CHANNELS, LAYERS
from srmgap.routines.compiled import record

ROWS = 6  # the kernels stream down a frame this many rows at a time
TILE = 4  # the columns that one transform across a row gives


@dataclass(frozen=True)
class Convolution:
    inputs: int
    down: Winograd
    across: Winograd | None  # None: direct along a row, which suits few input channels

    @property
    def size(self) -> int:
        return self.down.taps

    @property
    def weight_floats(self) -> int:
        """Transformed weights, as down x across x inputs x outputs, then the bias."""
        across = self.across.points if self.across else self.size
        return (self.down.points * across * self.inputs + 1) * CHANNELS


# By the frame's channels.
FIRST = {inputs: Convolution(inputs, Winograd(ROWS, LAYERS[0].size), None) for inputs in (1, 3)}
INNER = Convolution(CHANNELS, Winograd(ROWS, LAYERS[1].size), Winograd(TILE, LAYERS[1].size))


def convolutions(channels: int) -> list[Convolution]:
    return [FIRST[channels], *[INNER] * (len(LAYERS) - 1)]


# Each layer's, then the head's: a weight for each channel, and the bias. A first layer of one
# channel leaves part of its room empty.
WEIGHT_OFFSETS = (0, *accumulate(layer.weight_floats for layer in convolutions(3)))
WEIGHT_FLOATS = WEIGHT_OFFSETS[-1] + CHANNELS + 1


class Samples(NamedTuple):
    """Where a format keeps one component: every `step` bytes of a plane's row, from `start`."""

    plane: int
    start: int
    step: int


def _interleaved(step: int, *starts: int) -> dict[str, Samples]:
    return {name: Samples(0, start, step) for name, start in zip("bgr", starts, strict=True)}


# In the order of srmgap.h. U and V serve two columns, and in a plane of their own two rows.
FORMATS = {
    "bgr": _interleaved(3, 0, 1, 2),
    "rgb": _interleaved(3, 2, 1, 0),
    "bgrx": _interleaved(4, 0, 1, 2),
    "rgbx": _interleaved(4, 2, 1, 0),
    "gray": {"y": Samples(0, 0, 1)},
    "nv12": {"y": Samples(0, 0, 1), "u": Samples(1, 0, 2), "v": Samples(1, 1, 2)},
    "nv21": {"y": Samples(0, 0, 1), "u": Samples(1, 1, 2), "v": Samples(1, 0, 2)},
    "i420": {"y": Samples(0, 0, 1), "u": Samples(1, 0, 1), "v": Samples(2, 0, 1)},
    "yuyv": {"y": Samples(0, 0, 2), "u": Samples(0, 1, 4), "v": Samples(0, 3, 4)},
    "uyvy": {"y": Samples(0, 1, 2), "u": Samples(0, 0, 4), "v": Samples(0, 2, 4)},
}
RULE_NUMBERS = 13  # chroma's centre, the fraction's bits, then a flattened `YuvRule`


@record
class Image(ctypes.Structure):
    """A frame, as the kernels read it."""

    width: int
    height: int
    format: int  # its place in FORMATS
    rule: int  # the address of its colour's RULE_NUMBERS
    plane0: int  # addresses
    pitch0: int
    plane1: int
    pitch1: int
    plane2: int
    pitch2: int
