"""How the weights move: the paper's Adam, or SOAP, which gets much further on the same patches."""

from typing import Any

import torch
from torch import nn

from srmgap_train.training.soap import Soap

_WARM_UP, _COOL_DOWN = 0.01, 0.8  # shares of the run


class Optimiser:
    """Adam runs at a constant rate, as in the paper. SOAP warms up, then decays to zero."""

    def __init__(self, network: nn.Module, name: str, rate: float) -> None:
        self._scheduled = name == "soap"
        weights = dict(network.named_parameters())
        self._parts: list[torch.optim.Optimizer] = []
        if name == "soap":
            kernels = [weights.pop(key) for key in list(weights) if key.startswith("convs")]
            srm = {"params": [weights.pop("srm.weight")], "lr": 0.6 * rate, "damping": 0.5}
            self._parts.append(Soap([srm, {"params": kernels, "lr": rate, "damping": 0.25}]))
        self._parts.append(torch.optim.Adam(weights.values(), rate))
        self._rates = [group["lr"] for group in self._groups()]

    def step(self, progress: float) -> None:
        """`progress` is the share of the run that is done, from 0 to 1."""
        if self._scheduled:
            factor = min(0.05 + progress / _WARM_UP, 1, (1 - progress) / _COOL_DOWN)
            for group, rate in zip(self._groups(), self._rates, strict=True):
                group["lr"] = rate * factor
        for part in self._parts:
            part.step()

    def state(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def restore(self, state: list[dict[str, Any]]) -> None:
        for part, saved in zip(self._parts, state, strict=True):
            part.load_state_dict(saved)

    def _groups(self) -> list[dict[str, Any]]:
        return [group for part in self._parts for group in part.param_groups]
