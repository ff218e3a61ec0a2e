"""A CUDA driver made of host memory. It checks our bookkeeping, and proves nothing about a GPU."""

import ctypes
import threading
from contextlib import suppress
from itertools import count
from types import SimpleNamespace

import numpy as np
from cuda.bindings import driver as real

from srmgap.backends.gpu import driver

_NEED_NO_CONTEXT = ("cuInit", "cuDevice", "cuDriver", "cuCtxPush")


def view(address, shape, dtype=np.uint8):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer((ctypes.c_uint8 * size).from_address(int(address)), dtype).reshape(shape)


class FakeDriver:
    """Work waits in its stream until something synchronises, so a missing wait shows."""

    def __init__(self, patch, launch_kernel=None):
        self.live, self.retained, self.calls, self.failing = {}, 0, [], None
        self.faulting = None  # once this is called, all work in the context fails, as after a fault
        self.copied = []  # the bytes of each copy
        self._handles, self._thread = count(16), threading.local()
        self._queues, self._captures, self._events = {}, {}, {}
        self._launch_kernel, self._sound_calls = launch_kernel, 0
        self._real_checks_arguments = not driver.is_installed()
        patch.setattr(driver, "is_installed", lambda: True)
        patch.setattr(driver, "_bindings", lambda: SimpleNamespace(**self._functions))
        self._functions = {name: self._wrap(name) for name in dir(self) if name.startswith("cu")}

    def _wrap(self, name):
        def function(*arguments):
            if self._real_checks_arguments:
                with suppress(RuntimeError):  # it converts its arguments, then finds no driver
                    getattr(real, name)(*arguments)
            assert name.startswith(_NEED_NO_CONTEXT) or getattr(self._thread, "depth", 0), name
            self.calls.append(name)
            has_faulted = self.faulting and self.faulting in self.calls[self._sound_calls :]
            if not self.faulting:
                self._sound_calls = len(self.calls)
            if name == self.failing or (has_faulted and not name.startswith(("cuCtx", "cuDevice"))):
                return (real.CUresult.CUDA_ERROR_UNKNOWN,)
            value = getattr(self, name)(*arguments)
            return (real.CUresult.CUDA_SUCCESS, *([] if value is None else [value]))

        return function

    def enqueue(self, stream, work):
        self._captures.get(int(stream), self._queues.setdefault(int(stream), [])).append(work)

    def _new(self, kind, content=None):
        handle = next(self._handles)
        self.live[handle] = content
        return kind(handle)

    def _release(self, handle):
        del self.live[int(handle)]

    def _allocate(self, size, flags=0):
        memory = np.full(size, 0xFF, np.uint8)  # NaN, in any precision
        self.live[memory.ctypes.data] = memory
        return memory.ctypes.data

    cuMemAlloc = cuMemHostAlloc = _allocate
    cuMemFree = cuMemFreeHost = cuEventDestroy = cuStreamDestroy = _release
    cuGraphDestroy = cuGraphExecDestroy = cuModuleUnload = _release

    def _nothing(self, *arguments):
        return None

    cuInit = cuFuncSetAttribute = _nothing

    def cuDeviceGet(self, ordinal):
        return real.CUdevice(ordinal)

    def cuDeviceGetAttribute(self, attribute, device):
        return {"MAJOR": 8, "MINOR": 7, "COUNT": 1}[attribute.name.rpartition("_")[2]]

    def cuDeviceGetName(self, length, device):
        return b"Fake\0"

    def cuDriverGetVersion(self):
        return 13000

    def cuDevicePrimaryCtxRetain(self, device):
        self.retained += 1
        return real.CUcontext(1)

    def cuDevicePrimaryCtxRelease(self, device):
        self.retained -= 1

    def cuCtxPushCurrent(self, context):
        assert self.retained > 0
        self._thread.depth = getattr(self._thread, "depth", 0) + 1

    def cuCtxPopCurrent(self):
        self._thread.depth -= 1

    def cuPointerGetAttribute(self, attribute, address):
        return 0

    def cuStreamCreate(self, flags):
        return self._new(real.CUstream)

    def cuStreamSynchronize(self, stream):
        for work in self._queues.pop(int(stream), []):
            work()

    def cuEventCreate(self, flags):
        return self._new(real.CUevent)

    def cuEventRecord(self, event, stream):
        self._events[int(event)] = stream

    def cuEventElapsedTime(self, start, end):
        return 1.0

    def cuStreamWaitEvent(self, stream, event, flags):
        producer = self._events[int(event)]
        self.enqueue(stream, lambda: self.cuStreamSynchronize(producer))

    def cuMemcpyAsync(self, target, source, size, stream):
        self.copied.append(size)
        self.enqueue(stream, lambda: ctypes.memmove(int(target), int(source), size))

    def cuMemcpy3DAsync(self, copy, stream):
        assert copy.Depth == 1 and copy.Height <= min(copy.srcHeight, copy.dstHeight)
        assert copy.WidthInBytes <= min(copy.srcPitch, copy.dstPitch)
        for row in range(copy.Height):
            target = int(copy.dstDevice) + row * copy.dstPitch
            source = int(copy.srcDevice) + row * copy.srcPitch
            self.cuMemcpyAsync(target, source, copy.WidthInBytes, stream)

    def cuStreamBeginCapture(self, stream, mode):
        self._captures[int(stream)] = []

    def cuStreamEndCapture(self, stream):
        return self._new(real.CUgraph, self._captures.pop(int(stream)))

    def cuGraphInstantiate(self, graph, flags):
        return self._new(real.CUgraphExec, self.live[int(graph)])

    def cuGraphLaunch(self, graph, stream):
        for work in self.live[int(graph)]:
            self.enqueue(stream, work)

    def cuModuleLoadData(self, image):
        assert image.startswith(b"\x7fELF")
        return self._new(real.CUmodule, {"image": image})

    def cuModuleGetFunction(self, module, name):
        self.live[int(module)]["entry"] = name.decode()
        assert name in self.live[int(module)]["image"]
        return real.CUfunction(int(module))

    def cuLaunchKernel(self, function, *rest):
        *_, stream, (values, _types), _extra = rest
        entry = self.live[int(function)]["entry"]
        self.enqueue(stream, lambda: self._launch_kernel(entry, rest[:3], values))
