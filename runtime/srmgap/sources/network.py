"""One connection to a URL: a live stream, or a picture or clip to be judged once."""

import errno
import functools
import http.client
import os
import re
import ssl
import string
import tempfile
import urllib.error
import urllib.request
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import av

from srmgap.errors import InputError
from srmgap.limits import MAX_FETCHED_BYTES
from srmgap.sources import connections
from srmgap.sources.connections import Connection, Download, Grabbed, HopelessError
from srmgap.sources.decoding import Decoder, open_container, video_streams

_PLAIN_ADDRESS = re.compile(r"(\[[^\]]+\]|[\w.-]+)(:\d{1,5})?([/?#]|$)")
_SYSTEM_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
_FINITE_TYPES = ("image/", "application/pdf", "video/mp4", "video/quicktime")


def connect(url: str) -> Connection:
    scheme, credentials, address = _split(url)
    if scheme not in ("rtsp", "rtsps", "http", "https"):
        raise HopelessError("only rtsp, rtsps, http and https streams can be read")
    if not _PLAIN_ADDRESS.match(address):
        raise HopelessError("the URL is malformed")
    try:
        yield from (_http if scheme.startswith("http") else _rtsp)(scheme, credentials, address)
        return
    except (av.FFmpegError, http.client.HTTPException, OSError, ValueError) as error:
        problem = _explained(error, scheme)
    raise problem  # outside the handler, whose error may hold the password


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


def _http(scheme: str, credentials: list[str], address: str) -> Connection:
    """The response's headers tell an endless stream from a file."""
    url = f"{scheme}://{quote(address, safe=string.punctuation)}"
    with _opener(url, credentials).open(url, timeout=connections.OPEN_SECONDS) as response:
        kind = response.headers.get_content_type()
        if not kind.startswith("multipart/") and (
            response.length or kind.startswith(_FINITE_TYPES)
        ):
            yield from _download(response)
        else:
            options = {
                "format_whitelist": "mpjpeg,mjpeg,jpeg_pipe,mpegts,flv",
                "probesize": "32768",
            }
            yield from _frames(SimpleNamespace(read=response.read1), options, None)


def _download(response: Any) -> Connection:
    length = response.length or 0
    with ExitStack() as unless_whole:
        file = unless_whole.enter_context(tempfile.NamedTemporaryFile(prefix="srmgap-"))
        while chunk := response.read1(1 << 20):
            if max(file.tell(), length) > MAX_FETCHED_BYTES:
                raise HopelessError(f"it is over the limit of {MAX_FETCHED_BYTES >> 30} GB")
            file.write(chunk)
            yield True
        if file.tell() < length:
            raise HopelessError("the download was cut off")
        file.flush()
        unless_whole.pop_all()
    yield Download(file)


def _rtsp(scheme: str, credentials: list[str], address: str) -> Connection:
    options = {"rtsp_transport": "tcp", "allowed_media_types": "video"}
    if scheme == "rtsps":
        # The FFmpeg in PyAV's wheels looks for certificates only where Red Hat keeps them.
        trusted = ssl.get_default_verify_paths().cafile or _SYSTEM_CERTIFICATES
        options |= {"tls_verify": "1"} | ({"ca_file": trusted} if os.path.exists(trusted) else {})
    user = ":".join(quote(part, safe="") for part in credentials) + "@" if credentials else ""
    # FFmpeg's limit on a read is a backstop: the source's own watch notices a stall first.
    timeouts = connections.OPEN_SECONDS, 2 * connections.STALL_SECONDS
    return _frames(f"{scheme}://{user}{address}", options, timeouts)


def _frames(
    source: Any, options: dict[str, str], timeouts: tuple[float, float] | None
) -> Connection:
    quick_start = {"analyzeduration": "500000", "fpsprobesize": "0"}
    with open_container(source, quick_start | options, timeouts) as container:
        decoder = Decoder(container, video_streams(container)[0])
        for frame, damaged in decoder.frames():
            yield Grabbed(functools.partial(decoder.frame, frame), damaged)


def _explained(error: Exception, scheme: str) -> InputError:
    if isinstance(error, urllib.error.HTTPError):
        return (InputError if error.code >= 500 else HopelessError)(
            f"the server answered {error.code}"
        )
    cause = error.reason if isinstance(error, urllib.error.URLError) else error
    if isinstance(cause, ssl.SSLCertVerificationError):
        return HopelessError(f"its certificate is not trusted ({cause.verify_message})")
    if isinstance(cause, (av.HTTPUnauthorizedError, av.HTTPForbiddenError)):
        return HopelessError("the user name or password was refused")
    if isinstance(cause, (av.ExitError, TimeoutError)):
        return InputError("no answer")
    reason = getattr(cause, "strerror", None) or "the server's answer makes no sense"
    may_be_tls = scheme == "rtsps" and getattr(cause, "errno", None) == errno.EIO
    return InputError(reason + "; is its certificate trusted?" * may_be_tls)


def _opener(url: str, credentials: list[str]) -> urllib.request.OpenerDirector:
    """It speaks HTTP alone, so a redirect leads to no file, and tells only that host a password."""
    passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
    if credentials:
        passwords.add_password(None, urlsplit(url).netloc, *credentials)
    opener = urllib.request.OpenerDirector()
    for handler in (
        urllib.request.ProxyHandler(),
        urllib.request.HTTPHandler(),
        urllib.request.HTTPSHandler(context=ssl.create_default_context()),
        urllib.request.HTTPRedirectHandler(),
        urllib.request.HTTPDigestAuthHandler(passwords),
        urllib.request.HTTPBasicAuthHandler(passwords),
        urllib.request.HTTPDefaultErrorHandler(),
        urllib.request.HTTPErrorProcessor(),
        urllib.request.UnknownHandler(),
    ):
        opener.add_handler(handler)
    return opener
