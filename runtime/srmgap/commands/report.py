"""`srmgap report`."""

import argparse
import os
from contextlib import suppress
from pathlib import Path

from srmgap.commands import overwriting
from srmgap.commands.terminal import complain
from srmgap.errors import InputError, UsageError
from srmgap.frames.arrays import Pixels
from srmgap.frames.frame import Frame
from srmgap.frames.pictures import read_picture
from srmgap.records.archive import read_records
from srmgap.report.review import Review
from srmgap.sources.files import read_file
from srmgap.system.files import write_atomically
from srmgap.verdict.values import Record

_PLACE = ("sha256", "page", "picture", "track", "frame")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("records", nargs="+", type=Path, metavar="RECORDS", help="from predict --output or --json")
    add(
        "-o",
        "--output",
        type=overwriting.output,
        default="report.html",
        help="(default: report.html)",
    )


def run(args: argparse.Namespace) -> int:
    overwriting.check_replaceable(args.output, overwriting.PAGE)
    review = Review()
    for path in args.records:
        for record, _ in read_records(path):
            try:
                review.add(record)
            except (KeyError, TypeError) as error:
                raise UsageError(f"{path}: a record is not one of srmgap's ({error})") from error
    write_report(review, args.output)
    return 0


def write_report(review: Review, path: Path) -> None:
    lost = []

    def pictures_of(record: Record) -> tuple[Pixels | None, Pixels | None]:
        original = _original(record)
        if original is None and "sha256" in record:
            lost.append(record["source"])
        return original, _overlay(record)

    write_atomically(path, review.html(pictures_of))
    if lost:
        complain(
            f"{path} lacks {len(lost)} of its pictures, such as {lost[0]}: "
            "they are not at those paths from this folder, or have changed"
        )


def _original(record: Record) -> Pixels | None:
    """Only the very pixels that were judged, by the file's hash."""
    if "sha256" in record and os.path.isfile(record["source"]):
        for event in read_file(Path(record["source"]), "", record.get("frame") or 1):
            if not isinstance(event, Frame) or event.origin.sha256 != record["sha256"]:
                break
            if all(getattr(event.origin, key) == record.get(key) for key in _PLACE):
                return event.bgr()
    return None


def _overlay(record: Record) -> Pixels | None:
    if "overlay" in record and "frame" not in record and os.path.isfile(record["overlay"]):
        with suppress(InputError):
            return read_picture(Path(record["overlay"]))
    return None
