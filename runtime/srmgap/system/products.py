"""Matrix products that stay on the calling thread.

OpenBLAS shares a large product among threads of its own, which spin while they wait. On a busy
machine that is a hundred times slower, and their number is the host's to set, not ours.
"""

import numpy as np
from numpy.typing import NDArray

_LARGEST_UNSHARED = 262_144  # multiplications


def product(small: NDArray[np.float32], wide: NDArray[np.float32]) -> NDArray[np.float32]:
    """`small @ wide`, a band of columns at a time."""
    band = 1 << (max(_LARGEST_UNSHARED // max(small.size, 1), 1).bit_length() - 1)
    if wide.shape[1] <= band:
        return small @ wide
    result = np.empty((len(small), wide.shape[1]), np.float32)
    whole = wide.shape[1] // band * band
    bands, targets = (
        matrix[:, :whole].reshape(len(matrix), whole // band, band).swapaxes(0, 1)
        for matrix in (wide, result)
    )
    np.matmul(small, bands, out=targets)
    np.matmul(small, wide[:, whole:], out=result[:, whole:])
    return result
