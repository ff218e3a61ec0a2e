"""Telling a live source from a file by its name, and one connection to a local camera."""

import functools
import os
import re
import sys

from srmgap.errors import InputError
from srmgap.frames.frame import Frame
from srmgap.sources.connections import Connect, Connection, Grabbed
from srmgap.sources.events import SourceOptions

_CSI_PIPELINE = "nvarguscamerasrc sensor-id={} ! video/x-raw(memory:NVMM){} ! nvvidconv"
_ANY_SIZE = 16384, 16384  # a driver answers with the nearest size that it has


def connector(source: str, options: SourceOptions) -> Connect | None:
    """How to connect to this source, or None if it names files."""
    if re.fullmatch(r"(v4l2://)?/dev/(video\d+|v4l/.+)", source):
        return functools.partial(_camera, source.removeprefix("v4l2://"), options)
    if os.path.lexists(source):
        return None
    if source.isdecimal():
        return functools.partial(_camera, int(source), options)
    if sensor := re.fullmatch(r"csi://(\d+)", source):
        mode = ",width={},height={}".format(*options.size) if options.size else ""
        mode += f",framerate={round(options.fps)}/1" if options.fps else ""
        return functools.partial(_pipeline, _CSI_PIPELINE.format(sensor[1], mode))
    if " ! " in source:
        return functools.partial(_pipeline, source)
    if "://" not in source:
        return None
    from srmgap.sources.network import Address

    return Address(source).connect


def _pipeline(description: str) -> Connection:
    from srmgap.sources import gstreamer

    return gstreamer.connect(description)


def _camera(device: int | str, options: SourceOptions) -> Connection:
    import cv2

    capture = cv2.VideoCapture(device, cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY)
    try:
        if not capture.isOpened():
            raise InputError("cannot open the camera: it is absent, busy or not permitted")
        # OpenCV asks for 640x480 unless told, and the camera's scaler wipes out the traces.
        width, height = options.size or _ANY_SIZE
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, width)
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
        if options.fps:
            capture.set(cv2.CAP_PROP_FPS, options.fps)
        while (read := capture.read())[0]:
            yield Grabbed(functools.partial(Frame, (read[1],)))
    finally:
        capture.release()
