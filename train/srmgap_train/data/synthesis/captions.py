"""The clock, name or date that a camera burns into its own picture. It is no forgery."""

import string

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from srmgap_train.data.synthesis import documents, processing
from srmgap_train.data.synthesis.chance import Dice
from srmgap_train.data.synthesis.processing import Picture

_FORMS = (
    "20##-0#-1# 1#:0#:3#", "0#/2#/20## Mon 0#:4#:5#", "'0# # 2#", "20## 0# 1#", "1#:2#:0#.###",
    "Camera 0#", "CAM# @@@@ @@@", "IPC @@@@@@", "CH0# 2#.0#.20##", "REC 00:0#:##",
)  # fmt: skip
_WHITE, _BLACK, _ORANGE, _YELLOW = (255, 255, 255), (0, 0, 0), (20, 130, 255), (0, 240, 255)
_INKS = (*[_WHITE] * 7, _BLACK, _ORANGE, _ORANGE, _YELLOW, (0, 255, 0), (30, 30, 240))


def burn_in(picture: Picture, mask: Picture, dice: Dice) -> tuple[Picture, Picture]:
    """A line of text, bare, outlined, shadowed or boxed. It hides any forgery under it."""
    side = len(picture)
    letters = _letters(dice, round(dice.scale(10, 56)))
    height, width = letters.shape
    left = dice.integer(side // 3 - width, side * 2 // 3)
    place = np.array([[1, 0, left], [0, 1, dice.integer(-height // 3, side - height * 2 // 3)]])

    def placed(layer: Picture) -> Picture:
        return cv2.warpAffine(layer, place.astype(float), (side, side), flags=cv2.INTER_NEAREST)

    ink, text = dice.pick(_INKS), placed(letters)
    behind = placed(_backing(letters, dice))
    for colour, alpha in ((_WHITE if ink == _BLACK else _BLACK, behind), (ink, text)):
        picture = cv2.blendLinear(np.full_like(picture, colour), picture, alpha, 1 - alpha)
    return picture, mask * (placed(np.ones_like(letters)) == 0)


def _letters(dice: Dice, size: int) -> Picture:
    """The text's opacity, with a margin."""
    choices = {"#": string.digits, "@": string.ascii_uppercase}
    text = "".join(dice.pick(choices.get(sign, sign)) for sign in dice.pick(_FORMS))
    is_dotted = dice.chance(0.25)  # a recorder's bitmap font, with each dot drawn large
    font = ImageFont.load_default_imagefont() if is_dotted else documents.any_font(dice, size)
    left, top, right, bottom = map(int, font.getbbox(text))
    margin = dice.integer(1, 2 + (bottom - top) // 3)
    sheet = Image.new("L", (right - left + 2 * margin, bottom - top + 2 * margin))
    pen = ImageDraw.Draw(sheet)
    pen.fontmode = "1" if dice.chance(0.3) else "L"
    pen.text((margin - left, margin - top), text, 255, font)
    dot = max(1, size // 11) if is_dotted else 1
    return np.asarray(sheet, np.float32).repeat(dot, 0).repeat(dot, 1) / 255


def _backing(letters: Picture, dice: Dice) -> Picture:
    style = dice.pick(("none", "none", "box", "box", "outline", "shadow"))
    if style == "box":
        return np.full_like(letters, dice.pick((1, dice.between(0.3, 0.8))))
    if style == "outline":
        return cv2.dilate(letters, np.ones((dice.pick((3, 3, 5)),) * 2, np.uint8))
    if style == "shadow":
        return processing.blur(np.roll(letters, dice.integer(1, 2), (0, 1)), dice.scale(0.2, 1))
    return np.zeros_like(letters)
