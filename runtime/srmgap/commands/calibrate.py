"""`srmgap calibrate`."""

import argparse
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from srmgap.calibration import DEFAULT_RATE, Samples, calibrate
from srmgap.commands import arguments, overwriting
from srmgap.commands.terminal import complain, say
from srmgap.detector import Detector
from srmgap.errors import UsageError
from srmgap.sources import classes
from srmgap.sources.cameras import connector
from srmgap.sources.events import SourceOptions

_DEFAULT_OUTPUT = Path("calibrated.onnx")
RATE_HELP = f"the false-alarm rate over all checks (default: {DEFAULT_RATE})"
FORCE_HELP = "go on even though many of the genuine pictures look forged"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", nargs="+", metavar="DATA", help="genuine pictures, folders, videos or streams")
    add("--rate", type=arguments.fraction, default=DEFAULT_RATE, help=RATE_HELP)
    add("-o", "--output", type=Path, help=f"the new model (default: {_DEFAULT_OUTPUT})")
    add("--force", action="store_true", help=FORCE_HELP)
    arguments.add_sampling_options(parser)
    arguments.add_detector_options(parser, threshold=False)


def run(args: argparse.Namespace) -> int:
    output = args.output or _DEFAULT_OUTPUT
    overwriting.check_replaceable(output, overwriting.MODEL)
    if args.output is None and output.exists():
        raise UsageError(f"{output} exists; to replace it, pass -o {output}")
    if not args.max_frames and any(connector(name, SourceOptions()) for name in args.sources):
        raise UsageError("a live source never ends: pass --max-frames")
    for source in () if args.force else args.sources:
        refuse_labelled(source)
    with arguments.open_detector(args) as detector:
        samples = sample(detector, args.sources, every=args.every, max_frames=args.max_frames)
    if not args.force:
        samples.refuse_forgeries(args.rate)
    model = detector.model
    outcome = calibrate(samples, model, args.rate)
    for line in outcome.report():
        say(line)
    provenance = model.metadata.provenance | {"calibration": outcome.provenance()}
    model.with_metadata(checks=outcome.checks(model), provenance=provenance).save(output)
    say(f"wrote {output}; engines built for the old model serve this one too")
    return 0


def sample(detector: Detector, sources: Iterable[Any], **options: Any) -> Samples:
    """A file that cannot be read is named and left out."""
    results = detector.stream(
        sources,
        on_error=lambda _, error: complain(f"left out: {error}"),
        on_pass=lambda *_: None,
        **options,
    )
    return Samples.of(tqdm(results, "judging genuine pictures", disable=None, leave=False))


def refuse_labelled(source: str) -> None:
    """Stop at a folder whose own subfolders say that it holds forgeries or their masks."""
    for parent, folders, _ in os.walk(source):
        for name in folders:
            if classes.role_of(name) in (classes.FORGED, classes.MASKS):
                raise UsageError(
                    f"{Path(parent, name)} is named as a folder of forgeries or masks; "
                    "calibrate on the genuine pictures alone, or pass --force"
                )
