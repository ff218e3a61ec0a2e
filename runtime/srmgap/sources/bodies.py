"""What an HTTP response is: a file to download, or a stream without end.

Its bytes and its length decide, since servers give the same content types to both.
"""

import re
import tempfile
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain
from typing import IO, Any, NamedTuple
from urllib.parse import urljoin

from srmgap.errors import InputError
from srmgap.frames import jpeg, kinds
from srmgap.limits import MAX_FETCHED_BYTES
from srmgap.sources import hls, web
from srmgap.sources.connections import Download, HopelessError
from srmgap.sources.containers import MATROSKA, is_fragmented

_WATCH_SECONDS = 1.0  # video of no stated length that ends within this time is a file
_OPENING_BYTES = 4 << 20  # enough for an MP4's header, or for a camera's JPEG and a second's start
_FRAGMENT_SECONDS = 10.0  # the longest that cameras make the fragments of MP4 or Matroska
# MP4 in one piece, AVI, ASF, Ogg, IVF, Y4M, MXF and NUT.
_FILES_ONLY = re.compile(
    rb"(?s).{4}(ftyp|moov|mdat|free|wide|skip)|RIFF|0&|OggS|DKIF|YUV|\x06\x0e|nut"
)


class Live(NamedTuple):
    chunks: Iterator[bytes]
    longest_pause: float = 0.0  # between bursts of frames; 0 where they come one by one


@dataclass
class History:
    """Of the last response that was taken for live. If it comes again, it was a slow file."""

    head: bytes | None = None
    length: int | None = None  # None: it did not end properly


Items = Generator[Live | Download | bool, None, None]


def fetch(url: str, credentials: list[str], history: History) -> Items:
    with web.explained(), closing(web.Session(url, credentials)) as session:
        with session.get(url) as response:
            chunks = _body(response)
            if response.headers.get("content-type", "").lower().startswith("multipart/"):
                yield Live(chunks)
                return
            head = b""
            while len(head) < kinds.HEAD_BYTES and (chunk := next(chunks, b"")):
                head += chunk
            chunks, head = chain([head], chunks), head[: kinds.HEAD_BYTES]
            if not kinds.is_playlist(head):
                length = int(response.headers.get("content-length", 0))
                yield from _download(chunks, length) if length else _watch(chunks, head, history)
                return
            playlist = hls.parse(chunks)
        yield from _playlist(session, str(response.url), playlist, history)


def _body(response: Any) -> Iterator[bytes]:
    with web.explained():
        yield from response.iter_bytes()


def _watch(chunks: Iterator[bytes], head: bytes, history: History) -> Items:
    """Downloads, until it shows itself to be live."""
    may_be_a_repeat = history.head == head and history.length is not None
    least_bytes = (history.length or 0) if may_be_a_repeat else 0
    # A camera that comes back is no file, however soon it fails again.
    deadline = time.monotonic() + (0 if history.head and not may_be_a_repeat else _WATCH_SECONDS)
    with ExitStack() as unless_whole:
        file = unless_whole.enter_context(_new_file())
        next_look = 0  # each look reads the opening again, so they grow rarer
        for chunk in chunks:
            _append(file, chunk)
            if time.monotonic() >= deadline and file.tell() > max(least_bytes, next_look):
                next_look = (
                    file.tell() * 5 // 4 if file.tell() < _OPENING_BYTES else MAX_FETCHED_BYTES
                )
                file.seek(0)
                pause = _pause_if_live(file.read(_OPENING_BYTES))
                file.seek(0, 2)
                if pause is not None:
                    file.seek(0)
                    so_far = iter(lambda: file.read(1 << 16), b"")
                    yield Live(_remembered(chain(so_far, chunks), head, history), pause)
                    return
            yield True
        file.flush()
        unless_whole.pop_all()
    yield Download(file)


def _pause_if_live(opening: bytes) -> float | None:
    """None if what begins like this cannot be played as it arrives."""
    if opening.startswith(jpeg.START):
        return 0 if jpeg.is_sequence(opening) else None
    try:
        if kinds.kind_of(opening[: kinds.HEAD_BYTES]) != kinds.VIDEO:
            return None
    except kinds.NotMediaError:  # FFmpeg can join some streams midway
        return 0 if jpeg.END + jpeg.START in opening or b"image/jpeg" in opening else None
    except InputError:
        return None
    if opening.startswith(MATROSKA) or is_fragmented(opening):
        return _FRAGMENT_SECONDS
    return None if _FILES_ONLY.match(opening) else 0


def _remembered(chunks: Iterator[bytes], head: bytes, history: History) -> Iterator[bytes]:
    history.head, history.length, length = head, None, 0
    for chunk in chunks:
        length += len(chunk)
        yield chunk
    history.length = length


def _download(chunks: Iterable[bytes], length: int = 0) -> Items:
    with ExitStack() as unless_whole:
        file = unless_whole.enter_context(_new_file())
        try:
            for chunk in chunks:
                _append(file, chunk, length)
                yield True
        except InputError as error:
            if isinstance(error, HopelessError):
                raise
            raise HopelessError(f"the download was cut off: {error}") from None
        file.flush()
        unless_whole.pop_all()
    yield Download(file)


def _new_file() -> IO[bytes]:
    return tempfile.NamedTemporaryFile(prefix="srmgap-")


def _append(file: IO[bytes], chunk: bytes, expected: int = 0) -> None:
    if max(file.tell(), expected) > MAX_FETCHED_BYTES:
        raise HopelessError(f"it is over the limit of {MAX_FETCHED_BYTES >> 30} GB")
    file.write(chunk)


def _playlist(session: web.Session, url: str, playlist: Any, history: History) -> Items:
    def get(name: str, span: hls.Span = None) -> Iterator[bytes]:
        headers = {"Range": f"bytes={span[0]}-{sum(span) - 1}"} if span else None
        with web.explained(), session.get(urljoin(url, name), headers) as response:
            if span and response.status_code != 206:
                raise HopelessError(
                    "its server cannot send a part of a file, as the playlist needs"
                )
            yield from response.iter_bytes()

    if variant := hls.best_variant(playlist):
        with session.get(urljoin(url, variant)) as response:
            url, playlist = str(response.url), hls.parse(response.iter_bytes())
    if playlist.is_endlist and history.head is None:
        yield from _download(hls.recording(playlist, get))
    elif not playlist.is_endlist:  # a live stream that has ended may start again
        history.head = b""
        segments = hls.live(playlist, lambda: hls.parse(get(url)), get)
        yield Live(segments, hls.longest_wait(playlist))
