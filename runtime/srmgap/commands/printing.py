"""Records on the terminal, and the summary that ends a run."""

from collections import Counter, defaultdict

from srmgap.commands.terminal import complain, say, say_json
from srmgap.records import shapes
from srmgap.records.tally import Tally, VideoKey, video_of
from srmgap.report import words
from srmgap.sources.events import BROKEN, WHOLE
from srmgap.verdict.values import CLEAN, Record, place_of

_MOST_NAMED = 10  # files that were passed over, for each reason


class Printer:
    """JSON has a record for every frame. Text has, for video, only what changes and a summary."""

    def __init__(self, as_json: bool, is_brief: bool, alarms_only: bool) -> None:
        """Brief text has only the pictures that are flagged. `alarms_only` drops the clean ones."""
        self._as_json, self._is_brief, self._alarms_only = as_json, is_brief, alarms_only
        self.failures = 0
        self._passed: dict[str, list[str]] = {}
        self._passed_counts: Counter[str] = Counter()
        self._videos: defaultdict[VideoKey, Tally] = defaultdict(Tally)

    def add(self, record: Record) -> None:
        if record.get("event") == shapes.PASSED_OVER:  # the summary names those
            self._passed_counts[record["reason"]] += 1
            if self._passed_counts[record["reason"]] <= _MOST_NAMED:
                self._passed.setdefault(record["reason"], []).append(record["source"])
        elif not (self._alarms_only and record.get("verdict") == CLEAN):
            (say_json if self._as_json else self._describe)(record)
        if "error" in record:
            self.failures += 1
            complain(record["error"])

    def finish(self, summary: str | None) -> None:
        for reason, names in self._passed.items():
            more = self._passed_counts[reason] - len(names)
            listed = ", ".join(names) + (f" and {more} more" if more else "")
            complain(f"passed over {listed}: {reason}")
        if summary:
            (complain if self._as_json else say)(summary)

    def _describe(self, record: Record) -> None:
        event = record.get("event")
        if event == shapes.STATUS:
            say(
                "{source}: {state}, {fps:.1f} frames/s, {frames} judged, {dropped} dropped, "
                "{reconnects} reconnects".format(**record)
            )
        elif event in (shapes.ALARM_START, shapes.ALARM_END):
            self._alarm(record)
        elif event == shapes.VIDEO_END:
            self._video_end(record)
        elif "frame" in record:
            self._frame(record)
        elif "verdict" in record and (record["tampered"] or not self._is_brief):
            say(_line(record))

    def _alarm(self, record: Record) -> None:
        is_start = record["event"] == shapes.ALARM_START
        self._videos[video_of(record)].alarms[record["cause"]] += is_start
        where = place_of(record, with_frame=record["time"] is not None)
        line = f"{where}: alarm {'started' if is_start else 'ended'} ({record['cause']})"
        clip = [f"clip {record['clip']}"] if "clip" in record else []
        say("; ".join([line, words.moment(record["wall_time"]), *words.of_alarm(record), *clip]))

    def _frame(self, record: Record) -> None:
        video = self._videos[video_of(record)]
        if record["inconclusive"] != (video.last and video.last["inconclusive"]):
            say(f"{place_of(record)}: {record['verdict']}")
        video.add_frame(record)

    def _video_end(self, record: Record) -> None:
        video, name = self._videos.pop(video_of(record), Tally()), place_of(record)
        video.add_end(record)
        if record["ending"] == BROKEN:  # which gets no summary that could be read as clean
            judged = f"{record['frames']} frames judged, to {record['seconds']:.2f} s"
            say(f"{name}: unfinished: {record['problem']}; {judged}")
            return
        parts = [f"{name}: {video.alarms.total()} alarms", f"frames: {video.counts() or 'none'}"]
        if aside := (video.last or video.most_suspect or {}).get("set_aside"):
            parts.append(f"set aside: {', '.join(words.few(words.boxes(aside)))}")
        if record["ending"] != WHOLE:
            parts.append(f"stopped at {record['seconds']:.2f} s")
        say("; ".join(parts))


def _line(record: Record) -> str:
    line = f"{place_of(record)}: {record['verdict']}"
    if record["checks"]:
        line += " (score {score:.3f}, threshold {threshold:.3f})".format(**record)
    reasons, places = words.reasons(record), words.few(words.boxes(record["regions"]))
    aside = [f"set aside: {place}" for place in words.boxes(record.get("set_aside", []))]
    return "; ".join([line, *reasons, *places, *aside, *words.notes(record)])
