"""Real video encoders, and the frame that a decoder then shows."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from srmgap.frames.encoding import round_trip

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
    height, width = clip[-1].shape[:2]
    even: Any = [
        cv2.copyMakeBorder(one, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE) for one in clip
    ]
    at_once = {"tune": "zerolatency"} if "preset" in options else {}
    last = round_trip(even, writer, reader, options | at_once)
    return np.asarray(last.reformat(format="bgr24", threads=1).to_ndarray()[:height, :width])
