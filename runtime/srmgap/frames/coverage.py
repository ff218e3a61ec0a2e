"""Which cells count: those in the region of interest and clear of what is ignored."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from srmgap.errors import InputError, UsageError
from srmgap.frames.arrays import Mask
from srmgap.geometry import CELL, cells
from srmgap.routines.cells import MARGIN as MARGIN
from srmgap.routines.cells import Window, find_area, leave_out
from srmgap.system.files import PathLike

Box = tuple[int, int, int, int]  # left, top, right, bottom in pixels; the last two are exclusive
Ignore = Sequence[Any] | np.ndarray | PathLike
_MASK_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "PPM", "WEBP")


class Covered(NamedTuple):
    cells: Mask
    area: tuple[range, range]  # the rows and columns that hold them

    @classmethod
    def of(cls, counted: Mask) -> "Covered":
        counted, area = np.ascontiguousarray(counted), Window()
        find_area(counted.view(np.uint8), counted.shape[1], len(counted), area)
        return cls(counted, (range(area.top, area.bottom), range(area.left, area.right)))


class Coverage:
    """The `ignore` and `roi` options, as the cells that count at each frame size."""

    def __init__(self, ignore: Ignore | None, roi: Sequence[int] | None) -> None:
        self._roi = None if roi is None else _box(roi)
        self._boxes: list[Box] = []
        self._masks: list[Mask] = []
        for part in [] if ignore is None else _parts(ignore):
            if isinstance(part, (str, os.PathLike)):
                self._masks.append(read_mask(Path(part)))
            elif np.ndim(part) >= 2:
                self._masks.append(marked_pixels(np.asarray(part)))
            else:
                self._boxes.append(_box(part))
        self.of = functools.lru_cache(maxsize=8)(self._of)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "of"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.of = functools.lru_cache(maxsize=8)(self._of)

    def _of(self, height: int, width: int) -> Covered | None:
        """None when every cell counts."""
        if not (self._roi or self._boxes or self._masks):
            return None
        counted = np.zeros((cells(height), cells(width)), bool)
        counted[cells_of(self._roi or (0, 0, width, height), margin=0)] = True
        for box in self._boxes:
            counted[cells_of(box, MARGIN)] = False
        for mask in self._masks:
            _leave_out(mask, height, width, counted)
        if not counted.any():
            raise InputError(f"roi and ignore leave nothing of this {width}x{height} picture")
        return Covered.of(counted)


def read_mask(path: Path) -> Mask:
    """The bright part of a mask file, or the part that is painted on a transparent ground."""
    from PIL import Image, ImageOps

    from srmgap.frames import pictures

    try:
        with pictures.explained(), Image.open(path, formats=_MASK_FORMATS) as opened:
            image = ImageOps.exif_transpose(opened) or opened
            if image.mode.startswith(("I", "F")):
                return marked_pixels(np.asarray(image))
            rgba = np.asarray(image.convert("RGBA"))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    painted = rgba[..., 3] > 127
    bright = marked_pixels(rgba[..., :3] * painted[..., None])
    return bright if painted.all() or bright.any() else painted


def marked_pixels(mask: np.ndarray) -> Mask:
    """The bright part of a mask, whether it is 0 and 1, 0 and 255, or blurred by JPEG."""
    level = mask.max(axis=2) if mask.ndim == 3 else mask
    return np.asarray(level > level.max() / 2)


def _parts(ignore: Ignore) -> Sequence[Any]:
    if isinstance(ignore, np.ndarray) and ignore.shape[1:] == (4,):
        return list(ignore)
    if isinstance(ignore, (str, os.PathLike, np.ndarray)):
        return [ignore]
    return [ignore] if ignore and isinstance(ignore[0], (int, float, np.number)) else ignore


def _box(values: Sequence[int]) -> Box:
    if len(values) != 4 or not (0 <= values[0] < values[2] and 0 <= values[1] < values[3]):
        raise UsageError(f"a box is left, top, right, bottom in pixels, got {tuple(values)}")
    left, top, right, bottom = map(int, values)
    return left, top, right, bottom


def cells_of(box: Box, margin: int) -> tuple[slice, ...]:
    return tuple(
        slice(max(start // CELL - margin, 0), cells(stop) + margin)
        for start, stop in (box[1::2], box[::2])
    )


def _leave_out(mask: Mask, height: int, width: int, counted: Mask) -> None:
    if mask.shape != (height, width):
        raise InputError(
            f"the ignore mask is {mask.shape[1]}x{mask.shape[0]}, the picture {width}x{height}"
        )
    leave_out(np.ascontiguousarray(mask, np.uint8), width, height, width, counted.view(np.uint8))
