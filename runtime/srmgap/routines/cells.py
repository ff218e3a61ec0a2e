"""Which cells count."""

import ctypes

from srmgap.geometry import CELL, cells
from srmgap.routines.compiled import Bytes, record, routine

MARGIN = 2  # cells around what is ignored: a seam heats its neighbours too


@record
class Window(ctypes.Structure):
    """A rectangle of cells or pixels. Its right and bottom are exclusive."""

    left: int
    top: int
    right: int
    bottom: int


def empty(window: Window, columns: int, rows: int) -> None:
    """Turn it inside out, ready to be widened."""
    window.left = columns
    window.top = rows
    window.right = window.bottom = 0


def widen(window: Window, column: int, row: int) -> None:
    window.left = min(window.left, column)
    window.top = min(window.top, row)
    window.right = max(window.right, column + 1)
    window.bottom = max(window.bottom, row + 1)


def to_pixels(window: Window, width: int, height: int) -> None:
    window.left *= CELL
    window.top *= CELL
    window.right = min(window.right * CELL, width)
    window.bottom = min(window.bottom * CELL, height)


@routine
def leave_out(mask: Bytes, width: int, height: int, pitch: int, counted: Bytes) -> None:
    """Zero each counted cell that lies near a pixel which is not zero in the mask."""
    rows, columns = cells(height), cells(width)
    for row in range(rows):
        for column in range(columns):
            marks = 0
            for y in range(row * CELL, min(row * CELL + CELL, height)):
                for x in range(column * CELL, min(column * CELL + CELL, width)):
                    marks |= mask[y * pitch + x]
            if marks:
                for y in range(max(row - MARGIN, 0), min(row + MARGIN + 1, rows)):
                    for x in range(max(column - MARGIN, 0), min(column + MARGIN + 1, columns)):
                        counted[y * columns + x] = 0


@routine
def find_area(counted: Bytes, columns: int, rows: int, area: Window) -> bool:
    """The least window that holds the counted cells, and whether there are any."""
    empty(area, columns, rows)
    for row in range(rows):
        for column in range(columns):
            if counted[row * columns + column]:
                widen(area, column, row)
    return area.right > 0
