"""The `cuda` backend: our own tensor-core kernels, launched through the driver."""

import ctypes
import io
import json
import zipfile

import numpy as np

from srmgap.backends.base import Options
from srmgap.backends.encodings import GPU_FORMATS, GPU_LUMA_FORMATS
from srmgap.backends.gpu import engines, fused_plan
from srmgap.backends.gpu.backend import GpuBackend, Launch, Shape
from srmgap.backends.gpu.driver import api, call
from srmgap.backends.gpu.memory import copy_rows
from srmgap.frames.formats import COLOURS
from srmgap.model.file import Model

MANIFEST = "manifest.json"  # in the archive, beside a cubin for each kernel
_HIDDEN_POINTERS = 2  # Triton's scratch space, which these kernels do not use
PARAMETER_TYPES = (
    *[ctypes.c_void_p] * fused_plan.POINTERS,
    *[ctypes.c_int] * (len(fused_plan.PARAMETERS) - fused_plan.POINTERS),
    *[ctypes.c_void_p] * _HIDDEN_POINTERS,
)


def fit(arch: int) -> engines.Target:
    """The weights are passed in, so one set of kernels serves every model."""
    return engines.Target("cuda", None, f"sm_{arch}", fused_plan.INTERFACE)


class FusedBackend(GpuBackend):
    name = "cuda"
    formats, colours = GPU_FORMATS, COLOURS
    max_batch = 256

    def load(self, model: Model, options: Options) -> None:
        ((content, _),) = engines.load(options.engine, fit(self.gpu.arch), model)
        self._channels, self._kernels = model.weights.channels, {}
        if self._channels == 1:
            self.formats = GPU_LUMA_FORMATS
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name, kernel in json.loads(archive.read(MANIFEST)).items():
                module = call("cuModuleLoadData", archive.read(f"{name}.cubin"))
                self.cleanup.callback(call, "cuModuleUnload", module)
                function = call("cuModuleGetFunction", module, kernel["entry"].encode())
                most = api().CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
                call("cuFuncSetAttribute", function, most, kernel["shared"])
                self._kernels[name] = function, kernel["threads"], kernel["shared"]
        weights, biases = fused_plan.pack(model.weights)
        self._constants = self._constant("weights", weights), self._constant("biases", biases)
        self._yuv_rules = {c: self._constant(c, fused_plan.pack_yuv_rule(c)) for c in self.colours}

    def prepare(self, shape: Shape, frames: int, logits: int) -> Launch:
        batch, height, width, (format, colour) = shape
        even, odd = fused_plan.map_bytes(batch, height, width)
        maps = self.buffer("even layers", even), self.buffer("odd layers", odd)
        at = fused_plan.Addresses(frames, logits, maps, *self._constants, self._yuv_rules[colour])
        plan = fused_plan.steps(shape[:3], format, self._channels, at, self.gpu.multiprocessors)

        def enqueue() -> None:
            for step in plan:
                function, threads, shared = self._kernels[step.kernel]
                parameters = (*step.arguments, *[0] * _HIDDEN_POINTERS), PARAMETER_TYPES
                geometry = *step.grid, threads, 1, 1
                call(
                    "cuLaunchKernel", function, *geometry, shared, self.stream.handle, parameters, 0
                )

        return Launch(enqueue)

    def _constant(self, name: str, values: np.ndarray) -> int:
        address = self.buffer(name, values.nbytes)
        copy_rows(address, values.ctypes.data, 0, values.nbytes, 1, self.stream.handle)
        self.stream.finish()
        return address
