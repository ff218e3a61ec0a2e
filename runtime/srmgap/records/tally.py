"""A video's records, summed up."""

from collections import Counter
from dataclasses import dataclass, field

from srmgap.verdict.values import Record

VideoKey = tuple[str | None, int | None]


def video_of(record: Record) -> VideoKey:
    return record["source"], record.get("track")


def suspicion(record: Record) -> tuple[bool, bool, float]:
    """Orders verdicts. A frame that could not be judged outranks every clean one."""
    return record["tampered"], record["inconclusive"] is not None, record["score"]


@dataclass
class Tally:
    verdicts: Counter[str] = field(default_factory=Counter)
    most_suspect: Record | None = None
    last: Record | None = None
    alarms: Counter[str] = field(default_factory=Counter)  # by cause

    def add_frame(self, record: Record) -> None:
        self.verdicts[record["verdict"]] += 1
        self.last = record
        if not self.most_suspect or suspicion(record) > suspicion(self.most_suspect):
            self.most_suspect = record

    def to_dict(self) -> Record:
        """What a `video_end` carries where the frames' own records are left out."""
        return {"verdicts": dict(self.verdicts), "most_suspect": self.most_suspect}

    def add_end(self, record: Record) -> None:
        if record.get("most_suspect"):
            self.verdicts = Counter(record.get("verdicts"))
            self.most_suspect = record["most_suspect"]

    def counts(self) -> str:
        return ", ".join(f"{count} {verdict}" for verdict, count in self.verdicts.items())
