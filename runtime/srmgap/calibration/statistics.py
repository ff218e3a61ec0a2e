"""The arithmetic of calibration: ranks, outliers and confidence bounds."""

import math
from collections.abc import Sequence

import numpy as np

_FEW, _LEAST_FEW = 0.03, 3  # the share of the samples that may be outliers, and their least number
_SETS_WITH_A_FALSE_OUTLIER = 0.2  # for each check, if its tail is exponential
_TAIL_STEPS = 20
# Logits by which a tail falls to 1/e: about 0.5 for the network, and 2 for a check that is mostly
# silent. Too short a tail to measure is taken as a wide one.
_LEAST_SPREAD, _MOST_SPREAD, _UNKNOWN_SPREAD = 0.5, 2.0, 1.5


def ranks_for(rate: float, count: int) -> int:
    """A new sample like these outranks the kth highest with a chance of k / (count + 1)."""
    return int(rate * (count + 1) + 1e-9)


def least_samples(rate: float, checks: int) -> int:
    """How many it takes for each check to have a rank."""
    return math.ceil(checks / rate - 1e-9) - 1


def dealt(ranks: int, shares: Sequence[float]) -> list[int]:
    """One rank for each share, then the rest in proportion."""
    found = [1] * len(shares)
    for _ in range(ranks - len(shares)):
        found[min(range(len(shares)), key=lambda at: (found[at] + 0.5) / shares[at])] += 1
    return found


def lowest_cut(values: np.ndarray, weights: np.ndarray, above: float) -> float:
    """The lowest of the values that leaves no more than this much weight above it."""
    order = np.argsort(-values)
    passed = np.searchsorted(np.cumsum(weights[order]), above + 1e-9, "right")
    return float(values[order[min(int(passed), len(order) - 1)]])


def outlier_limit(values: np.ndarray, least: float) -> float:
    """What the highest of these would rarely pass, going by the tail below the highest few."""
    few = min(max(_LEAST_FEW, math.ceil(_FEW * len(values))), len(values) // 2)
    if not few:
        return math.inf
    ranked = np.sort(values)[::-1]
    tail = ranked[few : min(few + _TAIL_STEPS + 1, len(ranked) // 2)]
    # In an exponential tail, each step down, times its rank, has the same mean.
    steps = -np.diff(tail[np.isfinite(tail)])
    spread = _UNKNOWN_SPREAD
    if len(steps) >= _LEAST_FEW:
        scaled = steps * np.arange(few + 1, few + 1 + len(steps))
        spread = min(max(float(scaled.mean()), _LEAST_SPREAD), _MOST_SPREAD)
    return max(float(ranked[few]), least) + spread * math.log(few / _SETS_WITH_A_FALSE_OUTLIER)


def upper_bound(flagged: int, count: int) -> float:
    """Clopper and Pearson's one-sided 95% limit on a rate."""
    if flagged >= count:
        return 1.0
    hits = np.arange(flagged + 1)
    ways = np.cumsum(np.log(np.r_[1, (count - hits[1:] + 1) / hits[1:]]))
    low, high = 0.0, 1.0 - 1e-12
    for _ in range(30):
        rate = (low + high) / 2
        chance = np.exp(ways + hits * math.log(rate) + (count - hits) * math.log1p(-rate)).sum()
        low, high = (rate, high) if chance > 0.05 else (low, rate)
    return high
