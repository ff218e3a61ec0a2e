"""Turning verdicts on frames into events that are worth acting on."""

import time as clock
from collections import deque
from dataclasses import dataclass, field, replace

from srmgap.checks.quality import BLANK, FROZEN, SATURATED
from srmgap.errors import UsageError
from srmgap.routines.debounce import CLEAR, HITS, WINDOW, Debounce, debounce, is_sound
from srmgap.verdict.result import Result
from srmgap.verdict.values import TAMPERED, Record

LOST = "lost"
CAUSES = (TAMPERED, FROZEN, BLANK, LOST)
START, END = "alarm_start", "alarm_end"
BLANK_SECONDS = 2.0  # longer than a camera takes to adapt when a light is switched
LOST_SECONDS = 5.0  # longer than a sound camera takes to reconnect
RECOVERY_SECONDS = 1.0  # of a picture that can be judged, which ends a frozen or blank alarm


@dataclass(frozen=True)
class AlarmEvent:
    """The start or end of an alarm, with the frame that decided it.

    Attributes:
        event: "alarm_start" or "alarm_end".
        frame, time: Of that frame, or for a lost feed of its last one, if it gave any.
        cause: "tampered", "frozen", "blank" or "lost". Each starts and ends on its own.
        wall_time: Unix time.
        checks, regions, reasons: What fired, at the start of a "tampered" alarm, as in the record.
        model: The SHA-256 of the model file.
        problem: Why a lost feed is down.
    """

    event: str
    source: str | None
    frame: int | None
    time: float | None
    score: float
    cause: str = TAMPERED
    track: int | None = None
    wall_time: float = field(default_factory=clock.time)
    checks: tuple[str, ...] = ()
    regions: tuple[Record, ...] = field(default=(), hash=False)
    reasons: dict[str, str] = field(default_factory=dict, hash=False)
    model: str | None = None
    problem: str | None = None

    @property
    def video(self) -> tuple[str | None, int | None]:
        return self.source, self.track

    def to_dict(self) -> Record:
        """A record, ready for JSON."""
        record = vars(self) | {"checks": list(self.checks), "regions": list(self.regions)}
        absent = [key for key in ("track", "reasons", "problem") if not record[key]]
        return {key: value for key, value in record.items() if key not in absent}


class VideoClock:
    """Seconds since a video's first frame. It stands still when the frames' times jump back."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._last: float | None = None

    def advance(self, time: float | None) -> float:
        """Take the next frame's time. If it has none, this machine's clock stands in."""
        now = clock.monotonic() if time is None else time
        self.seconds += 0.0 if self._last is None else max(now - self._last, 0.0)
        self._last = now
        return self.seconds


class Alarm:
    """Debounces the verdicts on one source's frames, so that a stray hit wakes nobody.

    Args:
        hits: The alarm for tampering starts when this many of the last `window` frames are hits.
        window: How many frames are remembered.
        clear: It ends after this many clean frames in a row. An inconclusive one is not clean.
    """

    def __init__(self, hits: int = HITS, window: int = WINDOW, clear: int = CLEAR) -> None:
        self._debounce = Debounce(hits, window, clear)
        if not is_sound(self._debounce):
            raise UsageError("an alarm needs 1 <= hits <= window, and clear >= 1")
        self.causes: tuple[str, ...] = ()  # of the alarms that are on
        self._recent = bytearray(window)
        self._clock = VideoClock()
        self._blind: str | None = None  # "frozen" or "blank", as the last sound frame was
        self._blind_since = 0.0
        self._missing_since: float | None = None
        self._unsaid: deque[AlarmEvent] = deque()

    @property
    def active(self) -> bool:
        return bool(self.causes)

    def update(self, result: Result) -> AlarmEvent | None:
        """Take the next frame's result. Gives an event if an alarm started or ended.

        If one frame decides two alarms, the second event comes with the next frame.
        """
        self._unsaid += self.events(result)
        return self._unsaid.popleft() if self._unsaid else None

    def events(self, result: Result) -> list[AlarmEvent]:
        """Like `update`, but gives every event at once."""
        self._missing_since = None
        wanted = [TAMPERED] * self._is_tampered(result) + self._blind_causes(result)
        ended = [cause for cause in self.causes if cause not in wanted]
        started = [cause for cause in wanted if cause not in self.causes]
        self.causes = tuple(wanted)
        return [_event(END, c, result) for c in ended] + [_event(START, c, result) for c in started]

    def becomes_lost(self) -> bool:
        """Say that the source is down. True once, when it has been for long enough."""
        now = clock.monotonic()
        self._missing_since = now if self._missing_since is None else self._missing_since
        if LOST in self.causes or now - self._missing_since < LOST_SECONDS:
            return False
        self.causes += (LOST,)
        return True

    def _is_tampered(self, result: Result) -> bool:
        is_clean = not (result.tampered or result.inconclusive)
        return debounce(self._debounce, self._recent, bool(result.tampered), is_clean)

    def _blind_causes(self, result: Result) -> list[str]:
        seconds = self._clock.advance(result.time)
        on = [cause for cause in self.causes if cause in (FROZEN, BLANK)]
        if result.origin.flaw:  # a damaged frame tells nothing either way
            return on
        is_blank = result.blindness in (BLANK, SATURATED)
        blind = BLANK if is_blank else FROZEN if result.is_frozen else None
        if blind != self._blind:
            self._blind, self._blind_since = blind, seconds
        lasted = seconds - self._blind_since
        if blind is None:
            return [] if lasted >= RECOVERY_SECONDS else on
        # A picture is called frozen only when it has been so for long enough.
        is_due = blind == FROZEN or lasted >= BLANK_SECONDS
        return [*on, blind] if is_due and blind not in on else on


def _event(name: str, cause: str, result: Result) -> AlarmEvent:
    event = AlarmEvent(
        name, result.source, result.frame, result.time, result.score, cause, result.origin.track,
        model=result.model,
    )  # fmt: skip
    if (name, cause) != (START, TAMPERED):
        return event
    regions = tuple(region.to_dict() for region in result.regions)
    return replace(event, checks=result.fired, regions=regions, reasons=result.reasons)
