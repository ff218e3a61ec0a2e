"""What each kind of record must hold. Other keys, and other events, are let through."""

import time
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

import srmgap
from srmgap.verdict.values import Record

OPTIONS, END, STOPPED = "options", "end", "stopped"
ALARM_START, ALARM_END, VIDEO_END = "alarm_start", "alarm_end", "video_end"
PASSED_OVER, STATUS = "passed_over", "status"
AGAIN, SUPERSEDED = "judged_again", "superseded"
HOLE = "hole"  # never in a file: the reader gives it where records were lost

_Count = Annotated[int, Meta(ge=0, lt=2**31)]
_Score = Annotated[float, Meta(ge=0, le=1)]
_UnixTime = Annotated[float, Meta(ge=0, lt=1e11)]
_Box = tuple[_Count, _Count, _Count, _Count]


class _File(Struct):
    path: str
    size: int | None
    modified: int | None


class _Region(Struct):
    box: _Box
    kind: str
    score: float = 0
    twin: _Box = (0, 0, 0, 0)


class _Any(Struct, kw_only=True):
    """A key has its type on whatever record it is found."""

    source: str | None
    event: str = ""
    error: str = ""
    sha256: str | None = None
    track: int | None = None
    file: _File | None = None
    overlay: str = ""
    version: str = ""
    captured: _UnixTime | None = None
    wall_time: _UnixTime | None = None
    model: str | None = None
    problem: str | None = None
    score: _Score = 0
    regions: list[_Region] = []
    set_aside: list[_Region] = []
    reasons: dict[str, str] = {}
    notes: dict[str, list[str]] = {}
    most_suspect: "_Frame | None" = None


class _Verdict(_Any, kw_only=True):
    verdict: str
    tampered: bool
    inconclusive: str | None
    score: _Score
    threshold: _Score
    scores: dict[str, float]
    regions: list[_Region]
    near_miss: _Region | None = None


class _Frame(_Verdict, kw_only=True):
    frame: _Count
    time: float


class _Alarm(_Any, kw_only=True):
    frame: _Count | None
    time: float | None
    cause: str = ""
    checks: list[str] = []


class _VideoEnd(_Any, kw_only=True):
    ending: str
    frames: _Count
    seconds: float
    verdicts: dict[str, _Count] = {}


class _Options(_Any, kw_only=True):
    options: dict[str, Any]


class _PassedOver(_Any, kw_only=True):
    reason: str


class _Again(_Any, kw_only=True):
    has_changed: bool


class _Superseded(_Any, kw_only=True):
    record: _Verdict


_BY_EVENT: dict[str, type[_Any]] = {
    OPTIONS: _Options,
    PASSED_OVER: _PassedOver,
    ALARM_START: _Alarm,
    ALARM_END: _Alarm,
    VIDEO_END: _VideoEnd,
    AGAIN: _Again,
    SUPERSEDED: _Superseded,
}


def checked(record: Any) -> Record:
    """Raises a ValueError that names what is wrong."""
    if not isinstance(record, dict):
        raise ValueError("it is no JSON object")
    shape: type[_Any] = _Any
    if "verdict" in record:
        shape = _Frame if "frame" in record else _Verdict
    if "event" in record:
        if shape is not _Any:
            raise ValueError("it is both an event and a verdict")
        shape = _BY_EVENT.get(str(record["event"]), _Any)
    elif shape is _Any and "error" not in record:
        raise ValueError("it is no verdict, error or event")
    try:
        msgspec.convert(record, shape)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
    return record


def dated(record: Record) -> Record:
    """With when it was judged, and by which version, if it tells of a verdict."""
    if "verdict" not in record and record.get("event") not in (VIDEO_END, ALARM_START):
        return record
    return record | {
        "captured": record.get("captured") or time.time(),
        "version": srmgap.__version__,
    }


def shown(options: dict[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in options.items()) or "the defaults"


def verdicts_in(record: Record) -> int:
    """How many this record stands for. With `--alarms-only`, a video's end has all of its own."""
    is_sum = record.get("event") == VIDEO_END and record.get("most_suspect")
    return int(record["frames"] if is_sum else "verdict" in record)
