"""Rounding kernels to FP16."""

import numpy as np
from numpy.typing import NDArray

from srmgap.frames.arrays import Floats


def to_half(kernel: Floats) -> NDArray[np.float16]:
    """Each tap takes on the rounding error of the one before.

    Plain rounding upsets the near-zero sum of a high-pass filter, and lets brightness leak into
    a residual a hundred times weaker.
    """
    taps = kernel.reshape(*kernel.shape[:2], -1)
    order = np.argsort(-np.abs(taps))  # the smallest taps, which round finest, come last
    wanted = np.take_along_axis(taps, order, 2)
    rounded = np.empty(taps.shape, np.float16)
    owed = np.zeros(taps.shape[:2], np.float32)
    for tap in range(taps.shape[2]):
        owed += wanted[..., tap]
        value = owed.astype(np.float16)
        np.put_along_axis(rounded, order[..., tap, None], value[..., None], 2)
        owed -= value
    return rounded.reshape(kernel.shape)
