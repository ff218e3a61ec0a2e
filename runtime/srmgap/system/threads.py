"""How many threads and processes a detector may keep busy."""

import math
import os
from contextlib import suppress
from pathlib import Path

from srmgap.errors import UsageError

_MOST_BY_DEFAULT = 8
_LIMITS = Path("/sys/fs/cgroup")  # a container's, which may be far less than the machine has
_BYTES_A_PROCESS = 1 << 30  # about twice what one takes for the largest picture that it is given


def processors() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def usable_threads(wanted: int | None) -> int:
    if wanted is None:
        return min(processors(), _MOST_BY_DEFAULT)
    if wanted < 1:
        raise UsageError(f"threads must be 1 or more, got {wanted}")
    return min(wanted, processors())


def usable_processes(wanted: int | None) -> int:
    """One for each processor, as far as the memory and a container's limits allow."""
    most = [wanted or processors(), processors()]
    with suppress(OSError, ValueError):  # "max" where there is no limit
        quota, period = (_LIMITS / "cpu.max").read_text().split()
        most.append(math.ceil(int(quota) / int(period)))
    with suppress(OSError, ValueError):
        most.append(int((_LIMITS / "memory.max").read_text()) // _BYTES_A_PROCESS)
    if hasattr(os, "sysconf"):
        most.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // _BYTES_A_PROCESS)
    return max(min(most), 1)
