"""`--output`: a file of records from which a killed run goes on, losing and repeating nothing.

Records are appended in order, so only the last source in the file can be unfinished. A source
with pages, frames or an error is finished by an `end` record. Any other has only one record.
"""

import json
import os
import sqlite3
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

from srmgap.errors import UsageError
from srmgap.sources import discovery
from srmgap.sources.discovery import Entry
from srmgap.system.files import replacing
from srmgap.verdict.values import Record

_END, _OPTIONS = "end", "options"


def files_of(sources: Iterable[str | Path]) -> Iterator[Entry]:
    for source in sources:
        yield from discovery.find(os.fspath(source))


def read_records(path: Path) -> Iterator[tuple[Record, int]]:
    """Each record, and where its line ends. A last line that was cut off is left out."""
    end = 0
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            end += len(line)
            if not line.strip():
                continue
            try:
                record = json.loads(line)
                if not isinstance(record, dict) or "source" not in record:
                    raise ValueError
            except ValueError:
                if line.endswith(b"\n") or not line.startswith(b'{"'[: len(line)]):
                    raise UsageError(f"{path}, line {number}: not a record of srmgap's") from None
                return
            yield record, end


class RecordFile:
    """Read `earlier` to its end first: that is how it learns what is done."""

    def __init__(self, path: Path, model: str, options: dict[str, Any]) -> None:
        """`options` are those that decide the records. One file holds those of one set."""
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._model = path, model
        self._options = json.loads(json.dumps(options, default=str))
        self._file = _open_alone(path)
        # A temporary table on disk, so that memory stays flat over millions of names.
        self._names = sqlite3.connect("", check_same_thread=False)
        self._names.execute("create table seen (name blob primary key) without rowid")
        self._unfinished: str | None = None

    def earlier(self) -> Iterator[Record]:
        """The records of finished sources. An unfinished one's are dropped from the file."""
        whole = 0
        for record, end in self._checked_records():
            whole = whole if _needs_end(record) else end
        for record, end in read_records(self._path):
            if end > whole:
                break
            if record.get("event") != _OPTIONS:
                self._is_new(record["source"])
                yield record
        self._file.truncate(whole)
        self._file.seek(max(whole - 1, 0))
        if self._file.read(1) not in (b"", b"\n"):
            self._file.write(b"\n")
        if self._options and not whole:
            self._write({"event": _OPTIONS, "source": None, _OPTIONS: self._options})

    def forget_failures(self) -> list[str]:
        """Drop every record of each source that gave an error, and name those sources."""
        failed = dict.fromkeys(r["source"] for r, _ in self._checked_records() if "error" in r)
        if failed:
            with closing(self._file):
                with replacing(self._path.resolve()) as draft:
                    for record, _ in read_records(self._path):
                        if record["source"] not in failed:
                            draft.write(_line(record))
                    if sys.platform == "win32":  # where an open file cannot be replaced
                        self._file.close()
                self._file = _open_alone(self._path)
        return list(failed)

    def missing(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        self._is_new(str(self._path))
        for entry in entries:
            if self._is_new(entry.source):
                yield entry

    def add(self, record: Record) -> None:
        if record.get("event") == "status":
            return
        if record["source"] != self._unfinished:
            self.end_file()
        self._unfinished = record["source"] if _needs_end(record) else None
        self._write(record)

    def end_file(self) -> None:
        if self._unfinished is not None:
            self._write({"event": _END, "source": self._unfinished})
        self._unfinished = None

    def close(self) -> None:
        self._names.close()
        with self._file:
            os.fsync(self._file.fileno())

    def _checked_records(self) -> Iterator[tuple[Record, int]]:
        for number, (record, end) in enumerate(read_records(self._path)):
            if record.get("model", self._model) != self._model:
                raise UsageError(f"{self._path} was made with another model; name another file")
            if not number and (options := record.get(_OPTIONS, {})) != self._options:
                raise UsageError(
                    f"{self._path} was made with other options ({_shown(options)}, not "
                    f"{_shown(self._options)}); give the same, or name another file"
                )
            yield record, end

    def _write(self, record: Record) -> None:
        line = memoryview(_line(record))
        while line:  # a disk that fills up takes part of a line before it says so
            line = line[self._file.write(line) :]

    def _is_new(self, name: str) -> bool:
        key = os.fsencode(os.path.abspath(name))
        return bool(self._names.execute("insert or ignore into seen values (?)", [key]).rowcount)


def _open_alone(path: Path) -> BinaryIO:
    file = path.open("ab+", buffering=0)
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise UsageError(f"another run is writing {path}") from None
    return file


def _line(record: Record) -> bytes:
    return json.dumps(record).encode() + b"\n"


def _shown(options: dict[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in options.items()) or "the defaults"


def _needs_end(record: Record) -> bool:
    """An error may concern one page, with more to come."""
    return "page" in record or "frame" in record or "error" in record
