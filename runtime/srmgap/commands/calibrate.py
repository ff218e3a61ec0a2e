"""`srmgap calibrate`."""

import argparse
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tqdm import tqdm

from srmgap.calibration.outcome import (
    DEFAULT_RATE,
    calibrate,
    needs_frames_fitted,
    refuse_forgeries,
)
from srmgap.calibration.samples import Samples
from srmgap.commands import arguments, overwriting
from srmgap.commands.terminal import complain, say
from srmgap.detector import Detector
from srmgap.errors import UsageError
from srmgap.model.file import Model
from srmgap.sources import classes
from srmgap.sources.cameras import connector
from srmgap.sources.events import Failure, SourceOptions
from srmgap.verdict.result import Result

_DEFAULT_OUTPUT = Path("calibrated.onnx")
RATE_HELP = f"the false-alarm rate over all checks (default: {DEFAULT_RATE})"


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=overwriting.output,
        help=f"the new model (default: {_DEFAULT_OUTPUT})",
    )


def add_options(parser: argparse.ArgumentParser) -> None:
    """Those that `calibrated` reads."""
    add = parser.add_argument
    add("sources", nargs="+", metavar="DATA", help="genuine pictures, folders, videos or streams")
    add("--rate", type=arguments.fraction, default=DEFAULT_RATE, help=RATE_HELP)
    add(
        "--encoded-rate", type=arguments.fraction, metavar="RATE",
        help="fit the frames' threshold to flag this share of the pictures, encoded as video "
        "(default: --rate, unless the model's is already fitted for that)",
    )  # fmt: skip
    add(
        "--independent", action="store_true",
        help="count files that look alike one by one, as from a fixed camera on different days",
    )  # fmt: skip
    add("--force", action="store_true", help="all are genuine: go on, and keep the outliers too")
    arguments.add_sampling_options(parser)
    arguments.add_detector_options(parser, threshold=False)


def run(args: argparse.Namespace) -> int:
    output = args.output or _DEFAULT_OUTPUT
    overwriting.check_replaceable(output, overwriting.MODEL)
    if args.output is None and output.exists():
        raise UsageError(f"{output} exists; to replace it, pass -o {output}")
    calibrated(args).save(output)
    say(f"wrote {output}; engines built for the old model serve this one too")
    return 0


def calibrated(args: argparse.Namespace) -> Model:
    """`args.model` with new thresholds. How they were found is printed."""
    if not args.max_frames and any(connector(name, SourceOptions()) for name in args.sources):
        raise UsageError("a live source never ends: pass --max-frames")
    for source in () if args.force else args.sources:
        refuse_labelled(source)
    with arguments.open_detector(args) as detector:
        model = detector.model
        encode = bool(args.encoded_rate) or needs_frames_fitted(model, args.rate)
        samples = sample(
            detector, args.sources, encode, args.independent,
            every=args.every, max_frames=args.max_frames,
        )  # fmt: skip
    if not args.force:
        refuse_forgeries(samples, model, args.rate)
    outcome = calibrate(samples, model, args.rate, args.encoded_rate, keep_outliers=args.force)
    for line in outcome.report():
        say(line)
    return model.with_metadata(checks=outcome.checks, provenance=outcome.provenance)


def sample(
    detector: Detector,
    sources: Iterable[Any],
    encode: bool = False,
    independent: bool = False,
    **options: Any,
) -> Samples:
    """A file that cannot be read is named and left out."""

    def shown(events: Iterable[object]) -> Iterator[object]:
        with tqdm(desc="judging genuine pictures and frames", disable=None, leave=False) as bar:
            for event in events:
                if isinstance(event, Failure):
                    complain(f"left out: {event.error}")
                bar.update(isinstance(event, Result))
                yield event

    return Samples.of(shown(detector.events(sources, **options)), detector, encode, independent)


def refuse_labelled(source: str) -> None:
    """Stop at a folder or subfolder whose name says that it holds forgeries or their masks."""
    for folder, _, _ in os.walk(source):
        if classes.role_of(Path(folder).name) in (classes.FORGED, classes.MASKS):
            raise UsageError(
                f"{folder} is named as a folder of forgeries or masks; "
                "calibrate on the genuine pictures alone, or pass --force"
            )
