"""State that lasts as long as one video does."""

from collections.abc import Callable
from typing import Generic, TypeVar

from srmgap.frames.frame import Origin

State = TypeVar("State")


class ForEachVideo(Generic[State]):
    """Holds one state for each lane, and makes it anew when another video begins there."""

    def __init__(self, make: Callable[[Origin], State]) -> None:
        self._make = make
        self._lanes: dict[str | None, tuple[Origin, State]] = {}

    def of(self, origin: Origin) -> State:
        """Call it for each frame, in order."""
        last = self._lanes.get(origin.lane)
        state = last[1] if last and origin.follows(last[0]) else self._make(origin)
        self._lanes[origin.lane] = origin, state
        return state
