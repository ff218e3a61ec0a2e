"""A caller's arrays as frames, and the buffers that are lent to a camera."""

import weakref
from typing import Any

import numpy as np

from srmgap.checks.network import NetworkCheck
from srmgap.errors import InputError
from srmgap.frames import formats
from srmgap.frames.arrays import Pixels
from srmgap.frames.frame import Frame
from srmgap.system.forking import fork_guard


class Buffers:
    """Knows which arrays it has lent, and copies any other that a result would outlive."""

    def __init__(self, network: NetworkCheck) -> None:
        self._network = network
        self._lent: weakref.WeakValueDictionary[int, Pixels] = weakref.WeakValueDictionary()
        self._lent_formats: dict[int, str] = {}

    def lend(self, height: int, width: int, format: str) -> Pixels:
        with fork_guard:
            buffer = self._network.lend(formats.buffer_shape(height, width, format))
        self._lent[id(buffer)], self._lent_formats[id(buffer)] = buffer, format
        weakref.finalize(buffer, self._lent_formats.pop, id(buffer), None)
        return buffer

    def frame_of(self, image: Any, format: str | None, width: int | None, colour: str) -> Frame:
        arrays = image if isinstance(image, tuple) and image else (image,)
        if not all(map(is_array, arrays)):
            raise InputError(f"expected a uint8 array, got {type(image).__name__}")
        is_lent = self._lent.get(id(image)) is image
        is_on_gpu = not isinstance(arrays[0], np.ndarray)
        frame = Frame.of_arrays(
            [a if isinstance(a, np.ndarray) else self._network.adopt(a) for a in arrays],
            format or (self._lent_formats[id(image)] if is_lent else None),
            width,
            colour,
        )
        frame.is_picture = not (is_lent or is_on_gpu or frame.format in formats.CAMERA_FORMATS)
        if frame.format != "bgr":  # before any copy, which a conversion makes needless
            with fork_guard:
                frame = self._network.readable(frame)
        return frame if is_lent or is_on_gpu else frame.owned()


def is_array(image: Any) -> bool:
    return isinstance(image, np.ndarray) or hasattr(image, "__cuda_array_interface__")
