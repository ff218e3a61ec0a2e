"""The two steps that PyTorch's own operators would make slow, when training in bfloat16."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


class FirstLayer(torch.autograd.Function):
    """It cancels brightness to leave a faint residual, so its weights need more than 8 bits.

    Each is split into two bfloat16 parts, which are summed in FP32. Bytes are exact in bfloat16.
    """

    @staticmethod
    def forward(context: Any, x: Tensor, kernel: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(x, kernel)
        high = kernel.bfloat16()
        parts = torch.cat([high, (kernel - high).bfloat16()], 1)
        twice = torch.cat([x.permute(0, 2, 3, 1)] * 2, 3).permute(0, 3, 1, 2)
        offset = None if bias is None else bias.bfloat16()
        return F.conv2d(twice, parts, offset, padding=kernel.shape[-1] // 2)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        x, kernel = context.saved_tensors
        has_bias = context.needs_input_grad[2]
        _, of_kernel, of_bias = torch.ops.aten.convolution_backward(
            gradient, x, kernel.bfloat16(), [len(kernel)], [1, 1], [kernel.shape[-1] // 2] * 2,
            [1, 1], False, [0, 0], 1, [False, True, has_bias],
        )  # fmt: skip
        return None, of_kernel.float(), of_bias.float() if has_bias else None


class AveragePool(torch.autograd.Function):
    """2x2, as a convolution of each channel."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        channels = x.shape[1]
        return F.conv2d(x, x.new_full((channels, 1, 2, 2), 0.25), stride=2, groups=channels)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return F.interpolate(gradient * 0.25, scale_factor=2)
