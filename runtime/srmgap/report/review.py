"""A page for a reviewer, from records: the most suspect first, and all that was not judged."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np

from srmgap.checks.regions import Region
from srmgap.checks.registry import check_named
from srmgap.frames.arrays import Pixels
from srmgap.verdict import page
from srmgap.verdict.overlay import Marks, draw
from srmgap.verdict.values import CLEAN, TAMPERED, Record, place_of

# A record's own pixels and its saved overlay. Either is None if it cannot be had.
PicturesOf = Callable[[Record], tuple[Pixels | None, Pixels | None]]
MOST_SHOWN, MOST_NEAR_MISSES, MOST_LISTED = 100, 12, 1000


class Review:
    """Takes any number of records, and keeps only those that the page will show."""

    def __init__(self) -> None:
        self._totals: Counter[str] = Counter()
        self._models: set[str] = set()
        self._order = count()
        self._ranked: dict[str, list[tuple[float, int, Record]]] = {TAMPERED: [], CLEAN: []}
        self._lists: dict[str, list[str]] = {
            "inconclusive": [],
            "not judged": [],
            "passed over": [],
        }
        self._videos: dict[str, tuple[Record, Counter[str]]] = {}  # its most suspect frame

    def add(self, record: Record) -> None:
        if "error" in record:
            self._list("not judged", record["error"])
            if record["source"] in self._videos:
                self._videos[record["source"]][1]["errors"] += 1
        elif record.get("event") == "passed_over":
            self._list("passed over", f"{record['source']}: {record['reason']}")
        elif record.get("event") == "alarm_start" and record["source"] in self._videos:
            self._videos[record["source"]][1]["alarms"] += 1
        elif "verdict" in record:
            self._models.add(record["model"])
            if "sha256" in record:  # a file, so any other video has ended
                self._end_videos(keep=record["source"])
            if "frame" in record:
                worst, verdicts = self._videos.get(record["source"], (record, Counter()))
                verdicts[record["verdict"]] += 1
                self._videos[record["source"]] = max(worst, record, key=_suspicion), verdicts
            else:
                self._add_verdict(record)

    def summary(self) -> str:
        """Call it after the last record. A video counts once, as its most suspect frame."""
        self._end_videos(keep=None)
        totals = sorted(self._totals.items(), key=lambda total: (-total[1], total[0]))
        return ", ".join(f"{number:,} {name}" for name, number in totals) or "nothing was judged"

    def html(self, pictures_of: PicturesOf) -> bytes:
        summary = self.summary()
        flagged, clean = (
            [r for *_, r in sorted(heap, reverse=True)] for heap in self._ranked.values()
        )
        shown, listed = flagged[:MOST_SHOWN], list(map(_summary, flagged[MOST_SHOWN:]))
        body = [
            page.paragraph(f"In all: {summary}."),
            page.paragraph(
                "A flag says where a person should look, and is no proof. "
                "No evidence of tampering does not mean authentic."
            ),
            page.section(
                "Flagged, the most suspect first",
                *(_card(record, pictures_of) for record in shown),
                page.bullets(listed + self._rest(TAMPERED, len(flagged))),
            ),
            page.section(
                "Nearest misses", *(_card(r, pictures_of) for r in clean[:MOST_NEAR_MISSES])
            ),
            *(
                page.section(name.capitalize(), page.bullets(lines + self._rest(name, len(lines))))
                for name, lines in self._lists.items()
            ),
            page.section("Model", *(page.paragraph(f"SHA-256 {h}") for h in sorted(self._models))),
        ]
        return page.document("srmgap report", body)

    def _add_verdict(self, record: Record) -> None:
        if record["inconclusive"]:
            self._list("inconclusive", f"{place_of(record)}: {record['inconclusive']}")
            return
        self._totals[record["verdict"]] += 1
        heap = self._ranked[record["verdict"]]
        push = heapq.heappush if len(heap) < MOST_LISTED else heapq.heappushpop
        push(heap, (record["score"], -next(self._order), record))

    def _end_videos(self, keep: str | None) -> None:
        for source in [source for source in self._videos if source != keep]:
            worst, verdicts = self._videos.pop(source)
            # A video that broke off is listed with the errors, and is never counted as clean.
            if worst["tampered"] or not verdicts["errors"]:
                self._add_verdict(worst | {"video": verdicts})

    def _list(self, name: str, line: str) -> None:
        self._totals[name] += 1
        if self._totals[name] <= MOST_LISTED:
            self._lists[name].append(line)

    def _rest(self, name: str, shown: int) -> list[str]:
        more = self._totals[name] - shown
        return [f"and {more:,} more, which are in the records"] if more else []


def _suspicion(record: Record) -> tuple[bool, bool, float]:
    return record["tampered"], record["inconclusive"] is not None, record["score"]


def _summary(record: Record) -> str:
    return f"{place_of(record)}: score {record['score']:.3f}"


def _card(record: Record, pictures_of: PicturesOf) -> str:
    original, overlay = pictures_of(record)
    if original is not None and overlay is None:
        overlay = _redrawn(record, original)
    pictures = [pixels for pixels in (original, overlay) if pixels is not None]
    lines = list(_reasons(record))
    if original is None:
        lines.append("The original cannot be shown: it has moved or changed, or was no file.")
    return page.card(place_of(record), lines, pictures)


def _reasons(record: Record) -> Iterator[str]:
    yield "Score {score:.3f}; the threshold is {threshold:.3f}.".format(**record)
    for name, score in record["scores"].items():
        if score > record["threshold"] and (check := check_named(name)):
            yield f"{name} ({score:.3f}): {check.explanation}"
    if "video" in record:
        counts = ", ".join(f"{number} {name}" for name, number in record["video"].items() if number)
        yield f"This is the video's most suspect frame. In all: {counts}."
    if "editor" in record:
        yield f"Its metadata names the software {record['editor']}. That does not affect the score."


def _redrawn(record: Record, original: Pixels) -> Pixels:
    """The boxes, on a thumbnail. A record holds no heat map."""
    small = page.thumbnail(original)
    zoom = small.shape[1] / original.shape[1]

    def region(fields: Record) -> Region:
        box: Any
        twin: Any
        box, twin = (tuple(round(zoom * v) for v in fields.get(key, ())) for key in ("box", "twin"))
        return Region(box, fields["score"], fields["kind"], np.empty(0), twin or None)

    near_miss = region(record["near_miss"]) if record.get("near_miss") else None
    regions = list(map(region, record["regions"]))
    return draw(small, Marks(record["verdict"], record["score"], regions, near_miss))
