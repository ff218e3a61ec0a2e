"""From a detector's events to the records that `srmgap predict` prints and saves."""

import dataclasses
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from srmgap.detector import Detector
from srmgap.records.shapes import PASSED_OVER, STATUS, VIDEO_END
from srmgap.records.tally import Tally, VideoKey, video_of
from srmgap.sources.events import Failure, PassedOver, Status
from srmgap.streaming import Outcome
from srmgap.verdict.values import Record

Emit = Callable[[Record], None]
Watcher = Callable[[Outcome], None]
Judge = Callable[["Job", Iterable[Any], Emit], None]  # runs a job on sources, here or elsewhere


@dataclass(frozen=True)
class Saving:
    """Which overlays to write, and where."""

    folder: Path
    sources: Sequence[str]  # the folders among these are mirrored
    only_flagged: bool
    seconds_before: float


@dataclass(frozen=True)
class Job:
    """All that turns sources into records. It can be sent to another process."""

    streaming: dict[str, Any] = field(default_factory=dict)  # arguments of `Detector.events`
    saving: Saving | None = None
    alarms_only: bool = False

    def run(
        self,
        detector: Detector,
        sources: Any,
        emit: Emit,
        stop: threading.Event | None = None,
        watchers: Sequence[Watcher] = (),
    ) -> None:
        """Give `emit` each record as it comes about, and then the watchers its event."""
        emit = _without_frames(emit) if self.alarms_only else emit
        with ExitStack() as stack:
            saver = None
            if self.saving:
                from srmgap.records.saving import Saver

                saver = stack.enter_context(closing(Saver(*dataclasses.astuple(self.saving))))
            events = detector.events(sources, stop=stop, **self.streaming)
            for event in stack.enter_context(closing(events)):
                emit(_record_of(event) | (saver.add(event) if saver else {}))
                for watch in watchers:
                    watch(event)


def _record_of(event: Outcome) -> Record:
    match event:
        case Failure():
            return {"source": event.source, "error": str(event.error)}
        case PassedOver():
            return {"event": PASSED_OVER, **dataclasses.asdict(event)}
        case Status():
            return {"event": STATUS, **dataclasses.asdict(event)}
        case _:
            return event.to_dict()


def _without_frames(emit: Emit) -> Emit:
    """A video's end then sums its frames up, so that a report can still be made."""
    tallies: defaultdict[VideoKey, Tally] = defaultdict(Tally)

    def filtered(record: Record) -> None:
        if "verdict" in record and "frame" in record:
            tallies[video_of(record)].add_frame(record)
        elif record.get("event") == VIDEO_END:
            emit(record | tallies.pop(video_of(record), Tally()).to_dict())
        elif record.get("event") != STATUS:
            emit(record)

    return filtered
