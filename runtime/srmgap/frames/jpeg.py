"""JPEG files: where one ends, and its pixels, with the damage that other decoders hide."""

import re
from collections.abc import Iterator

import numpy as np
import simplejpeg

from srmgap.errors import InputError
from srmgap.frames.arrays import Pixels

START, END = b"\xff\xd8", b"\xff\xd9"
_MARKER = re.compile(rb"\xff[^\x00\xff\xd0-\xd7]")  # restart markers are part of a scan
_SCAN, _FRAME_HEADERS = 0xDA, (0xC0, 0xC1, 0xC2)
_METADATA = {*range(0xE1, 0xEE), 0xEF, 0xFE}  # all but JFIF's and Adobe's, which affect colour
_LOST_DATA = re.compile("premature end|bad Huffman|bad arithmetic|instead of RST", re.IGNORECASE)
_SPARE_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0x(..)")
_MOST_SPARE_BYTES = 16  # some encoders flush a few; more means that the decoder lost its place


def length(content: bytes) -> int:
    """How many bytes the first JPEG in `content` takes."""
    return max((stop for _, _, stop in _segments(content)), default=len(content))


def is_sequence(content: bytes) -> bool:
    """Whether a second JPEG of the same size follows the first, as in raw MJPEG.

    A camera's MPO, which may hold such a pair too, says so in a segment of its own.
    """
    if content.count(START + b"\xff") < 2:
        return False
    rest = content[length(content) :].lstrip(b"\0\r\n")
    is_mpo = any(content[start + 4 : start + 8] == b"MPF\0" for _, start, _ in _segments(content))
    return rest.startswith(START) and not is_mpo and _size(rest) == _size(content)


def decode(content: bytes, has_inks: bool) -> Pixels | None:
    """BGR as stored. None means that the data is sound, but needs Pillow's decoder."""
    parts = (content[a:b] for kind, a, b in _segments(content) if kind not in _METADATA)
    # Without stray bytes, and with its end marker, libjpeg's first warning is about the pixels.
    bare = b"".join([START, *parts]).removesuffix(END) + END
    try:
        pixels = simplejpeg.decode_jpeg(bare, "CMYK" if has_inks else "BGR", strict=True)
    except ValueError as error:
        if _LOST_DATA.search(str(error)) or _is_out_of_step(str(error), bare):
            raise InputError(f"the picture is damaged or cut off ({error})") from error
        return None
    return None if has_inks else np.asarray(pixels)


def _size(content: bytes) -> bytes | None:
    starts = (start for kind, start, _ in _segments(content) if kind in _FRAME_HEADERS)
    return next((content[start + 5 : start + 9] for start in starts), None)


def _is_out_of_step(warning: str, bare: bytes) -> bool:
    """Whether data was left over, other than the constant padding that some cameras add."""
    spare = _SPARE_BYTES.search(warning)
    if not spare or int(spare[1]) <= _MOST_SPARE_BYTES:
        return False
    return spare[2] != "d9" or len(set(bare[-int(spare[1]) : -len(END)])) > 1


def _segments(content: bytes) -> Iterator[tuple[int, int, int]]:
    """The marker, start and stop of each. A scan's includes its coded data."""
    stop = len(START)
    while marker := _MARKER.search(content, stop):
        start, kind = marker.start(), marker[0][1]
        if marker[0] == END:
            yield kind, start, marker.end()
            return
        stop = marker.end() + int.from_bytes(content[marker.end() : marker.end() + 2], "big")
        if kind == _SCAN:
            following = _MARKER.search(content, stop)
            stop = following.start() if following else len(content)
        yield kind, start, stop
