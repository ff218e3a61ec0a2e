"""`srmgap report`."""

import argparse
from pathlib import Path

from srmgap.commands import overwriting
from srmgap.records.reading import current_records
from srmgap.report.writing import is_table, reviewing


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("records", nargs="+", type=Path, metavar="RECORDS", help="from predict --output or --json")
    add(
        "-o", "--output", type=overwriting.output, default="report.html",
        help="a web page, or a table if it ends in .csv (default: report.html)",
    )  # fmt: skip


def run(args: argparse.Namespace) -> int:
    check_replaceable(args.output)
    with reviewing(args.output) as review:
        for path in args.records:
            review.read(current_records(path))
    return 0


def check_replaceable(path: Path) -> None:
    overwriting.check_replaceable(path, overwriting.TABLE if is_table(path) else overwriting.PAGE)
