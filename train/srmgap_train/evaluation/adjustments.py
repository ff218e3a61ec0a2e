"""What an honest photographer or camera does to a picture. None of it is a forgery.

Each picture gets its own strength and its own save, drawn from its pixels so that runs repeat.
"""

import zlib
from collections.abc import Callable
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from srmgap_train.data.synthesis import processing
from srmgap_train.data.synthesis.processing import Picture

_QUALITIES = (90, 92, 95, 95, 98)  # what editors save at
_INKS = [(0, 140, 255), (30, 110, 250), (0, 230, 255), (30, 40, 255), (255, 255, 255)]  # BGR
_DATES = (
    "{y}/{m:02}/{d:02}",
    "{d:02}.{m:02}.{y} {h:02}:{n:02}",
    "{y}-{m:02}-{d:02} {h:02}:{n:02}:{d:02}",
    "{m:02} {d:02} {y}",
)


def contrast_curve(picture: Picture, chance: Random) -> Picture:
    level = np.linspace(0, 1, 256)
    curve = level + chance.uniform(0.3, 1) * (level * level * (3 - 2 * level) - level)
    return _as_bytes(255 * curve)[picture]


def vignette(picture: Picture, chance: Random) -> Picture:
    y, x = (np.linspace(-1, 1, side, dtype=np.float32) for side in picture.shape[:2])
    from_centre = (y[:, None] ** 2 + x**2) / 2
    return _as_bytes(picture * (1 - chance.uniform(0.25, 0.6) * from_centre)[..., None])


def tone_mapping(picture: Picture, chance: Random) -> Picture:
    """Local contrast, by CLAHE on the lightness."""
    lab = cv2.cvtColor(picture, cv2.COLOR_BGR2LAB)
    lab[..., 0] = cv2.createCLAHE(chance.uniform(1, 2.5), (8, 8)).apply(lab[..., 0])
    return cv2.cvtColor(lab, cv2.COLOR_LAB2BGR)


def median_filter(picture: Picture, chance: Random) -> Picture:
    return cv2.medianBlur(picture, chance.choice((3, 3, 5)))


def date_stamp(picture: Picture, chance: Random) -> Picture:
    """In a corner, and most often the lower right."""
    height, width = picture.shape[:2]
    size = max(12, round(min(height, width) * chance.uniform(0.03, 0.06)))
    ranges = {"y": (1995, 2026), "m": (1, 12), "d": (1, 28), "h": (0, 23), "n": (0, 59)}
    text = chance.choice(_DATES).format(**{k: chance.randint(*v) for k, v in ranges.items()})
    is_right, is_low = chance.random() < 0.75, chance.random() < 0.85
    x, y = (side * chance.uniform(0.02, 0.07) for side in (width, height))
    image = Image.fromarray(picture)
    ImageDraw.Draw(image).text(
        (width - x if is_right else x, height - y if is_low else y),
        text,
        chance.choice(_INKS),
        ImageFont.load_default(size),
        anchor=("r" if is_right else "l") + ("s" if is_low else "t"),
        stroke_width=chance.choice((0, 1 + size // 30)),
        stroke_fill=(0, 0, 0),
    )
    return np.asarray(image)


def _as_bytes(levels: np.ndarray) -> Picture:
    return np.asarray(levels.round().clip(0, 255), np.uint8)


def _and_saved(adjust: Callable[[Picture, Random], Picture]) -> Callable[[Picture], Picture]:
    def condition(picture: Picture) -> Picture:
        chance = Random(zlib.crc32(picture[::16].tobytes()))
        return processing.jpeg(adjust(picture, chance), chance.choice(_QUALITIES))

    return condition


ADJUSTMENTS = {
    "curve": _and_saved(contrast_curve),
    "vignette": _and_saved(vignette),
    "tone-mapped": _and_saved(tone_mapping),
    "median": _and_saved(median_filter),
    "date-stamp": _and_saved(date_stamp),
}
