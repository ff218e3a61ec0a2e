"""`srmgap train`."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from srmgap.commands import arguments, calibrate
from srmgap.commands.terminal import complain, say
from srmgap.errors import InputError, UsageError
from srmgap.model.file import checkpoint_path
from srmgap.sources.discovery import Found, find
from srmgap_train.commands.options import add_machine_options, require_training

if TYPE_CHECKING:
    from srmgap_train.networks.checkpoint import Checkpoint
    from srmgap_train.training.trainer import Settings

_RATES = {"soap": 0.005, "adam": 0.001}
_VIDEO_SHARE = 0.4
_LEAST_MATCHER_PHOTOS = 50  # a small folder's are used again


def configure(parser: argparse.ArgumentParser) -> None:
    add, positive = parser.add_argument, arguments.positive
    add(
        "data", type=Path, help="authentic/, tampered/ and optional masks/; or genuine photos alone"
    )
    add("-o", "--output", type=Path, default=Path("runs/train"), help="(default: runs/train)")
    add("--resume", action="store_true", help="go on with the run in --output, as it began")
    add(
        "--fine-tune", nargs="?", const="default", type=checkpoint_path, metavar="CHECKPOINT",
        help="start from a checkpoint, or from `camera` (default: the shipped model's)",
    )  # fmt: skip
    add("--gray", action="store_true", help="the one-channel network, which reads luma alone")
    add(
        "--objective", choices=("cells", "patch"), help="(default: cells, unless masks are lacking)"
    )
    add("--steps", type=positive, help="(default: 10000, or 1000 to fine-tune)")
    add("--batch", type=positive, default=16, help="(default: 16)")
    add("--optimiser", choices=tuple(_RATES), default="soap", help="(default: soap)")
    add("--learning-rate", type=arguments.fraction, help="(default: suits the optimiser)")
    add("--bf16", action="store_true", help="faster where the processor has bfloat16")
    add("--gentle", action="store_true", help="resize fewer synthesised patches; make no GIFs")
    add(
        "--video", type=_share, metavar="SHARE",
        help=f"of synthesised patches, how many are frames of video (default: {_VIDEO_SHARE})",
    )  # fmt: skip
    add(
        "--reuse", type=positive, default=1, metavar="TIMES",
        help="learn from each patch this often, mirrored; 4 suits a GPU (default: 1)",
    )  # fmt: skip
    add("--check-every", type=positive, default=250, metavar="STEPS", help="validate and save")
    add("--calibrate-on", metavar="FOLDER", help="genuine pictures (default: those held out)")
    add("--rate", type=arguments.fraction, help=calibrate.RATE_HELP)
    add(
        "--fit-matcher", type=arguments.natural, nargs="?", const=1000, metavar="PHOTOS",
        help="also refit the copy-move matcher's weights (default: on 1000 photos)",
    )  # fmt: skip
    add("--force", action="store_true", help=calibrate.FORCE_HELP)
    add_machine_options(parser)


def run(args: argparse.Namespace) -> int:
    require_training("train")
    from srmgap_train.training.machine import machine
    from srmgap_train.training.run import CHECKPOINT, MODEL, Data, Ending, Run
    from srmgap_train.training.trainer import Settings

    if args.resume:
        start = _resumed(args.output / CHECKPOINT)
        settings = Settings(**start.provenance["settings"])
        data = Data.read(args.data, settings.seed)
    else:
        if any((args.output / name).exists() for name in (CHECKPOINT, MODEL)):
            raise UsageError(f"{args.output} holds a run: pass --resume, or another --output")
        start, data = _first_weights(args), Data.read(args.data, args.seed)
        settings = _settings(args, data.choose_objective(args.objective))
    asked = _ending_asked_for(args)
    if "calibration" in start.provenance and (args.output / MODEL).exists() and not asked:
        say(f"{args.output} holds a finished run; nothing was changed")
        return 0
    ending = Ending(**_saved_ending(start) | asked)
    if 0 < ending.fit_matcher < _LEAST_MATCHER_PHOTOS:
        raise UsageError(f"--fit-matcher needs {_LEAST_MATCHER_PHOTOS} photos or more")
    if ending.calibrate_on:
        _check_calibration_source(ending.calibrate_on, args.force)
    if not args.force and (args.calibrate_on or not args.resume):
        data.refuse_forgeries(ending, args.threads)
    with machine(args.device, args.threads, args.workers) as here:
        training = Run(args.output, data, start, settings, ending, here)
        try:
            training.train(args.check_every)
        except KeyboardInterrupt:
            if (args.output / CHECKPOINT).exists():
                complain("stopped; add --resume to go on from the last checkpoint")
            raise
    if here.rank == 0:
        training.finish(args.threads)
    return 0


def _share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"expected a share from 0 to 1, got {text}")
    return float(text)


def _ending_asked_for(args: argparse.Namespace) -> dict[str, Any]:
    folder = args.calibrate_on and os.path.abspath(args.calibrate_on)
    asked = {"calibrate_on": folder, "rate": args.rate, "fit_matcher": args.fit_matcher}
    return {name: value for name, value in asked.items() if value is not None}


def _saved_ending(start: "Checkpoint") -> dict[str, Any]:
    return dict((start.progress or {}).get("ending", {}))


def _check_calibration_source(source: str, force: bool) -> None:
    """Now, and not after hours of training."""
    if not any(isinstance(found, Found) for found in find(source)):
        raise InputError(f"{source}: no pictures to calibrate on")
    if not force:
        calibrate.refuse_labelled(source)


def _resumed(path: Path) -> "Checkpoint":
    from srmgap_train.networks.checkpoint import Checkpoint

    checkpoint = Checkpoint.load(path)
    if checkpoint.progress is None:
        raise UsageError(f"{path} holds no run to resume; use --fine-tune")
    return checkpoint


def _first_weights(args: argparse.Namespace) -> "Checkpoint":
    import torch

    from srmgap.model.scoring import Scoring
    from srmgap_train.networks.checkpoint import Checkpoint
    from srmgap_train.networks.srm_gap import Architecture, SrmGap

    if args.fine_tune:
        parent = Checkpoint.load(args.fine_tune)
        parent.progress = None
        parent.provenance = {"fine_tuned_from": parent.network().fold().identity()}
        return parent.on_luma() if args.gray else parent
    torch.manual_seed(args.seed)
    architecture = Architecture(gray=args.gray, luma=args.gray)
    return Checkpoint(architecture, SrmGap(architecture).state_dict(), Scoring(None, 0.0))


def _settings(args: argparse.Namespace, objective: str) -> "Settings":
    from srmgap_train.training.trainer import Settings

    steps, slower, adapt_norms = (1000, 10, 0.0) if args.fine_tune else (10000, 1, 0.3)
    rate = args.learning_rate or _RATES[args.optimiser] / slower
    if args.optimiser == "adam" and not args.fine_tune:
        adapt_norms = 1.0  # as in the paper
    return Settings(
        objective,
        args.steps or steps,
        args.batch,
        args.optimiser,
        rate,
        args.seed,
        adapt_norms,
        args.bf16,
        "gentle" if args.gentle else "rough",
        _VIDEO_SHARE if args.video is None else args.video,
        args.reuse,
    )
