"""Argument types, and the options that make a Detector. argparse names the type in its errors."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from srmgap.backends.registry import BACKENDS
from srmgap.checks.registry import SLOWER_CHECKS, optional_checks
from srmgap.commands.process import tune_for_judging
from srmgap.detector import Detector
from srmgap.frames.coverage import Box
from srmgap.model.file import SHIPPED_MODELS

MODEL_HELP = "an ONNX file from srmgap, or camera, for video alone (default: the shipped model)"


def natural(text: str) -> int:
    return int(_at_least(int(text), 0))


def positive(text: str) -> int:
    return int(_at_least(int(text), 1))


def amount(text: str) -> float:
    return _at_least(float(text), 0.001)


def fraction(text: str) -> float:
    if not 0 < float(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1")
    return float(text)


def size(text: str) -> tuple[int, int]:
    """WIDTHxHEIGHT."""
    width, height = map(positive, text.lower().split("x"))
    return width, height


def address(text: str) -> tuple[str, int]:
    """[HOST:]PORT. With no host, only this machine can connect."""
    host, _, port = text.rpartition(":")
    if not (port.isdecimal() and 0 < int(port) < 65536):
        raise argparse.ArgumentTypeError(f"{text} is not PORT or HOST:PORT")
    return host.strip("[]") or "127.0.0.1", int(port)


def box(text: str) -> Box:
    try:
        left, top, right, bottom = map(int, text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} is not LEFT,TOP,RIGHT,BOTTOM in pixels") from None
    return left, top, right, bottom


def box_or_mask(text: str) -> Box | Path:
    return Path(text) if Path(text).exists() or "," not in text else box(text)


def model(text: str) -> Path | str:
    """A shipped model's name stays text, so that `./camera` can still name a file."""
    return text if text in SHIPPED_MODELS else Path(text)


def add_detector_options(parser: argparse.ArgumentParser, threshold: bool = True) -> None:
    add = parser.add_argument_group("detector").add_argument
    add("--model", type=model, help=MODEL_HELP)
    add("--backend", choices=("auto", *BACKENDS), default="auto")
    add("--engine", type=Path, help="an engine from `srmgap export` (default: from the cache)")
    add("--threads", type=positive, help="the most threads to keep busy")
    if threshold:
        add("--threshold", type=float, help="0 to 1 (default: the model's)")
    add(
        "--ignore", type=box_or_mask, action="append", metavar="L,T,R,B|MASK", help="leave this out"
    )
    add("--roi", type=box, metavar="L,T,R,B", help="judge only this box")
    add_check_switches(add)


def add_check_switches(add: Callable[..., Any]) -> None:
    for check in optional_checks():
        is_sampled = check in SLOWER_CHECKS and getattr(check, "reads_pixels", True)
        when = (
            " in every frame, or in none (default: in pictures, and about once a second in video)"
        )
        add(
            f"--{check.name.replace('_', '-')}",
            action=argparse.BooleanOptionalAction,
            help=f"look for {check.looks_for}{when if is_sampled else ' (default: on)'}",
        )


def add_sampling_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--every", type=positive, default=1, metavar="N", help="judge every Nth frame of video")
    add("--max-frames", type=positive, metavar="N", help="stop each source after N verdicts")


def detector_options(args: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `Detector` that were given."""
    names = ["model", "backend", "engine", "threads", "threshold", "ignore", "roi"]
    names += [check.name for check in optional_checks()]
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def open_detector(args: argparse.Namespace) -> Detector:
    return tuned_detector(detector_options(args))


def tuned_detector(options: dict[str, Any]) -> Detector:
    """A detector, in a process that is set up for it."""
    tune_for_judging()
    return Detector(**options)


def _at_least(value: float, least: float) -> float:
    if not value >= least:
        raise argparse.ArgumentTypeError(f"{value} is less than {least}")
    return value
