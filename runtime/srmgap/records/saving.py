"""`--save`: overlays and annotated video, under names that replace nothing."""

import itertools
import json
import os
import re
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import cv2
import numpy as np

from srmgap.errors import SrmgapError
from srmgap.frames.frame import Origin
from srmgap.records.tally import VideoKey
from srmgap.sources.discovery import OVERLAY_LIST
from srmgap.sources.events import VideoEnd
from srmgap.streaming import Outcome
from srmgap.verdict.alarm import START, AlarmEvent
from srmgap.verdict.result import Result
from srmgap.verdict.values import TAMPERED, Record

if TYPE_CHECKING:
    from srmgap.records.clips import Clip

_LONGEST_JPEG_SIDE = 65500
_MOST_KEPT_A_SECOND = 250  # bounds memory where a video's clock stands still


class _Kept(NamedTuple):
    """An annotated frame, as JPEG, since five seconds of 1080p would take a gigabyte."""

    origin: Origin
    jpeg: Any
    score: float


@dataclass
class _Video:
    recent: deque[_Kept]
    clip: "Clip | None" = None
    shows_tampering: bool = False  # whether a clip of it does
    strongest_hit: _Kept | None = None


class Saver:
    """With `only_flagged`, a video gives a clip for each alarm, from `seconds_before` it.

    One whose tampered frames were too few for an alarm gives the most suspect as a picture.
    """

    def __init__(
        self, folder: Path, sources: Sequence[str], only_flagged: bool, seconds_before: float
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._only_flagged, self._before = folder, only_flagged, seconds_before
        self._roots = [Path(source) for source in sources if os.path.isdir(source)]
        self._videos: dict[VideoKey, _Video] = {}

    def add(self, event: Outcome) -> Record:
        """Gives what the event's record must say of the file that it went into."""
        key, path = "overlay", None
        try:
            match event:
                case Result(frame=None):
                    path = self._add_picture(event)
                case Result():
                    path = self._add_frame(event)
                case AlarmEvent() if event.event == START:
                    key, path = "clip", self._clip_of(event)
                case VideoEnd() if event.video in self._videos:
                    path = self._end(self._videos.pop(event.video))
        except OSError as error:
            raise SrmgapError(f"cannot save in {self._folder}: {error.strerror}") from error
        return {key: str(path)} if path else {}

    def close(self) -> None:
        with ExitStack() as stack:
            while self._videos:
                if clip := self._videos.popitem()[1].clip:
                    stack.callback(clip.close)

    def _add_picture(self, result: Result) -> Path | None:
        if self._only_flagged and not result.tampered:
            return None
        if not (result.width or result.tampered):
            return None
        picture = result.plot()
        suffix = ".jpg" if max(picture.shape) < _LONGEST_JPEG_SIDE else ".png"
        return self._write(result.origin, suffix, cv2.imencode(suffix, picture)[1])

    def _add_frame(self, result: Result) -> Path | None:
        most = round(min(self._before, 1e6) * _MOST_KEPT_A_SECOND) + 1
        video = self._videos.setdefault(result.video, _Video(deque(maxlen=most)))
        origin, recent = result.origin, video.recent
        while recent and abs((origin.time or 0) - (recent[0].origin.time or 0)) > self._before:
            recent.popleft()
        if TAMPERED in result.alarmed or not self._only_flagged:
            video.clip = video.clip or self._begin_clip(recent, origin, result.width, result.height)
            video.clip.add(result.plot(), origin.time or 0)
            video.shows_tampering = True
            recent.clear()
            return video.clip.path
        if clip := video.clip:
            video.clip = None
            clip.close()
        recent.append(_Kept(origin, cv2.imencode(".jpg", result.plot())[1], result.score))
        hit = video.strongest_hit
        if result.tampered and not (hit and hit.score >= result.score):
            video.strongest_hit = recent[-1]
        return None

    def _clip_of(self, alarm: AlarmEvent) -> Path | None:
        """A feed may stay frozen, blank or lost for hours, so such a clip ends at its alarm."""
        video = self._videos.get(alarm.video)
        if video and video.clip:
            return video.clip.path
        if not (video and video.recent):
            return None
        last = video.recent[-1]
        height, width = np.asarray(cv2.imdecode(last.jpeg, cv2.IMREAD_GRAYSCALE)).shape
        clip = self._begin_clip(video.recent, last.origin, width, height)
        clip.close()
        return clip.path

    def _begin_clip(self, kept: deque[_Kept], origin: Origin, width: int, height: int) -> "Clip":
        from srmgap.records.clips import Clip

        clip = Clip(*self._create(origin, ".mp4"), width, height, origin.pixel_aspect)
        for frame in kept:
            clip.add(cv2.imdecode(frame.jpeg, cv2.IMREAD_COLOR), frame.origin.time or 0)
        return clip

    def _end(self, video: _Video) -> Path | None:
        if video.clip:
            video.clip.close()
        if video.strongest_hit and not video.shows_tampering:
            return self._write(video.strongest_hit.origin, ".jpg", video.strongest_hit.jpeg)
        return None

    def _write(self, origin: Origin, suffix: str, content: Any) -> Path:
        path, file = self._create(origin, suffix)
        try:
            with file:
                file.write(content.data)
        except OSError:
            path.unlink()
            raise
        return path

    def _create(self, origin: Origin, suffix: str) -> tuple[Path, BinaryIO]:
        source, folder = Path(str(origin.source)), self._folder
        if os.path.exists(source):
            name, folder = source.name, folder / self._mirrored(source.parent)
        else:
            name = re.sub(r"\W+", "-", str(origin.source)).strip("-") or "input"
        if origin.attachment:
            name += "." + re.sub(r"[^\w.]+", "-", origin.attachment)
        name = name.encode(errors="replace")[:200].decode(errors="ignore")
        for key in ("page", "picture", "track"):
            name += f".{key}{getattr(origin, key)}" if getattr(origin, key) else ""
        folder.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            path = folder / f"{name}.overlay{f'-{number}' * (number > 1)}{suffix}"
            if not os.path.lexists(path):
                # Listed before it exists, so that no run ever takes it for a source.
                with (folder / OVERLAY_LIST).open("a") as listing:
                    listing.write(json.dumps(path.name) + "\n")
                with suppress(FileExistsError):
                    return path, path.open("xb")
        raise AssertionError

    def _mirrored(self, parent: Path) -> Path:
        """Where a file's folder lies within the source folder, under that one's name if several."""
        for root in self._roots:
            if parent.is_relative_to(root) and ".." not in parent.relative_to(root).parts:
                return Path(
                    root.resolve().name if self._roots[1:] else "", parent.relative_to(root)
                )
        return Path()
