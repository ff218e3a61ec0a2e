"""Drawing a verdict on its picture."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from srmgap.checks.regions import Region
from srmgap.frames.arrays import Floats, Pixels
from srmgap.frames.coverage import Box
from srmgap.geometry import CELL
from srmgap.verdict.values import CLEAN, TAMPERED

Colour = tuple[int, int, int]  # blue, green, red
_RED, _AMBER, _SLATE, _WHITE = (40, 40, 215), (0, 130, 200), (70, 60, 50), (255, 255, 255)
_GRAY = (130, 130, 130)
_BY_KIND = {"splice": _RED, "copy-move": (200, 150, 0), "jpeg-history": (180, 40, 170)}
_FOR_OTHER_KINDS = ((40, 150, 30), (170, 70, 60), (30, 70, 130))
_FONT = cv2.FONT_HERSHEY_SIMPLEX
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
    for region in marks.regions:
        other = _FOR_OTHER_KINDS[zlib.crc32(region.kind.encode()) % len(_FOR_OTHER_KINDS)]
        legend[region.kind] = _BY_KIND.get(region.kind, other)
        _outline(canvas, region, legend[region.kind])
    if marks.near_miss:
        legend[f"strongest candidate, under the threshold: {marks.near_miss.kind}"] = _GRAY
        _outline(canvas, marks.near_miss, _GRAY)
    banner = {TAMPERED: _RED, CLEAN: _SLATE}.get(marks.verdict, _AMBER)
    _caption(canvas, f"{marks.verdict}  {marks.score:.3f}", banner)
    bottom = len(canvas)
    for text, colour in legend.items():
        bottom = _caption(canvas, text, colour, bottom, size=0.8)
    return canvas


def _caption(
    canvas: Pixels, text: str, colour: Colour = _SLATE, bottom: int | None = None, size: float = 1
) -> int:
    """Write a label at the left, at the top or else ending at row `bottom`. Gives its top row."""
    width = canvas.shape[1]
    widest = width / (cv2.getTextSize(text, _FONT, 1, 1)[0][0] + 40)
    scale = min(size * max(0.45, max(canvas.shape) / 1400), widest)
    weight = max(1, round(scale * 1.4))
    (text_width, text_height), _ = cv2.getTextSize(text, _FONT, scale, weight)
    pad = max(2, text_height // 2)
    top = 0 if bottom is None else bottom - text_height - 2 * pad
    cv2.rectangle(canvas, (0, top), (text_width + 2 * pad, top + text_height + 2 * pad), colour, -1)
    origin = (pad, top + pad + text_height)
    cv2.putText(canvas, text, origin, _FONT, scale, _WHITE, weight, cv2.LINE_AA)
    return int(top)


def _outline(canvas: Pixels, region: Region, colour: Colour) -> None:
    weight = max(2, round(max(canvas.shape[:2]) / 300))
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
