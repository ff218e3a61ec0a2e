"""Edits made with a brush or a fill, in which nothing is brought in from another photo."""

import cv2
import numpy as np
from PIL import Image, ImageDraw

from srmgap_train.data.synthesis import documents, marks, processing, selections
from srmgap_train.data.synthesis.chance import Dice
from srmgap_train.data.synthesis.processing import Picture

_LEAST_CHANGE = 4  # gray levels: an edit that changes less leaves nothing to learn from


def retouch(wide: Picture, side: int, dice: Dice) -> tuple[Picture, Picture]:
    """Edit a square of `wide`, whose other parts the clone stamp draws on. Gives the mask too."""
    host = np.ascontiguousarray(wide[:side, :side])
    source = np.ascontiguousarray(wide[-side:, dice.integer(0, len(wide) - side) :][:, :side])
    selection = selections.stroke(side, dice) if dice.chance(0.7) else selections.drawn(side, dice)
    tool = dice.pick((_clone_stamp, _clone_stamp, _heal, _fill_from_around, _paint, _paint))
    alpha = selections.soften(selection, dice)
    edited = cv2.blendLinear(tool(host, source, selection, dice), host, alpha, 1 - alpha)
    return if_visible(edited, alpha > 0.5, host)


def retype(paper: Picture, dice: Dice) -> tuple[Picture, Picture]:
    """Cover part of a scanned page with the paper's colour, and type digits on it."""
    side, size = len(paper), round(dice.scale(12, 44))
    left, top = dice.integer(-size, side - 2 * size), dice.integer(0, side - size)
    digits = f"{dice.scale(1, 9999):.2f}"
    font = documents.any_font(dice, size)
    box = left - 2, top - 2, left + round(font.getlength(digits)) + 2, top + size * 5 // 4
    light, dark = np.percentile(paper[::3, ::3].reshape(-1, 3), (70, 2), axis=0).astype(int)
    page = Image.fromarray(paper)
    pen = ImageDraw.Draw(page)
    pen.rectangle(box, tuple(light))
    pen.text((left, top), digits, tuple(np.minimum(dark, dice.integer(0, 110))), font)
    mask = cv2.rectangle(np.zeros((side, side), np.uint8), box[:2], box[2:], (1,), -1)
    return if_visible(np.array(page), mask > 0, paper)


def remove(host: Picture, dice: Dice) -> tuple[Picture, Picture]:
    """Wipe out what is in a box or an oval, as a video editor hides a logo, a plate or a person."""
    side = len(host)
    if dice.chance(0.75):
        left, top, right, bottom = selections.box(side, dice)
        wiped = _drawn_from_the_edges(host, left, top, right, bottom)
        inside = np.zeros((side, side), bool)
        inside[max(top + 1, 0) : bottom, max(left + 1, 0) : right] = True
        return marks.without_a_seam(np.where(inside[..., None], wiped, host), host, inside, inside)
    selection = selections.marquee(side, dice)
    if dice.chance(0.5):
        wiped = _fill_from_around(host, processing.reorient(host, 5), selection, dice)
    elif dice.chance(0.6):
        wiped = processing.blur(host, dice.scale(2.5, 9))
    else:
        tiles = cv2.resize(host, (dice.integer(6, 20),) * 2, interpolation=cv2.INTER_AREA)
        wiped = cv2.resize(tiles, (side, side), interpolation=cv2.INTER_NEAREST)
    alpha = selections.soften(selection, dice)
    rim = (alpha > 0.5) & (cv2.erode(selection, np.ones((25, 25), np.uint8)) == 0)
    return marks.without_a_seam(
        cv2.blendLinear(wiped, host, alpha, 1 - alpha), host, alpha > 0, rim
    )


def _drawn_from_the_edges(host: Picture, left: int, top: int, right: int, bottom: int) -> Picture:
    """Each pixel as a mix of the box's four edges, in its own row and column, the nearest most."""
    smooth, places = cv2.blur(host, (3, 3)).astype(np.float32), np.arange(len(host))
    x = ((places - left) / (right - left)).clip(1e-3, 1 - 1e-3).astype(np.float32)[None, :, None]
    y = ((places - top) / (bottom - top)).clip(1e-3, 1 - 1e-3).astype(np.float32)[:, None, None]
    left, top, right, bottom = np.clip((left, top, right, bottom), 0, len(host) - 1)
    across = smooth[:, left, None] * (1 - x) + smooth[:, right, None] * x
    down = smooth[top] * (1 - y) + smooth[bottom] * y
    width, height = right - left + 1, bottom - top + 1
    from_sides, from_ends = x * (1 - x) * width, y * (1 - y) * height
    mixed = (across * from_ends + down * from_sides) / (from_sides + from_ends)
    return np.asarray(cv2.convertScaleAbs(mixed))


def if_visible(edited: Picture, inside: Picture, host: Picture) -> tuple[Picture, Picture]:
    """The edit and its mask, or the host and an empty one if the edit changed too little."""
    mask = inside.astype(np.uint8)
    is_visible = max(cv2.mean(cv2.absdiff(edited, host), mask)) >= _LEAST_CHANGE
    return (edited, mask) if is_visible else (host, np.zeros_like(mask))


def _clone_stamp(host: Picture, source: Picture, selection: Picture, dice: Dice) -> Picture:
    return source


def _heal(host: Picture, source: Picture, selection: Picture, dice: Dice) -> Picture:
    """The source's texture under the host's light."""
    light = processing.blur(cv2.subtract(host, source, dtype=cv2.CV_32F), dice.between(4, 9))
    return cv2.add(source, light, dtype=cv2.CV_8U)


def _fill_from_around(host: Picture, source: Picture, selection: Picture, dice: Dice) -> Picture:
    """A content-aware fill: the surroundings' colours flow in, with or without borrowed grain."""
    small = cv2.inpaint(host[::4, ::4], selection[::4, ::4], 2, cv2.INPAINT_TELEA)
    smooth = cv2.resize(small, host.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    grain = cv2.subtract(source, processing.blur(source, 2), dtype=cv2.CV_32F)
    return cv2.addWeighted(smooth, 1, grain, dice.pick((0, 0.5, 1)), 0, dtype=cv2.CV_8U)


def _paint(host: Picture, source: Picture, selection: Picture, dice: Dice) -> Picture:
    """One colour, picked from the picture."""
    return np.full_like(host, host[dice.integer(0, len(host) - 1), dice.integer(0, len(host) - 1)])
