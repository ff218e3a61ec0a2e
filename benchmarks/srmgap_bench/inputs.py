"""The frames that get timed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from srmgap.commands.terminal import complain
from srmgap.detector import Detector
from srmgap.errors import InputError
from srmgap.frames.arrays import Pixels
from srmgap.frames.formats import PLANAR, buffer_shape, check_size
from srmgap.frames.frame import Frame
from srmgap.model.probe import probe_frames
from srmgap.sources import discovery
from srmgap.sources.events import Failure, PassedOver
from srmgap.sources.files import read_found

FORMATS = ("bgr", "bgrx", "gray", "nv12", "i420", "yuyv")
PEER_FORMATS = {
    3: ("bgr",),
    1: ("nv12", "i420", "gray"),
}  # by the model's channels; the default first
SIZES = ((128, 128), (640, 480), (1280, 720), (1920, 1080), (3840, 2160))
MEMORIES = ("host", "pinned", "device")
_ROTATION, _MOST_FRAMES, _MOST_SIZES = 3, 24, 5


@dataclass
class Frames:
    """Different frames of one size, used in turn, so that no cache holds the answer."""

    pixels: list[Pixels] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)  # of the user's pictures
    video: Path | None = None  # or the user's video

    @property
    def size(self) -> tuple[int, int]:
        height, width = self.pixels[0].shape[:2]
        return width, height


def generated(width: int, height: int, count: int = _ROTATION) -> Frames:
    """Colour ramps with grain and seams."""
    check_size(height, width)
    tile = np.hstack(probe_frames())
    wide = np.tile(tile, (1, width // tile.shape[1] + 2, 1))
    rows = np.arange(height)
    return Frames([wide[(rows + 7 * n) % len(tile), 11 * n : 11 * n + width] for n in range(count)])


def from_files(source: str) -> Iterator[Frames]:
    """The first frames of a file, folder or video, in their commonest sizes and their largest."""
    by_size: dict[tuple[int, int, bool], Frames] = defaultdict(Frames)
    events = (e for e in read_found(discovery.find(source), 1) if not isinstance(e, PassedOver))
    for event in islice(events, _MOST_FRAMES):
        if isinstance(event, Failure):
            raise event.error
        if isinstance(event, Frame) and event.height:
            frames = by_size[event.height, event.width, event.is_picture]
            frames.pixels.append(event.bgr())
            if event.is_picture:
                frames.paths.append(str(event.origin.source))
            else:
                frames.video = Path(str(event.origin.source))
    if not by_size:
        raise InputError(f"{source}: no pictures or videos found")
    # The largest is the likeliest to miss a budget.
    largest = max(by_size.values(), key=lambda frames: frames.pixels[0].size)
    ranked = sorted(by_size.values(), key=lambda one: (one is not largest, -len(one.pixels)))
    if len(ranked) > _MOST_SIZES:
        complain(f"timing {_MOST_SIZES} of {len(ranked)} sizes: the largest and the commonest")
    yield from ranked[:_MOST_SIZES]


def in_format(bgr: Pixels, format: str) -> Pixels:
    """The buffer that a camera would fill with this scene."""
    if format == "bgr":
        return bgr
    import cv2

    height, width = bgr.shape[:2]
    shape = buffer_shape(height, width, format)
    if format == "bgrx":
        return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA))
    if format == "gray":
        return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), np.uint8).reshape(shape)
    if format == "yuyv":
        return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_YUYV))
    buffer = np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420), np.uint8)
    if format == "nv12":
        buffer[height:] = buffer[height:].reshape(2, -1).T.reshape(-1, width)
    return buffer.reshape(shape)


def placed(buffer: Pixels, format: str, memory: str, detector: Detector) -> Any:
    if memory == "pinned":
        height = len(buffer) * 2 // 3 if format in PLANAR else len(buffer)
        lent = detector.lend_frame(height, buffer.shape[1], format)
        lent[:] = buffer
        return lent
    staged = detector.backend.stage(Frame((buffer,))) if memory == "device" else None
    return staged.planes[0] if staged else buffer


def first_plane(buffer: Any, format: str) -> Any:
    """A view of what a peer reads: H x W x 3 of BGR, or else the H x W luma."""
    if format == "gray":
        return buffer.reshape(*buffer.shape[:2])
    return buffer[: buffer.shape[0] * 2 // 3] if format in PLANAR else buffer
