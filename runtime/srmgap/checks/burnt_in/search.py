"""Searching one frame for what its camera drew: all along the edge, or where the network is hot."""

from collections.abc import Iterator

import numpy as np

from srmgap.checks.burnt_in.logos import find_logo
from srmgap.checks.burnt_in.places import THICKEST, borders, is_along_edge, shared_area
from srmgap.checks.burnt_in.text import Line, find_lines
from srmgap.checks.over_time import Aside, Moment
from srmgap.frames.coverage import Box
from srmgap.geometry import CELL

TEXT, LOGO = "text", "logo"
_MOST_PIXELS = 1000  # along the longer side, in which a camera's smallest text is still legible
_TALLEST_LETTERS = 0.12  # of the frame's shorter side
_PLAIN_STROKES, _PLAIN_LETTERS, _PLAIN_ORDER = 0.7, 7, 0.75  # of text that nothing else vouches for
_FAINT_STROKES, _FAINT_ORDER = 0.25, 0.55  # of text that the network takes for a seam
_RAGGED = 0.7  # of the tallest: larger strokes that make no letters are a part of the scene
_BACKING = 0.5  # of the letters' height, on each side
_MARGIN = 1  # cells
_SIDE_STRIP = 0.2  # of the width, in which text may run up or down


class Search:
    """Its own boxes are in a reduced frame. Those that it takes and gives are in the whole one."""

    def __init__(self, moment: Moment) -> None:
        self._size = moment.frame.width, moment.frame.height
        self._step = -(-max(self._size) // _MOST_PIXELS)
        self._luma = moment.luma(self._step)
        self._height, self._width = self._luma.shape
        self._tallest = _TALLEST_LETTERS * min(self._luma.shape)

    def plain_text(self) -> Iterator[Aside]:
        """Long, clear lines. The matcher would take their repeated digits for copies."""
        places = borders(self._width, self._height)
        for line in find_lines(self._luma, self._tallest, _PLAIN_STROKES, places):
            if _is_plain(line) and self._is_along_edge(line.box):
                yield self._aside(line.box, TEXT)

    def explain(self, spot: Box) -> Aside | None:
        """What the camera drew at a hot spot, if anything."""
        left, top, right, bottom = (side // self._step for side in spot)
        slack = CELL // self._step  # the network heats the cells beside an edge too
        near = max(left - slack, 0), max(top - slack, 0), right + slack, bottom + slack
        lines = [line for line in self._lines_near(near) if self._is_along_edge(line.box)]
        if lettered := next((line for line in lines if line.order >= _FAINT_ORDER), None):
            return self._aside(lettered.box, TEXT)
        if turned := self._turned_line(near):
            return self._aside(turned, TEXT)
        logo = find_logo(self._luma, (left, top, right, bottom))
        drawn = self._aside(logo, LOGO) if logo and self._is_along_edge(logo) else None
        if logo and drawn and right - left <= logo[2] - logo[0] + 3 * slack:
            return drawn  # a spot that is much wider may be text, and this one of its letters
        # Over a busy scene only the strokes show. A forgery's seams would reach further in.
        lines = [line for line in lines if line.box[3] - line.box[1] <= _RAGGED * self._tallest]
        if lines and self._is_along_edge((left, top + slack // 2, right, bottom - slack // 2)):
            line = lines[0].box
            first, last = min(line[1], top + slack), max(line[3], bottom - slack)
            return self._aside((left, first, right, last), TEXT, backing=0)
        return drawn

    def _lines_near(self, near: Box) -> Iterator[Line]:
        room = round(THICKEST * min(self._luma.shape))
        first = max(near[1] - room, 0)
        place = near[0], near[1] - first, near[2], near[3] - first
        strip = self._luma[first : near[3] + room]
        for line in find_lines(strip, self._tallest, _FAINT_STROKES, [place]):
            left, top, right, bottom = line.box
            if shared_area(line.box, place):
                yield line._replace(box=(left, first + top, right, first + bottom))

    def _turned_line(self, near: Box) -> Box | None:
        """Text that runs up or down a side, as from a camera that is turned to watch a corridor."""
        strip = round(_SIDE_STRIP * self._width)
        for first in (0, self._width - strip):
            if first <= (near[0] + near[2]) / 2 <= first + strip:
                turned = np.ascontiguousarray(self._luma[:, first : first + strip].T)
                place = near[1], near[0] - first, near[3], near[2] - first
                for line in find_lines(turned, self._tallest, _PLAIN_STROKES, [place]):
                    if line.letters >= _PLAIN_LETTERS and line.order >= _FAINT_ORDER:
                        top, left, bottom, right = line.box
                        return first + left, min(top, near[1]), first + right, max(bottom, near[3])
        return None

    def _is_along_edge(self, box: Box) -> bool:
        return is_along_edge(box, self._width, self._height)

    def _aside(self, box: Box, kind: str, backing: float = _BACKING) -> Aside:
        thickness = min(box[2] - box[0], box[3] - box[1], self._tallest * 0.75)
        corners = (box + backing * thickness * np.array([-1, -1, 1, 1])) * self._step
        left, top, right, bottom = map(int, corners.round().clip(0, self._size * 2))
        return Aside((left, top, right, bottom), kind, _MARGIN)


def _is_plain(line: Line) -> bool:
    return line.letters >= _PLAIN_LETTERS and line.order >= _PLAIN_ORDER
