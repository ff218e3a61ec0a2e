"""Video packets to upright frames, with the damage that FFmpeg would hide."""

from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from srmgap.errors import InputError
from srmgap.frames.formats import check_size
from srmgap.frames.frame import Frame, Origin
from srmgap.frames.kinds import NotMediaError
from srmgap.limits import MAX_VIDEO_PIXELS

# Before 19, PyAV raises on a tag that is not UTF-8. Python 3.10 gets no later one.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__ < "19" else {}
# Opening a container decodes a frame or two, so the limit must be the decoder's own.
_SIZE_LIMIT = {"max_pixels": str(MAX_VIDEO_PIXELS)}
# FFmpeg's numbers for a frame's colour matrix and range.
_BT709, _BT601, _FULL_RANGE = 1, (0, 2, 5, 6), 2
_CONVERTIBLE = (0, 1, 2, 4, 5, 6, 7, 9)
_ONE_FRAME_A_PACKET = ("h264", "hevc", "mjpeg")


def open_container(
    url: Any, options: dict[str, str], timeout: tuple[float, float] | None = None, **more: Any
) -> Any:
    return av.open(
        url, "r", options=_SIZE_LIMIT, container_options=options, timeout=timeout, **more,
        **_ANY_TAGS,
    )  # fmt: skip


def video_streams(container: Any) -> list[Any]:
    streams = [
        stream
        for stream in container.streams.video
        if not stream.disposition & av.stream.Disposition.attached_pic
    ]
    if not streams:
        raise NotMediaError("it holds no video")
    return streams


class Decoder:
    """For one video track."""

    def __init__(self, container: Any, stream: Any) -> None:
        codec = stream.codec_context
        if codec is None:
            raise InputError("its video is in a codec that cannot be decoded")
        if codec.height * codec.width > MAX_VIDEO_PIXELS:
            raise InputError(
                f"{codec.width}x{codec.height} is over the limit of "
                f"{MAX_VIDEO_PIXELS // 10**6} MP for video"
            )
        if codec.height:
            check_size(codec.height, codec.width)
        codec.thread_count = 1  # threads delay frames and lose error flags
        # Left to itself, the JPEG decoder paints over a hole and says nothing.
        codec.options = _SIZE_LIMIT | ({"err_detect": "explode"} if codec.name == "mjpeg" else {})
        self._container, self.stream = container, stream
        self.pixel_aspect = float(stream.sample_aspect_ratio or 1)
        self._refused = self._packets = self._frames = 0
        self._key_at = self._shown_at = 0  # time stamps, of the last key frame and the last given
        self._reformatter = VideoReformatter()
        self._matrix: np.ndarray | None = None

    @property
    def lost(self) -> int:
        """Frames that never came out. After a lost key frame, only a count shows them."""
        is_countable = self.stream.codec_context.name in _ONE_FRAME_A_PACKET
        return max(self._refused, self._packets - self._frames if is_countable else 0)

    def frames(self) -> Iterator[tuple[Any, bool]]:
        """Each frame, and whether it is damaged. Damage lasts until the next key frame."""
        damaged, first_shown = False, None
        for packet in self._container.demux(self.stream):
            first_shown = packet.pts if first_shown is None else first_shown
            # A trimmed file begins with packets that are needed, but never shown.
            is_lead_in = packet.pts is not None and packet.pts < (first_shown or 0)
            self._packets += bool(packet.size) and not (packet.is_discard or is_lead_in)
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                self._refused += 1
                damaged = True
                continue
            for frame in frames:
                self._frames += 1 + frame.interlaced_frame  # each field may have its own packet
                self._key_at = (frame.pts or 0) if frame.key_frame else self._key_at
                damaged = frame.is_corrupt or (damaged and not frame.key_frame)
                yield frame, damaged or packet.is_corrupt
            damaged = damaged or packet.is_corrupt

    def frame(self, decoded: Any) -> Frame:
        """At its own size, turned as the container says, and in its own YUV where it can be."""
        frame = self._upright(decoded)
        # A key frame that was dropped or skipped shows in the next frame that is judged.
        shown, self._shown_at = self._shown_at, decoded.pts or 0
        frame.origin = Origin(is_key=decoded.key_frame or shown < self._key_at <= self._shown_at)
        return frame

    def _upright(self, decoded: Any) -> Frame:
        if self._matrix is None:
            display = decoded.side_data.get("DISPLAYMATRIX")
            self._matrix = np.frombuffer(bytes(display), np.int32) if display else np.eye(3).ravel()
        if decoded.colorspace not in _CONVERTIBLE:  # such a tag is nearly always a mistake
            decoded.colorspace = _BT601[-1]
        a, b, _, c, d = self._matrix[:5]  # x' = a x + c y, y' = b x + d y
        is_turned = abs(b) > abs(a)
        across, down = (-1 if way < 0 else 1 for way in ((c, b) if is_turned else (a, d)))
        if not (frame := _as_i420(decoded)):
            bgr = self._reformatter.reformat(decoded, format="bgr24", threads=1)
            frame = Frame((np.ascontiguousarray(bgr.to_ndarray()),))
        if is_turned or min(across, down) < 0:
            planes = (plane.swapaxes(0, 1) if is_turned else plane for plane in frame.planes)
            frame.planes = tuple(np.ascontiguousarray(plane[::down, ::across]) for plane in planes)
        return frame


def _as_i420(decoded: Any) -> Frame | None:
    name, is_even = decoded.format.name, not (decoded.width % 2 or decoded.height % 2)
    if name not in ("yuv420p", "yuvj420p") or not is_even:
        return None
    if decoded.colorspace not in (_BT709, *_BT601):
        return None
    colour = "bt709" if decoded.colorspace == _BT709 else "bt601"
    is_full = name == "yuvj420p" or decoded.color_range == _FULL_RANGE
    planes = tuple(
        np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]
        for plane in decoded.planes
    )
    return Frame(planes, "i420", colour + "-full" * is_full)
