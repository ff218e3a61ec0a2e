"""The selections a forger makes: marquee, lasso and magic wand. Each is a 0 or 255 mask."""

import cv2
import numpy as np

from srmgap_train.data.synthesis import processing
from srmgap_train.data.synthesis.chance import Dice
from srmgap_train.data.synthesis.processing import Picture


def select(donor: Picture, dice: Dice) -> Picture:
    side = len(donor)
    if dice.chance(0.6):
        found = _object(donor, dice)
        if cv2.countNonZero(found) > 300:
            return found
    return drawn(side, dice)


def drawn(side: int, dice: Dice) -> Picture:
    return _drawn(side, dice.scale(0.12, 0.7) * side, dice)


def box(side: int, dice: Dice) -> tuple[int, int, int, int]:
    """Left, top, right and bottom. It may reach beyond the square, but one corner is well in."""
    spans = []
    for _ in "xy":
        length, corner = round(dice.scale(0.2, 1.5) * side), dice.integer(side // 8, side * 5 // 8)
        is_start = dice.chance(0.5)
        spans.append(
            (corner, corner + length) if is_start else (side - corner - length, side - corner)
        )
    (left, right), (top, bottom) = spans
    return left, top, right, bottom


def marquee(side: int, dice: Dice) -> Picture:
    """What a video editor's mask tools give: mostly a box or an oval."""
    if dice.chance(0.2):
        return drawn(side, dice)
    left, top, right, bottom = box(side, dice)
    selection = np.zeros((side, side), np.uint8)
    if dice.chance(0.55):
        return cv2.rectangle(selection, (left, top), (right, bottom), (255,), -1)
    oval = ((left + right) / 2, (top + bottom) / 2), (1.3 * (right - left), 1.3 * (bottom - top)), 0
    return cv2.ellipse(selection, oval, (255,), -1)


def feathered(selection: Picture, dice: Dice) -> Picture:
    """Opacity that fades over 4 to 28 pixels, in a line or as a blur does."""
    width = dice.scale(4, 28)
    if dice.chance(0.5):
        return processing.blur(selection.astype(np.float32) / 255, width / 3.5)
    inward, outward = (cv2.distanceTransform(s, cv2.DIST_L2, 5) for s in (selection, ~selection))
    return np.asarray((0.5 + (inward.clip(0, width) - outward.clip(0, width)) / width).clip(0, 1))


def stroke(side: int, dice: Dice) -> Picture:
    """What a round brush covers in a few sweeps."""
    points = dice.rng.uniform(0.1 * side, 0.9 * side, (dice.integer(2, 5), 2)).astype(np.int32)
    width = round(dice.scale(0.08, 0.4) * side)
    return cv2.polylines(np.zeros((side, side), np.uint8), [points], False, (255,), width)


def soften(selection: Picture, dice: Dice) -> Picture:
    """Opacity from 0 to 1, with a hard, an anti-aliased or a feathered edge."""
    alpha = selection.astype(np.float32) / 255
    if dice.chance(0.22):
        return processing.blur(alpha, dice.scale(0.7, 3))
    return alpha if dice.chance(0.4) else processing.blur(alpha, dice.between(0.35, 0.65))


def _drawn(side: int, radius: float, dice: Dice) -> Picture:
    """A shape that pays no heed to what the picture shows."""
    kind = dice.pick(("box", "ellipse", "polygon", "freehand", "freehand"))
    if kind == "box":
        points = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * 0.8
    else:
        count = dice.integer(3, 9) if kind == "polygon" else 48
        angles = (np.arange(count) + dice.between(0, 1)) * 2 * np.pi / count
        reach = dice.rng.uniform(0.6, 1.2, count) if kind == "polygon" else np.ones(count)
        if kind == "freehand":
            for wave in (2, 3, dice.integer(4, 7), dice.integer(8, 16)):
                reach += (
                    dice.between(0, 0.5) / wave**0.7 * np.sin(wave * angles + dice.between(0, 7))
                )
        points = np.stack([np.cos(angles), np.sin(angles)], 1) * reach[:, None]
    stretch = dice.scale(0.65, 1.5)
    corners = points * radius * (stretch, 1 / stretch) + side / 2
    return cv2.fillPoly(np.zeros((side, side), np.uint8), [corners.astype(np.int32)], (255,))


def _object(donor: Picture, dice: Dice) -> Picture:
    """A region of like colour, so that the seam follows a natural edge as a careful one does."""
    side = len(donor)
    smooth = processing.blur(donor, dice.between(0.7, 2))
    colour = smooth[dice.integer(side // 3, side * 2 // 3), dice.integer(side // 3, side * 2 // 3)]
    difference = processing.remap(smooth, np.abs(processing.LEVELS - colour))
    distance = cv2.transform(difference, np.full((1, 3), 0.4))
    like: Picture = cv2.threshold(distance, 0, 255, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]
    if like[[0, -1]].mean() + like[:, [0, -1]].mean() > 255:  # that was the background
        like = ~like
    if dice.chance(0.5):
        like &= _drawn(side, dice.between(0.3, 0.7) * side, dice)
    like = cv2.medianBlur(like, dice.pick((3, 3, 5)))
    outlines = cv2.findContours(like, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    selection = np.zeros_like(like)
    if not outlines:
        return selection
    outline = max(outlines, key=cv2.contourArea)
    if dice.chance(0.5):  # traced by hand
        outline = cv2.approxPolyDP(outline, dice.between(0.8, 2.5), closed=True)
    cv2.fillPoly(selection, [outline], (255,))
    adjust = dice.pick((None, None, cv2.MORPH_ERODE, cv2.MORPH_ERODE, cv2.MORPH_DILATE))
    if adjust is None:
        return selection
    return cv2.morphologyEx(selection, adjust, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
