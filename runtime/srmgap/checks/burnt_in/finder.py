"""Setting aside what a camera draws. docs/video.md says what counts, and what does not."""

import math
from collections.abc import Sequence

import numpy as np

from srmgap.checks.burnt_in.places import may_be_drawn, shared_area
from srmgap.checks.burnt_in.search import Search
from srmgap.checks.grids import bounds, grown, joined_to
from srmgap.checks.over_time import Aside, AsideFinder, Moment
from srmgap.frames.arrays import Mask
from srmgap.frames.coverage import cells_of
from srmgap.geometry import CELL
from srmgap.model.metadata import CheckSettings

_SEARCH_SECONDS = 4.0
_NEW_SECONDS, _KEPT_SECONDS = 5.0, 30.0  # for what was found once, and for what was found again
_MOST_KEPT = 16
_SAME_BOX = 0.8  # of its area that lies within a known one
_WARM = 1.0  # logits below the limit: such cells belong to a hot spot
# Looking into a spot takes some milliseconds, so there is an allowance, which grows back.
_MOST_LOOKS, _LOOKS_A_SECOND = 10.0, 2.0


class BurntInFinder(AsideFinder):
    name = "burnt_in"
    looks_for = "a camera's own clock, name and logo, to set them aside"

    def __init__(self, settings: CheckSettings) -> None:
        super().__init__(settings)
        self._until: dict[Aside, float] = {}
        self._due = -math.inf
        self._tried: Mask = np.zeros((1, 1), bool)  # hot cells that nothing drawn explains
        self._looks, self._looked_at = _MOST_LOOKS, 0.0

    def find(self, moment: Moment) -> Sequence[Aside]:
        seconds = moment.seconds
        if seconds >= self._due:
            self._due, self._tried = seconds + _SEARCH_SECONDS, np.zeros(moment.logits.shape, bool)
            warm = moment.logits > moment.limit - _WARM
            self._until = {
                aside: until
                for aside, until in self._until.items()
                if until > seconds or warm[cells_of(aside.box, aside.margin)].any()
            }
            for aside in Search(moment).plain_text():
                self._keep(aside, seconds)
        if moment.logits.max() > moment.limit:
            self._look_into_hot_spots(moment)
        return sorted(self._until)

    def _look_into_hot_spots(self, moment: Moment) -> None:
        seconds, logits = moment.seconds, moment.logits
        self._looks = min(self._looks + (seconds - self._looked_at) * _LOOKS_A_SECOND, _MOST_LOOKS)
        self._looked_at = seconds
        warm = logits > moment.limit - _WARM
        while self._looks >= 1:
            for aside in self._until:
                warm[cells_of(aside.box, aside.margin)] = False
            hot = warm & (logits > moment.limit) & ~self._tried
            if not hot.any():
                return
            group = joined_to(hot & (logits == logits[hot].max()), grown(warm)) & warm
            rows, columns = bounds(group)
            spot = columns.start * CELL, rows.start * CELL, columns.stop * CELL, rows.stop * CELL
            found = None
            if may_be_drawn(spot, moment.frame.width, moment.frame.height):
                self._looks -= 1
                found = Search(moment).explain(spot)
            if not (found and self._keep(found, seconds)):
                self._tried |= group

    def _keep(self, aside: Aside, seconds: float) -> bool:
        """Whether it is new. One within a known box only renews that, so records hold steady."""
        for known in self._until:
            if _lies_within(aside, known):
                self._until[known] = seconds + _KEPT_SECONDS
                return False
        others = [pair for pair in self._until.items() if not _lies_within(pair[0], aside)]
        others.sort(key=lambda pair: pair[1])
        self._until = dict([*others[1 - _MOST_KEPT :], (aside, seconds + _NEW_SECONDS)])
        return True


def _lies_within(inner: Aside, outer: Aside) -> bool:
    return shared_area(inner.box, outer.box) >= _SAME_BOX * shared_area(inner.box, inner.box)
