"""Windows onto genuine photos, each with a history of its own."""

import bisect
import itertools
import json
from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np

from srmgap.errors import InputError
from srmgap_train.data.loading import Loaded
from srmgap_train.data.synthesis import processing, selections
from srmgap_train.data.synthesis.chance import Dice
from srmgap_train.data.synthesis.processing import Picture

_PAGE_FOLDERS = ("receipts", "documents")
_UNSCALED_PHOTOS, _UNSCALED_SCENES = 0.45, 0.25


class _Urn:
    """Draws photos so that one large collection does not drown out the small ones."""

    def __init__(self, items: Sequence[Loaded]) -> None:
        self._photos = [item.pixels for item in items]
        sizes = Counter(item.sample.collection for item in items)
        weights = (sizes[item.sample.collection] ** -0.65 for item in items)
        self._cumulative = list(itertools.accumulate(weights))

    def draw(self, dice: Dice) -> Picture:
        return self._photos[bisect.bisect(self._cumulative, dice.between(0, self._cumulative[-1]))]


class Photos:
    """The genuine photos, scans and footage that patches are cut from."""

    def __init__(self, items: Sequence[Loaded]) -> None:
        self._frames = [item.pixels for item in items if item.sample.is_video]
        self.has_footage, self.has_photos = bool(self._frames), len(self._frames) < len(items)
        items = [item for item in items if not item.sample.is_video] or items
        self._photos = _Urn(items)
        scenes = [item for item in items if item.sample.collection not in (*_PAGE_FOLDERS, "scans")]
        self._scenes = _Urn(scenes or items)
        self._things = [(item.pixels, outline) for item in items for outline in _outlines(item)]
        self.pages = [item.pixels for item in items if item.sample.collection in _PAGE_FOLDERS]

    @property
    def has_outlines(self) -> bool:
        return bool(self._things)

    def thing(self, dice: Dice, side: int) -> tuple[Picture, Picture]:
        """A square on the edge of a real object, and the opacity that cuts the object out."""
        photo, outline = dice.pick(self._things)
        span = min(round(side * dice.scale(0.9, 2.5)), *photo.shape[:2])
        corner = dice.pick(list(outline)) - dice.rng.uniform(0.25, 0.75, 2) * span
        left, top = corner.clip(0, np.subtract(photo.shape[1::-1], span)).astype(int)
        layer = processing.resize(photo[top : top + span, left : left + span], side, side, dice)
        corners = ((outline - (left, top)) * side / span - 0.5) * 16
        selection: Picture = np.zeros((side, side), np.uint8)
        cv2.fillPoly(selection, [corners.astype(np.int32)], (255,), shift=4)
        selection = cv2.erode(selection, np.ones((dice.pick((1, 2, 3, 3, 5)),) * 2, np.uint8))
        orientation = dice.integer(0, 7)
        alpha = selections.soften(processing.reorient(selection, orientation), dice)
        return age(processing.reorient(layer, orientation), dice), alpha

    def page(self, dice: Dice, side: int) -> Picture:
        """A square of a scanned receipt or document, as the scanner left it."""
        page = dice.pick(self.pages)
        span = min(side if dice.chance(0.6) else round(side * dice.scale(1, 2.5)), *page.shape[:2])
        crop = _busy_crop(page, span, dice)
        return crop.copy() if span == side else processing.resize(crop, side, side, dice)

    def window(self, dice: Dice, side: int) -> Picture:
        """A square as it might stand in some picture file, before any forging."""
        return age(_view(self._photos.draw(dice), side, _UNSCALED_PHOTOS, dice), dice)

    def footage(self, dice: Dice, side: int) -> Picture:
        """A square of a real video's frame, as it was decoded or made smaller."""
        frame = dice.pick(self._frames)
        span = min(side if dice.chance(0.6) else round(side * dice.scale(1, 3)), *frame.shape[:2])
        crop = _busy_crop(frame, span, dice)
        crop = crop if span == side else processing.resize(crop, side, side, dice)
        return processing.reorient(crop, dice.integer(0, 7))

    def scene(self, dice: Dice, side: int) -> Picture:
        """A square of a photo that is not of a page, mostly reduced, as a wide lens shows it."""
        return _view(self._scenes.draw(dice), side, _UNSCALED_SCENES, dice)


def _view(photo: Picture, side: int, unscaled: float, dice: Dice) -> Picture:
    """A square in any orientation. `unscaled` is the chance that it keeps the photo's scale."""
    room = min(photo.shape[:2]) / side
    draw = dice.between(0, 1)
    if draw < unscaled:
        zoom = 1.0
    elif draw < 0.92:  # reduced pictures have the sharpest natural edges
        zoom = dice.scale(1, min(max(room, 1), 4))
    else:
        zoom = dice.scale(0.45, 1)
    picture = _busy_crop(photo, int(side * min(zoom, room)), dice)
    if len(picture) != side:
        picture = processing.resize(picture, side, side, dice)
    return processing.reorient(picture, dice.integer(0, 7))


def _outlines(item: Loaded) -> list[np.ndarray]:
    """From NAME.outlines.json beside the photo. One that was cropped to fit in memory has none."""
    path = item.sample.path.with_suffix(".outlines.json")
    if item.is_cropped or not path.exists():
        return []
    try:
        return [np.array(points, float).reshape(-1, 2) for points in json.loads(path.read_bytes())]
    except (TypeError, ValueError) as error:
        raise InputError(f"{path}: expected a list of [x, y, x, y, ...] outlines") from error


def _busy_crop(photo: Picture, side: int, dice: Dice) -> Picture:
    """The most contrasty of a few crops: flat ones teach little."""
    height, width = photo.shape[:2]
    corners = [
        (dice.integer(0, height - side), dice.integer(0, width - side))
        for _ in range(dice.integer(1, 4))
    ]
    crops = [photo[top : top + side, left : left + side] for top, left in corners]
    step = max(1, side // 12)
    return max(crops, key=lambda crop: float(crop[::step, ::step, 1].std()))


def age(picture: Picture, dice: Dice) -> Picture:
    if dice.chance(0.15):
        picture = np.ascontiguousarray(picture[..., dice.rng.permutation(3)])
    if dice.chance(0.5):
        picture = processing.regrade(picture, dice)
    if dice.chance(0.08):
        picture = processing.saturate(picture, dice.scale(0.5, 2.5))
    if dice.chance(0.06):
        picture = processing.blur(picture, dice.between(0.4, 1.2))
    if dice.chance(0.15):
        picture = processing.add_noise(picture, dice, dice.scale(0.7, 7))
    if dice.chance(0.07):
        picture = processing.denoise(picture, dice)
    if dice.chance(0.3):
        picture = processing.sharpen(picture, dice)
    if dice.chance(0.55):
        picture = processing.jpeg(picture, dice.integer(65, 97), full_chroma=dice.chance(0.2))
    return picture


def to_gray(picture: Picture) -> Picture:
    return cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
