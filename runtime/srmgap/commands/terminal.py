"""Writing to the terminal, above any progress bar, with users' text kept as text."""

import json
import sys
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from typing import Any, TextIO

from srmgap.system.text import printable


def say(line: str) -> None:
    _write(line, sys.stdout)


def complain(line: str) -> None:
    if sys.stderr is not None:
        with suppress(OSError):  # there is nowhere left to complain of that
            _write(f"srmgap: {line}", sys.stderr)


def say_json(record: Any) -> None:
    say(json.dumps(record))


def table(heads: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int = 1) -> None:
    widths = [max(map(len, column)) for column in zip(heads, *rows, strict=True)]
    for row in (heads, *rows):
        cells = (
            cell.ljust(width) if index < text_columns else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        say("  ".join(cells).rstrip())


def _write(line: str, stream: TextIO) -> None:
    bars = sys.modules.get("tqdm")  # if it was never imported, there is no bar
    encoding = stream.encoding or "utf-8"
    with bars.tqdm.external_write_mode(stream) if bars else nullcontext():
        stream.write(printable(line).encode(encoding, "backslashreplace").decode(encoding) + "\n")
        stream.flush()
