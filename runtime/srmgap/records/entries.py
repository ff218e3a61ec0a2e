"""From named sources to single files, which can be skipped, or sent to another process."""

import dataclasses
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path

from srmgap.errors import InputError
from srmgap.frames.kinds import NotMediaError
from srmgap.records.job import Emit, Job, Judge
from srmgap.records.shapes import verdicts_in
from srmgap.sources import discovery
from srmgap.sources.discovery import Entry, Found
from srmgap.sources.events import Failure
from srmgap.sources.files import FILE_ERRORS
from srmgap.sources.pictures import identify_file
from srmgap.verdict.values import Record


def files_of(source: str | Path) -> Iterator[Entry]:
    """A source with nothing in it to judge ends in a failure, as it does in `Detector.stream`."""
    is_empty = True
    for entry in discovery.find(os.fspath(source)):
        is_empty = is_empty and not counts(entry)
        yield entry
    if is_empty:
        yield Failure.of(os.fspath(source), InputError("no pictures or videos found"))


def counts(entry: Entry) -> bool:
    """Whether it will give a verdict or an error, and not be passed over."""
    if not isinstance(entry, Found):
        return isinstance(entry, Failure)
    try:
        return entry.must_be_media or bool(identify_file(entry.path))
    except NotMediaError:
        return False
    except FILE_ERRORS:
        return True


def judge_files(
    sources: Iterable[str | Path],
    job: Job,
    judge: Judge,
    emit: Emit,
    stop: threading.Event,
    verdicts_held: Callable[[Entry], int | None] = lambda _: None,
) -> None:
    """Judge each file for which `verdicts_held` gives None.

    `--max-frames` is for a source as it was named, so a folder's files share it, one at a time.
    """
    most, left = job.streaming.get("max_frames") or 0, 0

    def spend(record: Record) -> None:
        nonlocal left
        left -= verdicts_in(record)
        emit(record)

    for must_share, group in groupby(sources, lambda name: most and not os.path.isfile(name)):
        if not must_share:
            entries = (entry for source in group for entry in files_of(source))
            judge(job, _wanted(entries, verdicts_held, stop), emit)
        for source in group if must_share else ():
            left = most
            for entry in files_of(source):
                if left <= 0 or stop.is_set():
                    break
                if (held := verdicts_held(entry)) is None:
                    streaming = job.streaming | {"max_frames": left}
                    judge(dataclasses.replace(job, streaming=streaming), [entry], spend)
                left -= held or 0
        if stop.is_set():
            return


def _wanted(
    entries: Iterable[Entry], verdicts_held: Callable[[Entry], int | None], stop: threading.Event
) -> Iterator[Entry]:
    for entry in entries:
        if stop.is_set():  # or a signal would wait until all that is done had been skipped
            return
        if verdicts_held(entry) is None:
            yield entry
