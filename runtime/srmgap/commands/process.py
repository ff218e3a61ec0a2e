"""Settings of the whole process. The command makes them; the library never does."""

import ctypes
import logging
import os
import platform
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from srmgap.commands.terminal import complain

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(record.getMessage())


@contextmanager
def messages_to_standard_error() -> Iterator[None]:
    """Logs and warnings become plain lines. Pillow's, on sizes and metadata, are dropped."""
    handler = _ToStandardError(logging.WARNING)
    logging.getLogger().addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")
            warnings.showwarning = lambda message, *_: complain(str(message))
            yield
    finally:
        logging.getLogger().removeHandler(handler)


@contextmanager
def standard_output_reserved() -> Iterator[None]:
    """Whatever a camera's driver prints goes to standard error, so that JSON stays JSON."""
    original = sys.stdout
    with os.fdopen(os.dup(original.fileno()), "w", encoding=original.encoding) as ours:
        theirs = os.dup(1)
        os.dup2(2, 1)
        sys.stdout = ours
        try:
            yield
        finally:
            if platform.system() == "Linux":
                ctypes.CDLL(None).fflush(None)  # or C's buffer would be emptied into ours at exit
            sys.stdout = original
            os.dup2(theirs, 1)
            os.close(theirs)


@contextmanager
def signals_set(stop: threading.Event) -> Iterator[list[int]]:
    """Finish the frame in hand, so that output ends whole. A second signal ends at once."""
    received: list[int] = []

    def handle(number: int, frame: object) -> None:
        if received:
            sys.exit(128 + number)
        received.append(number)
        stop.set()

    previous = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def tune_for_judging() -> None:
    """Keep large buffers between pictures, and OpenCV on the thread that calls it.

    The detector fills the processors itself, so OpenCV's own threads would only get in its way.
    """
    import cv2

    cv2.setNumThreads(1)
    keep_freed_memory(32 << 20)


def keep_freed_memory(block_bytes: int = 1 << 30) -> None:
    """Or glibc hands each large block back to the kernel, and page faults take much of the time."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, block_bytes)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, min(4 * block_bytes, 1 << 30))
