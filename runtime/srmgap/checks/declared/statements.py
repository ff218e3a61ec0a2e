"""What a file may declare, in words, and which of it makes a picture tampered."""

import re
from typing import NamedTuple

_GENERATED, _PARTLY_GENERATED = "generated content", "partly generated content"
COMPOSITE = "a composite of several pictures"
# IPTC's digital source types, which C2PA uses too. The rest say how a scene was captured.
_FORGED_TYPES = {
    "trainedalgorithmicmedia": _GENERATED,
    "algorithmicmedia": _GENERATED,
    "compositewithtrainedalgorithmicmedia": _PARTLY_GENERATED,
    "compositedwithtrainedalgorithmicmedia": _PARTLY_GENERATED,  # a common misspelling
    "compositesynthetic": _PARTLY_GENERATED,
    "virtualrecording": _PARTLY_GENERATED,
    "composite": COMPOSITE,
    "compositecapture": COMPOSITE,
}
_SHOWN_TYPES = {
    "algorithmicallyenhanced": "automatic enhancement",
    "humanedits": "edits by hand",
    "minorhumanedits": "edits by hand",
    "digitalcreation": "digital art",
    "digitalart": "digital art",
    "datadrivenmedia": "a rendering of data",
    "screencapture": "a screenshot",
}
_LONGEST_NAME = 60  # letters of a tool's name, which the file chose


class Statement(NamedTuple):
    words: str
    is_tampering: bool = False  # if not, it is only shown

    @classmethod
    def declaring(cls, what: str, where: str, tool: str | None, is_tampering: bool) -> "Statement":
        name = " ".join("".join(filter(str.isprintable, tool or "")).split())[:_LONGEST_NAME]
        by = f", by {name}" if name else ""
        return cls(f"the file declares {what} ({where}{by})", is_tampering)


def of_source_type(value: str, where: str, tool: str | None) -> list[Statement]:
    """`value` is the type's URI, or its bare name. A plain capture makes no statement."""
    name = re.split("[/:]", value.strip().rstrip("/"))[-1].lower()
    what = _FORGED_TYPES.get(name) or _SHOWN_TYPES.get(name)
    return [Statement.declaring(what, where, tool, name in _FORGED_TYPES)] if what else []
