"""The network as stages that stream down a strip."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from srmgap.backends.cpu.layout import FIRST, INNER, ROWS, WEIGHT_OFFSETS, Convolution
from srmgap.geometry import CHANNELS
from srmgap_export.cpu.convolution import PITCH, WORK_FLOATS, convolution, row_floats
from srmgap_export.cpu.language import INT, POINTER, Function, Index, Int, Pointer
from srmgap_export.cpu.plan import COLUMN_STEP, REACH, STAGES, Job, Map, Task
from srmgap_export.cpu.reading import row_reader
from srmgap_export.cpu.targets import Target

_ROW = row_floats(CHANNELS)
_BUFFER = (ROWS + 2) * _ROW
_TABLE = 3 * CHANNELS  # floats that hold a convolution's list of rows
SCRATCH_FLOATS = 3 * _BUFFER + 2 * _TABLE + WORK_FLOATS  # for each thread
_OVERSHOOT = 34  # columns past a strip that the last vector of its last block may read


def describe(target: Target) -> Any:
    """A module that exports srmgap_<target>(job, task, scratch), which does one task."""
    module = ir.Module()
    inner = convolution(module, target, INNER, pooled=False)
    pooling = convolution(module, target, INNER, pooled=True)
    f = Function(module, f"srmgap_{target.name}", "ppp", exported=True)
    job, task = f.arguments[0].record(Job), f.arguments[1].record(Task)
    for channels, layer in FIRST.items():
        first = convolution(module, target, layer, pooled=False)
        stage = _Stage(module, 0, layer, row_reader(module, channels)).build(first, pooling)
        with f.when(task.stage.equals(0)), f.when(job.channels.equals(channels)):
            f.call(stage, *f.arguments)
    for index in range(1, STAGES):
        stage = _Stage(module, index, INNER).build(inner, pooling if index < STAGES - 1 else inner)
        with f.when(task.stage.equals(index)):
            f.call(stage, *f.arguments)
    f.finish()
    return module


class _Stage:
    """Each step convolves ROWS rows twice, the second time a row behind.

    No row is ever copied: a convolution is told where each of its rows lies, in a map or in a
    ring of this thread's.
    """

    def __init__(
        self, module: Any, index: int, layer: Convolution, read_frame: Function | None = None
    ) -> None:
        self.f = Function(module, f"stage{index}_{layer.inputs}", "ppp")
        job, task, scratch = self.f.arguments
        self.index, self.layer, self.read_frame = index, layer, read_frame
        self.job, self.task = job.record(Job), task.record(Task)
        maps = self.job.maps.as_pointer(INT)
        self.source, self.target = (
            (maps + stage % STAGES * len(Map._fields_)).record(Map) for stage in (index, index + 1)
        )
        self.columns: Any = self.task.right - self.task.left
        self.inputs, self.middle, self.outputs = (scratch + part * _BUFFER for part in range(3))
        self.sources, self.targets, self.work = (
            scratch + 3 * _BUFFER + part * _TABLE for part in range(3)
        )

    def build(self, first: Function, second: Function) -> Function:
        f, task, reach = self.f, self.task, self.layer.size // 2
        weights = [self.job.weights.as_pointer() + at for at in WEIGHT_OFFSETS[2 * self.index :]]
        is_last = self.index == STAGES - 1
        self._begin()
        with f.loop(task.top - 1, task.bottom + 1, ROWS) as y:
            if self.read_frame:
                self._read_rows(y + reach, y + (ROWS + reach))
            self._list(self.sources, 2 * (ROWS + reach), lambda row: self._input(y + row - reach))
            self._list(self.targets, ROWS, lambda row: self._middle(y + row))
            f.call(first, self.sources, self.targets, weights[0], self.work, self.columns + 2)
            with f.loop(y, y + ROWS) as row:
                self._pad_row(row)
            self._list(self.sources, 2 * (ROWS + 1), lambda row: self._middle(y + row - 2))
            if is_last:
                self._list(self.targets, ROWS, lambda row: self.outputs + row * _ROW)
            else:
                self._list(self.targets, ROWS // 2, lambda row: self._pooled(y - 1 + row * 2))
            f.call(second, self.sources, self.targets, weights[1], self.work, self.columns)
            if is_last:
                self._write_logits(y - 1, weights[2])
        return f.finish()

    def _begin(self) -> None:
        """Whatever a transform mixes in must be small, and the same on every run."""
        f, top, reach = self.f, self.task.top, self.layer.size // 2
        with f.loop(0, ROWS + 2) as row:
            f.clear(self._middle(row) + (self.columns + 2) * CHANNELS, COLUMN_STEP * CHANNELS)
        with f.loop(top - 3, top - 1) as y:
            f.clear(self._middle(y), self._used(CHANNELS))
        if self.read_frame:
            f.clear(self.inputs, self.layer.down.points * row_floats(self.layer.inputs))
            self._read_rows(top - (1 + reach), top + (reach - 1))
        else:  # one row of zeros stands for all that are above and below the map
            f.clear(self.inputs, self._used(CHANNELS))

    def _list(self, table: Pointer, count: int, address: Callable[[Int], Pointer]) -> None:
        with self.f.loop(0, count) as row:
            (table.to(POINTER) + row).store(address(row))

    def _used(self, channels: int) -> Int:
        used: Int = (self.columns + _OVERSHOOT).at_most(PITCH) * channels
        return used

    def _input(self, y: Int) -> Pointer:
        if self.read_frame:
            return _in_ring(self.inputs, y, self.layer.down.points, row_floats(self.layer.inputs))
        row = self._in_map(self.source, y, self.task.left - REACH)
        return self.f.choose(y.within(0, self.source.height), row, self.inputs)

    def _middle(self, y: Int) -> Pointer:
        return _in_ring(self.middle, y, ROWS + 2, _ROW)

    def _pooled(self, y: Int) -> Pointer:
        """A row that is not this task's is written where nothing reads it."""
        row = self._in_map(self.target, y // 2, self.task.left // 2)
        return self.f.choose(y.within(self.task.top, self.task.bottom), row, self.outputs)

    def _in_map(self, map: Any, y: Int, x: Int) -> Pointer:
        rows = self.job.floats.as_pointer() + map.offset
        return _in_ring(rows, y, map.kept_rows, map.pitch) + (x + REACH) * CHANNELS

    def _read_rows(self, top: Int, bottom: Int) -> None:
        """Columns outside the picture are never written, and so stay zero."""
        assert self.read_frame
        f, task, channels = self.f, self.task, self.layer.inputs
        reach = 1 + self.layer.size // 2
        left = (task.left - reach).at_least(0)
        right = (task.right + reach).at_most(self.source.width)
        with f.loop(top, bottom) as y, f.either(y.within(0, self.source.height)) as branches:
            inside, outside = branches
            with inside:
                at_zero = self._input(y) + (task.left - reach) * -channels
                f.call(self.read_frame, self.job.image, y, left, right, at_zero)
            with outside:
                f.clear(self._input(y), self._used(channels))

    def _pad_row(self, y: Int) -> None:
        """The second convolution's zero padding, over what the first computed outside."""
        f, task, row = self.f, self.task, self._middle(y)
        with f.either(y.within(0, self.source.height)) as (inside, outside):
            with inside:
                with f.when(task.left.equals(0)):
                    f.clear(row, CHANNELS)
                with f.when(task.right.equals(self.source.width)):
                    f.clear(row + (self.columns + 1) * CHANNELS, CHANNELS)
            with outside:
                f.clear(row, self._used(CHANNELS))

    def _write_logits(self, top: Int, head: Pointer) -> None:
        f, task = self.f, self.task
        with f.loop(0, ROWS) as row, f.when((top + row).within(task.top, task.bottom)):
            target = self.job.logits.as_pointer() + (top + row) * self.source.width + task.left
            with f.loop(0, self.columns) as x:
                features = self.outputs + row * _ROW + x * CHANNELS
                logit = (head + CHANNELS).scalar()
                for channel in range(CHANNELS):
                    logit += (features + channel).scalar() * (head + channel).scalar()
                (target + x).store(logit)


def _in_ring(rows: Pointer, y: Int, count: Index, pitch: Index) -> Pointer:
    """`y` may be a little negative."""
    return rows + (y + count) % count * pitch
