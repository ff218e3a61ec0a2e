"""One frame from the middle of a video file, without decoding all that comes before it."""

from contextlib import suppress
from pathlib import Path

import av

from srmgap.errors import InputError
from srmgap.frames.frame import Frame
from srmgap.sources.decoding import Decoder, open_container, video_streams

# These have an index, and time stamps that name one frame each. Others may have neither.
_INDEXED = "mov,matroska"
_SAME_TIME = 1e-6


def frame_at(path: Path, track: int | None, seconds: float) -> Frame | None:
    """The frame to which `read_video` gives this time, or None if seeking cannot find it."""
    with (
        suppress(av.FFmpegError, InputError, IndexError, OverflowError),
        open_container(f"file:{path}", {"format_whitelist": _INDEXED}) as container,
    ):
        stream = video_streams(container)[(track or 1) - 1]
        decoder = Decoder(container, stream)
        first, _ = next(decoder.frames(), (None, False))
        if first is None or first.time is None:
            return None
        decoder.frame(first)  # which alone may say how the video is turned
        wanted = first.time + seconds
        container.seek(round(wanted / stream.time_base), stream=stream)
        for decoded, is_damaged in decoder.frames():
            if is_damaged or decoded.time is None or decoded.time > wanted + _SAME_TIME:
                return None
            if decoded.time > wanted - _SAME_TIME:
                return decoder.frame(decoded)
    return None
