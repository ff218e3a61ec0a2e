"""From records to cases: one for each picture, page, video, error and file passed over."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from srmgap.records import shapes
from srmgap.records.tally import Tally, VideoKey, video_of
from srmgap.sources.events import BROKEN, WHOLE
from srmgap.verdict.values import CLEAN, TAMPERED, Record, place_of

INCONCLUSIVE, UNFINISHED = "inconclusive", "unfinished"
NOT_JUDGED, PASSED_OVER = "not judged", "passed over"
_NO_END = "its records stop before its end"


@dataclass(frozen=True)
class Case:
    standing: str
    record: Record  # a video's is its most suspect frame, if it has one
    detail: str = ""  # why it is inconclusive, not judged or passed over, or how much was judged
    video: Tally | None = None
    is_unfinished: bool = False  # a tampered video may be so too

    @property
    def name(self) -> str:
        return place_of(self.record, with_frame=False)


class Cases:
    """Gives each case to `take` as soon as its last record has come."""

    def __init__(self, take: Callable[[Case], None]) -> None:
        self._take = take
        self._videos: defaultdict[VideoKey, Tally] = defaultdict(Tally)
        self._problems: dict[VideoKey, str] = {}
        self._open_file: Record | None = None  # the last page of a file that awaits its `end`
        self._most_frames: int | None = None
        self._failed: Case | None = None  # held, in case the end of its video comes next

    def add(self, record: Record) -> None:
        event = record.get("event")
        if failed := self._failed:
            self._failed = None
            if event != shapes.VIDEO_END or record["source"] != failed.record["source"]:
                self._take(failed)
        if self._open_file and record["source"] != self._open_file["source"]:
            self._leave_file()
        if "verdict" in record and "frame" in record:
            self._add_frame(record)
        elif "verdict" in record:
            self._open_file = record if "page" in record and record.get("file") else None
            self._take(Case(_standing(record), record, record["inconclusive"] or ""))
        elif "error" in record:
            self._add_error(record)
        elif event == shapes.ALARM_START:
            self._videos[video_of(record)].alarms[record.get("cause", TAMPERED)] += 1
        elif event == shapes.VIDEO_END:
            self._end_video(record)
        elif event == shapes.END:
            self._end_file(record["source"])
        elif event == shapes.PASSED_OVER:
            self._take(Case(PASSED_OVER, record, record["reason"]))
        elif event == shapes.HOLE:
            lost = f"records were lost at line {record.get('line')}, as after a power cut"
            self._take(Case(NOT_JUDGED, record, lost))
        elif event == shapes.OPTIONS:
            most = record["options"].get("max_frames")
            self._most_frames = most if isinstance(most, int) else None

    def finish(self) -> None:
        """Call it at the end of each file of records. What has not ended by then is unfinished."""
        if self._failed:
            self._take(self._failed)
        for key in list(self._videos):
            self._close(key, _NO_END)
        self._leave_file()
        self._most_frames = self._failed = None

    def _add_frame(self, record: Record) -> None:
        key = video_of(record)
        last = self._videos[key].last
        if last and record["frame"] <= last["frame"]:  # a killed run was started again
            self._close(key, _NO_END)
        self._videos[key].add_frame(record)

    def _add_error(self, record: Record) -> None:
        reason = record["error"].removeprefix(f"{record['source']}: ")
        begun = [key for key in self._tracks(record["source"]) if self._videos[key].last]
        self._problems |= dict.fromkeys(begun, reason)
        if not begun:
            self._failed = Case(NOT_JUDGED, record, reason)

    def _end_video(self, end: Record) -> None:
        key = video_of(end)
        video = self._videos[key]
        video.add_end(end)
        if video.most_suspect:
            kept = {name: end[name] for name in ("file", "version", "overlay") if name in end}
            video.most_suspect = video.most_suspect | kept
        problem = None
        if end["ending"] != WHOLE:
            problem = end.get("problem") or ("it broke" if end["ending"] == BROKEN else "stopped")
        elif video.verdicts.total() != end["frames"]:
            problem = "some of its records are missing"
        self._close(key, problem, end["seconds"])

    def _end_file(self, source: str | None) -> None:
        """The first release wrote no `video_end`, and ended a trial's videos like whole ones."""
        self._open_file = None
        tracks = self._tracks(source)
        is_trial = sum(self._videos[key].verdicts.total() for key in tracks) == self._most_frames
        for key in tracks:
            self._close(key, "stopped" if is_trial else None)

    def _leave_file(self) -> None:
        if last := self._open_file:
            record = {key: last[key] for key in last.keys() & {"source", "sha256", "file"}}
            detail = f"{_NO_END}; judged as far as page {last['page']}"
            self._take(Case(UNFINISHED, record, detail, is_unfinished=True))
        self._open_file = None

    def _tracks(self, source: str | None) -> list[VideoKey]:
        return [key for key in self._videos if key[0] == source]

    def _close(self, key: VideoKey, problem: str | None, seconds: float | None = None) -> None:
        video, problem = self._videos.pop(key), self._problems.pop(key, problem)
        record = video.most_suspect or {"source": key[0]} | ({"track": key[1]} if key[1] else {})
        standing = _standing(record) if video.most_suspect else UNFINISHED
        if video.alarms[TAMPERED]:  # all that is left of a killed run with --alarms-only
            standing = TAMPERED
        elif problem and standing != TAMPERED:
            standing = UNFINISHED
        elif standing == CLEAN and video.alarms:
            standing = INCONCLUSIVE
        seconds = video.last["time"] if seconds is None and video.last else seconds
        parts = [problem] if problem else []
        if video.verdicts:
            parts.append(f"{video.verdicts.total():,} frames judged, to {seconds or 0:.2f} s")
            parts[-1] += f": {video.counts()}"
        if video.alarms:
            parts.append("alarms: " + ", ".join(f"{n} {c}" for c, n in video.alarms.items()))
        self._take(Case(standing, record, "; ".join(parts), video, bool(problem)))


def _standing(record: Record) -> str:
    return TAMPERED if record["tampered"] else INCONCLUSIVE if record["inconclusive"] else CLEAN
