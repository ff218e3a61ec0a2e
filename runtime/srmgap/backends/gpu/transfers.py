"""Copies that run beside the network, on a stream of their own."""

import threading
import weakref

import numpy as np

from srmgap.backends.gpu.device_array import DeviceArray, has_whole_rows
from srmgap.backends.gpu.driver import Context, api, call
from srmgap.backends.gpu.memory import Allocation, Stream, copy_rows
from srmgap.errors import BackendError, InputError, UsageError
from srmgap.frames.arrays import Pixels


class _Loan:
    """While a frame or any slice of it lives, so does its loan."""


class Transfers:
    def __init__(self, context: Context) -> None:
        self._context, self._stream = context, Stream()
        self._lock = threading.Lock()
        self._spare: list[Allocation] = []
        self._all: weakref.WeakSet[Allocation] = weakref.WeakSet()
        self._closed = False

    def upload(self, pixels: Pixels) -> DeviceArray:
        """Returns once the frame is on the GPU, which meanwhile computes the one before."""
        pixels = np.ascontiguousarray(pixels)
        with self._lock, self._context.current():
            self._check_open()
            buffer = self._spare.pop() if self._spare else None
            if buffer is None or buffer.size < pixels.size:
                buffer = Allocation(self._context.gpu, pixels.size)
                self._all.add(buffer)
            copy_rows(buffer.address, pixels.ctypes.data, 0, pixels.size, 1, self._stream.handle)
            self._stream.finish()
        loan = _Loan()
        weakref.finalize(loan, self._spare.append, buffer)
        return DeviceArray(buffer.address, pixels.shape, pixels.strides, None, loan, self.download)

    def download(self, frame: DeviceArray) -> Pixels:
        if has_whole_rows(frame):
            pixels = np.empty(frame.shape, np.uint8)
            self._fetch(frame, pixels.reshape(len(pixels), -1), frame.address, frame.strides[0])
            return pixels
        # No copy engine gathers bytes: fetch all that the strides span, and let numpy pick.
        reaches = [(n - 1) * step for n, step in zip(frame.shape, frame.strides, strict=True)]
        before = -sum(min(reach, 0) for reach in reaches)
        span = np.empty((1, sum(map(abs, reaches)) + 1), np.uint8)
        self._fetch(frame, span, frame.address - before, 0)
        return np.ndarray(frame.shape, np.uint8, span, before, frame.strides)

    def check_is_ours(self, frame: DeviceArray) -> None:
        ordinal = api().CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
        with self._context.current():
            try:
                device = call("cuPointerGetAttribute", ordinal, frame.address)
            except BackendError as error:
                raise InputError("the CUDA array does not point at GPU memory") from error
        if device != 0:
            raise InputError(
                f"the CUDA array is on GPU {device} and the detector on GPU 0; "
                "choose the GPU with CUDA_VISIBLE_DEVICES"
            )

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for buffer in list(self._all):
                buffer.free()
            self._stream.destroy()

    def _fetch(self, frame: DeviceArray, rows: Pixels, address: int, pitch: int) -> None:
        with self._lock, self._context.current():
            self._check_open()
            if frame.stream is not None:
                self._stream.wait_for(frame.stream)
            copy_rows(
                rows.ctypes.data, address, pitch, rows.shape[1], len(rows), self._stream.handle
            )
            self._stream.finish()

    def _check_open(self) -> None:
        if self._closed:
            raise UsageError("this detector is closed")
