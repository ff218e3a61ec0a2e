"""One connection to a URL: a live stream, or a picture or clip to be judged once."""

import functools
import http.client
import os
import re
import ssl
import tempfile
import urllib.error
import urllib.request
from collections.abc import Generator
from contextlib import ExitStack
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import av

from srmgap.errors import InputError
from srmgap.sources import connections
from srmgap.sources.connections import Connection, Download, Grabbed, HopelessError
from srmgap.sources.decoding import Decoder, open_container, video_streams

MOST_DOWNLOAD_BYTES = 4 << 30
_PLAIN_ADDRESS = re.compile(r"(\[[^\]]+\]|[\w.-]+)(:\d{1,5})?([/?#]|$)")
_SYSTEM_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
_FINITE_TYPES = ("image/", "application/pdf", "video/mp4", "video/quicktime")


def connect(url: str) -> Connection:
    scheme, credentials, address = _split(url)
    if scheme not in ("rtsp", "rtsps", "http", "https"):
        raise HopelessError("only rtsp, rtsps, http and https streams can be read")
    if scheme.startswith("http") and (yield from _download(f"{scheme}://{address}", credentials)):
        return
    user = ":".join(quote(part, safe="") for part in credentials) + "@" if credentials else ""
    yield from _stream(scheme, f"{scheme}://{user}{address}")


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


def _download(url: str, credentials: list[str]) -> Generator[Download | bool, None, bool]:
    """Returns False, having read only the headers, if the response is an endless stream."""
    try:
        with _opener(url, credentials).open(url, timeout=connections.OPEN_SECONDS) as response:
            kind, length = response.headers.get_content_type(), response.length
            if kind.startswith("multipart/") or not (length or kind.startswith(_FINITE_TYPES)):
                return False
            with ExitStack() as unless_whole:
                file = unless_whole.enter_context(tempfile.NamedTemporaryFile(prefix="srmgap-"))
                while chunk := response.read1(1 << 20):
                    if max(file.tell(), length or 0) > MOST_DOWNLOAD_BYTES:
                        raise HopelessError(f"over the limit of {MOST_DOWNLOAD_BYTES >> 30} GB")
                    file.write(chunk)
                    yield True
                if file.tell() < (length or 0):
                    raise HopelessError("the download was cut off")
                file.flush()
                unless_whole.pop_all()
            yield Download(file)
            return True
    except urllib.error.HTTPError as error:
        fault = InputError if error.code >= 500 else HopelessError
        problem = fault(f"the server answered {error.code}")
    except (http.client.InvalidURL, ValueError, OSError) as error:
        problem = _explained(getattr(error, "reason", None), error)
    except http.client.HTTPException:  # some cameras' HTTP is too odd for Python, not for FFmpeg
        return False
    raise problem  # outside the handler, whose error may hold the URL


def _explained(reason: Any, error: Exception) -> InputError:
    cause = reason if isinstance(reason, Exception) else error
    if isinstance(cause, ssl.SSLCertVerificationError):
        return HopelessError(f"its certificate is not trusted ({cause.verify_message})")
    if not isinstance(cause, OSError):
        return HopelessError("the URL is malformed")
    return InputError(cause.strerror or "no answer")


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


def _stream(scheme: str, url: str) -> Connection:
    # Also for plain HTTP, which may redirect to HTTPS.
    options = {"analyzeduration": "500000", "fpsprobesize": "0", **_tls_options()}
    if scheme.startswith("rtsp"):
        options |= {"rtsp_transport": "tcp", "allowed_media_types": "video"}
    else:
        options |= {"format_whitelist": "mpjpeg,mjpeg,jpeg_pipe,mpegts,flv", "probesize": "32768"}
    timeouts = connections.OPEN_SECONDS, connections.STALL_SECONDS
    try:
        with open_container(url, options, timeouts) as container:
            decoder = Decoder(container, video_streams(container)[0])
            for frame, damaged in decoder.frames():
                yield Grabbed(functools.partial(decoder.frame, frame), damaged)
        return
    except (av.HTTPUnauthorizedError, av.HTTPForbiddenError):
        problem: InputError = HopelessError("the user name or password was refused")
    except av.ExitError:
        problem = InputError("no answer")
    except av.FFmpegError as error:
        hint = "; is its certificate trusted?" if scheme == "rtsps" and error.errno == 5 else ""
        problem = InputError(f"{error.strerror}{hint}")
    raise problem  # outside the handler: FFmpeg's error holds the password


def _tls_options() -> dict[str, str]:
    """The FFmpeg in PyAV's wheels looks for certificates only where Red Hat keeps them."""
    trusted = ssl.get_default_verify_paths().cafile or _SYSTEM_CERTIFICATES
    return {"tls_verify": "1"} | ({"ca_file": trusted} if os.path.exists(trusted) else {})
