"""Timing contenders in turn, flat out or at a camera's pace."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

_ROUNDS = 3  # so that a drift in the machine's speed falls on everyone
_SETTLE_SECONDS = 0.05  # the last contender's threads may still be spinning


@dataclass
class Contender:
    """One of our backends or a peer, and its timings."""

    name: str
    network: str | None  # of a peer: "published" or "folded"
    on_gpu: bool
    run: Callable[[Sequence[Any]], Any]
    frames: Sequence[Any]
    job: str = "network"
    difference: float = 0.0  # from the reference, in cell probability
    latencies: list[float] = field(default_factory=list)  # milliseconds, as are the next two
    ages: list[float] = field(default_factory=list)
    phases: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    missed: int = 0

    def batches(self, size: int) -> Iterator[list[Any]]:
        count = len(self.frames)
        return cycle([self.frames[(n + at) % count] for at in range(size)] for n in range(count))

    def time_once(self, batch: Sequence[Any]) -> None:
        started = time.perf_counter()
        output = self.run(batch)
        self.latencies.append((time.perf_counter() - started) * 1e3)
        if self.network is None:
            for phase in dict.fromkeys(name for result in output for name in result.timings):
                self.phases[phase].append(sum(result.timings.get(phase, 0) for result in output))


def in_turn(contenders: Sequence[Contender], batch: int, seconds: float, least: int) -> None:
    """Each has been run once already, and gets `seconds` and at least `least` samples."""
    feeds = [contender.batches(batch) for contender in contenders]
    for number in range(1, _ROUNDS + 1):
        for contender, feed in zip(contenders, feeds, strict=True):
            time.sleep(_SETTLE_SECONDS * (len(contenders) > 1))
            end = time.perf_counter() + seconds / _ROUNDS
            while time.perf_counter() < end or len(contender.latencies) < least * number / _ROUNDS:
                contender.time_once(next(feed))


def paced(contender: Contender, batch: int, seconds: float, least: int, fps: float) -> None:
    """As from a camera: take the newest frame. One that is passed over or late is missed."""
    feed, began, number = contender.batches(batch), time.perf_counter(), 0
    while number < seconds * fps or len(contender.latencies) < least:
        due = began + number / fps
        time.sleep(max(due - time.perf_counter(), 0))
        contender.time_once(next(feed))
        now = time.perf_counter()
        contender.ages.append((now - due) * 1e3)
        following = max(number + 1, math.floor((now - began) * fps))
        contender.missed += (now - due > 1 / fps) + following - number - 1
        number = following
