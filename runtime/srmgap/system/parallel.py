"""Spreading work over threads, with the outcomes in order."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
_HANDOVER = 0.005  # seconds, for a thread that has just finished to give its place back


def in_order(
    work: Callable[[Item], Outcome],
    items: Iterable[Item],
    at_once: int,
    may_share: Callable[[Item], bool],
    size: Callable[[Item], int] = lambda _: 0,
    most_size: int = 0,
) -> Generator[Outcome, None, None]:
    """Like `map`. An item that may not share runs alone, on the caller's thread.

    The sizes of the items that are begun but not yet given add up to `most_size` at most.
    """
    pool = ThreadPoolExecutor(at_once, "srmgap-picture")
    pending: deque[tuple[Future[Outcome], int]] = deque()
    try:
        for item in items:
            shares = at_once > 1 and may_share(item)
            # Some wait in line, so that no thread idles behind a slow item.
            most, room = 2 * at_once if shares else 0, most_size - size(item)
            while pending and (len(pending) > most or sum(taken for _, taken in pending) > room):
                yield pending.popleft()[0].result()
            if shares:
                pending.append((pool.submit(work, item), size(item)))
            else:
                yield work(item)
        while pending:
            yield pending.popleft()[0].result()
    finally:
        pool.shutdown(cancel_futures=True)


def read_ahead(
    items: Generator[Item, None, None],
    spare_threads: threading.Semaphore,
    may_wait_after: Callable[[Item], bool],
) -> Generator[Item, None, None]:
    """Run `items` one ahead, on another thread that holds one of `spare_threads` while it works.

    It holds none where it may be left waiting, as on a pipe, since that would idle a processor.
    """
    wanted: queue.SimpleQueue[bool | None] = queue.SimpleQueue()  # whether a spare is held for it
    ready: queue.SimpleQueue[Item | BaseException] = queue.SimpleQueue()

    def work() -> None:
        with closing(items):
            while (is_held := wanted.get()) is not None:
                try:
                    ready.put(next(items))
                except BaseException as end:
                    ready.put(end)
                if is_held:
                    spare_threads.release()

    reader = threading.Thread(target=work, name="srmgap-reader", daemon=True)
    reader.start()
    try:
        wanted.put(False)
        while not isinstance(item := ready.get(), BaseException):
            # Taken here, or the work on this item would take it first and the next would be late.
            wanted.put(not may_wait_after(item) and spare_threads.acquire(timeout=_HANDOVER))
            yield item
        if not isinstance(item, StopIteration):
            raise item
    finally:
        wanted.put(None)
        reader.join()
