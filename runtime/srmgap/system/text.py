"""Making users' names and URLs safe to print, log and store."""

import os
import re

HIDDEN = "***"
_SCHEME = re.compile(r"[a-z][a-z0-9+]*://", re.IGNORECASE)
_HOST = re.compile(r"(\[[\w:.%]+\]|[\w.-]*)(:\d{1,5})?(?=[/?#]|$)")
# A long run of letters and digits in a path is more often a key than a name.
_TOKEN = re.compile(r"(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{16,}")
_FILE_NAME = re.compile(r"[^:=?]*\.[A-Za-z]\w{1,4}")


def without_passwords(source: str) -> str:
    """A source's name, with only the parts that cannot hold a secret.

    Of a URL, those are the scheme, host and plain path; of a pipeline, its first element. Where
    the parts cannot be told apart, as with an unescaped password, more is hidden.
    """
    if os.path.lexists(source):
        return source
    if " ! " in source:
        element = re.match(r"\s*(\w+)\s", source)
        return f"{element[1] if element else HIDDEN} ! {HIDDEN}"
    scheme = _SCHEME.match(source)
    if not scheme and (_FILE_NAME.fullmatch(source) or not re.search(r"[@=]|:/?[^\\/]", source)):
        return source
    prefix = scheme[0] if scheme else ""
    credentials, at, address = source[len(prefix) :].rpartition("@")
    host = _HOST.match(address)
    if not host or re.search(r"[?#=;&]", credentials):  # that @ may be inside a query's secret
        return prefix + HIDDEN
    path, *rest = re.split(r"([?#=;&:])", address[host.end() :], maxsplit=1)
    shown = host[0] + _TOKEN.sub(HIDDEN, path) + (rest[0] + HIDDEN if rest else "")
    return prefix + (f"{HIDDEN}@" if at else "") + shown


def printable(text: str) -> str:
    """Escape what a terminal would obey, and bytes that are not text."""
    if text.isprintable():
        return text
    return "".join(
        letter if letter.isprintable() else letter.encode("unicode_escape").decode()
        for letter in text
    )
