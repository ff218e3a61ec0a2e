"""Training pictures, decoded once and held in memory within a budget."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from srmgap.errors import InputError
from srmgap.frames.arrays import Mask, Pixels
from srmgap.frames.pictures import picture_size, read_picture
from srmgap.geometry import PATCH
from srmgap_train.data.datasets import Sample

_BUDGET_PIXELS = 2_000_000_000  # 6 GB
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loaded:
    """A sample with its pixels."""

    sample: Sample
    pixels: Pixels
    mask: Mask | None
    is_cropped: bool = False


def load(samples: Sequence[Sample], budget: int | None = _BUDGET_PIXELS) -> list[Loaded]:
    """A picture that cannot be read is named and left out.

    Past the budget, the largest pictures are cropped, at the forgery if a mask shows it.
    """
    allowance = _allowance([_area(sample) for sample in samples], budget) if budget else math.inf
    items = []
    for sample in tqdm(samples, "reading pictures", disable=None, delay=1, leave=False):
        try:
            pixels = read_picture(sample.path)
        except InputError as error:
            _log.warning("left out: %s", error)
            continue
        try:
            mask = sample.read_mask(pixels.shape)
        except InputError as error:
            _log.warning("mask not used: %s", error)
            mask = None
        window = _window(pixels, mask, allowance)
        kept_mask = None if mask is None else _at_least_a_patch(mask[window])
        is_cropped = pixels[window].shape != pixels.shape
        items.append(Loaded(sample, _at_least_a_patch(pixels[window]), kept_mask, is_cropped))
    return items


def _area(sample: Sample) -> int:
    try:
        return math.prod(picture_size(sample.path))
    except InputError:
        return 0  # it is named when it is read


def _allowance(areas: list[int], budget: int) -> float:
    """The most pixels a picture may keep, with what small pictures leave going to large ones."""
    for index, area in enumerate(sorted(areas)):
        share = budget / (len(areas) - index)
        if area > share:
            return max(share, 4 * PATCH**2)
        budget -= area
    return math.inf


def _window(pixels: Pixels, mask: Mask | None, allowance: float) -> tuple[slice, ...]:
    height, width = pixels.shape[:2]
    kept = min(1, math.sqrt(allowance / (height * width)))
    centre = (height // 2, width // 2)
    if mask is not None and mask.any():
        centre = divmod(int(mask.argmax()), width)  # the first forged pixel lies on the seam
    spans = []
    for middle, length in zip(centre, (height, width), strict=True):
        size = min(length, max(PATCH, round(length * kept)))
        start = min(max(middle - size // 2, 0), length - size) // 16 * 16  # keeps JPEG's grid
        spans.append(slice(start, start + size))
    return tuple(spans)


def _at_least_a_patch(array: np.ndarray) -> np.ndarray:
    missing = [(0, max(0, PATCH - length)) for length in array.shape[:2]]
    return np.pad(array, missing + [(0, 0)] * (array.ndim - 2), mode="reflect")
