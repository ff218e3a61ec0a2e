"""Records on the terminal, and the summary that ends a run."""

from collections import Counter
from dataclasses import dataclass, field

from srmgap.commands.terminal import complain, say, say_json
from srmgap.verdict.values import Record, place_of

_MOST_NAMED = 10  # files that were passed over, for each reason


@dataclass
class _Video:
    name: str
    verdicts: Counter[str] = field(default_factory=Counter)
    alarms: int = 0
    blind: str | None = None


class Printer:
    """JSON has a record for every frame. Text has, for video, only what changes and a summary."""

    def __init__(self, as_json: bool, is_brief: bool) -> None:
        """A brief one leaves out the pictures that are not flagged."""
        self._as_json, self._is_brief = as_json, is_brief
        self.failures = 0
        self._passed: dict[str, list[str]] = {}
        self._passed_counts: Counter[str] = Counter()
        self._videos: dict[str, _Video] = {}  # by source

    def count(self, record: Record) -> None:
        self.failures += "error" in record
        if record.get("event") == "passed_over":
            self._passed_counts[record["reason"]] += 1
            if self._passed_counts[record["reason"]] <= _MOST_NAMED:
                self._passed.setdefault(record["reason"], []).append(record["source"])

    def add(self, record: Record) -> None:
        self.count(record)
        if self._as_json:
            if record.get("event") != "passed_over":  # the summary names those
                say_json(record)
        else:
            self._describe(record)
        if "error" in record:
            complain(record["error"])

    def finish(self, summary: str | None) -> None:
        self._end_videos(list(self._videos))
        for reason, names in self._passed.items():
            more = self._passed_counts[reason] - len(names)
            listed = ", ".join(names) + (f" and {more} more" if more else "")
            complain(f"passed over {listed}: {reason}")
        if summary:
            (complain if self._as_json else say)(summary)

    def _describe(self, record: Record) -> None:
        source, event = record["source"], record.get("event")
        if "sha256" in record:  # a file, so the one before it has ended
            name = place_of(record, with_frame=False)
            self._end_videos([s for s, video in self._videos.items() if video.name != name])
        if "error" in record:
            self._videos.pop(source, None)  # a video that breaks off gets no clean summary
        elif event == "status":
            say(
                "{source}: {state}, {fps:.1f} frames/s, {frames} judged, {dropped} dropped, "
                "{reconnects} reconnects".format(**record)
            )
        elif event in ("alarm_start", "alarm_end"):
            self._videos[source].alarms += event == "alarm_start"
            where = place_of(record | {"source": self._videos[source].name})
            say(f"{where}: alarm {'started' if event == 'alarm_start' else 'ended'}")
        elif "frame" in record:
            self._frame(record)
        elif "verdict" in record and (record["tampered"] or not self._is_brief):
            say(_line(record))

    def _frame(self, record: Record) -> None:
        name = place_of(record, with_frame=False)
        video = self._videos.setdefault(record["source"], _Video(name))
        video.verdicts[record["verdict"]] += 1
        if record["inconclusive"] != video.blind:
            say(f"{place_of(record)}: {record['verdict']}")
        video.blind = record["inconclusive"]

    def _end_videos(self, sources: list[str]) -> None:
        for video in map(self._videos.pop, sources):
            counts = ", ".join(f"{count} {verdict}" for verdict, count in video.verdicts.items())
            say(f"{video.name}: {video.alarms} alarms; frames: {counts}")


def _line(record: Record) -> str:
    line = f"{place_of(record)}: {record['verdict']}"
    if record["checks"]:
        line += " (score {score:.3f}, threshold {threshold:.3f})".format(**record)
    places = ["{} at {},{},{},{}".format(r["kind"], *r["box"]) for r in record["regions"]]
    more = [f"{len(places) - 3} more"] if len(places) > 3 else []
    return "; ".join([line, *places[:3], *more])
