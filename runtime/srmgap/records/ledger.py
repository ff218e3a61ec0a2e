"""Which files an archive has judged, and whether each is still the file that it judged."""

import os
import pickle
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from srmgap.records.shapes import verdicts_in
from srmgap.sources.pictures import file_hash
from srmgap.verdict.values import Record

Stamp = dict[str, Any]  # a record's `file`


def stamp_of(name: str, is_read: bool = True) -> Stamp:
    """A file's full path, size and modification time. One that cannot be opened has only a path."""
    size = modified = None
    with suppress(OSError, ValueError):
        if is_read and os.access(name, os.R_OK):
            status = os.stat(name)
            size, modified = status.st_size, status.st_mtime_ns
    return {"path": os.path.abspath(name), "size": size, "modified": modified}


@dataclass
class Judged:
    """What the records say of one file."""

    source: str
    name: str  # what its records are known by
    start: int  # where in the archive they begin
    stamp: Stamp | None  # the first release wrote none
    sha256: str | None = None
    verdicts: int = 0
    has_failed: bool = False
    is_finished: bool = False
    is_flagged: bool = False  # by this run's model, which would flag it again
    is_saved: bool = False

    def add(self, record: Record, model: str) -> None:
        verdict = record.get("most_suspect") or record
        self.sha256 = self.sha256 or record.get("sha256")
        self.verdicts += verdicts_in(record)
        self.has_failed |= "error" in record
        self.is_flagged |= bool(verdict.get("tampered")) and verdict.get("model") == model
        self.is_saved |= "overlay" in record or "overlay" in verdict

    def is_of(self, stamp: Stamp) -> bool:
        if self.stamp:
            return self.stamp == stamp
        path = Path(stamp["path"])
        with suppress(OSError):
            return bool(self.sha256) and path.is_file() and file_hash(path) == self.sha256
        return False


class Ledger:
    """Kept in temporary tables on disk, so that memory stays flat over millions of names."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tables = sqlite3.connect("", check_same_thread=False)
        self._run("create table judged (path blob primary key, failed, facts)")
        self._run("create table met (path blob primary key) without rowid")

    def put(self, judged: Judged) -> None:
        row = _key(judged.name), judged.has_failed, pickle.dumps(judged)
        self._run("insert or replace into judged values (?, ?, ?)", *row)

    def get(self, name: str) -> Judged | None:
        rows = self._run("select facts from judged where path = ?", _key(name))
        return pickle.loads(rows[0][0]) if rows else None

    def forget(self, name: str) -> None:
        self._run("delete from judged where path = ?", _key(name))

    def failures(self) -> Iterator[Judged]:
        for (facts,) in self._run("select facts from judged where failed order by rowid"):
            yield pickle.loads(facts)

    def is_first_meeting(self, name: str) -> bool:
        """False if this run has come upon the name before."""
        is_first = not self._run("select 1 from met where path = ?", _key(name))
        self._run("insert or ignore into met values (?)", _key(name))
        return is_first

    def close(self) -> None:
        self._tables.close()

    def _run(self, statement: str, *values: Any) -> list[Any]:
        with self._lock:
            try:
                return self._tables.execute(statement, values).fetchall()
            except sqlite3.OperationalError as error:
                raise OSError(f"cannot keep a list in the temporary folder: {error}") from error


def _key(name: str) -> bytes:
    return os.path.abspath(name).encode(errors="surrogatepass")
