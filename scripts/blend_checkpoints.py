"""Average the weights of a checkpoint and of one that was fine-tuned from it.

Fine-tuning forgets some of what the first one knew, and the average keeps part of both.
"""

import argparse
from pathlib import Path

import msgspec

from srmgap.commands import overwriting
from srmgap_train.networks.checkpoint import Checkpoint


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parent", type=Path)
    parser.add_argument("tuned", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--share", type=float, default=0.5, help="of the tuned weights")
    args = parser.parse_args()
    overwriting.check_replaceable(args.output, overwriting.CHECKPOINT)
    parent, tuned = Checkpoint.load(args.parent), Checkpoint.load(args.tuned)
    if tuned.provenance.get("fine_tuned_from") != parent.network().fold().identity():
        parser.error(f"{args.tuned} was not fine-tuned from {args.parent}")
    before = (parent.on_luma() if tuned.architecture.luma else parent).weights
    weights = {
        name: before[name].lerp(after, args.share) if after.is_floating_point() else after
        for name, after in tuned.weights.items()
    }
    provenance = tuned.provenance | {"blended": args.share}
    blend = msgspec.structs.replace(tuned, weights=weights, provenance=provenance, progress=None)
    blend.save(args.output)


if __name__ == "__main__":
    main()
