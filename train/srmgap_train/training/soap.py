"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each layer's gradient covariance."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _MEMORY, _DECAY = 0.9, 0.99, 0.01
_REBASE_EVERY = 10


class Soap(torch.optim.Optimizer):
    """A group's `damping` shortens steps along strong inputs, by that power of their variance.

    A picture's brightness is a hundred times its residual, so without it any useful step on the
    first layer drowns the residual in content.
    """

    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, {})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for kernel in group["params"]:
                update = _update(self.state[kernel], kernel.grad.flatten(1), group["damping"])
                kernel.mul_(1 - group["lr"] * _DECAY).sub_(
                    update.view_as(kernel), alpha=group["lr"]
                )


def _update(state: dict[str, Any], gradient: Tensor, damping: float) -> Tensor:
    outputs, inputs = gradient @ gradient.T, gradient.T @ gradient
    if not state:
        state.update(count=0, outputs=outputs, inputs=inputs)
        state.update(mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
    state["outputs"].lerp_(outputs, 1 - _MEMORY)
    state["inputs"].lerp_(inputs, 1 - _MEMORY)
    if state["count"] % _REBASE_EVERY == 0:
        _rebase(state, damping)
    state["count"] += 1
    left, right = state["left"], state["right"]
    state["mean"].lerp_(gradient, 1 - _MOMENTUM)
    state["square"].lerp_((left.T @ gradient @ right) ** 2, 1 - _MEMORY)
    mean = left.T @ state["mean"] @ right / (1 - _MOMENTUM ** state["count"])
    spread = (state["square"] / (1 - _MEMORY ** state["count"])).sqrt() + 1e-12
    update: Tensor = left @ (mean / spread * state["reach"]) @ right.T
    return update


def _rebase(state: dict[str, Any], damping: float) -> None:
    left = torch.linalg.eigh(state["outputs"].double())[1].float()
    strengths, right = (part.float() for part in torch.linalg.eigh(state["inputs"].double()))
    if "left" in state:
        state["square"] = (
            (left.T @ state["left"]) ** 2 @ state["square"] @ (state["right"].T @ right) ** 2
        )
    strengths = strengths.clamp(min=1e-30)
    reach = (strengths / strengths.median()).pow(-damping).clamp(max=1.5)
    state.update(left=left, right=right, reach=reach)
