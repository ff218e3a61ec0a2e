"""Whether the blocks that jumped between two frames make a patch."""

import math

import numpy as np

from srmgap.checks.burnt_in.places import is_stamp
from srmgap.checks.grids import bounds, contrast, grown, joined_to
from srmgap.frames.arrays import Floats, Mask

_GAP = 2  # blocks: where old and new happen to be alike, a patch has holes twice this wide
_LEAST_SIDE = 0.08  # of the frame's shorter side
_LEAST_FILL = 0.3  # of its box
_ELSEWHERE = 0.3  # of the jumping blocks may lie outside it, where things move in jerks
_UNLIT, _LAMP = 30.0, 225.0  # gray levels, beyond which a part shows nothing to compare
_EVEN = 0.5  # gray levels: the spread over the face of a lamp or a shutter
_LEAST_DETAIL = 1.5  # gray levels from block to block, before or after
_SAME_DETAIL = 0.5  # a correlation: other light leaves the same things in view
_WIPED = 3.0  # times less detail than before is a removal, even if traces of it are left
_BEZEL_LEVELS, _BEZEL_SHARE = 20.0, 0.8  # an edge of the scene's own, round this much of a screen
_SCREEN_FILL = 0.75  # of its box, even when it is seen from the side


def compact_part(jumped: Mask) -> Mask | None:
    """The one solid part that most of the jumping blocks lie in, if there is one."""
    closed = ~grown(~grown(jumped, _GAP, _GAP), _GAP, _GAP)
    places = np.argwhere(~grown(~closed))
    if not len(places):
        return None
    seed = np.zeros_like(closed)
    seed[tuple(places[np.abs(places - np.median(places, 0)).sum(1).argmin()])] = True
    part = joined_to(seed, closed)
    rows, columns = bounds(part)
    inside, (height, width) = part[rows, columns], part.shape
    is_compact = (
        inside.mean() >= _LEAST_FILL
        and min(inside.shape) >= _LEAST_SIDE * min(height, width)
        and inside.shape[1] < width  # a band right across is a tear, or a flash
        and (jumped & ~part).sum() <= _ELSEWHERE * jumped.sum()
        and not is_stamp((columns.start, rows.start, columns.stop, rows.stop), width, height)
    )
    return part if is_compact else None


def is_replaced(part: Mask, before: Floats, after: Floats) -> bool:
    """Whether other things are in view: it is not other light, a lamp, or a screen's next page."""
    core = ~grown(~part)
    for picture in (before[core], after[core]):
        if not _UNLIT < np.median(picture) < _LAMP or picture.std() < _EVEN:
            return False
    was, now = (_detail(picture)[core] for picture in (before, after))
    was_size, now_size = (math.sqrt(np.mean(detail**2)) for detail in (was, now))
    if max(was_size, now_size) < _LEAST_DETAIL:
        return False
    is_alike = np.mean(was * now) > _SAME_DETAIL * was_size * now_size
    is_relit = is_alike and was_size / before[core].mean() < _WIPED * now_size / after[core].mean()
    bezel = grown(np.minimum(contrast(before), contrast(after)))[grown(part) & ~core]
    is_boxed = part[bounds(part)].mean() > _SCREEN_FILL
    return not (is_relit or (is_boxed and np.mean(bezel > _BEZEL_LEVELS) > _BEZEL_SHARE))


def _detail(picture: Floats) -> Floats:
    """Each block less the mean of its four neighbours."""
    edged = np.pad(picture, 1, "edge")
    around = edged[:-2, 1:-1] + edged[2:, 1:-1] + edged[1:-1, :-2] + edged[1:-1, 2:]
    return np.asarray(picture - around / 4)
