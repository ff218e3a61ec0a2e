"""A pipe or any open binary file: a picture, a video, or raw frames. Every frame is judged."""

import io
import math
import tempfile
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from srmgap.errors import InputError, UsageError
from srmgap.frames import formats, kinds
from srmgap.frames.frame import Frame, Origin
from srmgap.limits import MAX_FETCHED_BYTES
from srmgap.sources.containers import has_index_last
from srmgap.sources.events import Event, Failure, SourceOptions
from srmgap.sources.files import FILE_ERRORS
from srmgap.sources.pictures import MJPEG, identify, read_pages

NAME = "-"
_ASSUMED_FPS = 25


def read_pipe(file: BinaryIO, options: SourceOptions) -> Iterator[Event]:
    if options.format and not options.size:
        raise UsageError("raw frames need their size as well as their format")
    try:
        yield from (_raw_frames if options.format else _encoded_frames)(file, options)
    except FILE_ERRORS as error:
        yield Failure.of(NAME, error)


def _raw_frames(file: BinaryIO, options: SourceOptions) -> Iterator[Frame]:
    assert options.size and options.format
    shape = formats.buffer_shape(*options.size[::-1], options.format)
    size = math.prod(shape)
    for number in count():
        content = _read_fully(file, size)
        if len(content) < size:
            if content or not number:
                raise InputError(
                    f"frame {number} has {len(content)} of its {size} bytes: "
                    "the input is cut off, or its size or format is another"
                )
            return
        if number % options.every == 0:
            buffer = np.frombuffer(content, np.uint8).reshape(shape)
            frame = Frame.of_arrays([buffer], options.format, options.width, options.colour)
            seconds = number / (options.fps or _ASSUMED_FPS)
            frame.origin = Origin(NAME, frame=number, time=seconds, captured=time.time())
            frame.is_borrowed = False
            yield frame


def _encoded_frames(file: BinaryIO, options: SourceOptions) -> Iterator[Frame]:
    replay: Any = _Replay(file)
    kind = identify(replay)
    replay.rewind()
    if kind not in (kinds.VIDEO, MJPEG):
        return read_pages(replay.read(-1), kind, NAME)
    from srmgap.sources.video import read_video

    if has_index_last(replay.head()):
        return _from_a_copy(replay, options.every)
    return read_video(replay, NAME, options.every, is_mjpeg=kind == MJPEG)


def _from_a_copy(file: BinaryIO, every: int) -> Iterator[Frame]:
    from srmgap.sources.video import read_video

    with tempfile.TemporaryDirectory(prefix="srmgap-") as folder:
        with (path := Path(folder, "video")).open("wb") as copy:
            while chunk := file.read(1 << 20):
                if copy.tell() + copy.write(chunk) > MAX_FETCHED_BYTES:
                    raise InputError(
                        f"an MP4 with its index at the end is limited to {MAX_FETCHED_BYTES >> 30} "
                        "GB in a pipe; name its file"
                    )
        yield from read_video(path, NAME, every, is_mjpeg=False)


def _read_fully(file: BinaryIO, size: int) -> bytes:
    parts = []
    while size and (part := file.read(size)):
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


class _Replay:
    """A pipe whose first bytes can be read a second time."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._head, self._is_rewound = file, io.BytesIO(), False

    def head(self) -> bytes:
        return self._head.getvalue()

    def rewind(self) -> None:
        self._head.seek(0)
        self._is_rewound = True

    def read(self, size: int) -> bytes:
        if not self._is_rewound:
            self._head.write(content := _read_fully(self._file, size))
            return content
        if size < 0:
            return self._head.read() + self._file.read()
        return self._head.read(size) or getattr(self._file, "read1", self._file.read)(size)
