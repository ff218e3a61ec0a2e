"""The CUDA driver, through cuda-bindings, with every return code checked."""

import ctypes
import functools
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from srmgap.backends.libraries import import_library
from srmgap.errors import BackendError, UnavailableError


@functools.cache
def is_installed() -> bool:
    """Cheap enough to ask at every start."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def is_jetson() -> bool:
    return "tegra" in platform.release()


def api() -> Any:
    return import_library("cuda.bindings.driver", "Running on a GPU", "cuda")


def call(name: str, *arguments: Any) -> Any:
    """Returns what the function gives besides its status: nothing, one value or a list."""
    status, *values = getattr(_bindings(), name)(*arguments)
    if int(status):
        raise BackendError(f"CUDA call {name} failed: {status.name}")
    return values[0] if len(values) == 1 else values


@functools.cache
def _bindings() -> Any:
    return api()


@dataclass(frozen=True)
class Gpu:
    name: str
    arch: int  # 87 for sm_87
    driver: str  # the newest CUDA that it runs
    multiprocessors: int
    device: Any


def find_gpu() -> Gpu:
    """The first visible GPU. Call this before TensorRT, which can crash where there is none."""
    if not is_installed():
        raise UnavailableError("no NVIDIA driver is installed")
    try:
        call("cuInit", 0)
        device = call("cuDeviceGet", 0)
    except (BackendError, RuntimeError) as error:
        raise UnavailableError(f"no usable NVIDIA GPU: {error}") from error
    major, minor, multiprocessors = (
        call("cuDeviceGetAttribute", getattr(api().CUdevice_attribute, name), device)
        for name in (
            "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR",
            "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR",
            "CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT",
        )
    )
    name = call("cuDeviceGetName", 256, device).partition(b"\0")[0].decode()
    version = call("cuDriverGetVersion")
    cuda = f"{version // 1000}.{version % 1000 // 10}"
    return Gpu(name, 10 * major + minor, cuda, multiprocessors, device)


class Context:
    """The primary context, which pycuda's autoprimaryctx, CuPy and torch share with us."""

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self._handle = call("cuDevicePrimaryCtxRetain", gpu.device)

    @contextmanager
    def current(self) -> Iterator[None]:
        """On any thread, leaving that thread's own context as it was."""
        call("cuCtxPushCurrent", self._handle)
        try:
            yield
        finally:
            call("cuCtxPopCurrent")

    def release(self) -> None:
        call("cuDevicePrimaryCtxRelease", self.gpu.device)
