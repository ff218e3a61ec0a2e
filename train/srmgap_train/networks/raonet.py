"""RaoNet (Rao and Ni, 2016), the paper's baseline."""

import torch.nn.functional as F
from torch import Tensor, nn

from srmgap_train.networks.srm_gap import Architecture, SrmLayer, centred


class RaoNet(nn.Module):
    """uint8 BGR patches, N x 128 x 128 x 3, to one tampering logit each, N x 1 x 1."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.srm = SrmLayer(architecture)
        self.body = nn.Sequential(
            *_convolutions(30, 30, count=1, size=5, stride=2),  # 60 x 60
            nn.MaxPool2d(2),
            *_convolutions(30, 16, count=2),  # 26 x 26
            nn.MaxPool2d(2),
            *_convolutions(16, 16, count=4),  # 5 x 5
            nn.Flatten(),
            nn.Dropout(),
            nn.Linear(400, 2),
        )

    def forward(self, frames: Tensor) -> Tensor:
        logits: Tensor = self.body(F.relu(F.conv2d(centred(frames), self.srm.on_frames())))
        return (logits[:, 1] - logits[:, 0])[:, None, None]


def _convolutions(
    inputs: int, outputs: int, count: int, size: int = 3, stride: int = 1
) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for index in range(count):
        conv = nn.Conv2d(outputs if index else inputs, outputs, size, stride)
        nn.init.xavier_uniform_(conv.weight)
        layers += [conv, nn.ReLU(inplace=True)]
    return layers
