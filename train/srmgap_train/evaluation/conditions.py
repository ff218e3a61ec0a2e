"""What happens to a picture between the forger and the detector."""

import io
from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image
from PIL.Image import Resampling

from srmgap.frames.encoding import last_frame
from srmgap.frames.frame import Frame
from srmgap.limits import MIN_SIDE
from srmgap_train.data.synthesis import processing
from srmgap_train.data.synthesis.processing import Picture
from srmgap_train.evaluation.adjustments import ADJUSTMENTS

ORIGINAL = "original"
_QUANTISER = 26
_MESSENGERS_SIDE, _SCREEN = 1280, (1920, 1080)


def halved(picture: Picture) -> Picture:
    return cv2.resize(picture, _size(picture, 0.5), interpolation=cv2.INTER_AREA)


def zoomed(picture: Picture, zoom: float, kernel: Resampling) -> Picture:
    return processing.resample(picture, *_size(picture, zoom), kernel)


def through_a_messenger(picture: Picture) -> Picture:
    zoom = min(1, _MESSENGERS_SIDE / max(picture.shape))
    return processing.jpeg(zoomed(picture, zoom, Resampling.LANCZOS), 80)


def as_on_screen(picture: Picture) -> Picture:
    """Scaled by a viewer, never quite by 1, and captured without loss."""
    zoom = min(1.1, *np.divide(_SCREEN, picture.shape[1::-1]))
    return zoomed(picture, zoom, Resampling.BILINEAR)


def straightened(picture: Picture) -> Picture:
    """Turned by three degrees, with white corners, and saved."""
    height, width = picture.shape[:2]
    rotation = cv2.getRotationMatrix2D((width / 2, height / 2), 3, 1)
    turned = cv2.warpAffine(
        picture, rotation, (width, height), flags=cv2.INTER_CUBIC, borderValue=(255, 255, 255)
    )
    return processing.jpeg(turned, 92)


def saved_as(picture: Picture, format: str) -> Picture:
    """By Pillow, with its default settings."""
    content = io.BytesIO()
    Image.fromarray(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)).save(content, format)
    return cv2.cvtColor(np.asarray(Image.open(content).convert("RGB")), cv2.COLOR_RGB2BGR)


def _size(picture: Picture, zoom: float) -> tuple[int, int]:
    width, height = (max(MIN_SIDE, int(side * zoom)) for side in picture.shape[1::-1])
    return width, height


# What comes out as a `Frame` is judged as a camera's: by the network, at the frames' threshold.
CONDITIONS: dict[str, Callable[[Picture], Picture | Frame]] = {
    ORIGINAL: np.asarray,
    "jpeg90": lambda picture: processing.jpeg(picture, 90),
    "jpeg70": lambda picture: processing.jpeg(picture, 70),
    "half": halved,
    "lanczos75": lambda picture: zoomed(picture, 0.75, Resampling.LANCZOS),
    "bicubic125": lambda picture: zoomed(picture, 1.25, Resampling.BICUBIC),
    "messenger": through_a_messenger,
    "screenshot": as_on_screen,
    "straightened": straightened,
    "h264": lambda picture: last_frame([picture], "h264", _QUANTISER).bgr(),
    "h264-frame": lambda picture: last_frame([picture], "h264", _QUANTISER),
    "h265-frame": lambda picture: last_frame([picture], "hevc", _QUANTISER),
    "avif": lambda picture: saved_as(picture, "AVIF"),
    "gif": lambda picture: saved_as(picture, "GIF"),
    **ADJUSTMENTS,
}
