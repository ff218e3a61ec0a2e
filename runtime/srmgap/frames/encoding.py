"""Pictures through a real video encoder, to come out as a camera's frames would."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import av
import numpy as np

from srmgap.frames.arrays import Pixels
from srmgap.frames.frame import Frame

_X265 = "sao=1:pools=none:frame-threads=1:log-level=none"
# By the decoder's name: the encoder and its options. Both hurry, as a camera's must.
_ENCODERS = {
    "h264": ("libx264", {"preset": "veryfast"}),
    "hevc": ("libx265", {"preset": "ultrafast", "x265-params": _X265}),
}
CODECS = tuple(_ENCODERS)


def last_frame(clip: Sequence[Pixels], codec: str, quantiser: int) -> Frame:
    """An I420 frame, from BGR pictures of one size. An odd last row or column is dropped."""
    writer, options = _ENCODERS[codec]
    last = round_trip(clip, writer, codec, options | {"qp": str(quantiser), "tune": "zerolatency"})
    return Frame.of_arrays([last.to_ndarray()], "i420").owned()


def round_trip(clip: Sequence[Pixels], writer: str, reader: str, options: dict[str, str]) -> Any:
    """PyAV's last decoded frame. The first is a key frame, and each later one is predicted."""
    encoder: Any = av.CodecContext.create(writer, "w")
    decoder: Any = av.CodecContext.create(reader, "r")
    height, width = (side - side % 2 for side in clip[0].shape[:2])
    encoder.height, encoder.width, encoder.options = height, width, options
    encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, 25)
    encoder.thread_count = decoder.thread_count = 1
    packets = []
    for number, picture in enumerate(clip):
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture[:height, :width]), "bgr24")
        frame.pts = number
        packets += encoder.encode(frame.reformat(format="yuv420p", threads=1))
    return [f for p in [*packets, *encoder.encode(None), None] for f in decoder.decode(p)][-1]
