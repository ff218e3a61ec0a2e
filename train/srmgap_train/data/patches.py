"""Labelled patches. Patch number n depends on the seed and n alone, so a run resumes exactly."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from torch.utils.data import Dataset

from srmgap.frames.arrays import Floats, Mask, Pixels
from srmgap.geometry import CELL, PATCH
from srmgap_train.data.loading import Loaded
from srmgap_train.data.synthesis import marks
from srmgap_train.data.synthesis.chance import Dice
from srmgap_train.data.synthesis.forger import Forger
from srmgap_train.data.synthesis.processing import reorient

UNKNOWN = -1.0
_LEAST_SEAM_PIXELS, _LEAST_TELLTALE_PIXELS = 12, 48
_LIMITED_RANGE = 0.6  # of luma patches: most video spans 16 to 235


class Patch(NamedTuple):
    pixels: Pixels  # 128 x 128 x 3, or 128 x 128 of luma
    cells: Floats  # 8 x 8: 1 on a seam, 0 where untouched, else UNKNOWN
    tampered: float


def seam(mask: np.ndarray) -> np.ndarray:
    """The pixels on either side of a mask's outline."""
    return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))


def cell_labels(mask: np.ndarray) -> Floats:
    """A cell beside a seam, or inside the pasted part, is neither a seam nor untouched."""

    def per_cell(pixels: np.ndarray) -> np.ndarray:
        return np.asarray(pixels.reshape(len(pixels) // CELL, CELL, -1, CELL).sum(axis=(1, 3)))

    near = per_cell(cv2.dilate(mask.astype(np.uint8), np.ones((CELL + 1, CELL + 1), np.uint8)))
    labels = np.where(near > 0, UNKNOWN, 0).astype(np.float32)
    labels[per_cell(seam(mask == marks.PASTED)) >= _LEAST_SEAM_PIXELS] = 1
    labels[per_cell(mask == marks.TELLTALE) >= _LEAST_TELLTALE_PIXELS] = 1
    return labels


def half_forged_corner(mask: Mask) -> tuple[int, int]:
    """The paper's patch: where the forged share is nearest to a half."""
    top, left = np.unravel_index(
        np.abs(forged_counts(mask) - PATCH**2 // 2).argmin(),
        (mask.shape[0] - PATCH + 1, mask.shape[1] - PATCH + 1),
    )
    return int(top), int(left)


def forged_counts(mask: Mask) -> np.ndarray:
    """How many forged pixels the patch at each corner holds."""
    sums = cv2.integral(mask.astype(np.uint8))
    columns = sums[PATCH:] - sums[:-PATCH]
    return np.asarray(columns[:, PATCH:] - columns[:, :-PATCH])


def random_corner(item: Loaded, dice: Dice) -> tuple[int, int]:
    height, width = item.pixels.shape[:2]
    return dice.integer(0, height - PATCH), dice.integer(0, width - PATCH)


def cut(item: Loaded, corner: tuple[int, int], orientation: int = 0) -> Patch:
    window = np.s_[corner[0] : corner[0] + PATCH, corner[1] : corner[1] + PATCH]
    if item.mask is None:
        cells = np.full((PATCH // CELL,) * 2, UNKNOWN if item.sample.tampered else 0, np.float32)
    else:
        cells = cell_labels(reorient(item.mask[window].astype(np.uint8), orientation))
    return Patch(reorient(item.pixels[window], orientation), cells, float(item.sample.tampered))


class SynthesisedPatches(Dataset[Patch]):
    """Every other patch is forged from the genuine photos. The share `video` are video's frames."""

    def __init__(
        self, items: Sequence[Loaded], seed: int, handling: str = "rough", video: float = 0.0
    ) -> None:
        self._forger, self._seed, self._video = Forger(items, seed, handling), seed, video

    def __getitem__(self, index: int) -> Patch:
        is_frame = Dice(self._seed, index, 2).chance(self._video)
        make = self._forger.frame if is_frame else self._forger.patch
        pixels, mask = make(Dice(self._seed, index, 1), PATCH, forged=index % 2 == 1)
        return Patch(np.ascontiguousarray(pixels), cell_labels(mask), float(mask.any()))


class LumaPatches(Dataset[Patch]):
    """Patches as a one-channel network meets them: as a picture's gray, or as video's Y bytes."""

    def __init__(self, patches: Dataset[Patch], seed: int) -> None:
        self._patches, self._seed = patches, seed

    def __getitem__(self, index: int) -> Patch:
        patch = self._patches[index]
        if Dice(self._seed, index, 3).chance(_LIMITED_RANGE):
            luma = cv2.cvtColor(patch.pixels, cv2.COLOR_BGR2YUV_I420)[:PATCH]
        else:
            luma = cv2.cvtColor(patch.pixels, cv2.COLOR_BGR2GRAY)
        return patch._replace(pixels=np.asarray(luma, np.uint8))


class LabelledPatches(Dataset[Patch]):
    """Every other patch comes from a forged picture, on its seam if a mask shows that."""

    def __init__(self, items: Sequence[Loaded], seed: int) -> None:
        self._seed = seed
        self._genuine = [item for item in items if not item.sample.tampered]
        self._forged = [(item, _seam_points(item)) for item in items if item.sample.tampered]

    def __getitem__(self, index: int) -> Patch:
        dice = Dice(self._seed, index, 1)
        item, points = dice.pick(self._forged) if index % 2 else (dice.pick(self._genuine), [])
        corner = random_corner(item, dice)
        if points:
            top, left = (
                min(max(at - dice.integer(CELL, PATCH - CELL), 0), length - PATCH)
                for at, length in zip(dice.pick(points), item.pixels.shape, strict=False)
            )
            corner = top, left
        return cut(item, corner, dice.integer(0, 7))


def _seam_points(item: Loaded) -> list[list[int]]:
    if item.mask is None:
        return []
    points = np.argwhere(seam(item.mask))
    return list(points[:: max(1, len(points) // 100)].tolist())
