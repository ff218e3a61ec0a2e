"""The mix of genuine and forged patches that a model learns from."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from srmgap_train.data.loading import Loaded
from srmgap_train.data.synthesis import documents, frames, processing, retouching
from srmgap_train.data.synthesis.chance import Dice
from srmgap_train.data.synthesis.pastes import lay_over, paste
from srmgap_train.data.synthesis.photos import Photos, to_gray
from srmgap_train.data.synthesis.processing import Picture
from srmgap_train.data.synthesis.scenes import staged

_DOCUMENT_DESIGNS = 300
# The chance of each step, where a patch gets that far.
_STRAIGHTENED = 0.06
_SCANNED_PAGE, _MADE_UP_DOCUMENT = 0.04, 0.04
_STAGED, _OUTLINED, _RETOUCHED = 0.22, 0.15, 0.15


class Handling(NamedTuple):
    """The chance of each thing that hides a seam, or makes false ones, after the forging."""

    reduced: float
    enlarged: float
    palette: float


HANDLINGS = {"gentle": Handling(0.12, 0.05, 0), "rough": Handling(0.28, 0.16, 0.05)}


class Forger:
    """Both classes pass through the same processing, so that only the forgery tells them apart."""

    def __init__(self, items: Sequence[Loaded], seed: int, handling: str = "rough") -> None:
        self._photos = Photos(items)
        self._seed, self._handling = seed, HANDLINGS[handling]
        self._designs: dict[int, documents.Document] = {}

    def patch(self, dice: Dice, side: int, forged: bool) -> tuple[Picture, Picture]:
        """A square picture and its mask of 0 and 1."""
        mask: Picture
        canvas = side
        if dice.chance(self._handling.reduced):
            canvas = round(side * dice.scale(1.05, 1.8))
        elif dice.chance(self._handling.enlarged):
            canvas = round(side / dice.scale(1.05, 1.6))
        if self._photos.pages and dice.chance(_SCANNED_PAGE):
            picture, mask = self._photos.page(dice, canvas), np.zeros((canvas, canvas), np.uint8)
            if forged:
                picture, mask = retouching.retype(picture, dice)
        elif dice.chance(_MADE_UP_DOCUMENT):
            picture, mask = self.document(dice, forged, canvas)
            orientation = dice.integer(0, 7) if dice.chance(0.4) else 0
            picture, mask = (
                processing.reorient(picture, orientation),
                processing.reorient(mask, orientation),
            )
        else:
            picture, mask = self._scene(dice, canvas, forged)
        if canvas != side:
            picture = processing.resize(picture, side, side, dice)
            mask = cv2.resize(mask, (side, side), interpolation=cv2.INTER_NEAREST)
        if dice.chance(0.05):
            picture = processing.add_noise(picture, dice, dice.scale(0.7, 4))
        if dice.chance(0.04):
            picture = to_gray(picture)
        if dice.chance(_STRAIGHTENED):
            picture, mask = processing.straighten(picture, mask, dice)
        elif dice.chance(0.07):
            picture, mask = processing.add_border(picture, mask, dice)
        is_gif = self._handling.palette > 0 and dice.chance(self._handling.palette)
        if is_gif:
            picture = processing.with_palette(picture, dice)
        if not is_gif or dice.chance(0.3):
            picture = processing.compress(picture, dice)
        return _perhaps_at_the_edge(picture, mask, dice)

    def frame(self, dice: Dice, side: int, forged: bool) -> tuple[Picture, Picture]:
        """The same, of a video's frame."""
        return _perhaps_at_the_edge(*frames.frame(self._photos, dice, side, forged), dice)

    def document(self, dice: Dice, forged: bool, side: int | None) -> tuple[Picture, Picture]:
        number = dice.integer(1, _DOCUMENT_DESIGNS)
        if number not in self._designs:
            self._designs[number] = documents.design(self._photos, Dice(self._seed, number))
        return documents.photograph(self._designs[number], self._photos, dice, forged, side)

    def _scene(self, dice: Dice, side: int, forged: bool) -> tuple[Picture, Picture]:
        if not forged:
            picture = (
                staged(self._photos, dice, side)
                if dice.chance(_STAGED)
                else self._photos.window(dice, side)
            )
            return picture, np.zeros((side, side), np.uint8)
        if self._photos.has_outlines and dice.chance(_OUTLINED):
            return lay_over(self._photos.window(dice, side), *self._photos.thing(dice, side), dice)
        donor = self._photos.window(dice, side + 32)
        if dice.chance(_RETOUCHED):
            return retouching.retouch(donor, side, dice)
        if dice.chance(0.12):  # copy-move
            host = np.ascontiguousarray(donor[:side, :side])
            return paste(host, processing.reorient(donor, dice.pick((0, 0, 3))), dice)
        return paste(self._photos.window(dice, side), donor, dice)


def _perhaps_at_the_edge(picture: Picture, mask: Picture, dice: Dice) -> tuple[Picture, Picture]:
    """As the model extends a frame that is not whole cells."""
    if not dice.chance(0.1):
        return picture, mask
    bottom, right = dice.integer(0, 15), dice.integer(0, 15)
    return _mirrored_edge(picture, bottom, right), _mirrored_edge(mask, bottom, right)


def _mirrored_edge(array: Picture, bottom: int, right: int) -> Picture:
    kept = array[: len(array) - bottom, : array.shape[1] - right]
    return cv2.copyMakeBorder(kept, 0, bottom, 0, right, cv2.BORDER_REFLECT_101)
