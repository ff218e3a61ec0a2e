"""Connections to a URL: a live stream, or a picture or clip to be judged once."""

import errno
import functools
import os
import re
import ssl
import string
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any
from urllib.parse import quote, unquote

import av

from srmgap.errors import InputError
from srmgap.sources import connections
from srmgap.sources.connections import Connection, Grabbed, HopelessError, RefusedError
from srmgap.sources.decoding import Decoder, open_container, video_streams

_PLAIN_ADDRESS = re.compile(r"(\[[^\]]+\]|[\w.-]+)(:\d{1,5})?([/?#]|$)")
_SYSTEM_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
_ESCAPING = "in a password, write # as %23, / as %2F and ? as %3F"
_STREAM_FORMATS = "mpjpeg,mjpeg,jpeg_pipe,mpegts,flv,mov,matroska,dhav,mpeg,h264,hevc"
_UDP_BUFFER_BYTES = 4 << 20  # a key frame comes in one burst, and what does not fit is lost
_CATCHING_UP = 1.25  # times its own speed, at which video that came in a burst is played


class Address:
    """One URL, and what its earlier connections showed."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._history: Any = None

    def connect(self) -> Connection:
        scheme, credentials, address = _split(self._url)
        if scheme not in ("rtsp", "rtsps", "http", "https"):
            raise HopelessError("only rtsp, rtsps, http and https streams can be read")
        if re.match(r"[^/?@]*#.*@", address):  # what passes for the host is a user and password
            raise HopelessError(f"the URL is ambiguous: {_ESCAPING}")
        if not _PLAIN_ADDRESS.match(address):
            raise HopelessError("the URL is malformed")
        try:
            yield from (self._http if "http" in scheme else _rtsp)(scheme, credentials, address)
            return
        except InputError as error:
            problem = type(error)(str(error))
        except (av.FFmpegError, OSError, ValueError) as error:
            problem = _explained(error, scheme)
        if "#" in "".join(credentials) or (not credentials and re.search(r":\d+[/?].*@", address)):
            problem = type(problem)(f"{problem}; {_ESCAPING}")
        raise problem  # outside the handler, whose error may hold the password

    def _http(self, scheme: str, credentials: list[str], address: str) -> Connection:
        from srmgap.sources import bodies

        self._history = self._history or bodies.History()
        url = f"{scheme}://{quote(address, safe=string.punctuation)}"
        with closing(bodies.fetch(url, credentials, self._history)) as items:
            for item in items:
                if not isinstance(item, bodies.Live):
                    yield item
                    continue
                options = {"format_whitelist": _STREAM_FORMATS, "probesize": "32768"}
                with connections.Chunks(item.chunks).raising() as file:
                    yield from _frames(file, options, None, item.longest_pause)


def _split(url: str) -> tuple[str, list[str], str]:
    """People leave @, / and spaces unescaped in a user's name and password."""
    scheme, _, rest = url.partition("://")
    if _PLAIN_ADDRESS.match(rest) or "@" not in rest:
        return scheme.lower(), [], rest
    starts = [at.end() for at in re.finditer("@", rest) if _PLAIN_ADDRESS.match(rest, at.end())]
    before_query = [start for start in starts if not re.search(r"@.*/.*\?.*@", rest[:start])]
    start = (before_query or [rest.rindex("@") + 1])[-1]
    user, _, password = rest[: start - 1].partition(":")
    return scheme.lower(), [unquote(user), unquote(password)], rest[start:]


def _rtsp(scheme: str, credentials: list[str], address: str) -> Connection:
    """Over TCP, which loses nothing, unless the camera has only UDP."""
    options = {"rtsp_transport": "tcp", "allowed_media_types": "video"}
    if scheme == "rtsps":
        # The FFmpeg in PyAV's wheels looks for certificates only where Red Hat keeps them.
        trusted = ssl.get_default_verify_paths().cafile or _SYSTEM_CERTIFICATES
        options |= {"tls_verify": "1"} | ({"ca_file": trusted} if os.path.exists(trusted) else {})
    user = ":".join(quote(part, safe="") for part in credentials) + "@" if credentials else ""
    # FFmpeg's limit on a read is a backstop: the source's own watch notices a stall first.
    timeouts = connections.OPEN_SECONDS, 2 * connections.STALL_SECONDS
    url = f"{scheme}://{user}{address}"
    try:
        first = next(frames := _frames(url, options, timeouts), False)
    except av.FFmpegError as error:
        # Some cameras refuse TCP, and others answer with UDP, which FFmpeg calls invalid.
        is_refusal = error.errno == errno.EPROTONOSUPPORT or isinstance(error, av.InvalidDataError)
        if scheme == "rtsps" or not is_refusal:  # UDP would not be encrypted
            raise
        options |= {"rtsp_transport": "udp", "buffer_size": str(_UDP_BUFFER_BYTES)}
        first, frames = True, _frames(url, options, timeouts)
    with closing(frames):
        yield first
        yield from frames


def _frames(
    source: Any, options: dict[str, str], timeouts: tuple[float, float] | None, pause: float = 0
) -> Connection:
    """`pause` is how long the stream may rest between bursts, if it comes in bursts."""
    quick_start = {"analyzeduration": "500000", "fpsprobesize": "0"}
    with open_container(source, quick_start | options, timeouts) as container:
        decoder = Decoder(container, video_streams(container)[0])
        for frame, damaged in _paced(decoder.frames()) if pause else decoder.frames():
            yield Grabbed(functools.partial(decoder.frame, frame), damaged, pause)


def _paced(frames: Iterator[tuple[Any, bool]]) -> Iterator[tuple[Any, bool]]:
    """Only the newest frame is judged, so of a burst all but the last would be dropped."""
    due, previous = 0.0, None
    for frame, damaged in frames:
        gap = 0 if None in (frame.time, previous) else min(max(frame.time - previous, 0), 1)
        due, previous = max(due + gap / _CATCHING_UP, now := time.monotonic()), frame.time
        time.sleep(due - now)
        yield frame, damaged


def _explained(error: Exception, scheme: str) -> InputError:
    if isinstance(error, (av.HTTPUnauthorizedError, av.HTTPForbiddenError)):
        return RefusedError("the user name or password was refused")
    if isinstance(error, (av.ExitError, TimeoutError)):
        return InputError("no answer")
    reason = getattr(error, "strerror", None) or "the server's answer makes no sense"
    may_be_tls = scheme == "rtsps" and getattr(error, "errno", None) == errno.EIO
    return InputError(reason + "; is its certificate trusted?" * may_be_tls)
