"""One quick pass over a file's bytes, for what it declares in XMP and for a manifest.

Every format that we read keeps both in the clear, but for PNG, which may compress its XMP.
"""

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import BinaryIO, NamedTuple

_PIECE, _OVERLAP = 1 << 24, 1 << 12  # bytes
_MOST_XMP_BYTES, _MOST_PACKETS, _MOST_TYPES = 1 << 24, 4, 16
_MANIFEST = b"jumdc2pa\x00\x11\x00\x10"  # how the description of its outermost box begins
# An XMP property's value, as an attribute, a resource or an element.
_VALUE = rb"""(?:(?:\s+rdf:resource)?\s*=\s*["']|(?:\s[^<>]{0,200})?>)\s*([^"'<\s]{1,200})["'<\s]"""
_SOURCE_TYPE = re.compile(rb":DigitalSource(?:File)?Type" + _VALUE)
_PROVENANCE = re.compile(rb"dcterms:provenance" + _VALUE)
# As the standard has it, and as ImageMagick writes it: in hex, after a name and a length.
_PNG_XMP = re.compile(rb"iTXtXML:com\.adobe\.xmp\0\x01\0\0\0|(zTXt|tEXt)Raw profile type xmp\0\0?")


class Scan(NamedTuple):
    source_types: list[str]
    is_document: bool
    has_manifest: bool
    names_remote_manifest: bool


def scan(file: BinaryIO) -> Scan:
    types: dict[str, None] = {}
    # A PDF is given whole only if it has a manifest, which it may have compressed.
    has_manifest = is_document = file.read(5) == b"%PDF-"
    is_remote = False
    file.seek(0)
    for text in _texts(file):
        has_manifest |= _MANIFEST in text
        if b"rdf:Description" in text or b":DigitalSource" in text:
            found = islice(_SOURCE_TYPE.finditer(text), _MOST_TYPES)
            types |= dict.fromkeys(match[1].decode(errors="replace") for match in found)
            is_remote |= any(match[1].startswith(b"http") for match in _PROVENANCE.finditer(text))
    return Scan(list(types), is_document, has_manifest, is_remote)


def _texts(file: BinaryIO) -> Iterator[bytes]:
    """The file in pieces that overlap, and any XMP that it has packed."""
    piece = file.read(_PIECE)
    is_png = piece.startswith(b"\x89PNG")
    while True:
        yield piece
        for match in islice(_PNG_XMP.finditer(piece), _MOST_PACKETS if is_png else 0):
            with suppress(zlib.error, ValueError, IndexError):  # damaged, so it declares nothing
                yield _unpacked(match)
        if not (more := file.read(_PIECE)):
            return
        piece = piece[-_OVERLAP:] + more


def _unpacked(chunk: re.Match[bytes]) -> bytes:
    length = int.from_bytes(chunk.string[chunk.start() - 4 : chunk.start()], "big")
    text = chunk.string[chunk.end() : chunk.start() + 4 + length]
    if chunk[1] != b"tEXt":
        text = zlib.decompressobj().decompress(text, _MOST_XMP_BYTES)
    return bytes.fromhex(text.split(None, 2)[2].decode()) if chunk[1] else text
