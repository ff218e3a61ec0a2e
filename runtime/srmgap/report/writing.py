"""Writing a report: a web page, or CSV if its name says so."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from srmgap.report.review import Review
from srmgap.system.files import replacing, write_atomically

_log = logging.getLogger(__name__)


def is_table(path: Path) -> bool:
    return path.suffix.lower() == ".csv"


@contextmanager
def reviewing(path: Path | None) -> Iterator[Review]:
    """A review to give records to. The report takes the place of `path` when the block ends."""
    if path and is_table(path):
        from srmgap.report.table import Table

        with replacing(path) as file:
            # Without the byte order mark, Excel reads the names in its own code page.
            text = io.TextIOWrapper(file, "utf-8-sig", newline="")
            yield Review(Table(text).add)
            text.detach()
        return
    yield (review := Review())
    if path:
        from srmgap.report.case_file import html
        from srmgap.report.evidence import Evidence

        evidence = Evidence()
        write_atomically(path, html(review, evidence.pictures_of))
        if lost := evidence.lost:
            _log.warning(
                "%s lacks %d of its pictures, such as %s: they have moved or changed",
                path, len(lost), min(lost),
            )  # fmt: skip
