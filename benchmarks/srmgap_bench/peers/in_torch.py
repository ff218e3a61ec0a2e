"""The network as PyTorch runs it fastest: plain functions, channels last."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from srmgap.frames.arrays import Floats
from srmgap.geometry import LAYERS
from srmgap.model.half import to_half
from srmgap_bench.peers import Network
from srmgap_train.networks.srm_gap import centred


def forward(network: Network, device: str, dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
    def tensor(array: Floats) -> Tensor:
        return torch.tensor(array).to(device, dtype)

    def kernel(array: Floats) -> Tensor:
        rounded = to_half(array).astype(array.dtype) if dtype == torch.float16 else array
        return tensor(rounded).contiguous(memory_format=torch.channels_last)

    layers = [(kernel(k), tensor(bias), k.shape[-1] // 2) for k, bias in network.weights.layers]
    srm = kernel(network.unfolded[0]) if network.unfolded else None
    if network.unfolded:
        layers[0] = kernel(network.unfolded[1]), layers[0][1], 0
    head, offset = map(tensor, network.weights.head)

    def run(frames: Tensor) -> Tensor:
        x = centred(frames, dtype)
        x = x if srm is None else F.conv2d(x, srm, padding=3)
        for index, (weight, bias, padding) in enumerate(layers):
            x = F.relu(F.conv2d(x, weight, bias, padding=padding), inplace=True)
            x = F.avg_pool2d(x, 2) if LAYERS[index].is_pooled else x
        return (x.permute(0, 2, 3, 1) @ head + offset).float()

    return run
