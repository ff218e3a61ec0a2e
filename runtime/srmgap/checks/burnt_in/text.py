"""Lines of text, of any font: rows that are full of upright strokes, between rows that are not."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from srmgap.checks.grids import corner_sums, grown, runs
from srmgap.frames.arrays import Floats, Pixels
from srmgap.frames.coverage import Box

_BIN_HEIGHT, _BIN_WIDTH = 2, 8  # pixels
_HEIGHTS = (3, 4, 6, 8, 11, 15, 20, 27, 36)  # bins: of the letters that are looked for
_FAINT, _CRISP = 16, 112  # gray levels: an edge counts for nothing, and in full
_SHORTEST = 2.0  # heights: three letters
_CLUTTER = 1.5  # times that the strokes just above and below count against a line
_RUNS_ON = 0.3  # of a line's strongest part, for which it is followed along
_WORD_GAP = 1.5  # heights
_LEAST_LEVEL_EDGES = 0.3  # of its upright ones, which a fence or a curtain lacks
_MOST_TRIES = 12
_LETTER_WIDTH = 0.7  # of its height
_ON_THE_LINE = 0.1  # of the height: how far from its neighbours' a letter's top or foot may be
_LEAST_LETTERS = 3
_STROKES_A_LETTER = 1.3  # edges that a row crosses: a thin bar has few


class Line(NamedTuple):
    box: Box
    strokes: float  # full edges in a length of one height, beyond the clutter: 3 when crisp
    letters: int = 0  # none if the strokes could not be told apart as letters
    order: float = 0.0  # the share of its letters' tops and feet that are in line


def find_lines(
    luma: Pixels, tallest: float, least_strokes: float, places: Sequence[Box]
) -> Iterator[Line]:
    """Those of letters at most `tallest` pixels high that reach into a place, clearest first."""
    if min(luma.shape) < 2 * _BIN_WIDTH:
        return
    edges = _edges(luma)
    corners = corner_sums(_binned(edges))
    maps = {
        height: _strokes(corners, height)
        for height in _HEIGHTS
        if height * _BIN_HEIGHT <= tallest and height < len(corners)
    }
    peaks = {height: np.zeros_like(strokes) for height, strokes in maps.items()}
    for left, top, right, bottom in np.floor_divide(places, (_BIN_WIDTH, _BIN_HEIGHT) * 2).tolist():
        for height, strokes in peaks.items():
            window = np.s_[max(top - height + 1, 0) : bottom, max(left, 0) : right]
            strokes[window] = maps[height][window]
    best = {height: strokes.max(1) for height, strokes in peaks.items()}
    for _ in range(_MOST_TRIES if maps else 0):
        height = max(best, key=lambda height: best[height].max())
        top = int(best[height].argmax())
        if (clearest := float(best[height][top])) < least_strokes:
            return
        span = _span(maps[height][top], int(peaks[height][top].argmax()), height)
        left, right = span.start * _BIN_WIDTH, span.stop * _BIN_WIDTH
        rough = Line((left, top * _BIN_HEIGHT, right, (top + height) * _BIN_HEIGHT), clearest)
        line = _lettered(luma, edges, rough)
        line = line if line and line.box[3] - line.box[1] <= tallest else None
        for other, strokes in peaks.items():
            # What is no line at this height may yet hold a much smaller one.
            if line or other > height / 2:
                rows, reach = slice(max(top - other + 1, 0), top + height), _reach(other)
                strokes[rows, max(span.start - reach, 0) : span.stop + reach] = 0
                best[other][rows] = strokes[rows].max(1)
        yield line or rough


def _span(strokes: Floats, peak: int, height: int) -> slice:
    gap = round(_WORD_GAP * height * _BIN_HEIGHT / _BIN_WIDTH / 2)
    is_text = grown(strokes[None] >= _RUNS_ON * strokes[peak], 0, gap)[0]
    return next(run for run in runs(is_text) if run.start <= peak < run.stop)


def _lettered(luma: Pixels, edges: Pixels, rough: Line) -> Line | None:
    """Letters stand on one line and reach up to another. Leaves, people and cars do not."""
    left, top, right, bottom = rough.box
    height = bottom - top
    first, pitch = max(top - height // 2 - 1, 0), max(round(_LETTER_WIDTH * height), 5)
    view = edges[first : bottom + height // 2 + 1, left:right]
    rows = np.maximum.reduceat(view, np.arange(0, view.shape[1], pitch), 1)
    ink = rows[top - first : bottom - first].max(0)
    is_ink = rows > np.maximum(0.5 * ink, 0.25 * np.median(ink))
    places = np.flatnonzero(is_ink.sum(0) >= height / 2)
    if len(places) < _LEAST_LETTERS:
        return None
    is_ink = is_ink[:, places]
    ends = np.array([is_ink.argmax(0), len(is_ink) - is_ink[::-1].argmax(0)])
    tops, feet = usual = np.sort(ends)[:, len(places) // 2]
    in_line = np.abs(ends - usual[:, None]) <= max(_ON_THE_LINE * (feet - tops), 1)
    # Strokes that run on past the view end in line only because the view does.
    in_line &= np.array([[tops > 0 or first == 0], [feet < len(view) or bottom >= len(edges) - 2]])
    letters = places[in_line.any(0)]
    if len(letters) < _LEAST_LETTERS:
        return None
    start, stop = left + int(letters[0]) * pitch, min(left + (int(letters[-1]) + 1) * pitch, right)
    box = start, first + int(tops), stop + 2, first + int(feet)
    text = luma[max(box[1] - 2, 0) : box[3] + 2, start : stop + 2]
    upright, level = _edges(text), _edges(text.T)
    strokes = np.count_nonzero(upright > np.median(ink) / 2) / 2 / (feet - tops)
    if level.sum() < _LEAST_LEVEL_EDGES * upright.sum() or strokes < _STROKES_A_LETTER * len(
        letters
    ):
        return None
    within = (places >= letters[0]) & (places <= letters[-1])
    return Line(box, rough.strokes, len(letters), float(in_line[:, within].mean()))


def _reach(height: int) -> int:
    """Half of the shortest line's length, in bins."""
    return max(round(_SHORTEST * height * _BIN_HEIGHT / _BIN_WIDTH / 2), 1)


def _edges(luma: Pixels) -> Pixels:
    """How strong an upright edge each pixel lies on."""
    before, after = luma[:, :-2], luma[:, 2:]
    step = np.maximum(before, after) - np.minimum(before, after)
    return np.asarray(np.minimum(np.maximum(step, _FAINT), _CRISP) - np.uint8(_FAINT))


def _binned(edges: Pixels) -> Floats:
    """Full edges for each pixel along a row. One edge marks two pixels."""
    rows, columns = len(edges) // _BIN_HEIGHT, edges.shape[1] // _BIN_WIDTH
    pairs = edges[: rows * _BIN_HEIGHT : 2] + edges[1 : rows * _BIN_HEIGHT : 2]
    sums = np.zeros((rows, columns), np.float32)
    for first in range(_BIN_WIDTH):
        sums += pairs[:, first : columns * _BIN_WIDTH : _BIN_WIDTH]
    sums /= 2 * (_CRISP - _FAINT) * _BIN_HEIGHT * _BIN_WIDTH
    return sums


def _strokes(corners: Floats, height: int) -> Floats:
    """For a line whose top is at each bin. `corners` holds the density's `corner_sums`."""
    reach = _reach(height)
    half, tops, room = height // 2, len(corners) - height, height // 2 + 1
    rows = np.arange(-room, len(corners) + room).clip(0, len(corners) - 1)
    columns = np.arange(-reach, corners.shape[1] + reach).clip(0, corners.shape[1] - 1)
    along = corners[rows].take(columns, 1)
    means = (along[:, 2 * reach + 1 :] - along[:, : -2 * reach - 1]) / np.float32(2 * reach + 1)

    def band(start: int, stop: int) -> Floats:
        first, last = (means[room + row : room + row + tops] for row in (start, stop))
        return np.asarray((last - first) / np.float32(stop - start))

    inside = np.minimum(band(0, half), band(height - half, height))
    clutter = (band(-room, -1) + band(height + 1, height + room)) / 2
    return np.asarray((inside - _CLUTTER * clutter) * (height * _BIN_HEIGHT), np.float32)
