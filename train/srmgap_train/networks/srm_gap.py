"""SRM-GAP (Zhang et al., ICIG 2019)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from srmgap.frames.arrays import Floats, Pixels
from srmgap.geometry import CELL, CHANNELS, INPUT_CENTRE, LAYERS, PATCH
from srmgap.model.file import Weights
from srmgap_train.networks import bfloat16
from srmgap_train.networks.srm import srm_filters

_LUMA_OF_BGR = (0.114, 0.587, 0.299)


@dataclass(frozen=True)
class Architecture:
    """The defaults are the published network. Only it and its gray form can be exported."""

    gray: bool = False  # one input channel, which is worked out from BGR
    luma: bool = False  # with `gray`: it is given that channel, one byte a pixel
    srm_start: bool = True
    max_pooling: bool = False
    global_pooling: bool = True
    raonet: bool = False

    @property
    def is_exportable(self) -> bool:
        return self.global_pooling and not (self.max_pooling or self.raonet)


class SrmLayer(nn.Conv2d):
    """Layer 1: thirty trainable 5x5 filters on each input channel."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(1 if architecture.gray else 3, 30, 5, bias=False)
        self._takes_gray_from_bgr = architecture.gray and not architecture.luma
        nn.init.xavier_uniform_(self.weight)
        if architecture.srm_start:
            self.weight.data[:] = torch.from_numpy(srm_filters())[:, None]

    def on_frames(self) -> Tensor:
        """The weights for the network's input, with any conversion to gray taken into them."""
        if not self._takes_gray_from_bgr:
            return self.weight
        return self.weight * self.weight.new_tensor(_LUMA_OF_BGR)[:, None, None]


def centred(frames: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """uint8 N x H x W x 3, or N x H x W, to float N x C x H x W, reflected out to whole cells."""
    x = frames.reshape(*frames.shape[:3], -1).permute(0, 3, 1, 2).to(dtype) - INPUT_CENTRE
    right, bottom = -x.shape[3] % CELL, -x.shape[2] % CELL
    if right or bottom:
        x = F.pad(x, (0, right, 0, bottom), mode="reflect")
    return x.contiguous(memory_format=torch.channels_last)


class SrmGap(nn.Module):
    """uint8 frames, N x H x W x 3 BGR or N x H x W luma, to a logit for each 16x16 cell."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.srm = SrmLayer(architecture)
        self.convs = nn.ModuleList(
            nn.Conv2d(inputs, CHANNELS, 3, bias=False)
            for inputs in (30, *[CHANNELS] * len(LAYERS[1:]))
        )
        self.norms = nn.ModuleList(nn.BatchNorm2d(CHANNELS) for _ in self.convs)
        head_cells = 1 if architecture.global_pooling else (PATCH // CELL) ** 2
        self.head = nn.Linear(CHANNELS * head_cells, 2)
        for weight in self.convs.parameters():
            nn.init.xavier_uniform_(weight)

    def forward(self, frames: Tensor, bf16: bool = False) -> Tensor:
        x = centred(frames, torch.bfloat16 if bf16 else torch.float32)
        # Once batch norm's statistics are fixed it folds away, in training too.
        layers = [(k, None) for k in self.kernels()] if self.training else self.folded_layers()
        for index, (kernel, bias) in enumerate(layers):
            if bf16 and index == 0:
                x = bfloat16.FirstLayer.apply(x, kernel, bias)
            else:
                with torch.autocast(x.device.type, torch.bfloat16, enabled=bf16):
                    x = F.conv2d(x, kernel, bias, padding=kernel.shape[-1] // 2)
            x = self._activate(self.norms[index](x) if bias is None else x, index)
        return self._cell_logits(x.float())

    def as_published(self, frames: Tensor) -> Tensor:
        """The same function, layer by layer as the paper has it: the reference for exports."""
        x = F.conv2d(centred(frames), self.srm.on_frames(), padding=3)  # N x 30 x H+2 x W+2
        for index, (kernel, norm) in enumerate(
            zip(self.convs.parameters(), self.norms, strict=True)
        ):
            x = self._activate(norm(F.conv2d(x, kernel, padding=min(index, 1))), index)
        return self._cell_logits(x)

    def kernels(self) -> list[Tensor]:
        """Layers 1 and 2 as one 7x7 kernel, which saves 40% of the work, then the other nine."""
        second, *rest = self.convs.parameters()
        return [F.conv_transpose2d(second, self.srm.on_frames()), *rest]

    def folded_layers(self) -> list[tuple[Tensor, Tensor | None]]:
        """Kernel and bias of each convolution, with batch norm inside."""
        return [_fold(*pair) for pair in zip(self.kernels(), self.norms, strict=True)]

    def fold(self) -> Weights:
        """The weights as a model file holds them."""
        weight, bias = map(_array, self.folded_head())
        layers = [(_array(kernel), _array(bias)) for kernel, bias in self.folded_layers()]
        return Weights(layers, (weight, bias))

    @torch.no_grad()
    def reference_logits(self, frame: Pixels) -> Floats:
        """What every export of this network must give for one frame."""
        return _array(self.as_published(torch.tensor(frame)[None])[0])

    def first_two_kernels(self) -> tuple[Tensor, Tensor]:
        """Layers 1 and 2 apart, with batch norm inside the second."""
        return self.srm.on_frames(), _fold(next(self.convs.parameters()), self.norms[0])[0]

    def folded_head(self) -> tuple[Tensor, Tensor]:
        """A two-way softmax is the sigmoid of the difference of its logits."""
        return self.head.weight[1] - self.head.weight[0], self.head.bias[1] - self.head.bias[0]

    def _activate(self, x: Tensor, index: int) -> Tensor:
        x = F.relu(x, inplace=True)
        if not LAYERS[index].is_pooled:
            return x
        if self.architecture.max_pooling:
            return F.max_pool2d(x, 2)
        pool: Any = bfloat16.AveragePool.apply
        return pool(x) if x.dtype == torch.bfloat16 else F.avg_pool2d(x, 2)

    def _cell_logits(self, x: Tensor) -> Tensor:
        """Global pooling commutes with the linear layer, so the map's mean is the paper's logit."""
        weight, bias = self.folded_head()
        if self.architecture.global_pooling:
            return x.permute(0, 2, 3, 1) @ weight + bias
        return (x.flatten(1) @ weight + bias)[:, None, None]


def _fold(kernel: Tensor, norm: Any) -> tuple[Tensor, Tensor]:
    scale = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
    return kernel * scale[:, None, None, None], norm.bias - scale * norm.running_mean


def _array(tensor: Any) -> Floats:
    return np.atleast_1d(np.array(tensor.detach().cpu().numpy(), np.float32, order="C"))
