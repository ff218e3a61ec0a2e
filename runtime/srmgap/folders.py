"""Picture files, several at once: on threads, and in child processes once the job proves long."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice

from srmgap.errors import InputError
from srmgap.frames.frame import Frame
from srmgap.judging import Judge
from srmgap.sources import files
from srmgap.sources.discovery import Found
from srmgap.sources.events import Failure
from srmgap.system.processes import Child, ChildDiedError
from srmgap.verdict.result import Result

THREADS_ALONE_SECONDS = 1.0  # a shorter job would be over before the children had started
_log = logging.getLogger(__name__)
Judged = Result | Failure | None  # None for a file that must be read in the usual way


class FileJudge:
    """Each thread that calls it gets a child of its own, if there are to be any."""

    def __init__(self, judge: Judge, at_once: int, has_children: bool) -> None:
        """`at_once` is how many files may be judged in this process."""
        self._judge, self._has_children = judge, has_children
        self._places = threading.Semaphore(at_once)
        self._children: dict[int, Child] = {}  # by thread
        self._began: float | None = None

    def __call__(self, found: Found) -> Judged:
        self._began = self._began or time.monotonic()
        if child := self._child(time.monotonic() - self._began):
            try:
                judged: Judged = child(found)
            except ChildDiedError:
                del self._children[threading.get_ident()]
                return Failure.of(found.source, InputError("the process that judged it died"))
            return judged
        with self._places:
            return _judge_file(self._judge, found)

    def close(self) -> None:
        while self._children:
            self._children.popitem()[1].close()

    def _child(self, elapsed: float) -> Child | None:
        thread = threading.get_ident()
        if thread not in self._children and self._has_children and elapsed >= THREADS_ALONE_SECONDS:
            try:
                self._children[thread] = Child(partial(_in_child, self._judge.recipe))
            except (ChildDiedError, OSError):
                self._has_children = False
                _log.warning("no child process can be started, so fewer processors are used")
        return self._children.get(thread)


def judge_picture(judge: Judge, picture: Frame) -> Result | Failure:
    try:
        return judge.judge(picture)
    except (InputError, MemoryError) as error:
        return Failure.of(str(picture.origin.source), error)


def _judge_file(judge: Judge, found: Found) -> Judged:
    with judge.network.leaving_a_processor():
        events = list(islice(files.read_found([found], every=1), 2))
    match events:
        case [Frame() as picture] if picture.is_picture:
            return judge_picture(judge, picture)
        case [Failure() as failure]:
            return failure
    return None


def _in_child(make_judge: Callable[[], Judge]) -> Callable[[Found], Judged]:
    judge = make_judge()

    def judged(found: Found) -> Judged:
        with suppress(Exception):  # the parent meets the same error, and can raise it
            outcome = _judge_file(judge, found)
            if isinstance(outcome, Result):
                outcome.to_dict()  # which leaves the verdict and regions in it, for the parent
            return outcome
        return None

    return judged
