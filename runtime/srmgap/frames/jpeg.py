"""JPEG files: where one ends, and its pixels, with the damage that other decoders hide."""

import re
from collections.abc import Iterator

import numpy as np
import simplejpeg

from srmgap.errors import InputError
from srmgap.frames.arrays import Pixels

START, END = b"\xff\xd8", b"\xff\xd9"
_MARKER = re.compile(rb"\xff[^\x00\xff\xd0-\xd7]")  # restart markers are part of a scan
_SCAN, _JFIF, _SEQUENTIAL_HEADERS, _FRAME_HEADERS = 0xDA, 0xE0, (0xC0, 0xC1), (0xC0, 0xC1, 0xC2)
_WHOLE_BLOCKS = b"\0\x3f\0"  # how a sequential scan's header ends: coefficients 0 to 63, every bit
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
    bare = _tidied(content)
    try:
        pixels = simplejpeg.decode_jpeg(bare, "CMYK" if has_inks else "BGR", strict=True)
    except ValueError as error:
        if _LOST_DATA.search(str(error)) or _is_out_of_step(str(error), bare):
            raise InputError(f"the picture is damaged or cut off ({error})") from error
        # libjpeg reports only its first complaint, and a harmless one would hide a hole.
        if _size(bare) and _is_refused_by_ffmpeg(bare):
            raise InputError("the picture is damaged or cut off") from error
        return None
    return None if has_inks else np.asarray(pixels)


def _tidied(content: bytes) -> bytes:
    """Without the common slips that libjpeg would complain of, none of which changes a pixel."""
    parts, is_sequential = [START], False
    for kind, start, stop in _segments(content):
        part = content[start:stop]
        is_sequential = is_sequential or kind in _SEQUENTIAL_HEADERS
        if kind == _SCAN and is_sequential:
            data = 2 + int.from_bytes(part[2:4], "big")
            if part[data - len(_WHOLE_BLOCKS) : data] != _WHOLE_BLOCKS:
                part = part[: data - len(_WHOLE_BLOCKS)] + _WHOLE_BLOCKS + part[data:]
        elif kind == _JFIF and part[4:9] == b"JFIF\0":
            part = part[:9] + b"\1" + part[10:]  # the only major version
        if kind not in _METADATA:
            parts.append(part)
    return b"".join(parts if parts[-1] == END else [*parts, END])


def _is_refused_by_ffmpeg(content: bytes) -> bool:
    import av

    decoder = av.CodecContext.create("mjpeg", "r")
    decoder.options = {"err_detect": "explode"}
    try:
        decoder.decode(av.Packet(content))
    except av.FFmpegError as error:  # any other says that it cannot read this variant
        return isinstance(error, av.InvalidDataError)
    return False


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
