"""`srmgap paper`."""

import argparse
import dataclasses
import random
from pathlib import Path
from statistics import mean

from srmgap.commands import arguments, overwriting
from srmgap.commands.terminal import say, table
from srmgap.errors import InputError, UsageError
from srmgap.system.files import write_json
from srmgap_train.commands.options import add_machine_options, require_training
from srmgap_train.data.datasets import Sample, layout_of, read_dataset, split

_VARIANTS = ("srm-gap", "xavier", "max-pooling", "no-global-pooling", "raonet")
_FOLDS = 6


def configure(parser: argparse.ArgumentParser) -> None:
    add, positive = parser.add_argument, arguments.positive
    add("data", type=Path, help="CASIA v1, CASIA v2 or Columbia gray, as distributed")
    add(
        "--variants", nargs="+", choices=_VARIANTS, default=_VARIANTS[:1], help="(default: srm-gap)"
    )
    add("--epochs", type=positive, default=500, help="(default: 500)")
    add("--folds", type=int, choices=range(1, _FOLDS + 1), default=_FOLDS, help="how many to run")
    add("--by-source", action="store_true", help="keep each CASIA source photo within one fold")
    add(
        "--json",
        type=overwriting.output,
        metavar="FILE",
        help="write each fold's figures as it ends",
    )
    add_machine_options(parser)


def run(args: argparse.Namespace) -> int:
    require_training("paper")
    from srmgap_train.data import loading
    from srmgap_train.paper import protocol
    from srmgap_train.training.machine import machine
    from srmgap_train.training.trainer import Settings

    if args.json:
        overwriting.check_replaceable(args.json, overwriting.JSON)
    layout = layout_of(args.data)
    if layout not in protocol.REPORTED:
        raise UsageError(f"{args.data} is not CASIA v1, CASIA v2 or Columbia gray")
    samples = _chosen(read_dataset(args.data), layout, args)
    items = {item.sample: item for item in loading.load(samples, budget=None)}
    folds = [[items[sample] for sample in fold] for fold in split(list(items), _FOLDS, args.seed)]
    if not all(folds):
        raise InputError(f"{args.data}: too few pictures for {_FOLDS} folds")
    settings = Settings(
        "patch", steps=0, batch=32, optimiser="adam", learning_rate=0.001, seed=args.seed
    )
    results: dict[str, list[protocol.Fold]] = {variant: [] for variant in args.variants}
    with machine(args.device, args.threads, args.workers) as here:
        for variant, done in results.items():
            for test in folds[: args.folds]:
                training = [item for fold in folds if fold is not test for item in fold]
                gray = layout == "columbia-gray"
                done.append(
                    protocol.run_fold(training, test, variant, gray, args.epochs, settings, here)
                )
                if here.rank == 0:
                    say(f"{variant}, fold {len(done)}: {done[-1].accuracy:.1%}")
                if here.rank == 0 and args.json:
                    figures = {v: [dataclasses.asdict(f) for f in r] for v, r in results.items()}
                    write_json(args.json, {"data": layout, "epochs": args.epochs, "folds": figures})
    rows = []
    for variant, done in results.items():
        shares = [fold.untouched_flagged for fold in done if fold.untouched_flagged is not None]
        reported = protocol.REPORTED[layout].get(variant)
        accuracy = mean(fold.accuracy for fold in done)
        rows.append([
            variant, str(len(done)), str(args.epochs), f"{accuracy:.1%}",
            f"{reported}%" if reported else "", f"{mean(shares):.1%}" if shares else "",
        ])  # fmt: skip
    if here.rank == 0:
        table(
            ["variant", "folds", "epochs", "accuracy", "paper", "untouched patches flagged"], rows
        )
    return 0


def _chosen(samples: list[Sample], layout: str, args: argparse.Namespace) -> list[Sample]:
    if layout == "casia2":  # as many authentic pictures as forged ones
        forged = [sample for sample in samples if sample.tampered]
        genuine = [sample for sample in samples if not sample.tampered]
        samples = forged + random.Random(args.seed).sample(genuine, min(len(genuine), len(forged)))
    return samples if args.by_source else [dataclasses.replace(s, source="") for s in samples]
