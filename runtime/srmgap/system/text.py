"""Making users' names and URLs safe to print, log and store."""

import os
import re

HIDDEN = "***"
_SCHEME = re.compile(r"[a-z][a-z0-9+]*://", re.IGNORECASE)
_HOST = re.compile(r"(\[[\w:.%]+\]|[\w.-]*)(:\d{1,5})?(?=[/?#]|$)")
# A key in a path can look like any word, so only words that cameras and servers use are shown.
_COMMON_WORDS = (
    "access|amp|api|asf|av|avc|axis|back|bin|cam|camera|cgi|ch|chan|channel|clip|current|door|"
    "feed|file|flv|front|gate|hd|hevc|high|hls|image|img|index|isapi|jpeg|jpg|live|low|m3u8|main|"
    "master|media|mjpeg|mjpg|monitor|mp|mpeg|net|onvif|photo|picture|playlist|png|preview|profile|"
    "real|rtsp|scan|sd|sdp|snap|snapshot|still|stream|streaming|sub|track|ts|unicast|upload|"
    "video|web|yard"
)
_COMMON_PART = re.compile(  # up to eight of those words, short numbers and lone letters
    rf"(?!(.*\d){{6}})(({_COMMON_WORDS})s?|[._-]|\d{{1,3}}(?!\d)|\b[a-z](?![a-z])){{0,8}}",
    re.IGNORECASE,
)
_FILE_SUFFIX = re.compile(
    r"\.(jpe?g|png|tiff?|bmp|webp|gif|avif|hei[cf]|pdf|mp4|mov|mkv|avi)$", re.I
)
_PLAIN_NAME = re.compile(r"((([A-Z]?[a-z]{1,12}|[A-Z]{1,5})\d{0,6}|\d{1,14})([ ._-]|%20|$))+")
# Without a scheme, these still mark an address: a mistyped scheme, a login, a query or a secret.
_ADDRESS = re.compile(
    r"^(rtsps?|rtmps?|https?)(:|//)|^[^/\\]*:(?!\\).*@(?![^/]*\.(jpe?g|png)$)|\?[^/]*="
    r"|(pass|pwd|token|key|session|sig|secret|auth)\w*=",
    re.IGNORECASE | re.DOTALL,
)


def without_passwords(source: str) -> str:
    """A source's name, with only the parts that cannot hold a secret. A file's is kept whole.

    Of a URL, those are the scheme, the host, common words in the path and a file's plain name; of
    a pipeline, its first element. Where the parts cannot be told apart, as with an unescaped
    password, more is hidden.
    """
    if os.path.lexists(source):
        return source
    if " ! " in source:
        element = re.match(r"\s*(\w+)\s", source)
        return f"{element[1] if element else HIDDEN} ! {HIDDEN}"
    scheme = _SCHEME.match(source)
    if not ("://" in source or _ADDRESS.search(source)):
        return source
    prefix = scheme[0] if scheme else ""
    credentials, at, address = source[len(prefix) :].rpartition("@")
    if re.match(r"[\w.-]+/", credentials):  # a host, so that @ is in the path
        credentials, at, address = "", "", source[len(prefix) :]
    host = _HOST.match(address)
    # Here too it may be, or inside a query's secret.
    if not host or re.search(r"[?#=;&]|^[^@/]*:\d+/", credentials):
        return prefix + HIDDEN
    path, *rest = re.split(r"([?#=;&:])", address[host.end() :], maxsplit=1)
    shown = (
        host[0] + "/".join(map(_shown_part, path.split("/"))) + (rest[0] + HIDDEN if rest else "")
    )
    return prefix + (f"{HIDDEN}@" if at else "") + shown


def _shown_part(part: str) -> str:
    suffix = _FILE_SUFFIX.search(part)
    if suffix:
        return part if _PLAIN_NAME.fullmatch(part[: suffix.start()]) else HIDDEN + suffix[0]
    return part if _COMMON_PART.fullmatch(part) else HIDDEN


def printable(text: str) -> str:
    """Escape what a terminal would obey, and bytes that are not text."""
    if text.isprintable():
        return text
    return "".join(
        letter if letter.isprintable() else letter.encode("unicode_escape").decode()
        for letter in text
    )
