"""Where a page draws its pictures, and which of them are pieces of one picture."""

import ctypes
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pypdfium2 as pdfium
from pypdfium2 import raw

from srmgap.limits import MIN_SIDE

Box = tuple[float, float, float, float]  # left, bottom, right and top, in the page's points
DOWN, ACROSS = 0, 1
_SLACK_PIXELS = 1.5  # writers round the pieces' places, or overlap them by a row to hide the joint
_SLACK_SCALE = 0.02
_MOST_OPEN_RUNS = 256  # columns of tiles side by side; it keeps the search linear
_DEEPEST_FORM = 64  # where PDFium stops too
_UNSEEN_TEXT = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)


class Drawn(NamedTuple):
    """One thing that a page draws."""

    handle: Any
    forms: tuple[Any, ...]  # those that it lies in
    matrix: Any  # from its innermost form to the page
    is_picture: bool

    def box(self) -> Box:
        edges = [ctypes.c_float() for _ in range(4)]
        raw.FPDFPageObj_GetBounds(self.handle, *edges)
        box = edges[0].value, edges[1].value, edges[2].value, edges[3].value
        return self.matrix.on_rect(*box) if self.forms else box


@dataclass(eq=False)
class Picture:
    """A stored picture, or several that join along `axis`. Points are complex: x + iy."""

    width: int
    height: int
    corner: complex  # of its first pixel
    across: complex  # the whole of its first row
    down: complex  # the whole of its first column
    members: list[int]  # its places among what the page draws
    pieces: tuple["Picture", ...] = ()
    axis: int = DOWN

    @property
    def is_large_enough(self) -> bool:
        return min(self.width, self.height) >= MIN_SIDE

    @property
    def pixel(self) -> float:
        """The width of one, in points."""
        return abs(self.across) / self.width

    @property
    def box(self) -> Box:
        ends = [self.corner + a + b for a in (0, self.across) for b in (0, self.down)]
        xs, ys = [end.real for end in ends], [end.imag for end in ends]
        return min(xs), min(ys), max(xs), max(ys)

    def sides(self, axis: int) -> tuple[complex, int, complex, int]:
        """Its length along an axis in points and in pixels, then its breadth likewise."""
        if axis == DOWN:
            return self.down, self.height, self.across, self.width
        return self.across, self.width, self.down, self.height


def drawn_on(page: Any, pictures_only: bool = False) -> list[Drawn]:
    """In the order of painting, without the invisible text that OCR adds."""

    def inside(handles: Iterator[Any], forms: tuple[Any, ...], matrix: Any) -> Iterator[Drawn]:
        for handle in handles:
            kind = raw.FPDFPageObj_GetType(handle)
            if kind == raw.FPDF_PAGEOBJ_FORM and len(forms) < _DEEPEST_FORM:
                places = range(raw.FPDFFormObj_CountObjects(handle))
                parts = (raw.FPDFFormObj_GetObject(handle, place) for place in places)
                yield from inside(parts, (*forms, handle), _matrix(handle).multiply(matrix))
            elif kind == raw.FPDF_PAGEOBJ_IMAGE:
                yield Drawn(handle, forms, matrix, is_picture=True)
            elif not (pictures_only or (kind == raw.FPDF_PAGEOBJ_TEXT and _is_unseen(handle))):
                yield Drawn(handle, forms, matrix, is_picture=False)

    places = range(raw.FPDFPage_CountObjects(page))
    top = (raw.FPDFPage_GetObject(page.raw, place) for place in places)
    return list(inside(top, (), pdfium.PdfMatrix()))


def pictures_among(drawn: list[Drawn]) -> list[Picture]:
    """In the order of painting, with strips and tiles joined."""
    found = [_stored(item, place) for place, item in enumerate(drawn) if item.is_picture]
    found = [picture for picture in found if picture.across and picture.down]
    return sorted(_joined(_joined(found, DOWN), ACROSS), key=lambda picture: min(picture.members))


def touching(boxes: Any, box: Box, margin: float = 0) -> Any:
    """Which of N x 4 boxes reach to within `margin` of this one."""
    reach = np.add(box, [-margin, -margin, margin, margin])
    return ((boxes[:, :2] < reach[2:]) & (boxes[:, 2:] > reach[:2])).all(axis=1)


def _is_unseen(text: Any) -> bool:
    return raw.FPDFTextObj_GetTextRenderMode(text) in _UNSEEN_TEXT


def _matrix(handle: Any) -> Any:
    raw.FPDFPageObj_GetMatrix(handle, matrix := raw.FS_MATRIX())
    return pdfium.PdfMatrix.from_raw(matrix)


def _stored(item: Drawn, place: int) -> Picture:
    width, height = ctypes.c_uint(), ctypes.c_uint()
    raw.FPDFImageObj_GetImagePixelSize(item.handle, width, height)
    a, b, c, d, e, f = _matrix(item.handle).multiply(item.matrix).get()
    has_pixels = bool(width.value and height.value)
    across, down = complex(a, b) * has_pixels, -complex(c, d)
    return Picture(width.value, height.value, complex(e, f) - down, across, down, [place])


def _joined(pictures: list[Picture], axis: int) -> list[Picture]:
    alike = defaultdict(list)
    for picture in pictures:
        along, _, _, breadth = picture.sides(axis)
        direction = along / abs(along)
        alike[breadth, round(direction.real, 2), round(direction.imag, 2)].append(picture)
    runs: list[list[Picture]] = []
    for (_, x, y), candidates in alike.items():
        open_runs: list[list[Picture]] = []
        for picture in sorted(candidates, key=lambda p: p.corner.real * x + p.corner.imag * y):
            run = next((run for run in open_runs if _follows(picture, run[-1], axis)), None)
            if run is None:
                runs.append(run := [])
                open_runs = [run, *open_runs[:_MOST_OPEN_RUNS]]
            run.append(picture)
    return [run[0] if len(run) == 1 else _as_one(run, axis) for run in runs]


def _follows(later: Picture, earlier: Picture, axis: int) -> bool:
    along, length, side, breadth = earlier.sides(axis)
    next_along, next_length, next_side, _ = later.sides(axis)
    pixel = abs(side) / breadth
    slack = _SLACK_PIXELS * max(pixel, abs(along) / length)
    scale_error = abs(next_along / next_length - along / length) * min(length, next_length)
    return (
        abs(later.corner - earlier.corner - along) <= slack
        and abs(later.corner - earlier.corner) > abs(along) / 2
        and abs(next_side - side) <= slack
        and scale_error <= slack + _SLACK_SCALE * abs(along)
    )


def _as_one(run: list[Picture], axis: int) -> Picture:
    first, last = run[0], run[-1]
    along = last.corner + last.sides(axis)[0] - first.corner
    length = sum(piece.sides(axis)[1] for piece in run)
    members = [place for piece in run for place in piece.members]
    if axis == DOWN:
        shape = first.width, length, first.corner, first.across, along
    else:
        shape = length, first.height, first.corner, along, first.down
    return Picture(*shape, members, tuple(run), axis)
