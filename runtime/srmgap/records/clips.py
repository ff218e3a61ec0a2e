"""Writing annotated video."""

from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import av
import cv2
import numpy as np

from srmgap.errors import SrmgapError

_CLOCK = Fraction(1, 90000)


class Clip:
    """Fragmented MP4, which plays up to its last fragment even after a power cut."""

    def __init__(
        self, path: Path, file: BinaryIO, width: int, height: int, pixel_aspect: float
    ) -> None:
        self.path, self._file = path, file
        self._began: float | None = None
        self._last_tick = -1
        options = {"movflags": "frag_keyframe+empty_moov+default_base_moof"}
        self._container = av.open(file, "w", "mp4", container_options=options)
        quick = {"preset": "ultrafast", "tune": "zerolatency", "crf": "23", "g": "50"}
        self._stream: Any = self._container.add_stream("libx264", 25, quick)
        self._size = width + width % 2, height + height % 2
        codec = self._stream.codec_context
        codec.width, codec.height = self._size
        codec.sample_aspect_ratio = Fraction(pixel_aspect).limit_denominator(1000)
        codec.time_base = self._stream.time_base = _CLOCK
        codec.thread_count = 1

    def add(self, picture: Any, seconds: float) -> None:
        planes = cv2.cvtColor(self._fitted(picture), cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_ndarray(np.asarray(planes), "yuv420p")
        self._began = seconds if self._began is None else self._began
        self._last_tick = max(self._last_tick + 1, round((seconds - self._began) / _CLOCK))
        frame.pts, frame.time_base = self._last_tick, _CLOCK
        self._mux(frame)

    def close(self) -> None:
        try:
            with self._file, self._container:
                self._mux(None)
        except (av.FFmpegError, OSError) as error:
            raise SrmgapError(f"cannot finish {self.path}: {error.strerror}") from error

    def _mux(self, frame: Any) -> None:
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
