"""From cell logits to one logit. A cell that does not count holds minus infinity."""

import math

from srmgap.routines.cells import Window
from srmgap.routines.compiled import Floats, routine

REFERENCE_CELLS = 1024  # 512 x 512 pixels
ALL_PEAKS = 0  # as a number of peaks
FP32_TOLERANCE = 1e-3  # the `disagreement` that a proof allows
_SURE = 1e-15  # a probability stays this far from 0 and 1, so that its logit is finite
_LARGEST_EXPONENT = 700  # that a double holds


def sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(min(-logit, _LARGEST_EXPONENT)))


def logit(probability: float) -> float:
    clipped = min(max(probability, _SURE), 1 - _SURE)
    return math.log(clipped / (1 - clipped))


def allowance(cell_count: int, size_penalty: float) -> float:
    """The more cells, the hotter the hottest are by chance alone."""
    return size_penalty * math.log(max(cell_count / REFERENCE_CELLS, 1))


def count_cells(logits: Floats, size: int) -> int:
    count = 0
    for index in range(size):
        count += logits[index] != -math.inf
    return count


def peak(logits: Floats, columns: int, window: Window, peaks: int, hottest: Floats) -> float:
    """The mean of a window's `peaks` hottest cells. `hottest` is room for that many."""
    total, count = 0.0, 0
    is_all = peaks <= ALL_PEAKS or peaks >= (window.right - window.left) * (
        window.bottom - window.top
    )
    for row in range(window.top, window.bottom):
        for column in range(window.left, window.right):
            value = logits[row * columns + column]
            if value == -math.inf:
                continue
            if is_all:
                total += value
                count += 1
            elif count < peaks or value > hottest[count - 1]:
                count = min(count + 1, peaks)
                place = count - 1
                while place > 0 and hottest[place - 1] < value:
                    hottest[place] = hottest[place - 1]
                    place -= 1
                hottest[place] = value
    for index in range(0 if is_all else count):
        total += hottest[index]
    return total / count if count else -math.inf


@routine
def evidence(logits: Floats, size: int, peaks: int, size_penalty: float, hottest: Floats) -> float:
    whole = Window()
    whole.right = size
    whole.bottom = 1
    lowered = allowance(count_cells(logits, size), size_penalty)
    return peak(logits, size, whole, peaks, hottest) - lowered


@routine
def disagreement(found: Floats, expected: Floats, size: int) -> float:
    """The largest error, over one more than the largest expected logit. NaN gives infinity."""
    error = largest = 0.0
    for index in range(size):
        if math.isnan(found[index] - expected[index]):
            return math.inf
        error = max(error, abs(found[index] - expected[index]))
        largest = max(largest, abs(expected[index]))
    return error / (1 + largest)
