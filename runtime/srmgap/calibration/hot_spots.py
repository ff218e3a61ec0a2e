"""Cells that are hot in nearly every frame, as under a logo that was not set aside."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from srmgap.checks.seams import seam_regions
from srmgap.model.scoring import Scoring
from srmgap.verdict.result import Result

_LEAST_FRAMES, _MOST_SIZES = 8, 64
_ALWAYS = 0.8  # of the frames


class HotSpots:
    """How often each cell is hot, for each frame size."""

    def __init__(self) -> None:
        self._frames: Counter[tuple[int, int]] = Counter()
        self._hot: dict[tuple[int, int], Any] = defaultdict(int)

    def add(self, result: Result) -> None:
        size = result.width, result.height
        if len(self._frames) < _MOST_SIZES or size in self._frames:
            self._frames[size] += 1
            self._hot[size] += (result.logits > 0).astype(np.float32)

    def hints(self) -> Iterator[str]:
        for size, count in self._frames.items():
            always = self._hot[size] >= _ALWAYS * count
            if count >= _LEAST_FRAMES and always.any():
                logits = np.where(always, 9, -9).astype(np.float32)
                boxes = (region.box for region in seam_regions(logits, Scoring(None, 0), 0, size))
                options = " ".join("--ignore {},{},{},{}".format(*box) for box in boxes)
                yield (
                    "always hot at {}x{}, as a timestamp or logo would be: ".format(*size) + options
                )
