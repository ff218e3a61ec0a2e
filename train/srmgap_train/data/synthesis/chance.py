"""The random draws that synthesis is written in."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

T = TypeVar("T")


class Dice:
    """A seeded generator. The same key always gives the same picture, in any process."""

    def __init__(self, *key: int) -> None:
        self.rng = np.random.default_rng(key)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def scale(self, low: float, high: float) -> float:
        """Uniform in the logarithm."""
        return math.exp(self.between(math.log(low), math.log(high)))

    def integer(self, low: int, high: int) -> int:
        """Both ends included."""
        return low + int((high - low + 1) * self.rng.random())

    def pick(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]
