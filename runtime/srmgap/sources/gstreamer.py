"""GStreamer's buffers as arrays, and a pipeline as a live source. It goes through PyGObject."""

import ctypes
import functools
import re
from typing import Any, NamedTuple

import numpy as np

from srmgap.errors import InputError
from srmgap.frames.arrays import Pixels
from srmgap.frames.frame import Frame
from srmgap.sources.connections import Connection, Grabbed, HopelessError

# GStreamer's name: ours, and the bytes that a pixel takes in the first plane.
_FORMATS = {
    "NV12": ("nv12", 1), "NV21": ("nv21", 1), "I420": ("i420", 1), "YUY2": ("yuyv", 2),
    "UYVY": ("uyvy", 2), "BGRx": ("bgrx", 4), "RGBx": ("rgbx", 4), "BGR": ("bgr", 3),
    "RGB": ("rgb", 3), "GRAY8": ("gray", 1),
}  # fmt: skip
_CHROMA = {"nv12": [(2, 2)], "nv21": [(2, 2)], "i420": [(2, 1), (2, 1)]}
CAPS = f"video/x-raw,format={{{','.join(_FORMATS)}}}"
_OWN_SINK = re.compile(r"!\s*appsink\b[^!]*$")
_SINK = f" ! videoconvert ! {CAPS} ! appsink name=srmgap_sink drop=true max-buffers=1 sync=false"
_POLL_NANOSECONDS = 250_000_000


class Picture(NamedTuple):
    """A buffer, as the arguments of `predict`."""

    planes: tuple[Pixels, ...]
    format: str
    width: None
    colour: str


class _CropMeta(ctypes.Structure):
    """GstVideoCropMeta, of which PyGObject shows only the first two fields."""

    _fields_ = (
        ("flags", ctypes.c_int),
        ("info", ctypes.c_void_p),
        *((name, ctypes.c_uint) for name in ("x", "y", "width", "height")),
    )


@functools.cache
def bindings() -> tuple[Any, Any]:
    """The modules Gst and GstVideo."""
    try:
        import gi

        for name in ("Gst", "GstVideo", "GstApp"):
            gi.require_version(name, "1.0")
        from gi.repository import Gst, GstApp, GstVideo  # noqa: F401  (GstApp gives sinks methods)
    except (ImportError, ValueError) as error:
        raise HopelessError(
            "GStreamer needs the system's PyGObject: apt install python3-gi "
            "gir1.2-gst-plugins-base-1.0, and make the environment with --system-site-packages"
        ) from error
    Gst.init([])
    return Gst, GstVideo


def picture_of(buffer: Any, caps: Any, content: bytes) -> Picture:
    """The part of a buffer's `content` that is shown, by its own strides or else by its caps'."""
    _, video = bindings()
    info = video.VideoInfo.new_from_caps(caps)
    format, depth = _FORMATS[info.finfo.name]
    layout = video.buffer_get_video_meta(buffer) or info
    is_yuv = bool(info.finfo.flags & video.VideoFormatFlags.YUV)
    left, top, right, bottom = 0, 0, info.width, info.height
    if meta := buffer.get_meta(video.video_crop_meta_api_get_type()):
        crop = _CropMeta.from_address(hash(meta))  # which is how PyGObject gives an address
        left, top, right, bottom = crop.x, crop.y, crop.x + crop.width, crop.y + crop.height
    if is_yuv:  # an odd row or column at the edge has no chroma of its own, and is left out
        left, top, right, bottom = left + left % 2, top + top % 2, right & ~1, bottom & ~1
    # For each plane: the rows of the picture to one of its own, and its bytes to two pixels.
    scales = [(1, 2 * depth), *_CHROMA.get(format, [])]
    try:
        planes = tuple(
            np.ndarray((bottom // rows, right * pair // 2), np.uint8, content, offset, (stride, 1))[
                top // rows :, left * pair // 2 :
            ]
            for (rows, pair), offset, stride in zip(
                scales, layout.offset, layout.stride, strict=False
            )
        )
    except (TypeError, ValueError) as error:
        raise InputError("a buffer is smaller than its caps or its crop say") from error
    matrix = "bt709" if info.colorimetry.matrix == video.VideoColorMatrix.BT709 else "bt601"
    is_full = int(info.colorimetry.range) == 1  # its name, 0_255, is no Python identifier
    return Picture(planes, format, None, matrix + "-full" * is_full)


def connect(description: str) -> Connection:
    gst, _ = bindings()
    try:
        flags = gst.ParseFlags.FATAL_ERRORS
        pipeline = gst.parse_launch_full(_OWN_SINK.sub("", description) + _SINK, None, flags)
    except RuntimeError as error:  # its message may quote a password
        missing = re.search(r'no element "(\w+)"', str(error))
        reason = (
            f"GStreamer has no element {missing[1]}" if missing else "the pipeline is malformed"
        )
        raise HopelessError(reason) from None
    sink, bus = pipeline.get_by_name("srmgap_sink"), pipeline.get_bus()
    try:
        pipeline.set_state(gst.State.PLAYING)
        while not (message := bus.pop_filtered(gst.MessageType.ERROR | gst.MessageType.EOS)):
            sample = sink.try_pull_sample(_POLL_NANOSECONDS)
            yield sample is not None and Grabbed(
                functools.partial(_frame, sample),
                sample.get_buffer().has_flags(gst.BufferFlags.CORRUPTED),
            )
        if message.type == gst.MessageType.ERROR:
            raise InputError(message.parse_error()[0].message)
    finally:
        pipeline.set_state(gst.State.NULL)


def _frame(sample: Any) -> Frame:
    buffer = sample.get_buffer()
    content = buffer.extract_dup(0, buffer.get_size())
    frame = Frame.of_arrays(*picture_of(buffer, sample.get_caps(), content))
    frame.is_borrowed = False
    return frame
