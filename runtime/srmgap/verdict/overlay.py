"""Drawing a verdict on its picture."""

import zlib
from collections.abc import Sequence
from textwrap import shorten
from typing import NamedTuple

import cv2
import numpy as np

from srmgap.checks.regions import Region
from srmgap.frames.arrays import Floats, Pixels
from srmgap.frames.coverage import Box
from srmgap.geometry import CELL
from srmgap.system.text import printable
from srmgap.verdict.values import CLEAN, TAMPERED

Colour = tuple[int, int, int]  # blue, green, red
_RED, _AMBER, _SLATE, _WHITE = (40, 40, 215), (0, 130, 200), (70, 60, 50), (255, 255, 255)
_GRAY, _TEAL = (130, 130, 130), (120, 130, 0)
_BY_KIND = {"splice": _RED, "copy-move": (200, 150, 0), "jpeg-history": (180, 40, 170)}
_FOR_OTHER_KINDS = ((40, 150, 30), (170, 70, 60), (30, 70, 130))
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_LONGEST_LABEL = 90  # letters
_WHOLE = 0.9  # of a picture's area
# The heat map runs from yellow, this many logits under the threshold, to red as far over it.
_HEAT_SPAN, _YELLOW = 1.5, (0, 230, 255)


class Marks(NamedTuple):
    """What an overlay shows."""

    verdict: str
    score: float
    regions: Sequence[Region]
    near_miss: Region | None
    heat: Sequence[Floats] = ()  # maps of cells, in logits over the threshold
    set_aside: Sequence[Box] = ()  # such as a camera's own clock
    reasons: Sequence[str] = ()  # in words, from the checks that give any


def draw(pixels: Pixels, marks: Marks) -> Pixels:
    canvas = np.array(pixels, order="C")
    legend: dict[str, Colour] = {}
    for heat in marks.heat:
        if _tint(canvas, heat):
            legend["tint: yellow is near the threshold, red over it"] = _AMBER
    for left, top, right, bottom in marks.set_aside:
        legend["set aside, and not judged"] = _TEAL
        cv2.rectangle(canvas, (left, top), (right - 1, bottom - 1), _TEAL, _weight(canvas) // 2)
    for region in marks.regions:
        other = _FOR_OTHER_KINDS[zlib.crc32(region.kind.encode()) % len(_FOR_OTHER_KINDS)]
        legend[region.kind] = _BY_KIND.get(region.kind, other)
        _outline(canvas, region, legend[region.kind])
    if marks.near_miss:
        legend[f"strongest candidate, under the threshold: {marks.near_miss.kind}"] = _GRAY
        _outline(canvas, marks.near_miss, _GRAY)
    taken = _kept_clear(marks, canvas.shape[0] * canvas.shape[1])
    banner = {TAMPERED: _RED, CLEAN: _SLATE}.get(marks.verdict, _AMBER)
    _label(canvas, f"{marks.verdict}  {marks.score:.3f}", banner, taken, from_top=True)
    for reason in marks.reasons:
        _label(canvas, shorten(printable(reason), _LONGEST_LABEL), _RED, taken, True, size=0.8)
    for text, colour in legend.items():
        _label(canvas, text, colour, taken, from_top=False, size=0.8)
    return canvas


def _kept_clear(marks: Marks, area: int) -> list[Box]:
    """What no label may cover. A finding on the whole picture has no one place to hide."""
    regions = [*marks.regions, *filter(None, [marks.near_miss])]
    boxes = [*(r.box for r in regions), *(r.twin for r in regions if r.twin), *marks.set_aside]
    return [box for box in boxes if (box[2] - box[0]) * (box[3] - box[1]) < _WHOLE * area]


def _label(
    canvas: Pixels, text: str, colour: Colour, taken: list[Box], from_top: bool, size: float = 1
) -> None:
    """Write it where it covers nothing in `taken`, which it then joins; or else nowhere."""
    height, width = canvas.shape[:2]
    widest = width / (cv2.getTextSize(text, _FONT, 1, 1)[0][0] + 40)
    scale = min(size * max(0.45, max(canvas.shape) / 1400), widest)
    weight = max(1, round(scale * 1.4))
    (text_width, text_height), _ = cv2.getTextSize(text, _FONT, scale, weight)
    pad = max(2, text_height // 2)
    across, down = text_width + 2 * pad, text_height + 2 * pad
    tops = {0, height - down, *(box[3] for box in taken), *(box[1] - down for box in taken)}
    for top in sorted((top for top in tops if 0 <= top <= height - down), reverse=not from_top):
        for left in (0, width - across):
            right, bottom = left + across, top + down
            if not any(
                left < b[2] and b[0] < right and top < b[3] and b[1] < bottom for b in taken
            ):
                cv2.rectangle(canvas, (left, top), (right - 1, bottom - 1), colour, -1)
                origin = (left + pad, top + pad + text_height)
                cv2.putText(canvas, text, origin, _FONT, scale, _WHITE, weight, cv2.LINE_AA)
                taken.append((left, top, right, bottom))
                return


def _weight(canvas: Pixels) -> int:
    return max(2, round(max(canvas.shape[:2]) / 300))


def _outline(canvas: Pixels, region: Region, colour: Colour) -> None:
    weight = _weight(canvas)
    boxes = [region.box, region.twin] if region.twin else [region.box]
    centres = [((left + right) // 2, (top + bottom) // 2) for left, top, right, bottom in boxes]
    for shade, thickness in ((_WHITE, weight + 2), (colour, weight)):
        for left, top, right, bottom in boxes:
            cv2.rectangle(canvas, (left, top), (right - 1, bottom - 1), shade, thickness)
        if region.twin:
            cv2.line(canvas, centres[0], centres[1], shade, thickness - 1, cv2.LINE_AA)


def _tint(canvas: Pixels, heat: Floats) -> bool:
    """Only the warm rows are touched, so that a clean frame costs next to nothing."""
    warmth = np.clip(heat / (2 * _HEAT_SPAN) + 0.5, 0, 1)
    for row in np.flatnonzero(warmth.any(axis=1)):
        warm = np.flatnonzero(warmth[row])
        band = canvas[row * CELL : (row + 1) * CELL, warm[0] * CELL : (warm[-1] + 1) * CELL]
        level = warmth[row, warm[0] :].repeat(CELL)[: band.shape[1], None]
        opacity = np.where(level > 0, 0.2 + 0.3 * level, 0)
        band[:] = band * (1 - opacity) + opacity * (level * _RED + (1 - level) * _YELLOW)
    return bool(warmth.any())
