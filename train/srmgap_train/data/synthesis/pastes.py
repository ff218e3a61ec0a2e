"""Splices and copy-moves."""

import cv2
import numpy as np

from srmgap_train.data.synthesis import processing, selections
from srmgap_train.data.synthesis.chance import Dice
from srmgap_train.data.synthesis.processing import Picture

_LIGHT = ((np.arange(256) / 255) ** 2.2).astype(np.float32)


def paste(host: Picture, donor: Picture, dice: Dice) -> tuple[Picture, Picture]:
    """Cut something out of `donor` and place it in `host`. Returns the forgery and its mask."""
    return lay_over(host, *_cut_out(donor, len(host), dice), dice)


def lay_over(host: Picture, layer: Picture, alpha: Picture, dice: Dice) -> tuple[Picture, Picture]:
    mask = (alpha > 0.5).astype(np.uint8)
    if dice.chance(0.2):
        layer = _match_colour(layer, host, mask, dice.between(0.3, 0.9))
    return cv2.blendLinear(layer, host, alpha, 1 - alpha), mask


def copy_move(photo: Picture, dice: Dice) -> tuple[Picture, Picture]:
    """Copy part of a whole photo elsewhere in it. Returns the forgery and the copy's mask."""
    height, width = photo.shape[:2]
    side = max(32, round(min(height, width) * dice.scale(0.12, 0.5)))
    source, target = (
        np.array([dice.integer(0, width - side), dice.integer(0, height - side)]) for _ in range(2)
    )
    part: Picture = np.ascontiguousarray(photo[source[1] :, source[0] :][:side, :side])
    alpha = selections.soften(selections.select(part, dice), dice)
    if dice.chance(0.2):
        part, alpha = cv2.flip(part, 1), cv2.flip(alpha, 1)
    angle = dice.between(-45, 45) if dice.chance(0.25) else 0
    zoom = dice.scale(0.6, 1.5) if dice.chance(0.35) else 1
    placing = cv2.getRotationMatrix2D((side // 2, side // 2), angle, zoom)
    placing[:, 2] += target
    layer = cv2.warpAffine(
        part, placing, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    alpha = cv2.warpAffine(alpha, placing, (width, height))
    return cv2.blendLinear(layer, photo, alpha, 1 - alpha), (alpha > 0.5).astype(np.uint8)


def stage(backdrop: Picture, thing: Picture, dice: Dice) -> Picture:
    """A genuine look-alike: the thing stands before the backdrop, and one lens sees both.

    Without these, the network takes any object that is unlike its background for a paste.
    """
    layer, alpha = _cut_out(thing, len(backdrop), dice)
    alpha = processing.blur(alpha, 0.5)
    light = cv2.blendLinear(cv2.LUT(layer, _LIGHT), cv2.LUT(backdrop, _LIGHT), alpha, 1 - alpha)
    seen = processing.blur(light, dice.between(0.45, 0.85))
    return cv2.convertScaleAbs(cv2.pow(seen, 1 / 2.2), alpha=255)


def _cut_out(donor: Picture, side: int, dice: Dice) -> tuple[Picture, Picture]:
    """A layer of this side, and its opacity."""
    alpha = selections.soften(selections.select(donor, dice), dice)
    alpha[[0, -1]] = alpha[:, [0, -1]] = 0
    transformed = dice.chance(0.55)
    angle = dice.between(-40, 40) if transformed and dice.chance(0.4) else 0
    zoom = dice.scale(0.45, 1.4) if transformed else 1
    centre = len(donor) // 2
    placing = cv2.getRotationMatrix2D((centre, centre), angle, zoom)
    placing[:, 2] += [dice.integer(side // 6, side * 5 // 6) - centre for _ in "xy"]
    method = dice.pick((cv2.INTER_LINEAR, cv2.INTER_CUBIC)) if transformed else cv2.INTER_NEAREST
    layer = cv2.warpAffine(
        donor, placing, (side, side), flags=method, borderMode=cv2.BORDER_REPLICATE
    )
    return layer, cv2.warpAffine(alpha, placing, (side, side))


def _match_colour(layer: Picture, host: Picture, mask: Picture, strength: float) -> Picture:
    shift = np.subtract(cv2.mean(host, mask), cv2.mean(layer, mask)) * strength
    return processing.remap(layer, processing.LEVELS + shift[:3])
