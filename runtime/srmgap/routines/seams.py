"""Hot cells lie on seams, so a region is what a run of them encloses."""

import ctypes
import math

from srmgap.routines.cells import Window, empty, widen
from srmgap.routines.compiled import Bytes, Floats, Ints, record, routine
from srmgap.routines.scoring import allowance, count_cells, peak

_SPREAD = 3.0  # logits: a region grows into cells this much cooler than the threshold
_REACH = 2  # cells: a region bridges a gap of one


@record
class Tracing(ctypes.Structure):
    """A search of one map of logits. The caller sets the first four fields."""

    columns: int
    rows: int
    peaks: int
    size_penalty: float
    lowered: float  # the map's allowance for its size
    hot: float  # the logit that starts a region
    warm: float  # the logit that joins one
    next_cell: int
    evidence: float  # of the last region found


@routine
def begin_tracing(tracing: Tracing, logits: Floats, least: float, taken: Bytes) -> None:
    """Regions will start where evidence is at least `least`, or else at the hottest cell."""
    size = tracing.rows * tracing.columns
    hottest = -math.inf
    for cell in range(size):
        hottest = max(hottest, logits[cell])
        taken[cell] = logits[cell] == -math.inf
    tracing.lowered = allowance(count_cells(logits, size), tracing.size_penalty)
    tracing.hot = min(least + tracing.lowered, hottest)
    tracing.warm = min(tracing.hot, max(tracing.hot - _SPREAD, 0))
    tracing.next_cell = 0


@routine
def next_region(
    tracing: Tracing, logits: Floats, taken: Bytes, hottest: Floats, members: Ints, box: Window
) -> int:
    """List its cells in `members`, and give their number: 0 when no region is left."""
    rows, columns = tracing.rows, tracing.columns
    for cell in range(tracing.next_cell, rows * columns):
        if taken[cell] != 0 or logits[cell] < tracing.hot:
            continue
        tracing.next_cell = cell + 1
        members[0] = cell
        taken[cell] = 1
        count = _grow(tracing, logits, taken, members, box)
        # Scored as the picture is: a small region's peaks include the cool cells around it.
        around = Window()
        around.left = max(box.left - 1, 0)
        around.top = max(box.top - 1, 0)
        around.right = min(box.right + _REACH, columns)
        around.bottom = min(box.bottom + _REACH, rows)
        tracing.evidence = peak(logits, columns, around, tracing.peaks, hottest) - tracing.lowered
        return count
    return 0


def _grow(tracing: Tracing, logits: Floats, taken: Bytes, members: Ints, box: Window) -> int:
    rows, columns = tracing.rows, tracing.columns
    empty(box, columns, rows)
    visited, count = 0, 1
    while visited < count:
        row, column = members[visited] // columns, members[visited] % columns
        visited += 1
        widen(box, column, row)
        for y in range(max(row - _REACH, 0), min(row + _REACH + 1, rows)):
            for x in range(max(column - _REACH, 0), min(column + _REACH + 1, columns)):
                cell = y * columns + x
                if not taken[cell] and logits[cell] >= tracing.warm:
                    taken[cell] = 1
                    members[count] = cell
                    count += 1
    return count
