"""The contract between the compiled kernels and the Python that calls them."""

from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from srmgap.backends.cpu.winograd import Winograd
from srmgap.geometry import CHANNELS

LIBRARY = "kernels.so"
STAGES = 5  # each is convolution, convolution, then pooling or the head
ROWS = 6  # a stage streams down a strip this many rows at a time
STRIP = 238  # the widest strip: its rows stay in the second-level cache
SCRATCH_FLOATS = 150_000  # for each thread


@dataclass(frozen=True)
class Convolution:
    inputs: int
    down: Winograd
    across: Winograd | None  # None: direct along a row, which suits three input channels

    @property
    def size(self) -> int:
        return self.down.taps

    @property
    def weight_floats(self) -> int:
        """Transformed weights, as down x across x inputs x outputs, then the bias."""
        across = self.across.points if self.across else self.size
        return (self.down.points * across * self.inputs + 1) * CHANNELS


FIRST = Convolution(3, Winograd(ROWS, 7), None)
INNER = Convolution(CHANNELS, Winograd(ROWS, 3), Winograd(4, 3))
CONVOLUTIONS = (FIRST, *[INNER] * (2 * STAGES - 1))
# The last offset is the head's: a weight for each channel, then the bias.
WEIGHT_OFFSETS = (0, *accumulate(convolution.weight_floats for convolution in CONVOLUTIONS))


class Job(NamedTuple):
    """One frame, as 64-bit integers. A counter of tasks taken and a flag for each task follow."""

    frame: int  # address of the first byte
    pitch: int
    height: int
    width: int
    weights: int  # address
    maps: int  # address of the stages' outputs, one after another
    tasks: int  # address of the table of tasks
    task_count: int
    number: int  # of this job
    latest: int  # address of the number of the last job that was begun


class Task(NamedTuple):
    """One rectangle of one stage, in that stage's pixels, as 64-bit integers."""

    stage: int
    top: int
    bottom: int
    left: int
    right: int
    height: int  # of the stage's whole input
    width: int
    source: int  # offsets in floats from Job.maps
    target: int
    first_needed: int  # the tasks that must be done first
    last_needed: int
