"""From a picture to the pairs of regions that are copies of each other."""

import math
import statistics
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np

from srmgap.checks.copy_move.clones import find_clones
from srmgap.checks.copy_move.keypoints import find_keypoints
from srmgap.checks.copy_move.motions import find_motions
from srmgap.checks.copy_move.overlap import Detail, Overlap
from srmgap.checks.copy_move.pairs import Pairs, find_pairs
from srmgap.checks.copy_move.reduction import reduced
from srmgap.checks.regions import Region
from srmgap.frames.arrays import Mask, Pixels
from srmgap.frames.coverage import Box
from srmgap.frames.frame import Frame
from srmgap.geometry import CELL
from srmgap.model.scoring import sigmoid

_MOST_PIXELS = 600_000  # a larger picture is reduced, which bounds the time
_MOST_MOTIONS = 6  # that are checked: a copy's is among the best supported
_SIZEABLE = 60  # pixels of repeated detail, from which a motion is a rival to the others
# Look-alikes reach a likeness of 1.7, a correlation of 0.935. From 2.7, or 0.991, a copy is exact.
_LIKENESS_OF_LOOK_ALIKES, _LIKENESS_OF_COPIES = 1.7, 2.7
_EXACT_AREA = 50  # pixels, a window's worth: in less, any smooth detail can be made to fit
_LEAST_DISTANCE = 0.02  # between descriptors: drawn text has none, and a logarithm needs some
COPIED = "copy-move"
Outlines = list[np.ndarray]  # of a region and its twin


def find_twins(frame: Frame, counted: Mask | None, weights: Mapping[str, float]) -> list[Region]:
    """Two regions for each candidate, however weak. `counted` is the cells that may be used."""
    pixels, size = frame.bgr(), (frame.width, frame.height)
    # JPEG leaves a copy exact only if it moved by whole blocks, and such clones do not count.
    clones = () if frame.origin.is_jpeg else find_clones(pixels, counted)
    found = [(weights["exact_copy"] + more, pair) for more, pair in clones]
    for features, outlines in look_alikes(pixels, counted):
        found.append((sum(weights[name] * value for name, value in features.items()), outlines))
    regions: list[Region] = []
    for evidence, outlines in sorted(found, key=lambda candidate: -candidate[0]):
        one, other = (Region.around(part, sigmoid(evidence), COPIED, size) for part in outlines)
        twins = [replace(one, twin=other.box), replace(other, twin=one.box)]
        if not all(any(_holds_centre(old.box, new.box) for old in regions) for new in twins):
            regions += twins
    return regions


def _holds_centre(box: Box, other: Box) -> bool:
    return all(
        2 * box[axis] <= other[axis] + other[axis + 2] <= 2 * box[axis + 2] for axis in (0, 1)
    )


def look_alikes(
    pixels: Pixels, counted: Mask | None
) -> Iterator[tuple[dict[str, float], Outlines]]:
    """Pairs of regions that resemble each other, with the features that the weights apply to."""
    height, width = pixels.shape[:2]
    zoom = max(1, math.sqrt(height * width / _MOST_PIXELS))
    small = reduced(pixels, zoom)
    gray = np.asarray(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), np.uint8)
    stretch = np.divide((width, height), gray.shape[::-1])
    allowed = None if counted is None else _allowed(counted, gray.shape, stretch)
    pairs = find_pairs(find_keypoints(gray, allowed))
    if pairs is None or not len(pairs.here):
        return
    detail = Detail(gray, small)
    found = map(detail.overlap, islice(find_motions(pairs), _MOST_MOTIONS))
    overlaps = [overlap for overlap in found if overlap]
    rivals = sum(overlap.area > _SIZEABLE for overlap in overlaps)
    for overlap in overlaps:
        outlines = [
            (outline + 0.5) * stretch for outline in (overlap.outline, overlap.twin_outline)
        ]
        yield _features(overlap, pairs, rivals), outlines


def _allowed(counted: Mask, shape: tuple[int, ...], stretch: np.ndarray) -> Pixels:
    rows, columns = (
        (np.arange(length) * step // CELL).astype(int)
        for length, step in zip(shape, stretch[::-1], strict=True)
    )
    return np.asarray(counted[np.ix_(rows, columns)], np.uint8)


def _features(overlap: Overlap, pairs: Pairs, rivals: int) -> dict[str, float]:
    """Tiles, windows and text also repeat, but many times over, side by side, in changing light."""
    left, top, width, height = cv2.boundingRect(overlap.outline.astype(np.int32))
    x, y = pairs.places.real, pairs.places.imag
    inside = (x >= left) & (x <= left + width - 1) & (y >= top) & (y <= top + height - 1)
    runner_up = statistics.median(pairs.runner_up[inside].tolist() or pairs.runner_up.tolist())
    shift = (overlap.outline - overlap.twin_outline).sum(0) / len(overlap.outline)
    span = _LIKENESS_OF_COPIES - _LIKENESS_OF_LOOK_ALIKES
    exactness = min(max((overlap.likeness - _LIKENESS_OF_LOOK_ALIKES) / span, 0), 1)
    return {
        "bias": 1,
        "anchors": math.log(overlap.anchors),
        "area": math.log1p(overlap.area),
        "exactness": exactness * math.log1p(overlap.area / _EXACT_AREA),
        "distance": math.log1p(math.hypot(*shift)),
        "uniqueness": math.log(runner_up + _LEAST_DISTANCE),
        "shared": overlap.shared,
        "tint": math.log1p(overlap.tint),
        "rivals": math.log1p(rivals),
    }
