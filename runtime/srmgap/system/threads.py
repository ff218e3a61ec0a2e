"""How many threads a detector may keep busy."""

import os

from srmgap.errors import UsageError

_MOST_BY_DEFAULT = 8


def processors() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def usable_threads(wanted: int | None) -> int:
    if wanted is None:
        return min(processors(), _MOST_BY_DEFAULT)
    if wanted < 1:
        raise UsageError(f"threads must be 1 or more, got {wanted}")
    return min(wanted, processors())
