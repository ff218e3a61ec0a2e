"""The network as stages that stream down a strip, and the loop in which threads take them."""

from typing import Any

from llvmlite import ir

from srmgap.backends.cpu import layout
from srmgap.backends.cpu.layout import FIRST, INNER, ROWS, STAGES, Convolution, Job, Task
from srmgap.geometry import CHANNELS, INPUT_CENTRE
from srmgap_export.cpu.convolution import PITCH, WORK_FLOATS, convolution, row_floats
from srmgap_export.cpu.language import BYTE, INT, Function, Int, Pointer
from srmgap_export.cpu.targets import Target

_ROW = row_floats(CHANNELS)
_OVERSHOOT = 26  # columns past a strip that its last block may read
# Nanoseconds for which a helper waits for the next frame. Waking it takes a tenth of a small one.
_LINGERING = 150_000


def describe(target: Target) -> Any:
    """A module that exports srmgap_<target>(job, scratch, is_caller)."""
    module = ir.Module()
    first = convolution(module, target, FIRST, pooled=False)
    inner = convolution(module, target, INNER, pooled=False)
    pooling = convolution(module, target, INNER, pooled=True)
    stages = [
        _Stage(module, stage).build(
            inner if stage else first, inner if stage == STAGES - 1 else pooling
        )
        for stage in range(STAGES)
    ]
    f = Function(module, f"srmgap_{target.name}", "ppi", exported=True)
    record, scratch, is_caller = f.arguments
    job = Job(*_integers(record, len(Job._fields)))
    tickets = record.to(INT) + len(Job._fields)
    done, latest = tickets + 1, _pointer(job.latest, INT)
    with f.when(is_caller.equals(1)):
        f.publish(latest, job.number)
    with f.repeat() as only_while:
        number = f.take_ticket(tickets)
        only_while(number < job.task_count)
        entry = _pointer(job.tasks, INT) + number * len(Task._fields)
        task: Any = Task(*_integers(entry, len(Task._fields)))
        with f.loop(task.first_needed, task.last_needed + 1) as needed:
            f.await_flag(done + needed)
        for index, stage in enumerate(stages):
            with f.when(task.stage.equals(index)):
                f.call(stage, record, entry, scratch)
        f.publish(done + number, 1)
    with f.loop(0, is_caller * job.task_count) as number:
        f.await_flag(done + number)
    with f.when(is_caller.equals(0)):
        deadline = f.nanoseconds(scratch) + _LINGERING
        with f.await_change(latest, job.number) as only_while:
            only_while(f.nanoseconds(scratch) < deadline)
    f.finish()
    return module


def _integers(record: Pointer, count: int) -> list[Any]:
    return [(record.to(INT) + index).integer() for index in range(count)]


def _pointer(address: Any, *element: Any) -> Pointer:
    pointer: Pointer = address.as_pointer(*element)
    return pointer


class _Stage:
    """Each step reads ROWS rows, convolves them twice and writes ROWS rows, two rows behind."""

    def __init__(self, module: Any, index: int) -> None:
        self.f = Function(module, f"stage{index}", "ppp")
        record, entry, scratch = self.f.arguments
        self.index = index
        self.layer: Convolution = layout.CONVOLUTIONS[2 * index]
        self.job: Any = Job(*_integers(record, len(Job._fields)))
        self.task: Any = Task(*_integers(entry, len(Task._fields)))
        self.columns: Any = self.task.right - self.task.left
        self.inputs, self.middle, self.outputs, self.work = (
            scratch + index * (ROWS + 2) * _ROW for index in range(4)
        )
        assert 3 * (ROWS + 2) * _ROW + WORK_FLOATS <= layout.SCRATCH_FLOATS

    def build(self, first: Function, second: Function) -> Function:
        f, task = self.f, self.task
        kept, pitch = self.layer.size - 1, row_floats(self.layer.inputs)
        weights = [
            _pointer(self.job.weights) + offset
            for offset in layout.WEIGHT_OFFSETS[2 * self.index :]
        ]
        # Whatever a transform mixes in must be small and the same on every run.
        self._clear_rows(self.inputs, pitch, ROWS + kept, self.layer.inputs)
        self._clear_rows(self.middle, _ROW, ROWS + 2, CHANNELS)
        with f.loop(0, kept) as row:
            self._read_row(task.top + row - (1 + kept // 2), self.inputs + row * pitch)
        with f.loop(task.top - 1, task.bottom + 1, ROWS) as y:
            with f.loop(0, ROWS) as row:
                self._read_row(y + row + kept // 2, self.inputs + (row + kept) * pitch)
            fresh = self.middle + 2 * _ROW
            f.call(first, self.inputs, fresh, weights[0], self.work, self.columns + 2)
            with f.loop(0, ROWS) as row:
                self._pad_row(y + row, fresh + row * _ROW)
            f.call(second, self.middle, self.outputs, weights[1], self.work, self.columns)
            if self.index == STAGES - 1:
                self._write_logits(y - 1, weights[2])
            else:
                self._write_pooled(y - 1)
            self._carry(self.inputs, pitch, kept, self.layer.inputs)
            self._carry(self.middle, _ROW, 2, CHANNELS)
        return f.finish()

    def _used(self, channels: int) -> Int:
        used: Int = (self.columns + (_OVERSHOOT + 8)).at_most(PITCH) * channels
        return used

    def _clear_rows(self, rows: Pointer, pitch: int, count: int, channels: int) -> None:
        with self.f.loop(0, count) as row:
            self.f.clear(rows + row * pitch, self._used(channels))

    def _carry(self, rows: Pointer, pitch: int, count: int, channels: int) -> None:
        """The last rows of this step are the first of the next."""
        with self.f.loop(0, count) as row:
            self.f.copy(rows + row * pitch, rows + (row + ROWS) * pitch, self._used(channels))

    def _read_row(self, y: Int, row: Pointer) -> None:
        """Columns outside the picture are never written, and so stay zero."""
        f, task, channels = self.f, self.task, self.layer.inputs
        reach = 1 + self.layer.size // 2
        left, right = (task.left - reach).at_least(0), (task.right + reach).at_most(task.width)
        at_zero = row + (task.left - reach) * -channels
        with f.either(y.within(0, task.height)) as (inside, outside):
            with inside:
                if self.index:
                    source = (
                        _pointer(self.job.maps) + task.source + (y * task.width + left) * channels
                    )
                    f.copy(at_zero + left * channels, source, (right - left) * channels)
                else:
                    self._convert_row(y, left, right, at_zero)
            with outside:
                f.clear(row, self._used(channels))

    def _convert_row(self, y: Int, left: Int, right: Int, at_zero: Pointer) -> None:
        f, job = self.f, self.job

        def reflected(position: Int, length: Int) -> Int:
            return position.at_most((length - 1) * 2 - position)

        frame = _pointer(job.frame, BYTE)
        source = frame + reflected(y, job.height) * job.pitch
        with f.loop(left * 3, right.at_most(job.width) * 3) as at:
            (at_zero + at).store((source + at).scalar() - INPUT_CENTRE)
        with f.loop(left.at_least(job.width), right) as x:
            for channel in range(3):
                byte = source + reflected(x, job.width) * 3 + channel
                (at_zero + x * 3 + channel).store(byte.scalar() - INPUT_CENTRE)
        with f.loop(left * 3, right * 3 + 64, 64) as at:  # the next step's row
            f.prefetch(source + job.pitch * ROWS + at)

    def _pad_row(self, y: Int, row: Pointer) -> None:
        """The second convolution's zero padding, over what the first computed outside."""
        f, task = self.f, self.task
        with f.either(y.within(0, task.height)) as (inside, outside):
            with inside:
                with f.when(task.left.equals(0)):
                    f.clear(row, CHANNELS)
                with f.when(task.right.equals(task.width)):
                    f.clear(row + (self.columns + 1) * CHANNELS, CHANNELS)
            with outside:
                f.clear(row, self._used(CHANNELS))

    def _write_pooled(self, top: Int) -> None:
        f, task = self.f, self.task
        with f.loop(0, ROWS // 2) as row, f.when((top + row * 2).within(task.top, task.bottom)):
            cell = (top // 2 + row) * (task.width // 2) + task.left // 2
            target = _pointer(self.job.maps) + task.target + cell * CHANNELS
            f.copy(target, self.outputs + row * _ROW, self.columns * (CHANNELS // 2))

    def _write_logits(self, top: Int, head: Pointer) -> None:
        f, task = self.f, self.task
        with f.loop(0, ROWS) as row, f.when((top + row).within(task.top, task.bottom)):
            target = _pointer(self.job.maps) + task.target + (top + row) * task.width + task.left
            with f.loop(0, self.columns) as x:
                features = self.outputs + row * _ROW + x * CHANNELS
                logit = (head + CHANNELS).scalar()
                for channel in range(CHANNELS):
                    logit += (features + channel).scalar() * (head + channel).scalar()
                (target + x).store(logit)
