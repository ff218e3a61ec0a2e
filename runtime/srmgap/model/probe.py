"""The two frames on which every backend proves itself. They are part of the model format."""

import hashlib

import numpy as np

from srmgap.frames.arrays import Pixels
from srmgap.geometry import cells

_HEIGHT, _WIDTH = 53, 75
PROBE_CELLS = cells(_HEIGHT) * cells(_WIDTH)


def probe_frames() -> list[Pixels]:
    """Two frames of one odd size, so that a replayed answer shows, each with a coloured seam."""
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
    return frames
