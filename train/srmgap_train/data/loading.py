"""Training pictures and frames, decoded once and held in memory within a budget."""

import logging
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from tqdm import tqdm

from srmgap.errors import InputError
from srmgap.frames.arrays import Mask, Pixels
from srmgap.frames.pictures import picture_size, read_picture
from srmgap.geometry import PATCH
from srmgap.system.threads import processors
from srmgap_train.data import footage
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
    """A video gives several of its frames. A file that cannot be read is named and left out.

    Past the budget, the largest pictures are cropped, at the forgery if a mask shows it.
    """
    allowance = math.inf
    if budget:
        allowance = _allowance([area for sample in samples for area in _areas(sample)], budget)
    with ThreadPoolExecutor(processors()) as pool:
        loaded = pool.map(partial(_load, allowance=allowance), samples)
        bar = tqdm(loaded, "reading pictures", len(samples), disable=None, delay=1, leave=False)
        try:
            return [item for items in bar for item in items]
        finally:
            pool.shutdown(cancel_futures=True)


def _load(sample: Sample, allowance: float) -> list[Loaded]:
    try:
        pictures = footage.sampled_frames(sample) if sample.is_video else [_picture(sample)]
    except InputError as error:
        _log.warning("left out: %s", error)
        return []
    items = []
    for pixels, mask in pictures:
        window = _window(pixels, mask, allowance)
        kept_mask = None if mask is None else _at_least_a_patch(mask[window])
        is_cropped = pixels[window].shape != pixels.shape
        items.append(Loaded(sample, _at_least_a_patch(pixels[window]), kept_mask, is_cropped))
    return items


def _picture(sample: Sample) -> tuple[Pixels, Mask | None]:
    pixels = read_picture(sample.path)
    try:
        return pixels, sample.read_mask(pixels.shape)
    except InputError as error:
        _log.warning("mask not used: %s", error)
        return pixels, None


def _areas(sample: Sample) -> list[int]:
    try:
        if sample.is_video:
            return [footage.frame_area(sample)] * footage.MOST_FRAMES
        return [math.prod(picture_size(sample.path))]
    except InputError:
        return []  # it is named when it is read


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
