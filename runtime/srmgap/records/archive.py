"""`--output`: a file of records from which a killed run goes on, losing and repeating nothing.

Records are appended in order. A file with pages, frames or an error is finished by an `end`
record, and any other has only one record. A file that is judged again first gets a `judged_again`
record, which voids its earlier ones. The run ends by writing the archive anew without those.
"""

import json
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from srmgap.errors import SrmgapError, UsageError
from srmgap.records import entries, shapes
from srmgap.records.ledger import Judged, Ledger, Stamp, stamp_of
from srmgap.records.reading import UTF16_MARKS, current_records, line_of, name_of, records_in
from srmgap.sources.discovery import Entry, Found
from srmgap.system.files import replacing
from srmgap.system.text import HIDDEN
from srmgap.verdict.values import Record

# The default model of each earlier release. An upgrade must not end the archives that they began.
EARLIER_DEFAULT_MODELS = ("962191c621a0096de1ba9595c0db33a68abeb792bb0e16768d0b267d8302c539",)
_KEYS_OF_A_PART = frozenset(("attachment", "page", "picture", "frame", "frames", "error"))


class _Awaited(NamedTuple):
    """A file whose records are still to come."""

    stamp: Stamp
    earlier: Judged | None
    has_changed: bool


class Archive:
    """Ask `verdicts_held` about each file, `add` the records of those it lacks, and `finish`."""

    def __init__(
        self,
        path: Path,
        models: Sequence[str],
        options: dict[str, Any],
        stop: threading.Event,
        *,
        retry: bool,
        saves: bool,
    ) -> None:
        """One archive holds the verdicts of `models`, this run's first, under one set of `options`.

        `retry` judges again what gave an error, and `saves` what was flagged and has no overlay.
        """
        self._path, self._models, self._retry, self._stop = path, models, retry, stop
        self._saves = saves
        self._options = json.loads(json.dumps(options, default=str))
        self._awaited: dict[str, list[_Awaited]] = {}
        self._source: str | None = None  # whose records are being added
        self._stamp: Stamp | None = None
        self._needs_end = self._needs_rewriting = False
        self._unfinished_from: int | None = None  # where the last file begins, if it has no end
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is not a file; name one for the records")
        with ExitStack() as stack:
            self._ledger = Ledger()
            stack.callback(self._ledger.close)
            stack.enter_context(self._locked())
            self._file = stack.enter_context(path.open("ab+", buffering=0))
            self._resume()
            self._held = stack.pop_all()

    def leave_out(self, path: Path) -> None:
        """What the run itself writes may lie in a folder that it judges."""
        for name in (str(path), os.path.realpath(path)):
            self._ledger.is_first_meeting(name)

    def sources_to_retry(self) -> list[Path]:
        """With `retry`, all that gave an error; and any folder or glob that now has files."""
        names = []
        for judged in self._ledger.failures():
            name = judged.source if _is_path_of(judged) else judged.name
            is_due = self._retry
            if HIDDEN in name:
                continue
            if not (judged.stamp and judged.stamp["size"]):
                first = next(filter(entries.counts, entries.files_of(name)))
                if first.source != name:  # its files' records take the place of its own
                    self._void(judged, has_changed=False)
                    self._ledger.forget(judged.name)
                    is_due = True
            names += [Path(name)] * is_due
        return names

    def verdicts_held(self, entry: Entry) -> int | None:
        """How many the archive has of this file as it is now, or None if it must be judged."""
        is_first = self._ledger.is_first_meeting(entry.source)
        if not is_first and HIDDEN not in entry.source:  # names may differ only in their secrets
            return 0
        stamp, has_changed = stamp_of(entry.source, isinstance(entry, Found)), False
        if earlier := self._ledger.get(entry.source):
            has_changed = not earlier.is_of(stamp)
            is_due = (self._retry and earlier.has_failed) or (
                self._saves and earlier.is_flagged and not earlier.is_saved
            )
            if earlier.is_finished and not (has_changed or is_due):
                if not earlier.stamp:  # so that it need not be hashed at every run
                    earlier.stamp, self._needs_rewriting = stamp, True
                    self._ledger.put(earlier)
                return earlier.verdicts
        awaited = _Awaited(stamp, earlier if is_first else None, has_changed)
        self._awaited.setdefault(entry.source, []).append(awaited)
        return None

    def add(self, record: Record) -> None:
        """The `file` of a live source's records is null."""
        if record.get("event") == shapes.STATUS:
            return
        if record["source"] != self._source:
            self._end_file()
            self._begin_file(record["source"])
        record = shapes.dated(record) | {"file": self._stamp}
        self._needs_end = _needs_end(record)
        self._write(record)
        if not self._stamp:  # a live source cannot be judged again after a power cut
            with self._writing():
                os.fsync(self._file.fileno())

    def finish(self) -> None:
        self._end_file()
        if self._stop.is_set():
            self._write({"event": shapes.STOPPED, "source": None})
        elif self._needs_rewriting:
            self._rewrite()

    def close(self) -> None:
        with self._held, self._writing():
            if not self._file.closed:
                os.fsync(self._file.fileno())

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """The lock has a file of its own, since rewriting the archive replaces its file."""
        target = self._path.resolve()
        lock = target.with_name(f".{target.name[-50:]}.lock")
        self._path.parent.mkdir(parents=True, exist_ok=True)
        for path in (self._path, lock, self._path.with_name(lock.name)):
            self.leave_out(path)
        try:
            held = filelock.FileLock(lock).acquire(blocking=False)
        except filelock.Timeout:
            raise UsageError(f"another run is writing {self._path}") from None
        with held:
            yield

    def _resume(self) -> None:
        """Learn what is done, and drop what follows the last whole record."""
        whole = 0
        unfinished: Judged | None = None
        is_after_hole = False
        for record, end in self._checked_records():
            event = record.get("event")
            if event in (shapes.HOLE, shapes.STOPPED):
                is_after_hole |= event == shapes.HOLE
                continue
            if unfinished and (unfinished.name != name_of(record) or event == shapes.AGAIN):
                self._ledger.put(unfinished)
                unfinished = None
            if event == shapes.AGAIN:
                self._ledger.forget(record["source"])
            elif _is_of_file(record):
                judged = unfinished or Judged(
                    record["source"], name_of(record), whole, record.get("file")
                )
                judged.add(record, self._models[0])
                unfinished = judged if _needs_end(record) else None
                if not unfinished:
                    # Some of its pages or frames may have been in the hole.
                    judged.is_finished = not (is_after_hole and event == shapes.END)
                    self._ledger.put(judged)
            self._needs_rewriting |= is_after_hole or event == shapes.AGAIN
            whole, is_after_hole = end, is_after_hole and bool(unfinished)
        if unfinished:
            self._ledger.put(unfinished)
            self._unfinished_from = unfinished.start
        self._cut_at(whole)
        if self._options and not whole:
            self._write({"event": shapes.OPTIONS, "source": None, shapes.OPTIONS: self._options})
            os.fsync(self._file.fileno())  # no power cut may part the records from their options

    def _checked_records(self) -> Iterator[tuple[Record, int]]:
        with self._path.open("rb") as file:
            if file.peek(2)[:2] in UTF16_MARKS:
                raise UsageError(f"{self._path} is in UTF-16; save it as UTF-8 to add to it")
            options = None
            for record, end in records_in(file, self._path):
                model = (record.get("most_suspect") or record).get("model")
                if model and model not in self._models and _is_of_file(record):
                    raise UsageError(f"{self._path} was made with another model; name another file")
                if options is None and record.get("event") not in (shapes.HOLE, shapes.STOPPED):
                    options = record["options"] if record.get("event") == shapes.OPTIONS else {}
                    if options != self._options:
                        raise UsageError(
                            f"{self._path} was made with other options ({shapes.shown(options)}, "
                            f"not {shapes.shown(self._options)}); "
                            "give the same, or name another file"
                        )
                yield record, end

    def _begin_file(self, source: str) -> None:
        namesakes = self._awaited.pop(source, [])
        awaited = namesakes.pop(0) if namesakes else None
        if namesakes:
            self._awaited[source] = namesakes
        self._source, self._stamp = source, awaited.stamp if awaited else None
        if awaited and awaited.earlier:
            if awaited.earlier.start == self._unfinished_from and not awaited.has_changed:
                self._cut_at(awaited.earlier.start)  # the usual resume, which needs no rewriting
            else:
                self._void(awaited.earlier, awaited.has_changed)

    def _end_file(self) -> None:
        if self._needs_end and not self._stop.is_set():
            self._write({"event": shapes.END, "source": self._source, "file": self._stamp})
        self._needs_end = False

    def _void(self, earlier: Judged, has_changed: bool) -> None:
        self._needs_rewriting = True
        self._write({"event": shapes.AGAIN, "source": earlier.name, "has_changed": has_changed})

    def _rewrite(self) -> None:
        with self._writing(), replacing(self._path.resolve()) as draft:
            for record in current_records(self._path):
                if record.get("event") in (shapes.HOLE, shapes.STOPPED):
                    continue
                if "file" not in record and _is_of_file(record):
                    earlier = self._ledger.get(record["source"])
                    if earlier and earlier.stamp and earlier.name == record["source"]:
                        record["file"] = earlier.stamp
                draft.write(line_of(record))
            self._file.close()  # Windows replaces no open file

    def _cut_at(self, size: int) -> None:
        with self._writing():
            self._file.truncate(size)
            self._file.seek(max(size - 1, 0))
            if self._file.read(1) not in (b"", b"\n"):
                self._file.write(b"\n")

    def _write(self, record: Record) -> None:
        line, self._unfinished_from = memoryview(line_of(record)), None
        with self._writing():
            while line:  # a disk that fills up takes part of a line before it says so
                line = line[self._file.write(line) :]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SrmgapError(
                f"cannot write {self._path}: {error.strerror or error}; "
                "its records are kept, and the same command goes on from them"
            ) from error


def _is_of_file(record: Record) -> bool:
    """Not of a live source, nor of a file as it once was."""
    is_current = record["source"] is not None and record.get("event") != shapes.SUPERSEDED
    return is_current and record.get("file", True) is not None


def _is_path_of(judged: Judged) -> bool:
    return os.path.abspath(judged.source) == os.path.abspath(judged.name)


def _needs_end(record: Record) -> bool:
    """An error may concern one page, with more to come."""
    is_part = not _KEYS_OF_A_PART.isdisjoint(record)
    return is_part and _is_of_file(record)
