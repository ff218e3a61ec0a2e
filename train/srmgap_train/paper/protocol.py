"""The paper's protocol: one patch from each picture, cross-validated."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.utils.data import Dataset

from srmgap_train.data.loading import Loaded
from srmgap_train.data.patches import Patch, cut, forged_counts, half_forged_corner, random_corner
from srmgap_train.data.synthesis.chance import Dice
from srmgap_train.networks.raonet import RaoNet
from srmgap_train.networks.srm_gap import Architecture, SrmGap
from srmgap_train.training.machine import Machine
from srmgap_train.training.trainer import Settings, Trainer

VARIANTS = {
    "srm-gap": Architecture(),
    "xavier": Architecture(srm_start=False),
    "max-pooling": Architecture(max_pooling=True),
    "no-global-pooling": Architecture(global_pooling=False),
    "raonet": Architecture(raonet=True),
}
# Accuracy in per cent as Zhang et al. report it. They give no figure for the other variants.
REPORTED = {
    "columbia-gray": {"srm-gap": 97.82, "raonet": 96.38, "xavier": 94.90},
    "casia1": {"srm-gap": 99.30, "raonet": 98.04, "xavier": 93.93},
    "casia2": {"srm-gap": 99.70, "raonet": 97.83, "xavier": 99.27},
}
_FLIPS = (0, 2, 3)  # as `reorient` numbers them: none, top to bottom, left to right


@dataclass(frozen=True)
class Fold:
    accuracy: float
    untouched_flagged: float | None  # of patches from forged pictures that hold no forged pixel
    tested: int
    untouched: int


def protocol_patch(item: Loaded, dice: Dice, orientation: int = 0) -> Patch:
    corner = random_corner(item, dice) if item.mask is None else half_forged_corner(item.mask)
    return cut(item, corner, orientation)


def untouched_patch(item: Loaded, dice: Dice) -> Patch | None:
    if item.mask is None:
        return None
    corners = np.argwhere(forged_counts(item.mask) == 0)
    if not len(corners):
        return None
    top, left = corners[dice.integer(0, len(corners) - 1)]
    return cut(item, (top, left))


class _Epochs(Dataset[Patch]):
    """The same patches over and over, in a new order each time."""

    def __init__(self, patches: Sequence[Patch], seed: int) -> None:
        self._patches, self._seed = patches, seed

    def __getitem__(self, index: int) -> Patch:
        epoch, place = divmod(index, len(self._patches))
        order = Dice(self._seed, epoch).rng.permutation(len(self._patches))
        return self._patches[int(order[place])]


def run_fold(
    training: Sequence[Loaded],
    test: Sequence[Loaded],
    variant: str,
    gray: bool,
    epochs: int,
    settings: Settings,
    machine: Machine,
) -> Fold:
    """The last epoch is reported: choosing the best one would be choosing on the test fold."""
    dice = Dice(settings.seed)
    orientations = _FLIPS if gray else (0,)
    patches = [
        protocol_patch(item, dice, orientation) for item in training for orientation in orientations
    ]
    torch.manual_seed(settings.seed)
    architecture = dataclasses.replace(VARIANTS[variant], gray=gray)
    network = RaoNet(architecture) if architecture.raonet else SrmGap(architecture)
    steps = max(1, epochs * len(patches) // settings.batch)
    trainer = Trainer(network, dataclasses.replace(settings, steps=steps), machine)
    list(trainer.train(_Epochs(patches, settings.seed), pause_every=steps))

    flagged = trainer.assess([protocol_patch(item, dice) for item in test])[1] > 0
    accuracy = float(np.mean(flagged == [item.sample.tampered for item in test]))
    untouched = [patch for item in test if (patch := untouched_patch(item, dice))]
    share = float(np.mean(trainer.assess(untouched)[1] > 0)) if untouched else None
    return Fold(accuracy, share, len(test), len(untouched))
