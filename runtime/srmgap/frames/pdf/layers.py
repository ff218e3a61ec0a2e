"""Whether a viewer shows a picture as it is, or with something over it or showing through it.

Boxes say what might. Then PDFium draws just those things, so that what is hidden, clipped away or
clear does not count.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pypdfium2 as pdfium
from pypdfium2 import raw

from srmgap.frames.pdf.layout import Box, Drawn, Picture, touching

OVERLAID, IN_PIECES = "overlaid", "in pieces"
_SIDE_PIXELS, _MOST_SCALE = 1000, 4.0  # of a trial drawing: a full stop on an A4 scan still shows
_BORDER_POINTS, _BORDER_SHARE = 2.0, 0.02  # a frame around a photo laps over its edge by this much
_FAINT = 8  # of 255: a change that nobody sees
_RECTANGLE_SEGMENTS = 5
_SAME_SCALE = 0.05
# Things drawn in one page's trials, about a second's work. Past that, overlapping boxes decide.
_MOST_WORK, _PICTURE_WORK = 100_000, 500


class Layers:
    """One page."""

    def __init__(self, page: Any, drawn: list[Drawn], pictures: list[Picture]) -> None:
        page.set_rotation(0)
        self._page, self._drawn, self._work = page, drawn, 0
        self._boxes = np.array([item.box() for item in drawn]).reshape(-1, 4)
        self._pictures = pictures
        self._picture_boxes = np.array([picture.box for picture in pictures]).reshape(-1, 4)

    def doubt(self, picture: Picture, whole: Picture, is_clear_in_places: bool) -> str | None:
        """`whole` is the picture itself, or the collage that it is a part of."""
        if self._is_overlaid(picture, is_clear_in_places):
            return OVERLAID
        return IN_PIECES if self._has_a_neighbour(whole) else None

    def _has_a_neighbour(self, picture: Picture) -> bool:
        """Whether what may be more of this picture begins at its edge, but cannot be joined."""
        boxes, box, pixel = self._picture_boxes, picture.box, picture.pixel
        places = np.flatnonzero(touching(boxes, box, pixel) & ~touching(boxes, box, -pixel))
        return any(
            not other.is_large_enough or math.isclose(other.pixel, pixel, rel_tol=_SAME_SCALE)
            for other in (self._pictures[place] for place in places)
        )

    def _is_overlaid(self, picture: Picture, is_clear_in_places: bool) -> bool:
        near = np.flatnonzero(touching(self._boxes, picture.box)).tolist()
        members, first = set(picture.members), min(picture.members)
        over = [place for place in near if place > first and place not in members]
        under = [place for place in near if place < first]
        own = [self._drawn[place] for place in members]
        is_blended = any(raw.FPDFPageObj_HasTransparency(item.handle) for item in own)
        may_have_gaps = any(map(_may_have_gaps, own))
        if not (over or may_have_gaps or (under and (is_clear_in_places or is_blended))):
            return False
        self._work += sum(
            _PICTURE_WORK if self._drawn[p].is_picture else 1 for p in {*near} - members
        )
        self._work += _PICTURE_WORK
        if self._work > _MOST_WORK:
            return True
        if not (view := self._view(picture.box)):
            return False
        cover = self._draw(over, near, view)[..., 3] > _FAINT
        if not (cover.any() or may_have_gaps or is_clear_in_places or is_blended):
            return False
        opacity = self._draw(members, near, view)[..., 3]
        left, bottom, right, top = picture.box
        border = min(_BORDER_POINTS, _BORDER_SHARE * min(right - left, top - bottom))
        # Where a mask clears it, the picture is judged as white, so that must be true there too.
        shown = np.ones_like(cover) if is_clear_in_places else _enclosed(opacity > 0)
        shown = _without_border(shown, math.ceil(border * view[0]) + 1)
        if (cover & shown).any():
            return True
        if not is_clear_in_places and (shown & (opacity == 0)).any():
            return True  # a hole is cut in it
        through = shown & ((opacity < 255 - _FAINT) | is_blended)
        if not (under and through.any()):
            return False
        behind = self._draw(under, near, view, backdrop=255)[..., :3][through]
        return bool(np.ptp(behind, axis=0).max() > _FAINT)

    def _view(self, box: Box) -> tuple[float, int, int, int, int] | None:
        """The scale, and the box's left, top, width and height in pixels. None: off the page."""
        page = self._page.get_bbox()
        left, bottom = max(box[0], page[0]), max(box[1], page[1])
        width, height = min(box[2], page[2]) - left, min(box[3], page[3]) - bottom
        if not (width > 0 and height > 0):
            return None
        scale = min(_MOST_SCALE, _SIDE_PIXELS / max(width, height))
        x, y = round((left - page[0]) * scale), round((page[3] - bottom - height) * scale)
        return scale, x, y, math.ceil(width * scale), math.ceil(height * scale)

    def _draw(self, wanted: Iterable[int], near: list[int], view: Any, backdrop: int = 0) -> Any:
        """BGRA, with only these things drawn."""
        scale, x, y, width, height = view
        bitmap = pdfium.PdfBitmap.new_native(width, height, raw.FPDFBitmap_BGRA)
        pixels = bitmap.to_numpy()
        pixels[:] = backdrop
        left_out = [self._drawn[place].handle for place in set(near) - set(wanted)]
        for handle in left_out:
            raw.FPDFPageObj_SetIsActive(handle, False)
        size = (round(side * scale) for side in self._page.get_size())
        raw.FPDF_RenderPageBitmap(bitmap, self._page, -x, -y, *size, 0, 0)
        for handle in left_out:
            raw.FPDFPageObj_SetIsActive(handle, True)
        return pixels


def _may_have_gaps(item: Drawn) -> bool:
    """Whether it is clipped to more than a rectangle, or lies in a form that is not opaque."""
    for handle in (item.handle, *item.forms):
        clip = raw.FPDFPageObj_GetClipPath(handle)
        paths = range(raw.FPDFClipPath_CountPaths(clip))
        if any(raw.FPDFClipPath_CountPathSegments(clip, p) > _RECTANGLE_SEGMENTS for p in paths):
            return True
        if raw.FPDFPageObj_HasTransparency(handle):
            return True
    return False


def _enclosed(mask: Any) -> Any:
    """With its holes filled: all that has some of it on every side."""
    inside = np.ones_like(mask)
    for axis in (0, 1):
        inside &= np.logical_or.accumulate(mask, axis)
        inside &= np.flip(np.logical_or.accumulate(np.flip(mask, axis), axis), axis)
    return inside


def _without_border(mask: Any, pixels: int) -> Any:
    padded, (height, width) = np.pad(mask, pixels), mask.shape
    steps = (0, 2 * pixels)
    return np.logical_and.reduce(
        [padded[y : y + height, x : x + width] for y in steps for x in steps]
    )
