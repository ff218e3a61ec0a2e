"""What a source is opened with, and what it yields."""

from dataclasses import asdict, dataclass
from typing import Any

from srmgap.errors import InputError
from srmgap.frames.formats import DEFAULT_COLOUR
from srmgap.frames.frame import Frame

WAIT_SECONDS = 60.0  # for a live source's first frame: a camera may boot after the service
WHOLE, STOPPED, BROKEN = "whole", "stopped", "broken"  # how a video can end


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

    @property
    def reason(self) -> str:
        return str(self.error).removeprefix(f"{self.source}: ")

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
class Ended:
    """No more frames will come from this file, pipe or camera, on any of its tracks."""

    source: str
    ending: str
    problem: str | None = None


@dataclass(frozen=True)
class VideoEnd:
    """The last word on one video, and how much of it was judged.

    Attributes:
        ending: "whole"; "stopped", by the caller or by `max_frames`; or "broken".
        problem: Why it is broken.
        frames: How many frames were judged.
        seconds: The time of the last of them.
    """

    source: str | None
    track: int | None
    sha256: str | None
    ending: str
    problem: str | None
    frames: int
    seconds: float

    @property
    def video(self) -> tuple[str | None, int | None]:
        return self.source, self.track

    @property
    def is_whole(self) -> bool:
        return self.ending == WHOLE

    def to_dict(self) -> dict[str, Any]:
        absent = [key for key in ("track", "sha256") if getattr(self, key) is None]
        return {"event": "video_end"} | {k: v for k, v in asdict(self).items() if k not in absent}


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


Event = Frame | Failure | PassedOver | Link | Ended
