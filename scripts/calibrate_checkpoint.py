"""Calibrate a checkpoint, and write it and its model with the same settings, ready to ship.

    python scripts/calibrate_checkpoint.py runs/tuned/checkpoint.pt photos/calibrate clips \
        --to runtime/srmgap/data/checkpoint.pt runtime/srmgap/data/model.onnx

It takes the options of `srmgap calibrate`. The run's progress is left out of the new checkpoint.
"""

import argparse
import sys
from pathlib import Path

from srmgap.commands import calibrate, overwriting
from srmgap.errors import SrmgapError
from srmgap.model import seen
from srmgap.sources.pictures import file_hash
from srmgap_train.data.datasets import read_datasets
from srmgap_train.networks.checkpoint import Checkpoint


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("checkpoint", type=Path)
    calibrate.add_options(parser)
    add("--to", type=Path, nargs=2, required=True, metavar=("CHECKPOINT", "MODEL"))
    add(
        "--trained-on", type=Path, nargs="+", default=[], metavar="FOLDER",
        help="note these files as trained on, for a checkpoint that does not list its own",
    )  # fmt: skip
    args = parser.parse_args()
    if args.model:
        parser.error("the model is made from the checkpoint, so leave out --model")
    for path, kind in zip(args.to, (overwriting.CHECKPOINT, overwriting.MODEL), strict=True):
        overwriting.check_replaceable(path, kind)
    checkpoint = Checkpoint.load(args.checkpoint)
    trained = (file_hash(sample.path) for sample in read_datasets(args.trained_on))
    checkpoint.provenance = seen.noting(checkpoint.provenance, seen.TRAINED, trained)
    args.model = checkpoint.model()
    model = calibrate.calibrated(args)
    checkpoint.checks, checkpoint.provenance = model.metadata.checks, model.metadata.provenance
    checkpoint.progress = None
    checkpoint.save(args.to[0])
    model.save(args.to[1])


if __name__ == "__main__":
    try:
        main()
    except SrmgapError as error:
        sys.exit(str(error))
