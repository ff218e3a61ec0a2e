"""What a backend is."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from srmgap.errors import InputError
from srmgap.frames.arrays import Floats, Pixels
from srmgap.frames.formats import DEFAULT_COLOUR
from srmgap.frames.frame import Frame
from srmgap.routines.scoring import FP32_TOLERANCE


class SpareThreads(threading.Semaphore):
    """A semaphore that tells a backend when a thread is taken or given back."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        # A weak reference to a method, so that this keeps no backend alive.
        self.on_change: Callable[[], Callable[[], None] | None] = lambda: None

    @property
    def free(self) -> int:
        return self._value

    def acquire(self, blocking: bool = True, timeout: float | None = None) -> bool:
        is_held = super().acquire(blocking, timeout)
        self._tell()
        return is_held

    __enter__ = acquire

    def release(self, n: int = 1) -> None:
        super().release(n)
        self._tell()

    def _tell(self) -> None:
        if listener := self.on_change():
            listener()


@dataclass
class Options:
    """What a backend is opened with, besides the model."""

    threads: int
    engine: Path | None = None
    # Work beside the caller's holds one of these, and a backend's helpers use only those that are
    # free. That makes `threads` a cap.
    spare_threads: SpareThreads = field(init=False)
    # The threads that are in a picture's slower checks, whose processors a backend leaves to them.
    checking: set[int] = field(init=False)

    def __post_init__(self) -> None:
        self.spare_threads = SpareThreads(self.threads - 1)
        self.checking = set()

    @property
    def idle_threads(self) -> int:
        """How many helpers a backend may keep busy just now."""
        return min(self.spare_threads.free, self.threads - 1 - len(self.checking))


class Backend(ABC):
    """Frames in, cell logits out. The network check calls it from one thread at a time."""

    name: ClassVar[str]
    # What `run` takes, and for YUV, in which colours. Any other frame is converted on the host.
    formats: tuple[str, ...] = ("bgr",)
    colours: tuple[str, ...] = (DEFAULT_COLOUR,)
    survives_fork = True  # whether a forked child can open it again
    # The tiler splits a frame beyond these.
    max_height = max_width = 4352
    max_pixels = 3840 * 2304
    max_batch = 1
    tolerance = FP32_TOLERANCE  # on the probe, relative to its largest logit
    profiling = False  # whether to time phases, which costs a GPU some microseconds

    @property
    def reads_luma(self) -> bool:
        """Whether its network has one input channel."""
        return "gray" in self.formats

    def readable(self, frame: Frame) -> Frame:
        """The frame, converted if that serves this backend. It keeps its colour for the checks."""
        return frame.opaque() if self.reads_luma else frame.converted(self.formats, self.colours)

    def input_of(self, frame: Frame) -> Frame:
        """What `run` and `stage` are given for a readable frame."""
        return frame.as_gray() if self.reads_luma and frame.format not in self.formats else frame

    @abstractmethod
    def run(self, frames: Sequence[Frame]) -> Floats:
        """N frames of one size and format to a new array of N x rows x columns logits."""

    @abstractmethod
    def close(self) -> None: ...

    def take_phases(self) -> dict[str, float]:
        """Milliseconds of upload, compute and download since the last call, if `profiling`."""
        return {}

    def lend(self, shape: tuple[int, ...]) -> Pixels:
        """The memory that this backend reads fastest."""
        return np.empty(shape, np.uint8)

    def stage(self, frame: Frame) -> Frame | None:
        """A copy near the processor, made while another thread is in `run`."""
        return None

    def adopt(self, array: Any) -> Any:
        """An object with `__cuda_array_interface__`, as an array that a Frame can hold."""
        raise InputError(f"the {self.name} backend cannot read a CUDA array; copy it to the host")
