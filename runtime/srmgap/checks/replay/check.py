"""The replay check. docs/video.md says how it tells a loop from a machine."""

import functools
import math
from dataclasses import replace

import numpy as np

from srmgap.checks.base import Finding
from srmgap.checks.over_time import CheckOverTime, Moment
from srmgap.checks.persistence import Streak
from srmgap.checks.replay.cuts import Cuts
from srmgap.checks.replay.history import COLUMNS, ROWS, SHORTEST_LAG, History
from srmgap.checks.replay.matching import Stretch
from srmgap.checks.thumbnails import block_means, counted_blocks
from srmgap.frames.arrays import Floats
from srmgap.model.metadata import CheckSettings

_EDGE = 0.14  # of the height, left out at the top and the bottom, where clocks and tickers run
_SEARCH_SECONDS = 0.24
_LEAST_SKETCH, _MOST_LAGS = 0.45, 3  # what the index must give for a closer look, and how many
# The correlations at which the evidence is 0, if they last. The model's threshold moves them.
_AFTER_A_CUT, _IN_NOISE, _WITHOUT_A_CUT = 0.63, 0.4, 0.86
_LUCK = 0.33  # what one look may add to a correlation
_LOGITS = 20.0  # for a correlation that is higher by 1
# Slow motion matches at any lag, so a replay must lead the lags that are this far off.
_ASIDE_SECONDS, _LEAST_LEAD = 0.4, 0.25
_LONGEST_CYCLE = 20.0  # seconds: a machine is taken to repeat itself sooner
_CAMERA_MOVES = 0.6  # if this share of the picture moves, as on a camera's tour
_HOLD_SECONDS = 10.0  # a loop is believed for this long through a part in which nothing moves
_CONTRADICTED, _LIVELY = 0.3, 0.03  # a correlation, while at least this share of the picture moves


class ReplayCheck(CheckOverTime):
    name = "replay"
    looks_for = "video that repeats itself"
    explanation = "This stretch of the video repeats an earlier one, as when a feed is looped."
    share = 0.5

    def __init__(self, settings: CheckSettings) -> None:
        super().__init__(settings)
        self._history = History()
        self._cuts = Cuts(self._history)
        self._due = 0.0
        self._evidence = -math.inf
        self._lag = 0.0
        self._streaks: dict[float, Streak] = {}  # by lag
        self._believed_until = -math.inf
        self._last_cycle = -math.inf  # when a machine was last seen to come round

    def follow(self, moment: Moment) -> Finding:
        if self._history.takes(moment.seconds):
            blocks = block_means(moment)
            if min(blocks.shape) == 0:
                return Finding()
            self._history.add(moment.seconds, _thumbnail(blocks))
            if moment.seconds >= self._due:
                self._due = moment.seconds + _SEARCH_SECONDS
                counted = _thumbnail(counted_blocks(moment, blocks.shape).astype(np.float32))
                self._history.counted = np.floor(counted)
                self._search(moment.seconds)
        finding = Finding(self._evidence)
        if self._evidence == -math.inf:
            return finding
        reason = f"It repeats the video of {self._lag:.1f} s before."
        return replace(finding, reason=reason, earlier=round(max(moment.time - self._lag, 0), 3))

    def _search(self, seconds: float) -> None:
        stretch = Stretch(self._history)
        if not stretch.is_whole:
            return
        self._cuts.search(stretch.frame_seconds)
        if seconds < self._believed_until and self._still_repeats(stretch, seconds):
            return
        lags = sorted(self._history.likely_lags(_LEAST_SKETCH, _MOST_LAGS))
        self._evidence = self._believed_until = -math.inf
        before, self._streaks = self._streaks, {}
        for likely in lags:
            margin, lag = self._weigh(stretch, likely, seconds)
            if margin == -math.inf:
                continue
            same = (
                s for other, s in before.items() if abs(other - lag) < 2 * stretch.frame_seconds
            )
            streak = self._streaks[lag] = next(same, Streak()).with_look(margin)
            if (evidence := _LOGITS * streak.margin(_LUCK)) > self._evidence:
                self._evidence, self._lag = evidence, lag
            if evidence > 0:
                self._believed_until = seconds + _HOLD_SECONDS
                return

    def _still_repeats(self, stretch: Stretch, seconds: float) -> bool:
        lag, likeness = self._lag, stretch.likeness(self._lag)
        if likeness > _AFTER_A_CUT or stretch.noise_likeness(lag) > _IN_NOISE:
            self._believed_until = seconds + _HOLD_SECONDS
            if (margin := self._weigh(stretch, lag, seconds)[0]) > 0:
                self._streaks[lag] = self._streaks[lag].with_look(margin)
                self._evidence = max(self._evidence, _LOGITS * self._streaks[lag].margin(_LUCK))
            return True
        return likeness > _CONTRADICTED or stretch.moving_share < _LIVELY

    def _weigh(self, stretch: Stretch, likely: float, seconds: float) -> tuple[float, float]:
        """By how much about this lag passes its limit, and the lag that fits best."""
        half = stretch.frame_seconds / 2
        likeness, lag = max(
            (stretch.likeness(likely + off), likely + off) for off in (-half, 0, half)
        )
        noise = stretch.noise_likeness(likely)
        margins = [noise - _IN_NOISE if noise else -math.inf]
        if likeness > _CONTRADICTED:
            aside = max(_ASIDE_SECONDS, 4 * half)
            others = [other for other in (lag - aside, lag + aside) if other > SHORTEST_LAG / 2]
            if likeness - max(map(stretch.likeness, others)) > _LEAST_LEAD:
                if self._cuts.go_back(lag, 2 * half):
                    margins.append(likeness - _AFTER_A_CUT)
                elif self._is_no_machine(stretch, lag, seconds):
                    margins.append(likeness - _WITHOUT_A_CUT)
        return max(margins), lag

    def _is_no_machine(self, stretch: Stretch, lag: float, seconds: float) -> bool:
        """A machine matches many earlier times, some of them recent, and a replay matches one."""
        if lag < _LONGEST_CYCLE or stretch.moving_share > _CAMERA_MOVES:
            return False
        if seconds - self._last_cycle < _LONGEST_CYCLE:
            return False
        rivals = self._history.likely_lags(_LEAST_SKETCH, _MOST_LAGS, lag * 0.9)
        if any(stretch.likeness(rival) > _AFTER_A_CUT for rival in rivals):
            self._last_cycle = seconds
        return self._last_cycle != seconds


def _thumbnail(blocks: Floats) -> Floats:
    rows, columns, areas = _layout(*blocks.shape)
    sums = np.add.reduceat(np.add.reduceat(blocks, rows, 0)[:-1], columns, 1)
    return np.asarray(sums / areas, np.float32).ravel()


@functools.lru_cache(maxsize=8)
def _layout(height: int, width: int) -> tuple[np.ndarray, np.ndarray, Floats]:
    """Where each of a thumbnail's rows and columns begins, in blocks, and its pixels' areas."""
    rows = np.linspace(_EDGE * height, (1 - _EDGE) * height, ROWS + 1).astype(int)
    columns = np.linspace(0, width, COLUMNS + 1).astype(int)
    areas = np.outer(np.diff(rows).clip(1), np.diff(columns).clip(1))
    return rows, columns[:-1], areas.astype(np.float32)
