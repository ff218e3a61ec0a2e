"""What a file holds, by its first bytes. No reader is left to guess."""

import re

from srmgap.errors import InputError

HEAD_BYTES = 1024
PDF, VIDEO = "PDF", "video"
_RAW = "camera raw"
_PLAYLIST = rb"(\xef\xbb\xbf)?#EXTM3U.*\n#EXT-X-"  # without such a tag, it is a list of songs
# The first that matches decides. A picture's kind is its format's name in Pillow.
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    _RAW: rb"II\*\0.{4}CR|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD|FOVb|\0MRM|.{4}ftypcrx |II.{4}HEAPCCDR",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "WEBP": rb"RIFF.{4}WEBP",
    "PPM": rb"P[1-6f]\s+[#\d]",
    "AVIF": rb".{4}ftyp(avi[fs]|m[is]f1(.{4}){1,6}avif)",
    "HEIF": rb".{4}ftyp(he[iv][cxms]|m[is]f1)",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "JPEG 2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "Photoshop": rb"8BPS",
    PDF: rb"[\s\xef\xbb\xbf]*%PDF-",
    VIDEO: (
        rb".{4}(ftyp|styp|moov|moof|mdat|free\0|wide\0|skip\0)"  # MP4 and QuickTime
        rb"|\x1a\x45\xdf\xa3|RIFF.{4}AVI |\x30\x26\xb2\x75|FLV\x01|OggS|DKIF|YUV4MPEG2"
        rb"|\x06\x0e\x2b\x34|nut/multimedia"  # MXF and NUT
        rb"|DHAV[\xf0-\xfd]|DAHUA|IMKH"  # Dahua's and Hikvision's recorders
        rb"|\0{2,3}\x01[^\0]"  # MPEG program streams, and bare MPEG-2, H.264 and H.265
        rb"|.{0,191}(G.{187}){4}G|.{0,191}(G.{191}){4}G"  # MPEG-TS and M2TS, from any byte
        rb"|\s*--[ -~]+\r?\n([ -~]+\r?\n)*?(?i:content-type: *image/jpeg)"  # a recorded webcam
        rb"|" + _PLAYLIST
    ),
}
_PATTERNS = {kind: re.compile(pattern, re.DOTALL) for kind, pattern in _SIGNATURES.items()}
_UNREADABLE = (_RAW, "JPEG XL", "JPEG 2000", "Photoshop")


class NotMediaError(InputError):
    """The bytes are no picture, PDF or video."""


def camera_raw_error() -> InputError:
    return _unreadable(_RAW)


def is_playlist(head: bytes) -> bool:
    """Whether this VIDEO is HLS, whose frames are in other files."""
    return bool(re.match(_PLAYLIST, head[:HEAD_BYTES], re.DOTALL))


def kind_of(head: bytes) -> str:
    """A picture format's name, PDF or VIDEO. Anything else raises."""
    if not head:
        raise NotMediaError("the file is empty")
    kind = next((kind for kind, pattern in _PATTERNS.items() if pattern.match(head)), None)
    if kind is None:
        raise NotMediaError("not a picture, PDF or video in a supported format, or a damaged one")
    if kind in _UNREADABLE:
        raise _unreadable(kind)
    return kind


def _unreadable(kind: str) -> InputError:
    return InputError(f"{kind} files are not read; save it as PNG or TIFF, and judge that")
