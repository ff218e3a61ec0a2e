"""What a source is opened with, and what it yields."""

from dataclasses import dataclass

from srmgap.errors import InputError
from srmgap.frames.formats import DEFAULT_COLOUR
from srmgap.frames.frame import Frame

WAIT_SECONDS = 60.0  # for a live source's first frame: a camera may boot after the service


@dataclass(frozen=True)
class SourceOptions:
    """As `Detector.stream` explains them."""

    every: int = 1
    max_frames: int | None = None
    format: str | None = None
    width: int | None = None
    colour: str = DEFAULT_COLOUR
    size: tuple[int, int] | None = None
    fps: float | None = None
    wait: float = WAIT_SECONDS


@dataclass(frozen=True)
class Failure:
    """A source that was not judged, or not to its end."""

    source: str
    error: InputError

    @classmethod
    def of(cls, source: str, cause: Exception) -> "Failure":
        reason = getattr(cause, "strerror", None) or cause
        reason = "not enough memory" if isinstance(cause, MemoryError) else reason
        return cls(source, InputError(f"{source}: {reason}"))


@dataclass(frozen=True)
class PassedOver:
    """Something in a folder that is no picture, PDF or video, or is not to be judged."""

    source: str
    reason: str


@dataclass(frozen=True)
class Link:
    """A live source's state, given at least twice a second whether or not frames come."""

    source: str | None
    problem: str | None
    dropped: int
    reconnects: int


@dataclass(frozen=True)
class Status:
    """How one video or live source is doing."""

    source: str | None
    state: str  # "running" or "reconnecting"
    problem: str | None
    fps: float  # frames judged a second, since the last status
    frames: int
    dropped: int
    reconnects: int


Event = Frame | Failure | PassedOver | Link
