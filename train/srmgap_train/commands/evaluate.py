"""`srmgap evaluate`."""

import argparse
import dataclasses
from itertools import chain
from pathlib import Path
from typing import Any

from tqdm import tqdm

from srmgap.commands import arguments, overwriting
from srmgap.commands.terminal import complain, say, say_json, table
from srmgap.errors import InputError, require
from srmgap.system.files import write_atomically
from srmgap_train.data.datasets import read_dataset
from srmgap_train.evaluation.conditions import CONDITIONS, ORIGINAL


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, help="authentic/, tampered/ and masks/; CASIA or Columbia; or genuine")
    add(
        "--conditions", nargs="+", choices=("all", *CONDITIONS), default=[],
        help="also judge each picture after these",
    )  # fmt: skip
    add(
        "--documents", type=arguments.natural, nargs="?", const=100, default=0, metavar="PAIRS",
        help="add synthetic documents, untouched and forged (default: 100 pairs)",
    )  # fmt: skip
    add("--json", action="store_true", help="print the figures and every verdict as JSON")
    add("--report", type=Path, metavar="FILE.html", help="write the ROC and the worst mistakes")
    arguments.add_detector_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.report:
        overwriting.check_replaceable(args.report, overwriting.PAGE)
    if args.report or args.documents:
        require("matplotlib", "A report or a synthetic document", "bench")
    from srmgap_train.evaluation import judging, report

    samples, problems = read_dataset(args.data), judging.Problems()
    portraits = [sample for sample in samples if not sample.tampered] or samples
    cases = chain(
        judging.read_cases(samples, problems),
        judging.document_cases(portraits, args.documents),
    )
    wanted = CONDITIONS if "all" in args.conditions else [ORIGINAL, *args.conditions]
    verdicts: dict[str, list[judging.Verdict]] = {condition: [] for condition in wanted}
    mistakes = report.Mistakes()
    with arguments.open_detector(args) as detector:
        shown = tqdm(cases, total=len(samples) + 2 * args.documents, disable=None, leave=False)
        for case, judged, result in judging.judge_all(detector, shown, list(verdicts), problems):
            for condition, verdict in judged.items():
                verdicts[condition].append(verdict)
            if args.report:
                mistakes.consider(case, result)
    for line in problems.unreadable + problems.mismatched_masks:
        complain(line)
    if not verdicts[ORIGINAL]:
        raise InputError(f"{args.data}: no picture could be judged")
    summary: dict[str, Any] = {
        "data": str(args.data),
        "model": detector.model.sha256,
        "backend": result.backend,
        "checks": result.checks,
        "threshold": result.threshold,
        "conditions": {
            condition: {
                name: judging.figures(members) for name, members in judging.groups(found).items()
            }
            for condition, found in verdicts.items()
        },
        "problems": dataclasses.asdict(problems),
    }
    if args.json:
        each = {name: list(map(dataclasses.asdict, found)) for name, found in verdicts.items()}
        say_json(summary | {"verdicts": each})
    else:
        say(f"checks: {', '.join(result.checks)}; threshold {result.threshold:.4f}")
        table(report.HEADS, report.rows(summary["conditions"]), text_columns=2)
    if args.report:
        write_atomically(args.report, report.html(summary, verdicts[ORIGINAL], mistakes))
    return int(bool(problems.unreadable))
