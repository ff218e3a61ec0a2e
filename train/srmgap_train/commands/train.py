"""`srmgap train`."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from srmgap.commands import arguments, calibrate, overwriting
from srmgap.commands.terminal import complain, say
from srmgap.errors import InputError, UsageError
from srmgap.model import seen
from srmgap.model.file import checkpoint_path
from srmgap.sources.discovery import Found, find
from srmgap_train.commands.options import add_machine_options, require_training

if TYPE_CHECKING:
    from srmgap_train.networks.checkpoint import Checkpoint
    from srmgap_train.training.trainer import Settings

_OUTPUT = Path("runs/train")
_RATES = {"soap": 0.005, "adam": 0.001}
_VIDEO_SHARE = 0.4
_LEAST_MATCHER_PHOTOS = 50  # a small folder's are used again


def configure(parser: argparse.ArgumentParser) -> None:
    add, positive = parser.add_argument, arguments.positive
    add(
        "data", type=Path, nargs="+",
        help="authentic/, tampered/ and optional masks/; or genuine photos and clips alone",
    )  # fmt: skip
    add("-o", "--output", type=overwriting.output, default=_OUTPUT, help=f"(default: {_OUTPUT})")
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
        help="learn from each patch this often, mirrored (default: 1)",
    )  # fmt: skip
    add("--check-every", type=positive, default=250, metavar="STEPS", help="validate and save")
    add(
        "--calibrate-on", action="append", metavar="FOLDER",
        help="genuine pictures and clips; may be given again (default: those held out)",
    )  # fmt: skip
    add("--rate", type=arguments.fraction, help=calibrate.RATE_HELP)
    add(
        "--fit-matcher", type=arguments.natural, nargs="?", const=1000, metavar="PHOTOS",
        help="also refit the copy-move matcher's weights (default: on 1000 photos)",
    )  # fmt: skip
    add("--force", action="store_true", help="go on though many genuine pictures look forged")
    add_machine_options(parser)


def run(args: argparse.Namespace) -> int:
    require_training("train")
    from srmgap_train.data.datasets import describe
    from srmgap_train.training.data import Data
    from srmgap_train.training.ending import Ending
    from srmgap_train.training.machine import machine
    from srmgap_train.training.run import BEST_CHECKPOINT, BEST_MODEL, CHECKPOINT, MODEL, Run
    from srmgap_train.training.trainer import Settings

    if args.resume:
        start = _resumed(args.output / CHECKPOINT)
        settings = Settings(**start.provenance["settings"])
        data = Data.read(args.data, settings.seed)
    else:
        outputs = CHECKPOINT, MODEL, BEST_CHECKPOINT, BEST_MODEL
        if any((args.output / name).exists() for name in outputs):
            raise UsageError(f"{args.output} holds a run: pass --resume, or another --output")
        start, data = _first_weights(args), Data.read(args.data, args.seed)
        settings = _settings(args, data.choose_objective(args.objective))
    asked = _ending_asked_for(args)
    is_trained = start.progress and start.progress["trainer"]["step"] == settings.steps
    if is_trained and (args.output / MODEL).exists() and not asked:
        say(f"{args.output} holds a finished run; nothing was changed")
        return 0
    if os.environ.get("RANK", "0") == "0":
        say(f"{describe(data.training + data.validation)}; {len(data.validation)} are held out")
    ending = Ending(**_saved_ending(start) | asked)
    if 0 < ending.fit_matcher < _LEAST_MATCHER_PHOTOS:
        raise UsageError(f"--fit-matcher needs {_LEAST_MATCHER_PHOTOS} photos or more")
    for source in ending.calibrate_on:
        _check_calibration_source(source, args.force)
    if not args.force and (args.calibrate_on or not args.resume):
        ending.screen(data, args.threads)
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
    folders = args.calibrate_on and list(map(os.path.abspath, args.calibrate_on))
    asked = {"calibrate_on": folders, "rate": args.rate, "fit_matcher": args.fit_matcher}
    return {name: value for name, value in asked.items() if value is not None}


def _saved_ending(start: "Checkpoint") -> dict[str, Any]:
    saved = dict((start.progress or {}).get("ending", {}))
    folders = saved.get("calibrate_on") or []  # format 2 held one folder, or None
    return saved | {"calibrate_on": [folders] if isinstance(folders, str) else folders}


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
        identity = parent.network().fold().identity()
        parent.provenance = {"fine_tuned_from": identity} | seen.inherited(parent.provenance)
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
