"""From a detector's stream to the records that `srmgap predict` prints and saves."""

import dataclasses
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from srmgap.detector import Detector
from srmgap.errors import InputError
from srmgap.frames.lanes import ForEachVideo
from srmgap.sources.events import Status
from srmgap.verdict.alarm import Alarm
from srmgap.verdict.result import Result
from srmgap.verdict.values import Record


@dataclass(frozen=True)
class Saving:
    """Which overlays to write, and where."""

    folder: Path
    sources: Sequence[str]  # the folders among these are mirrored
    only_flagged: bool
    seconds_before: float


@dataclass
class Job:
    """All that turns sources into records. It can be sent to another process."""

    streaming: dict[str, Any] = field(default_factory=dict)  # arguments of `Detector.stream`
    saving: Saving | None = None

    def run(
        self,
        detector: Detector,
        sources: Any,
        emit: Callable[[Record], None],
        stop: threading.Event | None = None,
        show: Callable[[Result], None] | None = None,
    ) -> None:
        """Give `emit` each record as it comes about."""

        def on_error(source: str, error: InputError) -> None:
            emit({"source": source, "error": str(error)})

        def on_status(status: Status) -> None:
            emit({"event": "status", **dataclasses.asdict(status)})

        def on_pass(source: str, reason: str) -> None:
            emit({"event": "passed_over", "source": source, "reason": reason})

        alarms = ForEachVideo(lambda _: Alarm())
        with ExitStack() as stack:
            saver = None
            if self.saving:
                from srmgap.records.saving import Saver

                saver = stack.enter_context(closing(Saver(*dataclasses.astuple(self.saving))))
            results = detector.stream(
                sources, on_error=on_error, on_status=on_status, stop=stop, on_pass=on_pass,
                **self.streaming,
            )  # fmt: skip
            for result in stack.enter_context(closing(results)):
                record, event, is_alarmed = result.to_dict(), None, False
                if result.frame is not None:
                    alarm = alarms.of(result.origin)
                    event, is_alarmed = alarm.update(result), alarm.active
                if saver and (overlay := saver.add(result, is_alarmed)):
                    record["overlay"] = str(overlay)
                emit(record)
                if event:
                    emit(dataclasses.asdict(event))
                if show:
                    show(result)
