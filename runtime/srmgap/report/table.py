"""The report as CSV: a row for every case, however many."""

import csv
import re
from typing import TextIO

from srmgap.report import words
from srmgap.report.cases import Case
from srmgap.system.text import printable

COLUMNS = (
    "source verdict score threshold details checks_fired regions reasons notes set_aside "
    "attachment page picture track frame time unfinished sha256 path judged overlay model"
).split()
# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_NOT_KEPT_AS_TEXT = re.compile(
    r"\s*[=+\-@'＝＋－＠].*|[\d\s.,:/%$()eE+-]*\d[\s%)]*|true|false|[\d\s-]*[a-z]{3,9}[\s-]*\d{1,4}",  # noqa: RUF001
    re.IGNORECASE,
)


class Table:
    def __init__(self, file: TextIO) -> None:
        self._writer = csv.DictWriter(file, COLUMNS, quoting=csv.QUOTE_NONNUMERIC)
        self._writer.writeheader()

    def add(self, case: Case) -> None:
        record = case.record
        numbers = ("score", "threshold", "page", "picture", "track", "frame", "time")
        texts = {
            "source": record["source"],
            "details": case.detail,
            "checks_fired": "; ".join(words.fired(record)),
            "regions": "; ".join(words.boxes(record.get("regions", []))),
            "reasons": "; ".join(words.reasons(record)),
            "notes": "; ".join(words.notes(record)),
            "set_aside": "; ".join(words.boxes(record.get("set_aside", []))),
            "path": (record.get("file") or {}).get("path"),
            **{key: record.get(key) for key in ("attachment", "sha256", "overlay", "model")},
        }
        self._writer.writerow(
            {key: record[key] for key in numbers if isinstance(record.get(key), (int, float))}
            | {key: _as_text(str(value)) for key, value in texts.items() if value}
            | {"verdict": case.standing, "unfinished": "yes" if case.is_unfinished else ""}
            | {"judged": words.moment(record["captured"]) if record.get("captured") else ""}
        )


def _as_text(value: str) -> str:
    value = printable(value)
    return f"'{value}" if _NOT_KEPT_AS_TEXT.fullmatch(value) else value
