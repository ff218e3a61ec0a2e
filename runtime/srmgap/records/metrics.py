"""`--metrics`: each camera's figures, for Prometheus to fetch."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from srmgap.errors import SrmgapError, require
from srmgap.records.job import Watcher
from srmgap.sources.events import Failure, Status, VideoEnd
from srmgap.streaming import Outcome
from srmgap.system.text import printable
from srmgap.verdict.alarm import CAUSES, START, AlarmEvent
from srmgap.verdict.result import Result

_VERDICTS = "clean", "tampered", "inconclusive"
# Each name follows `srmgap_`. One that ends in `_total` is a counter, and the rest are gauges.
_MEANINGS = {
    "up": "1 while the source gives frames",
    "frames_total": "Frames judged",
    "dropped_frames_total": "Frames that came and were not judged",
    "reconnections_total": "Times that the source came back",
    "frame_age_seconds": "From the last frame's arrival to its verdict",
    "last_frame_timestamp_seconds": "Unix time at which the last judged frame arrived",
    "score": "The last frame's score",
    "threshold": "The score above which a frame is tampered",
    "alarms_total": "Alarms started",
    "alarm_active": "1 while an alarm is on",
}
_Sample = tuple[str, dict[str, str], float]


@dataclass
class _Camera:
    is_down: bool = False
    frames: Counter[str] = field(default_factory=Counter)
    dropped: int = 0
    reconnects: int = 0
    alarms: Counter[str] = field(default_factory=Counter)
    active: set[str] = field(default_factory=set)
    last: list[_Sample] = field(default_factory=list)  # of the last frame

    def samples(self) -> Iterator[_Sample]:
        yield "up", {}, bool(self.last) and not self.is_down
        yield from (("frames_total", {"verdict": v}, self.frames[v]) for v in _VERDICTS)
        yield "dropped_frames_total", {}, self.dropped
        yield "reconnections_total", {}, self.reconnects
        yield from self.last
        yield from (("alarms_total", {"cause": cause}, self.alarms[cause]) for cause in CAUSES)
        yield from (("alarm_active", {"cause": cause}, cause in self.active) for cause in CAUSES)


class Metrics:
    """A Prometheus collector. A file's series end with it, so an archive leaves none behind."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._cameras: dict[str | None, _Camera] = {}

    def watch(self, event: Outcome) -> None:
        with self._lock:
            match event:
                case Result() if event.frame is not None:
                    _note_frame(self._camera(event.source), event)
                case Status():
                    camera = self._camera(event.source)
                    camera.is_down = bool(event.problem)
                    camera.dropped = max(camera.dropped, event.dropped)
                    camera.reconnects = event.reconnects
                case AlarmEvent() if event.event == START:
                    self._camera(event.source).alarms[event.cause] += 1
                    self._camera(event.source).active.add(event.cause)
                case AlarmEvent():
                    self._camera(event.source).active.discard(event.cause)
                case VideoEnd() if event.sha256:
                    self._cameras.pop(event.source, None)
                case VideoEnd() | Failure() if event.source in self._cameras:
                    self._cameras[event.source].is_down = True

    def collect(self) -> list[Any]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        families = {
            name: (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(
                f"srmgap_{name}", meaning
            )
            for name, meaning in _MEANINGS.items()
        }
        with self._lock:
            for source, camera in self._cameras.items():
                for name, labels, value in camera.samples():
                    named = {"source": printable(str(source))} | labels
                    families[name].add_sample(f"srmgap_{name}", named, float(value))
        return list(families.values())

    def _camera(self, source: str | None) -> _Camera:
        return self._cameras.get(source) or self._cameras.setdefault(source, _Camera())


def _note_frame(camera: _Camera, result: Result) -> None:
    verdict = "tampered" if result.tampered else "inconclusive" if result.inconclusive else "clean"
    camera.frames[verdict] += 1
    camera.dropped = max(camera.dropped, result.dropped)
    camera.last = [
        ("frame_age_seconds", {}, result.age),
        ("last_frame_timestamp_seconds", {}, result.captured or 0),
        ("threshold", {}, result.threshold),
        *(("score", {"check": check}, score) for check, score in result.scores.items()),
    ]


@contextmanager
def served(host: str, port: int) -> Iterator[Watcher]:
    prometheus = require("prometheus_client", "--metrics", "metrics")
    metrics, registry = Metrics(), prometheus.CollectorRegistry()
    registry.register(metrics)
    prometheus.ProcessCollector(registry=registry)
    try:
        server, _ = prometheus.start_http_server(port, host, registry)
    except (OSError, UnicodeError) as error:
        problem = getattr(error, "strerror", error)
        raise SrmgapError(f"cannot serve metrics on {host}, port {port}: {problem}") from error
    with server:
        try:
            yield metrics.watch
        finally:
            server.shutdown()
