"""Pixel formats: splitting a caller's buffer into planes, and converting them to BGR or gray."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from srmgap.errors import InputError
from srmgap.frames.arrays import Pixels
from srmgap.limits import MAX_PIXELS, MIN_SIDE

# A frame's visible pixels, without padding, as numpy arrays or as arrays in GPU memory:
#   packed formats  one plane of H x W x bytes a pixel
#   nv12, nv21      luma of H x W, then interleaved chroma of H/2 x W
#   i420            luma of H x W, then U and V of H/2 x W/2 each
Planes = tuple[Any, ...]

# format: (bytes a pixel, OpenCV's conversion)
_PACKED = {
    "bgr": (3, ""),
    "rgb": (3, "COLOR_RGB2BGR"),
    "gray": (1, "COLOR_GRAY2BGR"),
    "bgra": (4, "COLOR_BGRA2BGR"),
    "rgba": (4, "COLOR_RGBA2BGR"),
    "bgrx": (4, "COLOR_BGRA2BGR"),
    "rgbx": (4, "COLOR_RGBA2BGR"),
    "yuyv": (2, "COLOR_YUV2BGR_YUYV"),
    "uyvy": (2, "COLOR_YUV2BGR_UYVY"),
}
PLANAR = ("nv12", "nv21", "i420")
FORMATS = (*_PACKED, *PLANAR)
YUV_FORMATS = ("yuyv", "uyvy", *PLANAR)
CAMERA_FORMATS = ("bgrx", "rgbx", *YUV_FORMATS)
# How YUV stands for colour: the matrix, and whether luma spans 16 to 235 or the full byte.
COLOURS = ("bt601", "bt709", "bt601-full", "bt709-full")
DEFAULT_COLOUR = COLOURS[0]
_FORMAT_BY_CHANNELS = {1: "gray", 3: "bgr", 4: "bgra"}
_OPAQUE_FORMATS = {"bgra": "bgrx", "rgba": "rgbx"}
_FFMPEG_NAMES = {"i420": "yuv420p", "yuyv": "yuyv422", "uyvy": "uyvy422"}


def check_size(height: int, width: int) -> None:
    if min(height, width) < MIN_SIDE:
        raise InputError(f"{width}x{height} is too small: the least is {MIN_SIDE}x{MIN_SIDE}")
    if height * width > MAX_PIXELS:
        raise InputError(f"{width}x{height} is over the limit of {MAX_PIXELS // 10**6} MP")


def buffer_shape(height: int, width: int, format: str) -> tuple[int, ...]:
    """The shape of one unpadded buffer that holds a frame."""
    _check_known(format)
    check_size(height, width)
    _check_even(height, width, format)
    return (height * 3 // 2, width) if format in PLANAR else (height, width, _PACKED[format][0])


def split(arrays: Sequence[Any], format: str | None, width: int | None) -> tuple[Planes, str]:
    """Views of one buffer, or of a planar format's separate planes, and the format's name.

    `width` is for rows that are padded beyond the picture.
    """
    for array in arrays:
        _check_bytes(array)
    first = arrays[0]
    if format is None:
        format = _FORMAT_BY_CHANNELS.get(first.shape[2] if first.ndim == 3 else 1)
        if format is None:
            raise InputError(f"{first.shape} is ambiguous: pass format='yuyv' or format='uyvy'")
    _check_known(format)
    if format in PLANAR:
        planes = _planes(arrays, format, width)
    elif len(arrays) > 1:
        raise InputError(f"separate planes need a format: one of {', '.join(PLANAR)}")
    else:
        planes = (_packed_rows(first, format, width),)
    check_size(*planes[0].shape[:2])
    return planes, format


def crop(planes: Planes, format: str, rows: slice, columns: slice) -> Planes:
    """In a YUV format, the slices must start and stop on even pixels."""
    half_rows, half_columns = (slice(part.start // 2, part.stop // 2) for part in (rows, columns))
    chroma = half_rows, half_columns if format == "i420" else columns
    return planes[0][rows, columns], *(plane[chroma] for plane in planes[1:])


def brightness(planes: Planes, format: str, rows: slice, columns: slice) -> Pixels:
    """A copy of some rows' luma or green. Only those rows leave the GPU."""
    sampled = np.asarray(planes[0][rows])[:, columns]
    if format not in PLANAR:
        sampled = sampled[..., 0 if format in ("gray", "yuyv") else 1]
    return np.array(sampled, order="C")


def to_bgr(planes: Planes, format: str, colour: str) -> Pixels:
    """H x W x 3 on the host. A BGR plane that is already there comes back uncopied."""
    planes, format = without_alpha(planes, format)
    first, *chroma = map(np.asarray, planes)
    if format == "bgr":
        return first
    if format in YUV_FORMATS and colour != DEFAULT_COLOUR:
        return _through_ffmpeg([first, *chroma], format, colour)
    import cv2  # a tenth of a second, which BGR callers need not wait for

    if format not in PLANAR:
        return np.asarray(cv2.cvtColor(first, getattr(cv2, _PACKED[format][1])))
    joined = np.concatenate([first, *chroma], axis=None).reshape(-1, first.shape[1])
    return np.asarray(cv2.cvtColor(joined, getattr(cv2, f"COLOR_YUV2BGR_{format.upper()}")))


def to_gray(planes: Planes, format: str) -> Any:
    """H x W x 1. Of YUV, a view of the Y bytes as they are, whatever their range."""
    planes, format = without_alpha(planes, format)
    first = planes[0]
    if format in PLANAR:
        return first.reshape(*first.shape, 1)
    if format in ("gray", "yuyv", "uyvy"):
        return first[:, :, 1:] if format == "uyvy" else first[:, :, :1]
    import cv2

    conversion = cv2.COLOR_BGR2GRAY if format.startswith("bgr") else cv2.COLOR_RGB2GRAY
    return cv2.cvtColor(np.asarray(first), conversion)[..., None]


def without_alpha(planes: Planes, format: str) -> tuple[Planes, str]:
    """The frame as it shows on white. An opaque one is not copied."""
    if format not in _OPAQUE_FORMATS:
        return planes, format
    pixels = np.asarray(planes[0])
    if pixels[..., 3].min() == 255:
        return planes, _OPAQUE_FORMATS[format]
    return (on_white(pixels),), format[:3]


def to_nv12(planes: Planes, format: str) -> Planes:
    """From `i420` or `nv21`, with no loss."""
    luma, *chroma = planes
    chroma = [np.asarray(plane) for plane in chroma]
    u, v = chroma if format == "i420" else (chroma[0][:, 1::2], chroma[0][:, ::2])
    return luma, np.stack([u, v], 2).reshape(len(u), -1)


def on_white(pixels: Pixels) -> Pixels:
    """Four channels to three, hiding what lies under the transparent pixels."""
    from PIL import Image

    image = Image.fromarray(pixels)
    white = Image.new("RGBA", image.size, "white")
    return np.asarray(Image.alpha_composite(white, image).convert("RGB"))


def _through_ffmpeg(planes: list[Pixels], format: str, colour: str) -> Pixels:
    """OpenCV's conversions know limited-range BT.601 alone."""
    import av

    if format == "nv21":  # FFmpeg would take it by a slower route, which interpolates chroma
        planes, format = list(to_nv12(tuple(planes), format)), "nv12"
    if format == "nv12":
        planes, format = [planes[0], planes[1][:, ::2], planes[1][:, 1::2]], "i420"
    frame: Any = av.VideoFrame(planes[0].shape[1], len(planes[0]), _FFMPEG_NAMES[format])
    for target, plane in zip(frame.planes, planes, strict=True):
        rows = plane.reshape(len(plane), -1)
        np.frombuffer(target, np.uint8).reshape(len(rows), -1)[:, : rows.shape[1]] = rows
    converted = frame.reformat(
        format="bgr24",
        src_colorspace="ITU709" if colour.startswith("bt709") else "ITU601",
        src_color_range="JPEG" if colour.endswith("full") else "MPEG",
        threads=1,
    )
    return np.asarray(converted.to_ndarray(), np.uint8)


def _check_known(format: str) -> None:
    if format not in FORMATS:
        raise InputError(f"unknown format {format!r}: choose from {', '.join(FORMATS)}")


def _check_even(height: int, width: int, format: str) -> None:
    if format in YUV_FORMATS and width % 2:
        raise InputError(f"{format} needs an even width, got {width}")
    if format in PLANAR and height % 2:
        raise InputError(f"{format} needs an even height, got {height}")


def _check_bytes(array: Any) -> None:
    if array.dtype != np.uint8:
        raise InputError(f"expected uint8 values from 0 to 255, got {array.dtype}")
    if array.ndim not in (2, 3):
        raise InputError(f"expected one picture, height x width x channels, got {array.shape}")
    if array.ndim == 3 and array.shape[2] > 4:
        raise InputError(
            f"expected height x width x channels, got {array.shape}; "
            "for a channels-first array pass array.transpose(1, 2, 0)"
        )


def _packed_rows(array: Any, format: str, width: int | None) -> Any:
    depth = _PACKED[format][0]
    if array.ndim == 2:
        if width is None and array.shape[1] % depth:
            raise InputError(f"rows of {array.shape[1]} bytes are not whole {format} pixels")
        whole = array.shape[1] // depth
        array = array[:, : whole * depth].reshape(array.shape[0], whole, depth)
    if array.shape[2] != depth:
        raise InputError(f"{format} has {depth} bytes a pixel, but the array is {array.shape}")
    width = _visible_width(array, width)
    _check_even(array.shape[0], width, format)
    return array[:, :width]


def _planes(arrays: Sequence[Any], format: str, width: int | None) -> Planes:
    shapes = ", ".join(str(array.shape) for array in arrays)
    luma, *chroma = (a.reshape(a.shape[0], a.shape[1] * (*a.shape, 1)[2]) for a in arrays)
    if not chroma:
        if arrays[0].shape[2:] not in ((), (1,)) or luma.shape[0] % 3 or luma.shape[1] % 2:
            raise InputError(f"{format} is (height * 3/2) x pitch with even sides, got {shapes}")
        height = luma.shape[0] // 3 * 2
        luma, chroma = luma[:height], [luma[height:]]
        if format == "i420":  # its chroma rows have half the pitch
            chroma = list(np.asarray(chroma[0]).reshape(2, height // 2, luma.shape[1] // 2))
    height, width = luma.shape[0], _visible_width(luma, width)
    _check_even(height, width, format)
    count, across = (2, width // 2) if format == "i420" else (1, width)
    if [plane[:, :across].shape for plane in chroma] != [(height // 2, across)] * count:
        raise InputError(
            f"{format} at {width}x{height} has {count} chroma planes of "
            f"{height // 2} rows by {across} bytes, got {shapes}"
        )
    return luma[:, :width], *(plane[:, :across] for plane in chroma)


def _visible_width(array: Any, width: int | None) -> int:
    if width is not None and not 0 < width <= array.shape[1]:
        raise InputError(f"width={width} is not within the {array.shape[1]} pixels in a row")
    return int(array.shape[1]) if width is None else width
