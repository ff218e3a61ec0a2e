"""A function that runs in a child process, which shares no interpreter lock with this one.

multiprocessing would either fork a process that has threads, or run the user's script again.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_START = "import sys; sys.path[:] = sys.argv[1:]; import srmgap.system.processes as p; p.serve()"
_SETTINGS = {
    # Each child is given one processor.
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # Or glibc hands each large block back to the kernel, and page faults take much of the time.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}


class ChildDiedError(Exception):
    """As by a crash or for lack of memory."""


class Child:
    """For one thread at a time. It ends with this process, and no Ctrl-C reaches it."""

    def __init__(self, make_function: Callable[[], Callable[[Any], Any]]) -> None:
        """`make_function` is pickled, and is called once in the child."""
        self._process = subprocess.Popen(
            [sys.executable, "-W", "ignore", "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
            env=os.environ | _SETTINGS, start_new_session=True,
        )  # fmt: skip
        self(make_function)

    def __call__(self, argument: Any) -> Any:
        asking, answers = self._process.stdin, self._process.stdout
        assert asking and answers
        try:
            _send(argument, asking)
            return pickle.load(answers)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            raise ChildDiedError from None

    def close(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()


def serve() -> None:
    asked, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing a library prints is taken for an answer
    function = pickle.load(asked)()
    _send(None, answers)
    with suppress(EOFError):  # the parent has gone
        while True:
            _send(function(pickle.load(asked)), answers)


def _send(value: Any, pipe: Any) -> None:
    pickle.dump(value, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()
