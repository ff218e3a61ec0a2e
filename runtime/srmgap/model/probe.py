"""The two frames on which every backend proves itself. They are part of the model format."""

import hashlib

import numpy as np

from srmgap.frames.arrays import Pixels
from srmgap.geometry import LUMA_BITS, LUMA_OF_BGR, cells

_HEIGHT, _WIDTH = 53, 75
PROBE_CELLS = cells(_HEIGHT) * cells(_WIDTH)


def probe_frames(channels: int = 3) -> list[Pixels]:
    """Two frames of one odd size, so that a replayed answer shows, each with a coloured seam.

    They are H x W x 3 BGR, or for a model of one channel their H x W luma.
    """
    y, x = np.mgrid[:_HEIGHT, :_WIDTH, :1][:2]
    frames = []
    for number, (host, pasted, inside) in enumerate([
        ((30, 90, 150), (190, 60, 20), (abs(x - 30) + abs(y - 24) < 19)),
        ((170, 120, 20), (20, 150, 190), (x > 41) & (y > 13 + x // 9)),
    ]):  # fmt: skip
        noise = hashlib.shake_128(bytes([number])).digest(_HEIGHT * _WIDTH * 3)
        grain = np.frombuffer(noise, np.uint8).reshape(_HEIGHT, _WIDTH, 3)
        frame = np.where(inside, grain // 12 + pasted, grain // 64 + host + (x + y) // 2)
        frames.append(frame.astype(np.uint8))
    return [luma_of(frame) for frame in frames] if channels == 1 else frames


def luma_of(bgr: Pixels) -> Pixels:
    """The definition, in plain numpy: what every faster conversion must give."""
    return np.asarray((bgr @ LUMA_OF_BGR + (1 << LUMA_BITS - 1)) >> LUMA_BITS, np.uint8)
