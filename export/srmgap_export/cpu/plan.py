"""Cutting a frame into tasks that threads take in order. These are routines, which run as C.

The stages advance down the frame together, in rounds. In each, the first stage does a little
more, and every other does what the round before made ready. So a map between two stages need
keep only its latest rows, and a task seldom has to wait.
"""

import ctypes

from srmgap.backends.cpu.layout import ROWS
from srmgap.geometry import CELL, CHANNELS, LAYERS, cells
from srmgap.routines.compiled import Array, Floats, record

STAGES = len(LAYERS) // 2  # each is two convolutions, then pooling or the head
STRIP = 142  # the widest strip: three whole blocks, whose rows stay in the second-level cache
COLUMN_STEP = 12  # the kernels compute a multiple of this
REACH = 2  # rows and columns past its own that a task of a later stage reads
# Columns of zeros in a map's row: REACH on the left, and the rest for a last step to read. Their
# number is odd, so that rows fall in different cache sets.
_MARGINS = REACH + COLUMN_STEP + 1
# Taller bands repeat less work at their edges, and need more memory.
_FIRST_BAND, _LATER_BAND, _LEAST_BAND = (steps * ROWS - 2 for steps in (12, 8, 3))
_MOST_BANDS_A_THREAD = 4  # that are cut just so that the threads finish together


@record
class Job(ctypes.Structure):
    """One frame. All but `channels` are addresses."""

    image: int
    channels: int
    weights: int
    maps: int
    floats: int  # that the maps are in
    logits: int


@record
class Map(ctypes.Structure):
    """A stage's input. The first stands for the frame, and holds nothing."""

    height: int
    width: int
    kept_rows: int  # row y is at y % kept_rows
    offset: int  # in floats
    pitch: int  # likewise
    # Only the planner reads the rest.
    band: int  # the rows of a task
    strip: int  # its columns
    planned: int  # rows that have their tasks
    planned_before: int  # as this round began
    planned_earlier: int  # as the last round began


@record
class Task(ctypes.Structure):
    """One rectangle of one stage, in that stage's pixels."""

    stage: int
    top: int
    bottom: int
    left: int
    right: int
    needed: int  # how many of the first tasks must be done before it


def cut_stages(width: int, height: int, threads: int, maps: Array[Map]) -> int:
    """Choose the size of each stage's tasks, and give the number of tasks."""
    count, scale = 0, CELL
    for stage in range(STAGES):
        map = maps[stage]
        map.height = cells(height) * scale
        map.width = cells(width) * scale
        scale //= 2
        map.strip = _part(map.width, _parts(map.width, STRIP), COLUMN_STEP)
        strips = _parts(map.width, map.strip)
        wanted = 1 if threads == 1 else threads * min(_MOST_BANDS_A_THREAD, strips)
        fewest = _parts(map.height, _LATER_BAND if stage else _FIRST_BAND)
        map.band = max(_LEAST_BAND, _part(map.height, max(fewest, _parts(wanted, strips)), ROWS))
        count += strips * _parts(map.height, map.band)
    return count


def order_tasks(threads: int, maps: Array[Map], tasks: Array[Task]) -> int:
    """After `cut_stages`. Gives the floats that the maps need."""
    for stage in range(STAGES):
        map = maps[stage]
        map.kept_rows = map.planned = map.planned_before = map.planned_earlier = 0
    first, last = maps[0], maps[STAGES - 1]
    count = round_start = settled = 0
    while last.planned < last.height:
        # Every task of the round before last is done first, so its input may be overwritten.
        settled = round_start
        round_start = count
        for stage in range(STAGES):
            map = maps[stage]
            map.planned_earlier = map.planned_before
            map.planned_before = map.planned
        while first.planned < first.height and count < round_start + threads:
            count = _add_band(0, first, settled, tasks, count)
        for stage in range(1, STAGES):
            map, above = maps[stage], maps[stage - 1]
            while map.planned < map.height and _last_read(map) <= above.planned_before // 2:
                needed = max(settled, _writers_end(stage, _last_read(map), tasks, round_start))
                count = _add_band(stage, map, needed, tasks, count)
            oldest = max(map.planned_earlier - REACH, 0)
            map.kept_rows = max(map.kept_rows, above.planned // 2 - oldest)
    floats = 0
    for stage in range(1, STAGES):
        map = maps[stage]
        map.offset = floats
        map.pitch = (map.width + _MARGINS) * CHANNELS
        floats += map.kept_rows * map.pitch
    return floats


def clear_margins(maps: Array[Map], floats: Floats) -> None:
    for stage in range(1, STAGES):
        map = maps[stage]
        for row in range(map.kept_rows):
            start = map.offset + row * map.pitch
            for index in range(start, start + REACH * CHANNELS):
                floats[index] = 0
            for index in range(start + (REACH + map.width) * CHANNELS, start + map.pitch):
                floats[index] = 0


def _add_band(stage: int, map: Map, needed: int, tasks: Array[Task], count: int) -> int:
    for strip in range(_parts(map.width, map.strip)):
        task = tasks[count]
        count += 1
        task.stage = stage
        task.top = map.planned
        task.bottom = min(map.planned + map.band, map.height)
        task.left = strip * map.strip
        task.right = min(task.left + map.strip, map.width)
        task.needed = needed
    map.planned = min(map.planned + map.band, map.height)
    return count


def _last_read(map: Map) -> int:
    """The end of the rows that a stage's next band reads."""
    return min(map.planned + map.band + REACH, map.height)


def _writers_end(stage: int, rows: int, tasks: Array[Task], count: int) -> int:
    """How many of the first tasks it takes to write this many rows of a stage's input."""
    while tasks[count - 1].stage != stage - 1 or tasks[count - 1].top >= 2 * rows:
        count -= 1
    return count


def _parts(length: int, most: int) -> int:
    return -(-length // most)


def _part(length: int, count: int, step: int) -> int:
    """Two short of a multiple of `step`: the first convolution adds one on each side."""
    return _parts(_parts(length, count) + 2, step) * step - 2
