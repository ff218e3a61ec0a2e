"""The `srmgap` GStreamer element. `srmgap gstreamer` lets GStreamer find it.

Buffers pass through untouched. Verdicts, alarms and the end of the video are posted on the bus.
"""

import json
import threading
import time
from typing import Any, ClassVar, NamedTuple

import gi

from srmgap.checks.registry import optional_checks
from srmgap.commands import arguments
from srmgap.detector import Detector
from srmgap.errors import SrmgapError
from srmgap.feed import Feed
from srmgap.sources import connections, gstreamer
from srmgap.sources.events import STOPPED, WHOLE
from srmgap.verdict.alarm import AlarmEvent

gi.require_version("GstBase", "1.0")
Gst = gstreamer.bindings()[0]
from gi.repository import GLib, GObject, GstBase  # noqa: E402  (after its version is chosen)

_SWITCHES = {"auto": "auto", "true": True, "false": False}
# name: (what it is, and how its text becomes the detector's argument)
_TEXT_OPTIONS: dict[str, tuple[str, Any]] = {
    "model": ("An ONNX file from srmgap, or camera", arguments.model),
    "backend": ("What runs the network", str),
    "engine": ("An engine from srmgap export", str),
    "roi": ("Judge only this box: L,T,R,B", arguments.box),
    "ignore": (
        "Boxes (L,T,R,B) or masks to leave out, with ; between them",
        lambda text: [arguments.box_or_mask(part) for part in text.split(";")],
    ),
    **{
        check.name.replace("_", "-"): (
            f"Look for {check.looks_for}: auto, true or false",
            lambda text: _SWITCHES.get(text.lower(), text),
        )
        for check in optional_checks()
    },
}
_TICK_SECONDS = 0.25
_SETTABLE = GObject.ParamFlags.READWRITE


class _Taken(NamedTuple):
    picture: gstreamer.Picture
    number: int
    timestamp: int  # the buffer's, in nanoseconds
    is_damaged: bool


class Element(GstBase.BaseTransform):  # type: ignore[misc]
    """On a live pipeline a thread judges the newest frame. Otherwise every frame is judged."""

    __gtype_name__ = "GstSrmgap"
    __gstmetadata__ = (
        "Forgery detector",
        "Filter/Analyzer/Video",
        "Posts srmgap-verdict, -alarm and -end messages about the video that passes through",
        "srmgap",
    )
    __gsttemplates__ = tuple(
        Gst.PadTemplate.new(name, way, Gst.PadPresence.ALWAYS, Gst.Caps.from_string(gstreamer.CAPS))
        for name, way in (("sink", Gst.PadDirection.SINK), ("src", Gst.PadDirection.SRC))
    )
    __gproperties__: ClassVar[dict[str, Any]] = {
        **{name: (str, name, about, None, _SETTABLE) for name, (about, _) in _TEXT_OPTIONS.items()},
        "threads": (int, "threads", "The most threads to keep busy; 0: auto", 0, 999, 0, _SETTABLE),
        "threshold": (float, "threshold", "From 0 to 1; -1: the model's", -1, 1, -1, _SETTABLE),
    }

    def __init__(self) -> None:
        super().__init__()
        self.set_passthrough(True)
        self._properties: dict[str, Any] = {"threads": 0, "threshold": -1.0}
        self._changed = threading.Condition()
        self._worker: threading.Thread | None = None
        self._detector: Detector | None = None
        self._feed: Feed | None = None
        self._problem: str | None = None  # why the pipeline was stopped
        self._newest: _Taken | None = None
        self._dropped = 0

    def do_get_property(self, spec: Any) -> Any:
        return self._properties.get(spec.name)

    def do_set_property(self, spec: Any, value: Any) -> None:
        self._properties[spec.name] = value

    def do_start(self) -> bool:
        given = self._properties
        try:
            options = {
                name.replace("-", "_"): parse(given[name])
                for name, (_, parse) in _TEXT_OPTIONS.items()
                if given.get(name)
            }
            threshold = given["threshold"] if given["threshold"] >= 0 else None
            self._detector = Detector(
                threads=given["threads"] or None, threshold=threshold, **options
            )
        except (SrmgapError, ValueError) as error:
            self._fail(error)
            return False
        self._problem = None
        return True

    def do_stop(self) -> bool:
        self._end_video(STOPPED)
        if self._detector:
            self._detector.close()
        return True

    def do_sink_event(self, event: Any) -> bool:
        if event.type == Gst.EventType.EOS:  # so that the last verdict is posted before the end
            self._end_video(WHOLE)
        return bool(GstBase.BaseTransform.do_sink_event(self, event))

    def do_transform_ip(self, buffer: Any) -> Any:
        if not self._feed:
            self._begin_video()
        try:
            with buffer.map(Gst.MapFlags.READ) as mapped:  # extract_dup would copy it twice
                content = bytes(mapped.data)
            picture = gstreamer.picture_of(buffer, self.sinkpad.get_current_caps(), content)
        except (SrmgapError, Gst.MapError) as error:
            self._fail(error)
            return Gst.FlowReturn.ERROR
        taken = _Taken(
            picture, self._count, buffer.pts, buffer.has_flags(Gst.BufferFlags.CORRUPTED)
        )
        self._count += 1
        if self._worker:
            with self._changed:
                self._dropped += self._newest is not None
                self._newest = taken
                self._changed.notify()
        else:
            self._judge(taken)
        return Gst.FlowReturn.ERROR if self._problem else Gst.FlowReturn.OK

    def _begin_video(self) -> None:
        assert self._detector
        query = Gst.Query.new_latency()
        is_live = self.sinkpad.peer_query(query) and query.parse_latency()[0]
        self._feed, self._newest = self._detector.feed(self.get_name(), is_live), None
        self._count, self._dropped, self._is_ending = 0, 0, False
        if is_live:
            self._worker = threading.Thread(target=self._judge_newest, name="srmgap-element")
            self._worker.start()

    def _judge_newest(self) -> None:
        assert self._feed
        heard = time.monotonic()
        while not self._problem:
            with self._changed:
                self._changed.wait_for(lambda: self._newest or self._is_ending, _TICK_SECONDS)
                taken, self._newest, is_ending = self._newest, None, self._is_ending
            if taken:
                self._judge(taken)
            elif is_ending:
                return
            if taken or self.get_state(0).state != Gst.State.PLAYING:  # a pause is no loss
                heard = time.monotonic()
            elif time.monotonic() - heard > connections.STALL_SECONDS:
                self._post_alarm(self._feed.missing("no frame has come"))

    def _end_video(self, ending: str) -> None:
        if self._worker:
            with self._changed:
                self._is_ending = True
                self._changed.notify()
            self._worker.join()
            self._worker = None
        if self._feed:
            end, self._feed = self._feed.end(ending, self._problem), None
            self._post(
                "srmgap-end", ending=end.ending, frames=end.frames, seconds=float(end.seconds),
                record=json.dumps(end.to_dict()),
            )  # fmt: skip

    def _judge(self, taken: _Taken) -> None:
        assert self._feed
        seconds = None if taken.timestamp == Gst.CLOCK_TIME_NONE else taken.timestamp / Gst.SECOND
        try:
            result = self._feed.predict(
                *taken.picture, frame=taken.number, time=seconds, damaged=taken.is_damaged
            )
        except Exception as error:  # the pipeline must stop, or it would pass for judged
            self._fail(error)
            return
        self._post(
            "srmgap-verdict", frame=result.frame, time=result.time, score=result.score,
            verdict=result.verdict, tampered=result.tampered,
            inconclusive=result.inconclusive is not None, dropped=self._dropped,
            record=json.dumps(result.to_dict() | {"dropped": self._dropped}),
        )  # fmt: skip
        for event in result.alarms:
            self._post_alarm(event)

    def _post_alarm(self, event: AlarmEvent | None) -> None:
        if event:
            self._post(
                "srmgap-alarm", frame=event.frame, time=event.time, score=event.score,
                event=event.event, cause=event.cause, record=json.dumps(event.to_dict()),
            )  # fmt: skip

    def _post(self, name: str, **fields: Any) -> None:
        structure = Gst.Structure.new_empty(name)
        for key, value in fields.items():
            structure.set_value(key, value)
        self.post_message(Gst.Message.new_element(self, structure))

    def _fail(self, error: Exception) -> None:
        self._problem = str(error) or type(error).__name__
        problem = GLib.Error.new_literal(
            Gst.StreamError.quark(), str(error), Gst.StreamError.FAILED
        )
        self.post_message(Gst.Message.new_error(self, problem, type(error).__name__))


GObject.type_register(Element)
