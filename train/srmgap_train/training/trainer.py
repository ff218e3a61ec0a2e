"""The training loop."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset, default_collate
from tqdm import tqdm

from srmgap.errors import SrmgapError, UsageError
from srmgap_train.data.patches import Patch
from srmgap_train.training import objectives, reuse
from srmgap_train.training.machine import Machine
from srmgap_train.training.optimisers import Optimiser


@dataclass(frozen=True)
class Settings:
    objective: str
    steps: int
    batch: int  # over all processes
    optimiser: str
    learning_rate: float
    seed: int
    adapt_norms: float = 1.0  # the share of the run before batch norm's statistics are fixed
    bf16: bool = False
    handling: str = "gentle"  # of synthesised patches; a run that names none had this
    video: float = 0.0  # the share of them that are frames of video
    reuse: int = 1  # how many steps learn from each batch that is made


class Trainer:
    def __init__(self, network: nn.Module, settings: Settings, machine: Machine) -> None:
        if settings.batch % machine.ranks:
            raise UsageError(f"--batch must be a multiple of the {machine.ranks} processes")
        self.network, self.settings, self.machine = network.to(machine.device), settings, machine
        self.optimiser = Optimiser(network, settings.optimiser, settings.learning_rate)
        self.step = 0
        self._shared = DistributedDataParallel(network) if machine.ranks > 1 else network

    def train(self, patches: Dataset[Patch], pause_every: int) -> Iterator[float]:
        """Run to the last step, pausing now and then to yield the mean loss of late."""
        settings, machine = self.settings, self.machine
        loader = DataLoader(
            patches,
            batch_sampler=self._batches(),
            num_workers=machine.workers,
            pin_memory=machine.device.type == "cuda",
            multiprocessing_context=machine.start_method,
        )
        losses = []
        hidden = True if machine.rank else None
        with tqdm(total=settings.steps, initial=self.step, disable=hidden, leave=False) as bar:
            made = ([part.to(machine.device, non_blocking=True) for part in b] for b in loader)
            for batch in reuse.batches(made, range(self.step, settings.steps), settings.reuse):
                losses.append(self._learn(*batch))
                bar.update()
                if self.step % pause_every == 0 or self.step == settings.steps:
                    loss = torch.stack(losses).mean().item()
                    if not math.isfinite(loss):
                        raise SrmgapError("training diverged; try a lower --learning-rate")
                    losses.clear()
                    yield loss

    @torch.no_grad()
    def assess(self, patches: Sequence[Patch]) -> tuple[float, np.ndarray]:
        """The mean loss, and each patch's logit."""
        self.network.eval()
        _, cells, tampered = default_collate(
            [patch._replace(pixels=np.empty(0, np.uint8)) for patch in patches]
        )
        batches = (
            np.stack([p.pixels for p in patches[at : at + 16]]) for at in range(0, len(patches), 16)
        )
        device, objective = self.machine.device, self.settings.objective
        logits = torch.cat([self.network(torch.from_numpy(x).to(device)).cpu() for x in batches])
        loss = objectives.loss(objective, logits, cells, tampered).item()
        return loss, objectives.patch_logits(objective, logits).numpy()

    def state(self) -> dict[str, Any]:
        return {"step": self.step, "optimiser": self.optimiser.state()}

    def restore(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        self.optimiser.restore(state["optimiser"])

    def _learn(self, frames: Tensor, cells: Tensor, tampered: Tensor) -> Tensor:
        progress = self.step / self.settings.steps
        self.network.train(progress < self.settings.adapt_norms)
        logits = self._shared(frames, bf16=True) if self.settings.bf16 else self._shared(frames)
        loss = objectives.loss(self.settings.objective, logits, cells, tampered)
        self.network.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self.optimiser.step(progress)
        self.step += 1
        return loss.detach()

    def _batches(self) -> Iterator[list[int]]:
        share = self.settings.batch // self.machine.ranks
        for number in reuse.needed(range(self.step, self.settings.steps), self.settings.reuse):
            first = number * self.settings.batch + self.machine.rank * share
            yield list(range(first, first + share))
