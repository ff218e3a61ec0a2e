"""`srmgap evaluate`."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from srmgap.commands import arguments, overwriting
from srmgap.commands.terminal import complain, say, say_json, table
from srmgap.errors import InputError, require
from srmgap.model import seen
from srmgap.model.file import Model
from srmgap.system.files import write_atomically
from srmgap.verdict import page
from srmgap_train.data.datasets import Sample, describe, read_datasets
from srmgap_train.evaluation import report, tables
from srmgap_train.evaluation.comparison import compare
from srmgap_train.evaluation.conditions import CONDITIONS, ORIGINAL
from srmgap_train.evaluation.overlap import Overlap
from srmgap_train.evaluation.trial import Trial

_DEFAULT = "default"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.conflict_handler = "resolve"  # for --model, which is defined again to take several
    arguments.add_detector_options(parser)
    add = parser.add_argument
    add(
        "data", type=Path, nargs="+",
        help="pictures and videos in authentic/, tampered/ and masks/; a published set; or genuine",
    )  # fmt: skip
    parser.add_argument_group("models").add_argument(
        "--model", type=arguments.model, action="append", dest="models", metavar="MODEL",
        help=f"an ONNX file from srmgap, `camera` or `{_DEFAULT}`. Give it again to "
        "compare others with the first",
    )  # fmt: skip
    add("--held-out", action="store_true", help="use only what the models' runs held out")
    add(
        "--conditions", nargs="+", choices=("all", *CONDITIONS), default=[],
        help="also judge each picture after these",
    )  # fmt: skip
    add(
        "--documents", type=arguments.natural, nargs="?", const=100, default=0, metavar="PAIRS",
        help="add synthetic documents, untouched and forged (default: 100 pairs)",
    )  # fmt: skip
    add("--json", action="store_true", help="print the figures and every verdict as JSON")
    add(
        "--report", type=overwriting.output, metavar="FILE.html",
        help="write the figures, the ROC and the worst mistakes",
    )  # fmt: skip


def run(args: argparse.Namespace) -> int:
    if args.report:
        overwriting.check_replaceable(args.report, overwriting.PAGE)
    if args.report or args.documents:
        require("matplotlib", "A report or a synthetic document", "bench")
    names = args.models or [_DEFAULT]
    models = list(map(Model.load, names))
    samples = read_datasets(args.data)
    overlap = Overlap(samples, models)
    samples = overlap.held_out(samples, models) if args.held_out else samples
    (complain if args.json else say)(describe(samples) + " that were held out" * args.held_out)
    trials, summaries = [], []
    for name, model in zip(names, models, strict=True):
        trial, summary = _measure(model, samples, args)
        summary["name"] = str(name)
        summary["seen"] = {
            use: [str(sample.path) for sample in overlap.among(samples, model, use)]
            for use in (seen.TRAINED, seen.CALIBRATED)
        }
        trials.append(trial)
        summaries.append(summary)
        if args.json:
            for line in tables.warnings(summary):
                complain(line)
        else:
            _print(tables.of_model(summary))
    comparisons = [
        {"before": str(names[0]), "after": str(name)}
        | compare(trials[0].verdicts(), trial.verdicts())
        for name, trial in zip(names[1:], trials[1:], strict=True)
    ]
    if args.json:
        each = [summary | _verdicts(t) for summary, t in zip(summaries, trials, strict=True)]
        say_json({"models": each, "comparisons": comparisons} if comparisons else each[0])
    else:
        _print(block for found in comparisons for block in tables.of_comparison(found))
    if args.report:
        parts = list(map(report.of_comparison, comparisons))
        for summary, trial in zip(summaries, trials, strict=True):
            assert trial.mistakes
            parts.append(report.of_model(summary, trial.pictures[ORIGINAL], trial.mistakes))
        title = f"srmgap evaluation of {summaries[0]['data']}"
        write_atomically(args.report, page.document(title, parts))
    return int(any(trial.problems.unreadable for trial in trials))


def _measure(
    model: Model, samples: list[Sample], args: argparse.Namespace
) -> tuple[Trial, dict[str, Any]]:
    conditions = list(CONDITIONS) if "all" in args.conditions else [ORIGINAL, *args.conditions]
    trial = Trial(conditions, report.Mistakes() if args.report else None)
    with arguments.tuned_detector(arguments.detector_options(args) | {"model": model}) as detector:
        trial.judge(detector, samples, args.documents)
    data = ", ".join(map(str, args.data))
    summary = {"data": data, "model": model.sha256, "backend": detector.backend.name}
    thresholds = {"threshold": detector.threshold, "frame_threshold": detector.frame_threshold}
    for line in sorted(trial.problems.unreadable + trial.problems.mismatched_masks):
        complain(line)
    if not any(trial.verdicts().values()):
        raise InputError(f"{data}: nothing could be judged")
    return trial, summary | thresholds | trial.summary()


def _verdicts(trial: Trial) -> dict[str, Any]:
    return {
        "verdicts": {name: list(map(vars, found)) for name, found in trial.pictures.items()},
        "clips": [vars(clip) | {"alarms": list(map(vars, clip.alarms))} for clip in trial.clips],
    }


def _print(blocks: Iterable[tables.Block]) -> None:
    for block in blocks:
        say("")
        if isinstance(block, str):
            say(block)
        else:
            table(*block)
