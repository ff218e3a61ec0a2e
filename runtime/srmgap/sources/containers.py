"""What a container says of its own layout, such as how long the file should be.

Frame counts and durations cannot tell that: they are off in whole files that were trimmed or have
a variable rate. Declared byte lengths can.
"""

import struct
from pathlib import Path
from typing import BinaryIO

MATROSKA = b"\x1a\x45\xdf\xa3"
_MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"moof", b"free", b"wide", b"skip", b"sidx", b"uuid")


def missing_bytes(path: Path) -> int:
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(8)
        if head.startswith(MATROSKA):
            return max(_matroska_end(file) - size, 0)
        return max(_last_chunk_end(file, size, riff=head.startswith(b"RIFF")) - size, 0)


def has_index_last(head: bytes) -> bool:
    """Whether these bytes begin an MP4 that cannot be read in one pass, as most cameras' cannot."""
    start = 0
    while start + 8 <= len(head):
        length, name = struct.unpack_from(">I4s", head, start)
        if name not in (b"ftyp", b"free", b"wide", b"skip", b"uuid") or length < 8:
            return bool(name == b"mdat")
        start += length
    return start > 0


def is_fragmented(head: bytes) -> bool:
    """Whether these bytes begin an MP4 that is written in fragments, as a live one must be."""
    start = 0
    while start + 8 <= len(head):
        length, name = struct.unpack_from(">I4s", head, start)
        if name == b"moov":
            return b"mvex" in head[start : start + length]
        start += max(length, 8)
    return False


def _last_chunk_end(file: BinaryIO, size: int, riff: bool) -> int:
    """MP4 and AVI are runs of chunks that each begin with a name and a length."""
    end = 0
    while end + 16 <= size:
        file.seek(end)
        header = file.read(16)
        if riff:
            name, length = struct.unpack_from("<4sI", header)
            known, length = name == b"RIFF" and length != 0xFFFFFFFF, length + 8
        else:
            length, name, long_length = struct.unpack(">I4sQ", header)
            known, length = name in _MP4_BOXES, long_length if length == 1 else length
        if not known or length < 8:
            break
        end += length
    return end


def _matroska_end(file: BinaryIO) -> int:
    """A header element, then one segment, whose length a live recording leaves open."""
    end = 0
    for _ in range(2):
        file.seek(end + 4)
        field = file.read(8).ljust(8, b"\0")
        count = min(9 - field[0].bit_length(), 8)
        unknown = (1 << 7 * count) - 1
        length = int.from_bytes(field[:count], "big") & unknown
        if length == unknown:
            return 0
        end += 4 + count + length
    return end
