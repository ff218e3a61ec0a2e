"""Made-up cards and pages, photographed, with a swapped portrait or a replaced text field."""

import functools
import string
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from srmgap_train.data.synthesis import processing
from srmgap_train.data.synthesis.chance import Dice
from srmgap_train.data.synthesis.photos import Photos
from srmgap_train.data.synthesis.processing import Picture

WIDTH, HEIGHT = 768, 512
_FONTS = (
    "DejaVuSans DejaVuSans-Bold DejaVuSansMono DejaVuSansMono-Bold DejaVuSerif DejaVuSerif-Bold "
    "STIXGeneral STIXGeneralBol STIXGeneralItalic cmr10 cmss10 cmtt10"
).split()
Box = tuple[int, int, int, int]  # left, top, right, bottom


@dataclass(frozen=True)
class Document:
    artwork: Picture
    fields: list[Box]
    portrait: Box | None
    font: ImageFont.FreeTypeFont
    ink: tuple[int, int, int]


def design(photos: Photos, dice: Dice) -> Document:
    """An identity card with a portrait and a security pattern, or a plain page."""
    is_card = dice.chance(0.65)
    paper = _patterned_paper(dice) if is_card else np.full((HEIGHT, WIDTH, 3), 255, np.uint8)
    portrait, margin = None, dice.integer(24, 60)
    if is_card:
        width, top = dice.integer(130, 220), dice.integer(70, 180)
        height = width * 5 // 4
        portrait = (margin, top, margin + width, top + height)
        paper[top : top + height, margin : margin + width] = photos.window(dice, height)[:, :width]
        margin += width + 24
    page = Image.fromarray(paper)
    pen = ImageDraw.Draw(page)
    size = round(dice.scale(13, 36))
    font = any_font(dice, size)
    ink = (dice.integer(0, 90), dice.integer(0, 50), dice.integer(0, 50))
    fields = []
    for top in range(60, HEIGHT - 2 * size, round(size * dice.between(1.5, 2.6))):
        left = margin
        while left < WIDTH - 7 * size:
            word = _word(dice)
            right = min(left + round(font.getlength(word)), WIDTH - 4)
            pen.text((left, top), word, ink, font)
            fields.append((left - 3, top - 2, right + 3, top + size * 5 // 4))
            left = right + dice.integer(size // 2, size * 3)
        if dice.chance(0.15):
            pen.line((margin, top - 4, WIDTH - 20, top - 4), ink, dice.integer(1, 2))
    return Document(np.asarray(page), fields, portrait, font, ink)


def photograph(
    document: Document, photos: Photos, dice: Dice, forged: bool, side: int | None = None
) -> tuple[Picture, Picture]:
    """The whole document, or a square of it near the forgery, and the forgery's mask."""
    swap_portrait = document.portrait is not None and dice.chance(0.4)
    box = document.portrait if document.portrait and swap_portrait else dice.pick(document.fields)
    width, height = (side, side) if side else (WIDTH, HEIGHT)
    left = top = 0
    if side:
        x, y = dice.pick(box[::2]), dice.integer(box[1], box[3])
        if dice.chance(0.5):
            x, y = dice.integer(box[0], box[2]), dice.pick(box[1::2])
        left, top = x - dice.integer(16, side - 16), y - dice.integer(16, side - 16)
    shift = np.array([[1.0, 0, -left], [0, 1, -top]])
    born_digital = not forged and document.portrait is None and dice.chance(0.4)
    if not born_digital and dice.chance(0.7):
        tilt = cv2.getRotationMatrix2D((width / 2, height / 2), dice.between(-2, 2), 1)
        shift = tilt @ np.vstack([shift, (0, 0, 1)])
    desk = (dice.integer(20, 230),) * 3
    picture = cv2.warpAffine(document.artwork, shift, (width, height), borderValue=desk)
    if not born_digital:
        picture = _capture(picture, dice)
    mask = np.zeros((height, width), np.uint8)
    if forged:
        centre = shift @ ((box[0] + box[2]) / 2, (box[1] + box[3]) / 2, 1)
        size = (box[2] - box[0], box[3] - box[1])
        x, y = round(centre[0] - size[0] / 2), round(centre[1] - size[1] / 2)
        area = np.s_[max(y, 0) : max(y + size[1], 0), max(x, 0) : max(x + size[0], 0)]
        mask[area] = 1
        if mask.any() and swap_portrait:
            rows, columns = mask[area].shape
            picture[area] = photos.window(dice, max(rows, columns, 32))[:rows, :columns]
        elif mask.any():
            picture[area] = _retyped(picture[area], (min(x, 0) + 3, min(y, 0) + 2), document, dice)
    return picture, mask


def _capture(picture: Picture, dice: Dice) -> Picture:
    """Lens, light, sensor and the camera's own processing, which a later edit lacks."""
    picture = processing.blur(picture, dice.between(0.55, 1.4))
    corners = dice.rng.uniform(0.93, 1, (2, 2, 1)) * dice.rng.uniform(0.93, 1, 3)
    light = cv2.resize((corners * dice.between(0.65, 1)).astype(np.float32), picture.shape[1::-1])
    picture = cv2.multiply(picture, light, dtype=cv2.CV_8U)
    picture = processing.add_noise(picture, dice, dice.scale(0.8, 6))
    if dice.chance(0.4):
        picture = processing.sharpen(picture, dice)
    return processing.jpeg(picture, dice.integer(70, 97)) if dice.chance(0.6) else picture


def _retyped(field: Picture, origin: tuple[int, int], document: Document, dice: Dice) -> Picture:
    """Paint the field over in the paper's colour and type something else on it."""
    paper = np.percentile(field[::2, ::2].reshape(-1, 3), 70, axis=0) + dice.between(-3, 3)
    page = Image.fromarray(np.full_like(field, paper.clip(0, 255)))
    ImageDraw.Draw(page).text(origin, _word(dice) + _word(dice), document.ink, document.font)
    typed = np.asarray(page)
    if dice.chance(0.3):
        typed = processing.blur(typed, dice.between(0.4, 0.9))
    return processing.add_noise(typed, dice, dice.scale(0.7, 3)) if dice.chance(0.15) else typed


def _patterned_paper(dice: Dice) -> Picture:
    tints = dice.rng.integers(190, 256, (2, 3, 3), np.uint8)
    paper = cv2.resize(tints, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    if dice.chance(0.7):
        x = np.arange(0, WIDTH + 4, 4)
        wave = dice.between(4, 30) * np.sin(x / dice.between(10, 60))
        colour = dice.rng.integers(140, 230, 3).tolist()
        rows = range(-30, HEIGHT + 30, dice.integer(6, 24))
        curves = [(np.stack([x, y + wave], 1) * 16).astype(np.int32) for y in rows]
        cv2.polylines(paper, curves, False, colour, 1, cv2.LINE_AA, shift=4)
    paper[: dice.integer(20, 54)] = dice.rng.integers(20, 200, 3)
    return paper


def _word(dice: Dice) -> str:
    letters = dice.pick((string.ascii_uppercase, string.ascii_lowercase, string.digits + "./-"))
    return "".join(dice.pick(letters) for _ in range(dice.integer(3, 10)))


def any_font(dice: Dice, size: int) -> ImageFont.FreeTypeFont:
    return _font(dice.pick(_FONTS), size)


@functools.cache
def _font(name: str, size: int) -> ImageFont.FreeTypeFont:
    import matplotlib  # for its fonts

    path = Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf")
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)
