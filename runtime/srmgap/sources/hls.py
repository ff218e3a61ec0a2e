"""HLS: a playlist's segments, joined into the one stream that they were cut from.

FFmpeg could follow a playlist itself, but then it would open any file or address that it names.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import m3u8
import numpy as np

from srmgap.errors import InputError
from srmgap.frames import kinds
from srmgap.limits import MAX_PLAYLIST_BYTES, MAX_SEGMENT_BYTES
from srmgap.sources.connections import HopelessError

Span = tuple[int, int] | None  # the start and length of a part of a file
Fetch = Callable[[str, Span], Iterable[bytes]]
_TS_PACKET, _TS_SYNC = 188, 0x47
_POLL_SECONDS = 0.5
_PATIENCE = 3  # a live playlist that gains nothing in this many segments' time is dead


def parse(chunks: Iterable[bytes]) -> Any:
    text = _whole(chunks, MAX_PLAYLIST_BYTES, "playlist").decode("utf-8-sig", "replace")
    try:
        playlist = m3u8.loads(text)
    except (LookupError, TypeError, ValueError) as error:
        raise HopelessError("the playlist is malformed") from error
    if any(key and key.method != "NONE" for key in playlist.keys):
        raise HopelessError("encrypted HLS is not read")
    return playlist


def best_variant(playlist: Any) -> str | None:
    """Of a list of playlists, the least compressed, in which the most traces are left."""
    best = max(playlist.playlists, key=lambda one: one.stream_info.bandwidth or 0, default=None)
    return best and str(best.uri)


def longest_wait(playlist: Any) -> float:
    """Seconds that a sound live stream may go without a new segment."""
    return _PATIENCE * float(playlist.target_duration or 1)


def recording(playlist: Any, fetch: Fetch) -> Iterator[bytes]:
    return _joined(_spans(playlist), fetch)


def live(playlist: Any, reload: Callable[[], Any], fetch: Fetch) -> Iterator[bytes]:
    """From its newest segment on."""

    def arriving() -> Iterator[tuple[Any, Span]]:
        current, last, since = playlist, -1, time.monotonic()
        while time.monotonic() - since < longest_wait(playlist):
            numbered = enumerate(_spans(current), current.media_sequence or 0)
            new = [(number, part) for number, part in numbered if number > last]
            for number, part in new[-1 if last < 0 else -2 :]:  # a slow reader skips ahead
                yield part
                last, since = number, time.monotonic()
            if current.is_endlist:
                return
            time.sleep(0 if new else _POLL_SECONDS)
            current = reload()

    return _joined(arriving(), fetch)


def read_file(path: Path) -> Iterator[bytes]:
    """Whatever can be read comes first; then a missing segment raises."""
    folder, playlist, missing = path.parent, parse(_file_chunks(path, None)), []
    if variant := best_variant(playlist):
        path = _inside(folder, folder, variant)
        playlist = parse(_file_chunks(path, None))

    def fetch(name: str, span: Span) -> Iterable[bytes]:
        if (segment := _inside(folder, path.parent, name)).is_file():
            return _file_chunks(segment, span)
        missing.append(name)
        return ()

    yield from recording(playlist, fetch)
    if missing:
        raise InputError(f"{len(missing)} of its segments are missing, from {missing[0]}")


def names_in(path: Path) -> set[str]:
    """The files that are judged when this playlist is."""
    with suppress(InputError, OSError), path.open("rb") as file:
        if kinds.is_playlist(file.read(kinds.HEAD_BYTES)):
            playlist = parse(_file_chunks(path, None))
            names = [best_variant(playlist)]
            for segment in playlist.segments:
                names += [segment.uri, segment.init_section and segment.init_section.uri]
            return {unquote(name).removeprefix("./") for name in names if name}
    return set()


def _inside(root: Path, folder: Path, name: str) -> Path:
    path = folder / unquote(name)
    if "://" in name or "\0" in str(path) or not path.resolve().is_relative_to(root.resolve()):
        raise InputError("the playlist names something outside its own folder")
    return path


def _file_chunks(path: Path, span: Span) -> Iterator[bytes]:
    if not path.is_file():  # opening a FIFO would wait for ever
        raise InputError(f"{path.name} is missing")
    start, left = span or (0, path.stat().st_size)
    with path.open("rb") as file:
        file.seek(start)
        while chunk := file.read(min(left, 1 << 20)):
            left -= len(chunk)
            yield chunk
    if left:
        raise InputError(f"{path.name} is cut off")


def _spans(playlist: Any) -> Iterator[tuple[Any, Span]]:
    end = 0
    for segment in (segment for segment in playlist.segments if segment.uri):
        span = _span(segment.byterange, end)
        end = sum(span or ())
        yield segment, span


def _span(text: str | None, previous_end: int) -> Span:
    if not text:
        return None
    length, _, start = text.partition("@")
    if not (length + start).isdecimal():
        raise HopelessError("the playlist is malformed")
    return int(start or previous_end), int(length or 0)


def _joined(parts: Iterable[tuple[Any, Span]], fetch: Fetch) -> Iterator[bytes]:
    counters: dict[int, int] = {}
    header = section_name = None
    for segment, span in parts:
        if segment.gap_tag:
            continue
        section = segment.init_section
        if section and section_name != (section_name := (section.uri, section.byterange)):
            content = _whole(fetch(section.uri, _span(section.byterange, 0)), MAX_SEGMENT_BYTES)
            if header not in (None, content):
                raise InputError("its encoding changes midway, and the rest was not judged")
            yield b"" if header else content
            header = content
        yield _renumbered(_whole(fetch(segment.uri, span), MAX_SEGMENT_BYTES), counters)


def _whole(chunks: Iterable[bytes], limit: int, what: str = "segment") -> bytes:
    content = bytearray()
    for chunk in chunks:
        content += chunk
        if len(content) > limit:
            raise HopelessError(f"a {what} is over the limit of {limit >> 20} MB")
    return bytes(content)


def _renumbered(segment: bytes, counters: dict[int, int]) -> bytes:
    """MPEG-TS counts each track's packets. Many servers count afresh in every segment, which
    FFmpeg would take for lost packets. A gap inside a segment is kept.
    """
    if not segment or segment[0] != _TS_SYNC or len(segment) % _TS_PACKET:
        return segment
    packets = np.frombuffer(segment, np.uint8).reshape(-1, _TS_PACKET).copy()
    tracks = (packets[:, 1].astype(int) & 0x1F) << 8 | packets[:, 2]
    for track in np.unique(tracks).tolist():
        flags = packets[tracks == track, 3].astype(int)
        has_payload = flags[0] >> 4 & 1  # only such a packet advances the count
        shift = counters[track] + has_payload - flags[0] if track in counters else 0
        packets[tracks == track, 3] = flags & 0xF0 | (flags + shift) & 0x0F
        counters[track] = (flags[-1] + shift) & 0x0F
    return packets.tobytes()
