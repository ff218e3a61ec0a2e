"""Fitting the copy-move matcher's weights, on copy-moves made from genuine photos."""

import math
from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import cv2
import numpy as np
from tqdm import tqdm

from srmgap.checks.copy_move.check import EXACT_COPY, FEATURES, CopyMoveCheck
from srmgap.checks.copy_move.search import look_alikes
from srmgap.errors import InputError
from srmgap.model.metadata import CheckSettings
from srmgap.system.parallel import in_order
from srmgap.system.threads import usable_threads
from srmgap_train.data import loading
from srmgap_train.data.datasets import Sample
from srmgap_train.data.synthesis import processing
from srmgap_train.data.synthesis.chance import Dice
from srmgap_train.data.synthesis.pastes import copy_move
from srmgap_train.data.synthesis.processing import Picture

Example = tuple[list[float], bool]  # a candidate's features, and whether it is the copy
_RIDGE = 0.5  # on features of unit spread


def fit_matcher(
    photos: Sequence[Sample], count: int, seed: int, threads: int | None
) -> dict[str, CheckSettings]:
    """A logistic fit that tells the copy from whatever else repeats in a photo."""
    order = Dice(seed).rng.permutation(len(photos))
    jobs = enumerate(photos[index] for index in islice(cycle(order), count))
    found = in_order(
        lambda job: list(_examples(job[1], Dice(seed, job[0], 3))),
        jobs,
        usable_threads(threads),
        lambda _: True,
    )
    shown = tqdm(found, "fitting the matcher", count, disable=None, leave=False)
    examples = [example for group in shown for example in group]
    features = np.array([values for values, _ in examples])
    is_copy = np.array([label for _, label in examples], bool)
    if min(is_copy.sum(), (~is_copy).sum()) < len(FEATURES):
        raise InputError(
            "too few look-alikes were found to fit the matcher; go on with --resume and a larger "
            "--fit-matcher, or with 0 to keep its weights"
        )
    fitted = logistic_fit(features, is_copy)
    # As if copies were as common as other look-alikes, so the scale is that of any set of photos.
    fitted[FEATURES.index("bias")] += math.log((~is_copy).sum() / is_copy.sum())
    weights = dict(zip(FEATURES, fitted.tolist(), strict=True))
    # The smallest pixel-exact copy counts as much as a typical copy that keypoints find.
    weights[EXACT_COPY] = float(np.median(features[is_copy] @ fitted))
    return {CopyMoveCheck.name: CheckSettings(0.5, weights)}


def logistic_fit(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Newton's method, with a ridge on every weight but a constant feature's."""
    ridge = np.diag(_RIDGE * features.var(0) + 1e-9)
    weights = np.zeros(features.shape[1])
    for _ in range(30):
        chances = 0.5 + 0.5 * np.tanh(features @ weights / 2)
        curvature = features.T * (chances * (1 - chances)) @ features + ridge
        weights += np.linalg.solve(curvature, features.T @ (labels - chances) - ridge @ weights)
    return weights


def _examples(photo: Sample, dice: Dice) -> Iterator[Example]:
    """Every candidate in the photo as it is, and the best one on the copy in a forgery of it."""
    for item in loading.load([photo], budget=None):
        height, width = item.pixels.shape[:2]
        zoom = min(1, math.sqrt(dice.scale(0.09e6, 1e6) / (height * width)))
        size = max(64, round(width * zoom)), max(64, round(height * zoom))
        genuine = processing.resize(item.pixels, *size, dice) if zoom < 1 else item.pixels
        forged, mask = copy_move(genuine, dice)
        quality = dice.integer(65, 100)
        for picture in (genuine, _tiled(genuine, dice)) if dice.chance(0.15) else (genuine,):
            for features, _ in look_alikes(processing.jpeg(picture, quality), None):
                yield [features[name] for name in FEATURES], False
        on_copy = [
            features
            for features, outlines in look_alikes(processing.jpeg(forged, quality), None)
            if any(_lies_on(outline, mask) for outline in outlines)
        ]
        best = max(on_copy, key=lambda features: features["area"], default=None)
        if best and best["area"] > math.log(0.02 * mask.sum() + 1):
            yield [best[name] for name in FEATURES], True


def _tiled(photo: Picture, dice: Dice) -> Picture:
    """A photograph of tiles or wallpaper, which repeat exactly and are no forgery."""
    side = min(dice.integer(20, 80), *photo.shape[:2])
    top, left = ((length - side) // 2 for length in photo.shape[:2])
    wall = np.tile(photo[top : top + side, left : left + side], (400 // side, 500 // side, 1))
    return processing.add_noise(processing.blur(wall, 0.6), dice, dice.scale(0.7, 4))


def _lies_on(outline: np.ndarray, mask: np.ndarray) -> bool:
    inside = cv2.fillPoly(np.zeros_like(mask), [outline.astype(np.int32)], (1,))
    return bool(cv2.mean(mask, inside)[0] > 0.6)
