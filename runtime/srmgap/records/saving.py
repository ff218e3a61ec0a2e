"""`--save`: overlays and annotated video, under names that replace nothing."""

import itertools
import json
import os
import re
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np

from srmgap.errors import SrmgapError
from srmgap.frames.frame import Origin
from srmgap.sources.discovery import OVERLAY_LIST
from srmgap.verdict.result import Result

_CLOCK = Fraction(1, 90000)


class Saver:
    """With `only_flagged`, a video gives a clip for each alarm, from `seconds_before` it."""

    def __init__(
        self, folder: Path, sources: Sequence[str], only_flagged: bool, seconds_before: float
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._only_flagged, self._before = folder, only_flagged, seconds_before
        self._roots = [Path(source) for source in sources if os.path.isdir(source)]
        self._videos: dict[str | None, _Video] = {}  # by lane, as are the recent frames
        self._recent: dict[str | None, deque[tuple[Origin, Any]]] = {}

    def add(self, result: Result, is_alarmed: bool) -> Path | None:
        """Gives the file that this result went into."""
        try:
            if result.frame is not None:
                return self._add_frame(result, is_alarmed)
            if result.width and (result.tampered or not self._only_flagged):
                return self._add_picture(result)
        except OSError as error:
            raise SrmgapError(f"cannot save in {self._folder}: {error.strerror}") from error
        return None

    def close(self) -> None:
        with ExitStack() as stack:
            while self._videos:
                stack.callback(self._videos.popitem()[1].close)

    def _add_picture(self, result: Result) -> Path:
        picture = result.plot()
        suffix = ".jpg" if max(picture.shape) < 65500 else ".png"  # JPEG's limit
        path, file = self._create(result.origin, suffix)
        try:
            with file:
                file.write(cv2.imencode(suffix, picture)[1].data)
        except OSError:
            path.unlink()
            raise
        return path

    def _add_frame(self, result: Result, is_alarmed: bool) -> Path | None:
        origin, is_wanted = result.origin, is_alarmed or not self._only_flagged
        video = self._videos.get(origin.lane)
        if video and not (is_wanted and origin.follows(video.last)):
            self._videos.pop(origin.lane).close()
        recent = self._recent.setdefault(origin.lane, deque())
        while recent and not (
            origin.follows(recent[0][0])
            and (origin.time or 0) - (recent[0][0].time or 0) <= self._before
        ):
            recent.popleft()
        if not is_wanted:  # as JPEG, since five seconds of 1080p would take a gigabyte
            recent.append((origin, cv2.imencode(".jpg", result.plot())[1]))
            return None
        if origin.lane not in self._videos:
            self._videos[origin.lane] = _Video(*self._create(origin, ".mp4"), result)
        video = self._videos[origin.lane]
        while recent:
            earlier, packed = recent.popleft()
            video.add(cv2.imdecode(packed, cv2.IMREAD_COLOR), earlier)
        video.add(result.plot(), origin)
        return video.path

    def _create(self, origin: Origin, suffix: str) -> tuple[Path, BinaryIO]:
        source, folder = Path(str(origin.source)), self._folder
        if os.path.exists(source):
            name, folder = source.name, folder / self._mirrored(source.parent)
        else:
            name = re.sub(r"\W+", "-", str(origin.source)).strip("-") or "input"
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


class _Video:
    """Fragmented MP4, which plays up to its last fragment even after a power cut."""

    def __init__(self, path: Path, file: BinaryIO, first: Result) -> None:
        import av

        self.path, self.last, self._file = path, first.origin, file
        self._began: float | None = None
        self._last_tick = -1
        options = {"movflags": "frag_keyframe+empty_moov+default_base_moof"}
        self._container = av.open(file, "w", "mp4", container_options=options)
        quick = {"preset": "ultrafast", "tune": "zerolatency", "crf": "23", "g": "50"}
        self._stream: Any = self._container.add_stream("libx264", 25, quick)
        self._size = first.width + first.width % 2, first.height + first.height % 2
        codec = self._stream.codec_context
        codec.width, codec.height = self._size
        codec.sample_aspect_ratio = Fraction(first.origin.pixel_aspect).limit_denominator(1000)
        codec.time_base = self._stream.time_base = _CLOCK
        codec.thread_count = 1

    def add(self, picture: Any, origin: Origin) -> None:
        import av

        planes = cv2.cvtColor(self._fitted(picture), cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_ndarray(np.asarray(planes), "yuv420p")
        self.last, seconds = origin, origin.time or 0
        self._began = seconds if self._began is None else self._began
        self._last_tick = max(self._last_tick + 1, round((seconds - self._began) / _CLOCK))
        frame.pts, frame.time_base = self._last_tick, _CLOCK
        self._mux(frame)

    def close(self) -> None:
        import av

        try:
            with self._file, self._container:
                self._mux(None)
        except (av.FFmpegError, OSError) as error:
            raise SrmgapError(f"cannot finish {self.path}: {error.strerror}") from error

    def _mux(self, frame: Any) -> None:
        import av

        try:
            self._container.mux(self._stream.encode(frame))
        except av.FFmpegError as error:
            raise OSError(error.errno, error.strerror) from error

    def _fitted(self, picture: Any) -> Any:
        """A file has one size: a stream that changes its own is letterboxed."""
        width, height = self._size
        scale = min(width / picture.shape[1], height / picture.shape[0])
        if not (0 <= width - picture.shape[1] <= 1 and 0 <= height - picture.shape[0] <= 1):
            picture = cv2.resize(picture, None, fx=scale, fy=scale)[:height, :width]
        spare = height - picture.shape[0], width - picture.shape[1]
        return cv2.copyMakeBorder(picture, 0, spare[0], 0, spare[1], cv2.BORDER_CONSTANT)
