"""Device and pinned memory, and copies between them. The context must be current."""

import ctypes
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from srmgap.backends.gpu.driver import Context, Gpu, api, call
from srmgap.errors import BackendError
from srmgap.frames.arrays import Pixels


class Allocation:
    """Freed by `free`, or when the last reference goes. Until then it keeps the context alive."""

    def __init__(self, gpu: Gpu, size: int, pinned: bool = False) -> None:
        self.size = size
        self.address = int(call("cuMemHostAlloc", size, 0) if pinned else call("cuMemAlloc", size))
        release = "cuMemFreeHost" if pinned else "cuMemFree"
        finalizer = weakref.finalize(self, _free, Context(gpu), release, self.address)
        finalizer.atexit = False  # the driver may be gone by then
        self.free: Callable[[], Any] = finalizer


def _free(context: Context, release: str, address: int) -> None:
    # This fails only after a fault, which was raised where it happened and ends all GPU work.
    with suppress(BackendError), context.current():
        call(release, address)
    context.release()


def pinned_bytes(gpu: Gpu, size: int) -> Pixels:
    """Page-locked memory, which lasts as long as any array made from it."""
    allocation = Allocation(gpu, size, pinned=True)
    buffer: Any = (ctypes.c_uint8 * size).from_address(allocation.address)
    buffer.allocation = allocation
    return np.frombuffer(buffer, np.uint8)


def copy_rows(
    target: int, source: int, source_pitch: int, row_bytes: int, rows: int, stream: Any
) -> None:
    """Queue a copy into packed rows. Either side may be on the host: addressing is unified."""
    if source_pitch == row_bytes or rows == 1:
        call("cuMemcpyAsync", target, source, row_bytes * rows, stream)
        return
    # Within the device, the 2-D call may refuse a pitch that the driver did not choose itself.
    copy = api().CUDA_MEMCPY3D()
    copy.srcMemoryType = copy.dstMemoryType = api().CUmemorytype.CU_MEMORYTYPE_UNIFIED
    copy.srcDevice, copy.srcPitch = source, source_pitch
    copy.dstDevice, copy.dstPitch = target, row_bytes
    copy.srcHeight = copy.dstHeight = rows
    copy.WidthInBytes, copy.Height, copy.Depth = row_bytes, rows, 1
    call("cuMemcpy3DAsync", copy, stream)


class Stream:
    """A stream that does not wait on the application's default one."""

    def __init__(self) -> None:
        self.handle = call("cuStreamCreate", int(api().CUstream_flags.CU_STREAM_NON_BLOCKING))
        self._event = call("cuEventCreate", int(api().CUevent_flags.CU_EVENT_DISABLE_TIMING))

    def wait_for(self, producer: int) -> None:
        """Order what follows after the work already queued on another stream."""
        call("cuEventRecord", self._event, api().CUstream(producer))
        call("cuStreamWaitEvent", self.handle, self._event, 0)

    def finish(self) -> None:
        call("cuStreamSynchronize", self.handle)

    def destroy(self) -> None:
        call("cuEventDestroy", self._event)
        call("cuStreamDestroy", self.handle)
