"""An array in GPU memory, which slices like numpy's and comes to the host when numpy asks."""

import dataclasses
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from srmgap.errors import InputError
from srmgap.frames.arrays import Pixels

_LEGACY_DEFAULT_STREAM = 1


@dataclass(frozen=True)
class DeviceArray:
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    stream: int | None  # on which its producer may still be writing it
    owner: Any
    download: Callable[["DeviceArray"], Pixels]
    dtype = np.dtype(np.uint8)

    @classmethod
    def of(cls, array: Any, download: Callable[["DeviceArray"], Pixels]) -> "DeviceArray":
        interface = array.__cuda_array_interface__
        shape = tuple(interface["shape"])
        if np.dtype(interface["typestr"]) != np.uint8 or len(shape) not in (2, 3) or 0 in shape:
            found = f"{np.dtype(interface['typestr'])} {shape}"
            raise InputError(f"expected a uint8 height x width x channels CUDA array, got {found}")
        stream = interface.get("stream")
        if stream is None and "stream" not in interface:
            stream = _unstated_stream(array)
        strides = tuple(interface.get("strides") or _packed_strides(shape))
        return cls(interface["data"][0], shape, strides, stream, array, download)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def reshape(self, *shape: int) -> "DeviceArray | Pixels":
        """Regroup the bytes of each row. Rows that are not contiguous come to the host for it."""
        if shape[0] != self.shape[0] or self.strides[1:] != _packed_strides(self.shape)[1:]:
            return np.asarray(self).reshape(shape)
        strides = self.strides[0], *_packed_strides(shape)[1:]
        return dataclasses.replace(self, shape=shape, strides=strides)

    def __getitem__(self, slices: slice | tuple[slice, ...]) -> "DeviceArray":
        address, shape, strides = self.address, list(self.shape), list(self.strides)
        for axis, part in enumerate(slices if isinstance(slices, tuple) else (slices,)):
            kept = range(shape[axis])[part]
            address += kept.start * strides[axis]
            shape[axis], strides[axis] = len(kept), strides[axis] * kept.step
        return dataclasses.replace(
            self, address=address, shape=tuple(shape), strides=tuple(strides)
        )

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        layout = {"shape": self.shape, "strides": self.strides, "typestr": "|u1"}
        return layout | {"data": (self.address, False), "stream": self.stream, "version": 3}

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Pixels:
        return self.download(self)


def has_whole_rows(array: DeviceArray | Pixels) -> bool:
    """Whether one pitched copy can take it: each row is a run of bytes, after the one above."""
    row_bytes, *within_row = _packed_strides(array.shape)
    return list(array.strides[1:]) == within_row and array.strides[0] >= row_bytes


def _packed_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _unstated_stream(array: Any) -> int:
    """Torch's interface names no stream; its work is on the current one."""
    if type(array).__module__.partition(".")[0] != "torch":
        return _LEGACY_DEFAULT_STREAM
    return int(sys.modules["torch"].cuda.current_stream().cuda_stream) or _LEGACY_DEFAULT_STREAM
