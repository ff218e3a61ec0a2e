"""Making a fork wait until no thread is inside the library.

A child has only the thread that forked. A lock that another thread held at that moment, in our
code, a decoder or the import system, would stay locked there for ever.
"""

import os
import sys
import threading
from types import ModuleType


class _ForkGuard:
    """Any number of threads may be inside `with fork_guard`, and may nest it."""

    def __init__(self) -> None:
        self._reset()
        self._inherited_opencv: ModuleType | None = None
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._close, after_in_parent=self._open, after_in_child=self._begin_child
            )

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with self._changed:
            if self._inherited_opencv:
                # Its pool's threads are gone, and one may have held a lock. Only 0 leaves the pool
                # untouched: 1 would wait for them.
                self._inherited_opencv.setNumThreads(0)
                self._inherited_opencv = None
            while self._forks and thread not in self._depths:
                self._changed.wait()
            self._depths[thread] = self._depths.get(thread, 0) + 1

    def __exit__(self, *exception: object) -> None:
        thread = threading.get_ident()
        with self._changed:
            if (depth := self._depths.pop(thread, 1)) > 1:
                self._depths[thread] = depth - 1
            elif self._forks:
                self._changed.notify_all()

    def _reset(self) -> None:
        self._changed = threading.Condition(threading.Lock())
        self._depths: dict[int, int] = {}
        self._forks = 0

    def _begin_child(self) -> None:
        self._reset()
        self._inherited_opencv = sys.modules.get("cv2")

    def _close(self) -> None:
        with self._changed:
            self._forks += 1
            self._changed.wait_for(lambda: self._depths.keys() <= {threading.get_ident()})

    def _open(self) -> None:
        with self._changed:
            self._forks -= 1
            self._changed.notify_all()


fork_guard = _ForkGuard()
