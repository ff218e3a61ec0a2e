"""Genuine scenes that look like forgeries."""

import cv2

from srmgap_train.data.synthesis import processing
from srmgap_train.data.synthesis.chance import Dice
from srmgap_train.data.synthesis.pastes import stage
from srmgap_train.data.synthesis.photos import Photos, age
from srmgap_train.data.synthesis.processing import Picture


def staged(photos: Photos, dice: Dice, side: int) -> Picture:
    """A thing that is unlike its backdrop, as one camera would see both."""
    backdrop, thing = photos.window(dice, side), photos.window(dice, side + 32)
    if dice.chance(0.5):  # a plain wall or the sky
        colours = cv2.resize(backdrop, (2, 2), interpolation=cv2.INTER_AREA)
        backdrop = cv2.resize(processing.saturate(colours, dice.between(0.1, 1)), (side, side))
    if dice.chance(0.4):
        thing = processing.saturate(thing, dice.between(1.3, 3))
    seen = processing.add_noise(stage(backdrop, thing, dice), dice, dice.scale(0.4, 2.5))
    return age(processing.sharpen(seen, dice) if dice.chance(0.5) else seen, dice)
