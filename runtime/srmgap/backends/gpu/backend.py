"""What the GPU backends share: buffers, copies, and a CUDA graph for each shape."""

import math
from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from srmgap.backends.base import Backend, Options
from srmgap.backends.encodings import Encoding
from srmgap.backends.gpu.device_array import DeviceArray, has_whole_rows
from srmgap.backends.gpu.driver import Context, api, call, find_gpu
from srmgap.backends.gpu.memory import Allocation, Stream, copy_rows, pinned_bytes
from srmgap.backends.gpu.transfers import Transfers
from srmgap.errors import BackendError
from srmgap.frames.arrays import Floats, Pixels
from srmgap.frames.frame import Frame
from srmgap.geometry import cells
from srmgap.model.file import Model

MOST_GRAPHS = 16
_PHASES = ("upload", "compute", "download")


class Shape(NamedTuple):
    batch: int
    height: int
    width: int
    encoding: Encoding

    @property
    def frames(self) -> tuple[int, ...]:
        return self.encoding.array_shape(self.batch, self.height, self.width)

    @property
    def logits(self) -> tuple[int, int, int]:
        return self.batch, cells(self.height), cells(self.width)


@dataclass
class Launch:
    """Queues the network for one shape on the backend's stream, from `input` to `output`."""

    enqueue: Callable[[], None]
    capturable: bool = True
    graph: Any = None


class GpuBackend(Backend):
    """A graph replays fixed addresses, so every frame is first copied into the one input buffer."""

    tolerance = 0.02  # FP16
    survives_fork = False

    def __init__(self, model: Model, options: Options) -> None:
        self.gpu = find_gpu()
        self._context = Context(self.gpu)
        self._launches: OrderedDict[Shape, Launch] = OrderedDict()
        self._buffers: dict[str, Allocation] = {}
        self._phases: dict[str, float] = {}
        self._has_failed = False
        self.cleanup = ExitStack()  # run with the context current
        try:
            with self._context.current():
                self.stream = Stream()
                self.cleanup.callback(self.stream.destroy)
                self._transfers = Transfers(self._context)
                self.cleanup.callback(self._transfers.close)
                self._marks = [call("cuEventCreate", 0) for _ in range(len(_PHASES) + 1)]
                for mark in self._marks:
                    self.cleanup.callback(call, "cuEventDestroy", mark)
                self._logits = np.empty(0, np.float32)
                self.load(model, options)
        except BaseException:
            self._has_failed = True
            self.close()
            raise

    @abstractmethod
    def load(self, model: Model, options: Options) -> None:
        """Load the engine. Whatever needs releasing goes on `cleanup`."""

    @abstractmethod
    def prepare(self, shape: Shape, frames: int, logits: int) -> Launch:
        """`frames` and `logits` are device addresses. Scratch memory comes from `buffer`."""

    def buffer(self, name: str, size: int) -> int:
        """The address of a named device buffer. One that must grow takes every graph with it."""
        if name not in self._buffers or self._buffers[name].size < size:
            self._forget_launches(keep=0)
            if name in self._buffers:
                self._buffers.pop(name).free()
            self._buffers[name] = Allocation(self.gpu, max(size, 256))
        return self._buffers[name].address

    def run(self, frames: Sequence[Frame]) -> Floats:
        try:
            return self._run(frames)
        except BackendError:
            self._has_failed = True
            raise

    def _run(self, frames: Sequence[Frame]) -> Floats:
        first = frames[0]
        shape = Shape(len(frames), first.height, first.width, Encoding(first.format, first.colour))
        count = math.prod(shape.logits)
        with self._context.current():
            launch = self._launch_for(shape, count)
            self._mark(0)
            sources = self._upload([plane for frame in frames for plane in frame.planes])
            self._mark(1)
            if launch.graph is None:
                launch.enqueue()
            else:
                call("cuGraphLaunch", launch.graph, self.stream.handle)
            self._mark(2)
            host, device = self._logits.ctypes.data, self._buffers["logits"].address
            copy_rows(host, device, 0, 4 * count, 1, self.stream.handle)
            self._mark(3)
            self.stream.finish()
            del sources
            if self.profiling:
                for phase, marks in zip(_PHASES, pairwise(self._marks), strict=True):
                    took = call("cuEventElapsedTime", *marks)
                    self._phases[phase] = self._phases.get(phase, 0) + took
            # Only now: TensorRT must have run a shape once before it is captured.
            if launch.graph is None and launch.capturable:
                launch.graph = self._capture(launch)
        return self._logits[:count].reshape(shape.logits).copy()

    def take_phases(self) -> dict[str, float]:
        phases, self._phases = self._phases, {}
        return phases

    def lend(self, shape: tuple[int, ...]) -> Pixels:
        with self._context.current():
            return pinned_bytes(self.gpu, math.prod(shape)).reshape(shape)

    def stage(self, frame: Frame) -> Frame | None:
        if frame.height * frame.width > self.max_pixels:
            return None
        return Frame(tuple(map(self._transfers.upload, frame.planes)), frame.format, frame.colour)

    def adopt(self, array: Any) -> DeviceArray:
        frame = DeviceArray.of(array, self._transfers.download)
        self._transfers.check_is_ours(frame)
        return frame

    def close(self) -> None:
        """After a fault CUDA fails every call, and those errors would hide the first."""
        with suppress(BackendError) if self._has_failed else nullcontext(), ExitStack() as undo:
            undo.callback(self._context.release)
            undo.enter_context(self._context.current())
            self._logits = np.empty(0, np.float32)
            while self._buffers:
                undo.callback(self._buffers.popitem()[1].free)
            undo.callback(self.cleanup.close)
            self._forget_launches(keep=0)

    def _launch_for(self, shape: Shape, count: int) -> Launch:
        if shape not in self._launches:
            self._forget_launches(keep=MOST_GRAPHS - 1)
            if len(self._logits) < count:
                self._logits = pinned_bytes(self.gpu, 4 * count).view(np.float32)
            frames = self.buffer("frames", math.prod(shape.frames))
            self._launches[shape] = self.prepare(shape, frames, self.buffer("logits", 4 * count))
        self._launches.move_to_end(shape)
        return self._launches[shape]

    def _upload(self, planes: Sequence[Any]) -> list[Any]:
        """Pack planes end to end. Returns what the copies read, which must outlive them."""
        target = self._buffers["frames"].address
        sources = [p if has_whole_rows(p) else np.ascontiguousarray(p) for p in planes]
        for plane in sources:
            if isinstance(plane, DeviceArray):
                address = plane.address
                if plane.stream is not None:
                    self.stream.wait_for(plane.stream)
            else:  # the driver reads pinned memory directly, and stages any other itself
                address = plane.ctypes.data
            rows, row_bytes = plane.shape[0], math.prod(plane.shape[1:])
            copy_rows(target, address, plane.strides[0], row_bytes, rows, self.stream.handle)
            target += rows * row_bytes
        return sources

    def _capture(self, launch: Launch) -> Any:
        """None if the work cannot be captured; it is then queued afresh for each frame."""
        launch.capturable = False
        mode = api().CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        call("cuStreamBeginCapture", self.stream.handle, mode)
        with ExitStack() as undo:
            try:
                try:
                    launch.enqueue()
                finally:
                    graph = call("cuStreamEndCapture", self.stream.handle)
                    undo.callback(call, "cuGraphDestroy", graph)
            except BackendError:
                return None
            return call("cuGraphInstantiate", graph, 0)

    def _forget_launches(self, keep: int) -> None:
        while len(self._launches) > keep:
            graph = self._launches.popitem(last=False)[1].graph
            if graph is not None:
                call("cuGraphExecDestroy", graph)

    def _mark(self, index: int) -> None:
        if self.profiling:
            call("cuEventRecord", self._marks[index], self.stream.handle)
