"""Telling from sampled rows that a frame shows nothing which could be judged."""

import ctypes
import math

from srmgap.geometry import CELL
from srmgap.routines.cells import Window
from srmgap.routines.compiled import Bytes, record, routine

SEEING, BLANK, SATURATED, BLURRED = range(4)
FEW_ROWS, MANY_ROWS = 24, 720  # a few clear most frames; many are read before one is called blind
COLUMNS = 480  # blur is judged against the picture's width, not its pixels
_BLACK, _LIMITED_SPAN = 16, 219  # of luma that is not full range
_WHITE, _WHITE_SHARE, _INK = 250, 0.7, 150
_FINE, _COARSE = 2, 8  # pixels on each side of a step
_NOISE_GAIN, _MOST_NOISE = 2.5, 25  # from the calmest row's mean step to gray levels
_LEAST_SHARP_STEP, _LEAST_SOFT_STEP = 3, 4  # gray levels
_SHARPNESS = 0.4  # the least share of a coarse step that a sharp edge makes in a fine one
# One line of burnt-in text makes no picture. Three lines do, and so does a strip of landscape.
_LEAST_BANDS, _BAND_ROWS, _LEAST_SHARE = 3, 3, 0.07


@record
class Sample(ctypes.Structure):
    """The pixels that are looked at: `rows` x `columns` of them, `down` and `across` apart."""

    top: int
    down: int
    rows: int
    left: int
    across: int
    columns: int


@record
class Steps(ctypes.Structure):
    """How much the next few pixels differ from the last few, along one row."""

    largest: float
    mean: float


@record
class Tally(ctypes.Structure):
    """Of the rows that have detail."""

    rows: int
    count: int
    run: int
    bands: int


def place_sample(area: Window, count: int, sample: Sample) -> None:
    """About `count` rows, and never twice as many, of an area in pixels."""
    sample.down = max(1, (area.bottom - area.top) // count)
    sample.top = area.top + sample.down // 2
    sample.rows = (area.bottom - sample.top - 1) // sample.down + 1
    sample.across = max(1, (area.right - area.left) // COLUMNS)
    sample.left = area.left
    sample.columns = (area.right - area.left - 1) // sample.across + 1


@routine
def to_full_range(levels: Bytes, size: int) -> None:
    for index in range(size):
        above_black = min(max(levels[index] - _BLACK, 0), _LIMITED_SPAN)
        levels[index] = (above_black * 255 + _LIMITED_SPAN // 2) // _LIMITED_SPAN


@routine
def drop_ignored(levels: Bytes, sample: Sample, counted: Bytes, cell_columns: int) -> int:
    """Ignored pixels repeat the last counted one. Gives how many rows are left, at the front."""
    kept, columns = 0, sample.columns
    for row in range(sample.rows):
        cell_row = (sample.top + row * sample.down) // CELL * cell_columns
        filled = level = 0
        for column in range(columns):
            if counted[cell_row + (sample.left + column * sample.across) // CELL]:
                level = levels[row * columns + column]
            elif not filled:
                continue
            while filled <= column:
                levels[kept * columns + filled] = level
                filled += 1
        kept += filled > 0
    return kept if kept else sample.rows


@routine
def blindness(levels: Bytes, columns: int, rows: int) -> int:
    """SEEING, BLANK, SATURATED or BLURRED."""
    if _is_saturated(levels, columns, rows):
        return SATURATED
    if columns <= 2 * _COARSE:
        return SEEING
    fine, coarse, sharp, soft = Steps(), Steps(), Tally(), Tally()
    # Sensor noise makes steps in every row, but only small ones.
    calmest = math.inf
    for row in range(rows):
        _measure(levels, row * columns, columns, _FINE, fine)
        calmest = min(calmest, fine.mean * _FINE)
    noise = min(calmest * _NOISE_GAIN, _MOST_NOISE)
    # Among many rows, noise alone puts a few just over the limit.
    least_step = _LEAST_SHARP_STEP + (0 if rows < 2 * FEW_ROWS else noise / 2)
    for row in range(rows):
        _measure(levels, row * columns, columns, _FINE, fine)
        _measure(levels, row * columns, columns, _COARSE, coarse)
        _add(sharp, fine.largest - noise > max(_SHARPNESS * coarse.largest, least_step))
        _add(soft, coarse.largest > _LEAST_SOFT_STEP + noise / 2)
    if _makes_a_picture(sharp):
        return SEEING
    return BLURRED if _makes_a_picture(soft) else BLANK


def _is_saturated(levels: Bytes, columns: int, rows: int) -> bool:
    """A page is mostly white too, but its ink is dark, and a dazzled camera sees nothing dark."""
    white, inked = 0, Tally()
    for row in range(rows):
        darkest = 255
        for index in range(row * columns, row * columns + columns):
            white += levels[index] >= _WHITE
            darkest = min(darkest, levels[index])
        _add(inked, darkest < _INK)
    return white > _WHITE_SHARE * (rows * columns) and not _makes_a_picture(inked)


def _measure(levels: Bytes, start: int, columns: int, reach: int, steps: Steps) -> None:
    step = total = largest = 0
    for index in range(start, start + reach):
        step += levels[index + reach] - levels[index]
    for index in range(start, start + columns - 2 * reach):
        step += levels[index + 2 * reach] - 2 * levels[index + reach] + levels[index]
        total += abs(step)
        largest = max(largest, abs(step))
    steps.largest = largest / reach
    steps.mean = total / reach / (columns - 2 * reach)


def _add(tally: Tally, has_detail: bool) -> None:
    tally.rows += 1
    tally.count += has_detail
    tally.run = tally.run + 1 if has_detail else 0
    tally.bands += tally.run == _BAND_ROWS and tally.rows > _BAND_ROWS


def _makes_a_picture(tally: Tally) -> bool:
    if tally.rows < 2 * FEW_ROWS:
        return tally.count >= _LEAST_BANDS
    return tally.bands >= _LEAST_BANDS or tally.count >= _LEAST_SHARE * tally.rows
