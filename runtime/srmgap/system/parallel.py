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


def in_order(
    work: Callable[[Item], Outcome],
    items: Iterable[Item],
    at_once: int,
    may_share: Callable[[Item], bool],
) -> Generator[Outcome, None, None]:
    """Like `map`. An item that may not share runs alone, on the caller's thread."""
    pool = ThreadPoolExecutor(at_once, "srmgap-picture")
    pending: deque[Future[Outcome]] = deque()
    try:
        for item in items:
            shares = at_once > 1 and may_share(item)
            if shares:
                pending.append(pool.submit(work, item))
            while len(pending) > (at_once if shares else 0):
                yield pending.popleft().result()
            if not shares:
                yield work(item)
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def read_ahead(
    items: Generator[Item, None, None], spare_threads: threading.Semaphore
) -> Generator[Item, None, None]:
    """Run `items` one ahead, on another thread that holds one of `spare_threads` while it works."""
    wanted: queue.SimpleQueue[bool] = queue.SimpleQueue()
    ready: queue.SimpleQueue[Item | BaseException] = queue.SimpleQueue()

    def work() -> None:
        with closing(items):
            while wanted.get():
                try:
                    with spare_threads:
                        ready.put(next(items))
                except BaseException as end:
                    ready.put(end)

    reader = threading.Thread(target=work, name="srmgap-reader", daemon=True)
    reader.start()
    try:
        wanted.put(True)
        while not isinstance(item := ready.get(), BaseException):
            wanted.put(True)
            yield item
        if not isinstance(item, StopIteration):
            raise item
    finally:
        wanted.put(False)
        reader.join()
