"""The part of TensorRT that the backend calls, with the network computed by something else."""

import json
from functools import partial
from types import SimpleNamespace
from unittest.mock import Mock

from srmgap.backends.encodings import Encoding, encodings
from srmgap.backends.gpu import engines, tensorrt
from srmgap.backends.gpu.backend import Shape
from srmgap.backends.gpu.driver import find_gpu
from srmgap.backends.onnxruntime import input_shape

MAX_SIZE = (320, 240)


def install(patch, model, prepare, inputs=None):
    """`prepare(shape, frames, logits)` returns a function that queues the network on a stream."""

    class Context:
        def __init__(self, built, settings):
            self._encoding = Encoding(*built["encoding"])
            self._names = {"frames", "logits", *["score", "tampered"] * built["scored"]}
            self._addresses, self._enqueue = {}, None
            trt.context_settings.append(settings)

        def set_input_shape(self, name, shape):
            batch, rows, width = shape[:3]
            height = rows // 3 * 2 if self._encoding.format == "nv12" else rows
            self._shape = Shape(batch, height, width, self._encoding)
            fits = height <= MAX_SIZE[1] and width <= MAX_SIZE[0]
            return name == "frames" and shape == input_shape(self._shape.frames) and fits

        def set_device_memory(self, address, size):
            self._memory = address

        def set_tensor_address(self, name, address):
            self._addresses[name] = address
            return name in self._names

        def execute_async_v3(self, stream):
            frames, logits = self._addresses["frames"], self._addresses["logits"]
            self._enqueue = self._enqueue or prepare(self._shape, frames, logits)
            self._enqueue(stream)
            return bool(self._memory) and self._addresses.keys() == self._names

    def deserialize(plan):
        return SimpleNamespace(
            device_memory_size_v2=1024,
            create_execution_context=partial(Context, json.loads(plan)),
            create_runtime_config=Mock,
        )

    trt = SimpleNamespace(
        __name__="stand-in",
        __version__="10.3",
        ILogger=object,
        Runtime=lambda logger: SimpleNamespace(deserialize_cuda_engine=deserialize),
        ExecutionContextAllocationStrategy=SimpleNamespace(USER_MANAGED=2),
        CudaGraphStrategy=SimpleNamespace(WHOLE_GRAPH_CAPTURE=1),
        context_settings=[],
    )
    patch.setattr(tensorrt, "library", lambda: trt)
    for encoding in inputs or encodings():
        save_engine(model, encoding)


def save_engine(model, encoding, path=None, **changes):
    fit = vars(tensorrt.fit(tensorrt.library(), model, find_gpu()))
    limits = {"size": MAX_SIZE, "max_size": MAX_SIZE, "max_batch": 4} | changes
    built = engines.Description(**fit | limits, input=encoding.format, colour=encoding.colour)
    plan = json.dumps({"encoding": encoding, "scored": built.scored}).encode()
    engines.save(path or engines.cache_path(built), plan, built)
