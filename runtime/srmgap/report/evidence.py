"""The pictures in a report: the very pixels that were judged, and what was found in them."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from srmgap.checks.regions import Region
from srmgap.errors import InputError
from srmgap.frames.arrays import Pixels
from srmgap.frames.frame import Frame
from srmgap.frames.pictures import read_picture
from srmgap.records.reading import name_of
from srmgap.sources.files import read_file
from srmgap.sources.pictures import file_hash
from srmgap.verdict import page
from srmgap.verdict.overlay import Marks, draw
from srmgap.verdict.values import Record

_PLACE = ("attachment", "page", "picture", "track", "frame")


class Evidence:
    def __init__(self) -> None:
        self.lost: list[str] = []  # the files that have moved or changed

    def pictures_of(self, record: Record) -> tuple[Pixels | None, Pixels | None]:
        """The original and its overlay. It is looked for by its full path, then by its name."""
        original, saved = None, _saved_overlay(record)
        for name in dict.fromkeys([name_of(record), record["source"]]):
            if original is None and name and record.get("sha256") and os.path.isfile(name):
                with suppress(OSError):
                    original = _original(record, Path(name))
        if original is None:
            self.lost += [str(record["source"])] if record.get("sha256") else []
            return None, saved
        if not original.height:
            return None, saved
        small = page.thumbnail(original.bgr())
        if saved is None:
            return small, _redrawn(record, small, small.shape[1] / original.width)
        return small, saved


def _original(record: Record, path: Path) -> Frame | None:
    if record.get("frame"):
        from srmgap.sources.seeking import frame_at

        if found := frame_at(path, record.get("track"), record["time"]):
            return found if file_hash(path) == record["sha256"] else None
    for event in read_file(path, "", record.get("frame") or 1):
        if isinstance(event, Frame):
            if event.origin.sha256 != record["sha256"]:
                break
            if all(getattr(event.origin, key) == record.get(key) for key in _PLACE):
                return event
    return None


def _saved_overlay(record: Record) -> Pixels | None:
    name = record.get("overlay", "")
    if os.path.isfile(name) and not name.endswith(".mp4"):
        with suppress(InputError, OSError):
            return read_picture(Path(name))
    return None


def _redrawn(record: Record, small: Pixels, zoom: float) -> Pixels:
    """The boxes alone: a record holds no heat map."""

    def box(corners: list[int]) -> Any:
        return tuple(round(zoom * value) for value in corners)

    def region(fields: Record) -> Region:
        twin = box(fields.get("twin", [])) or None
        return Region(box(fields["box"]), fields.get("score", 0), fields["kind"], np.empty(0), twin)

    near_miss = region(record["near_miss"]) if record.get("near_miss") else None
    regions = list(map(region, record["regions"]))
    set_aside = [box(aside["box"]) for aside in record.get("set_aside", ())]
    marks = Marks(record["verdict"], record["score"], regions, near_miss, set_aside=set_aside)
    return draw(small, marks)
