"""A thread that is kept from one job to the next.

glibc gives each new thread one of its arenas, and an arena keeps the memory that was freed in it.
A new thread for each job would leave a copy of the job's working memory in one after another.
"""

import queue
import threading
import weakref
from collections.abc import Callable

Job = Callable[[], None]


class Worker:
    """It ends once it is dropped, or when Python exits."""

    def __init__(self, name: str, holds_up_exit: bool) -> None:
        """With `holds_up_exit`, Python waits for the job in hand before it exits."""
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._idle = threading.Event()
        self._idle.set()
        self._thread = threading.Thread(
            target=_work, args=(self._jobs, self._idle), name=name, daemon=True
        )
        self._thread.start()
        self.stop = weakref.finalize(self, self._jobs.put, None)
        if holds_up_exit:
            weakref.finalize(self._thread, _wait_if_alive, weakref.ref(self._thread), self._idle)

    @property
    def is_alive(self) -> bool:
        """Not so in a forked child."""
        return self._thread.is_alive()

    def is_idle(self, within: float = 0) -> bool:
        """Whether it has no job, after waiting up to `within` seconds for that."""
        return self._idle.wait(within) if within > 0 else self._idle.is_set()

    def start(self, job: Job) -> None:
        """Call it only when it is idle."""
        self._idle.clear()
        self._jobs.put(job)


def _work(jobs: "queue.SimpleQueue[Job | None]", idle: threading.Event) -> None:
    while job := jobs.get():
        job()
        del job  # and whatever frame it holds
        idle.set()


def _wait_if_alive(thread: "weakref.ref[threading.Thread]", idle: threading.Event) -> None:
    if (running := thread()) and running.is_alive():
        idle.wait()
