"""Reading a file of records, as a run, a kill or a power cut left it."""

import codecs
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import msgspec

from srmgap.errors import UsageError
from srmgap.records.shapes import AGAIN, HOLE, SUPERSEDED, VIDEO_END, checked
from srmgap.verdict.values import Record

UTF16_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
_CUT_OFF = re.compile(rb'\{("[ -~]*)?')
# After a power cut, the blocks that never reached the disk read as NUL bytes.
_WITH_HOLE = re.compile(rb'(\{("[ -~]*)?)?\0([\0 -~]*\0)?(?P<after>([ -~]*\})?\r?\n?)')


def line_of(record: Record) -> bytes:
    return json.dumps(record).encode() + b"\n"


def name_of(record: Record) -> str:
    """What a file is known by: its full path, where the record has that."""
    return str(record["file"]["path"] if record.get("file") else record["source"])


def current_records(path: Path) -> Iterator[Record]:
    """The records that still hold. Verdicts on a file that has since changed come as `superseded`
    events, and any other records of a file that was judged again are left out.
    """
    with _rereadable(path) as file:
        again = _judged_again(file)
        file.seek(0)
        for record, end in records_in(file, path):
            later = [kept for at, kept in again.get(name_of(record), ()) if at >= end]
            if not later or record.get("event") == SUPERSEDED:
                yield record
            elif later[0] and (verdict := _verdict_in(record)):
                yield {"event": SUPERSEDED, "source": record["source"], "record": verdict}


def records_in(file: BinaryIO, name: Path) -> Iterator[tuple[Record, int]]:
    """Each record, and where its line ends. A last line that was cut off is left out."""
    end = 0
    for number, line in enumerate(file, 1):
        end += len(line)
        try:
            yield _parsed(line), end
        except ValueError as error:
            if hole := _WITH_HOLE.fullmatch(line):
                yield {"event": HOLE, "source": str(name), "line": number}, end
                with suppress(ValueError):
                    yield _parsed(hole["after"]), end
            elif line.removeprefix(codecs.BOM_UTF8).strip() and not _CUT_OFF.fullmatch(line):
                problem = f"{name}, line {number}: not a record of srmgap's ({error})"
                raise UsageError(problem) from None


def _parsed(line: bytes) -> Record:
    try:
        return checked(msgspec.json.decode(line))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        pass
    try:  # slower, but it takes a byte order mark, and file names that are not Unicode
        record = json.loads(line)
    except (ValueError, RecursionError):
        raise ValueError("it is not JSON") from None
    return checked(record)


def _judged_again(file: BinaryIO) -> dict[str, list[tuple[int, bool]]]:
    """For each name, where it was taken up again, and whether that was because it had changed."""
    found: dict[str, list[tuple[int, bool]]] = {}
    end, word = 0, AGAIN.encode()
    for line in file:
        end += len(line)
        if word in line:
            with suppress(ValueError):
                if (record := _parsed(line)).get("event") == AGAIN:
                    found.setdefault(record["source"], []).append((end, record["has_changed"]))
    return found


def _verdict_in(record: Record) -> Record | None:
    if record.get("event") == VIDEO_END:
        return record.get("most_suspect")
    return record if "verdict" in record else None


@contextmanager
def _rereadable(path: Path) -> Iterator[BinaryIO]:
    """A pipe is copied first, and so is the UTF-16 that PowerShell's `>` writes."""
    with path.open("rb") as file:
        is_wide = file.peek(2)[:2] in UTF16_MARKS
        if os.path.isfile(path) and not is_wide:
            yield file
            return
        with TemporaryFile() as copy:
            if is_wide:
                texts = codecs.iterdecode(file, "utf-16", "replace")
                copy.writelines(text.encode() for text in texts)
            else:
                shutil.copyfileobj(file, copy)
            copy.seek(0)
            yield copy
