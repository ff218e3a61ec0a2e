"""Every frame of every video track in a file or a pipe."""

import time
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import av

from srmgap.errors import InputError
from srmgap.frames.frame import DAMAGED, Frame, Origin
from srmgap.limits import MAX_VIDEO_PIXELS
from srmgap.sources.containers import missing_bytes
from srmgap.sources.decoding import Decoder, open_container, video_streams
from srmgap.sources.pictures import file_hash

# No playlists, which would open other files or the network, and no still pictures.
_CONTAINERS = (
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,m4v,asf,flv,h264,hevc,mpjpeg,yuv4mpegpipe,ogg,ivf,"
    "mxf,nut,dhav"
)


def read_video(file: Path | BinaryIO, name: str, every: int, is_mjpeg: bool) -> Iterator[Frame]:
    """What can be decoded is yielded first; then a video that is not whole raises."""

    def opened() -> Any:
        url = f"file:{file}" if isinstance(file, Path) else file
        if is_mjpeg:
            return open_container(url, {}, format="mjpeg")
        return open_container(url, {"format_whitelist": _CONTAINERS})

    problems: list[str] = []
    track, tracks, origin = 0, 1, Origin(name)
    try:
        while track < tracks:
            with opened() as container:  # once for each track, which keeps its frames together
                streams = video_streams(container)
                if isinstance(file, Path):
                    tracks = len(streams)
                    origin = replace(origin, sha256=origin.sha256 or file_hash(file))
                elif streams[1:]:
                    problems.append("a pipe gives only its first video track; judge it as a file")
                origin = replace(origin, track=track + 1 if streams[1:] else None)
                problem = yield from _track(container, streams[track], origin, every)
            if problem:
                problems.append(f"track {origin.track}: {problem}" if origin.track else problem)
            track += 1
    except av.FFmpegError as error:
        problems.append(f"not a video, or damaged or cut off ({error.strerror})")
    if isinstance(file, Path) and (missing := missing_bytes(file)):
        problems = [f"the video is cut off: {missing} bytes are missing"]
    if problems:
        raise InputError("; ".join(problems))


def _track(
    container: Any, stream: Any, origin: Origin, every: int
) -> Generator[Frame, None, str | None]:
    """Returns what kept this track from being judged whole."""
    try:
        decoder = Decoder(container, stream)
    except InputError as error:
        return str(error)
    rate = float(stream.guessed_rate or 25)
    first, count, damaged_count = None, 0, 0
    started = time.perf_counter()
    for number, (decoded, damaged) in enumerate(decoder.frames()):
        seconds = number / rate if decoded.time is None else decoded.time
        first = seconds if first is None else first
        count, damaged_count = number + 1, damaged_count + damaged
        if number % every == 0:
            frame = decoder.frame(decoded)
            frame.origin = replace(
                origin, frame=number, time=seconds - first, captured=time.time(),
                is_key=frame.origin.is_key,
                pixel_aspect=decoder.pixel_aspect, flaw=DAMAGED if damaged else None,
                decode_ms=(time.perf_counter() - started) * 1e3,
            )  # fmt: skip
            yield frame
            started = time.perf_counter()
    if not count:
        limit = MAX_VIDEO_PIXELS // 10**6
        return f"no frame can be decoded: it is damaged, empty, or over the limit of {limit} MP"
    lost = damaged_count + decoder.lost
    return f"{lost} frames are damaged or lost" if lost else None
