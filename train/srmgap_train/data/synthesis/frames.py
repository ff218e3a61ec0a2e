"""Frames of video, genuine and forged, as they come out of a decoder."""

import cv2
import numpy as np

from srmgap_train.data.synthesis import (
    captions,
    encoders,
    marks,
    processing,
    retouching,
    selections,
)
from srmgap_train.data.synthesis.chance import Dice
from srmgap_train.data.synthesis.pastes import lay_over, paste
from srmgap_train.data.synthesis.photos import Photos, age, to_gray
from srmgap_train.data.synthesis.processing import Picture
from srmgap_train.data.synthesis.scenes import staged

# The chance of each step, where a frame gets that far.
_FROM_FOOTAGE, _AS_A_PHOTO, _RECORDED_BEFORE = 0.1, 0.25, 0.35
_STAGED, _CAPTIONED, _BORDERED, _NIGHT = 0.14, 0.1, 0.03, 0.08
_SOFT, _REMOVED, _RETOUCHED, _OUTLINED, _BOXED, _CLONED = 0.2, 0.22, 0.08, 0.15, 0.6, 0.25
_MOTION_JPEG, _BEGINS_NOW, _MOVES = 0.08, 0.15, 0.45
# How often each encoder is drawn. H.265 is the slowest by far.
_ENCODERS = (*[encoders.h264, encoders.h264_adaptive] * 5, *[encoders.h265] * 2, encoders.mpeg4)
_FINE_DETAIL = 3  # gray levels
_FINEST, _COARSEST = 17, 33  # quantisers: from 8 Mbit/s at 1080p to under 1


def frame(photos: Photos, dice: Dice, side: int, forged: bool) -> tuple[Picture, Picture]:
    """A square of a frame and its mask of `marks`. Both classes pass through the same encoders."""
    mask: Picture = np.zeros((side, side), np.uint8)
    if forged:
        wide = _filmed(photos, dice, side + 32)
        host = np.ascontiguousarray(wide[:side, :side])
        picture, mask = _forged(host, wide, photos, dice)
    else:
        is_staged = dice.chance(_STAGED)
        host = picture = staged(photos, dice, side) if is_staged else _filmed(photos, dice, side)
    if dice.chance(_CAPTIONED):
        picture, mask = captions.burn_in(picture, mask, dice)
    if dice.chance(_BORDERED):
        picture, mask = processing.add_border(picture, mask, dice)
    if dice.chance(_NIGHT):
        host, picture = to_gray(host), to_gray(picture)
    if dice.chance(_MOTION_JPEG):
        return processing.jpeg(picture, dice.integer(60, 95)), mask
    return _recorded([*_earlier(host, picture, dice), picture], dice), mask


def _filmed(photos: Photos, dice: Dice, side: int) -> Picture:
    """Part of a frame before any forging: of real footage, or of a photo through a video camera."""
    if photos.has_footage and dice.chance(_FROM_FOOTAGE if photos.has_photos else 1):
        return photos.footage(dice, side)
    if dice.chance(_AS_A_PHOTO):
        return age(photos.scene(dice, side), dice)
    picture = processing.regrade(photos.scene(dice, side), dice)
    if dice.chance(0.4):  # a small lens
        picture = processing.blur(picture, dice.scale(0.4, 1.5))
    if dice.chance(0.6):
        picture = processing.add_noise(picture, dice, dice.scale(0.7, 5))
    if dice.chance(0.15):
        picture = processing.denoise(picture, dice)
    if dice.chance(0.35):
        picture = processing.sharpen(picture, dice)
    return _recorded([picture], dice) if dice.chance(_RECORDED_BEFORE) else picture


def _forged(host: Picture, wide: Picture, photos: Photos, dice: Dice) -> tuple[Picture, Picture]:
    """`host` is the top left of `wide`."""
    side = len(host)

    def donor(side: int) -> Picture:
        if dice.chance(_CLONED):
            return np.ascontiguousarray(wide[-side:, -side:])
        return photos.scene(dice, side) if dice.chance(0.4) else _filmed(photos, dice, side)

    if dice.chance(_SOFT):
        return _soft_patch(host, donor(side), dice)
    if dice.chance(_REMOVED):
        return retouching.remove(host, dice)
    if dice.chance(_RETOUCHED):
        return retouching.retouch(wide, side, dice)
    if photos.has_outlines and dice.chance(_OUTLINED):
        return lay_over(host, *photos.thing(dice, side), dice)
    if dice.chance(_BOXED):  # an overlay filter's hard patch
        alpha = selections.marquee(side, dice).astype(np.float32) / 255
        return retouching.if_visible(*lay_over(host, donor(side), alpha, dice), host)
    return paste(host, donor(side + 32), dice)


def _soft_patch(host: Picture, donor: Picture, dice: Dice) -> tuple[Picture, Picture]:
    """Only fine detail that fades gives it away: without any, it is an edge out of focus."""
    alpha = selections.feathered(selections.marquee(len(host), dice), dice)
    gray = cv2.cvtColor(donor, cv2.COLOR_BGR2GRAY)
    has_detail = cv2.blur(cv2.absdiff(gray, processing.blur(gray, 1.5)), (13, 13)) >= _FINE_DETAIL
    edited, is_fading = lay_over(host, donor, alpha, dice)[0], abs(alpha - 0.55) < 0.35
    return marks.without_a_seam(edited, host, alpha > 0.03, is_fading & has_detail)


def _earlier(host: Picture, picture: Picture, dice: Dice) -> list[Picture]:
    """The frames that the encoder predicts this one from. None makes it a key frame."""
    if dice.chance(_BEGINS_NOW):
        return [processing.moment_before(host, dice)] if dice.chance(0.5) else [host]
    if not dice.chance(_MOVES):  # in a still scene, predicted frames repeat the key frame
        return []
    return [processing.moment_before(picture, dice) for _ in range(dice.pick((1, 1, 2)))]


def _recorded(clip: list[Picture], dice: Dice) -> Picture:
    if dice.chance(0.3):  # cropped since, so the encoder's blocks have moved
        top, left = 2 * dice.integer(0, 7), 2 * dice.integer(0, 7)
        clip = [cv2.copyMakeBorder(one, top, 0, left, 0, cv2.BORDER_REFLECT) for one in clip]
    else:
        top = left = 0
    decoded = dice.pick(_ENCODERS)(clip, dice.integer(_FINEST, _COARSEST))
    return np.ascontiguousarray(decoded[top:, left:])
