"""Real video encoders, and the frame that a decoder then shows."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import av
import cv2
import numpy as np
from numpy.typing import NDArray

Picture = NDArray[Any]


def h264(clip: Sequence[Picture], quantiser: int) -> Picture:
    return _last_frame(clip, "libx264", "h264", {"qp": str(quantiser), "preset": "veryfast"})


def h264_adaptive(clip: Sequence[Picture], quality: int) -> Picture:
    """With x264's own choice of quantiser for each block, which spares the flat ones."""
    return _last_frame(clip, "libx264", "h264", {"crf": str(quality), "preset": "faster"})


def h265(clip: Sequence[Picture], quantiser: int) -> Picture:
    settings = f"qp={quantiser}:min-cu-size=8:sao=1:log-level=none:pools=none:frame-threads=1"
    return _last_frame(clip, "libx265", "hevc", {"preset": "ultrafast", "x265-params": settings})


def mpeg4(clip: Sequence[Picture], quantiser: int) -> Picture:
    """An old recorder's, with no filter to hide its blocks. The quantiser is on H.264's scale."""
    step = str(max(2, round(2 ** (quantiser / 6 - 2.3))))
    return _last_frame(clip, "mpeg4", "mpeg4", {"qmin": step, "qmax": step})


def _last_frame(clip: Sequence[Picture], writer: str, reader: str, options: Any) -> Picture:
    """The first frame of a clip is a key frame, and each later one is predicted."""
    height, width = clip[-1].shape[:2]
    encoder: Any = av.CodecContext.create(writer, "w")
    decoder: Any = av.CodecContext.create(reader, "r")
    encoder.height, encoder.width = height + height % 2, width + width % 2
    encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, 25)
    encoder.options = options | ({"tune": "zerolatency"} if "preset" in options else {})
    encoder.thread_count = decoder.thread_count = 1
    packets = []
    for number, picture in enumerate(clip):
        even = cv2.copyMakeBorder(picture, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        frame = av.VideoFrame.from_ndarray(np.asarray(even, np.uint8), "bgr24")
        frame.pts = number
        packets += encoder.encode(frame.reformat(format="yuv420p", threads=1))
    frames = [f for p in [*packets, *encoder.encode(None), None] for f in decoder.decode(p)]
    return np.asarray(frames[-1].reformat(format="bgr24", threads=1).to_ndarray()[:height, :width])
