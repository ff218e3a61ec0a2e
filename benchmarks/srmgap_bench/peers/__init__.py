"""Other libraries running the same network, from uint8 frames to logits on the host."""

import functools
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from srmgap.errors import require
from srmgap.frames.arrays import Floats
from srmgap.model.file import SHIPPED_CHECKPOINTS, SHIPPED_MODELS, Model, Weights

Run = Callable[[Sequence[Any]], Any]


@dataclass(frozen=True)
class Case:
    batch: int
    height: int
    width: int
    threads: int
    cleanup: ExitStack
    channels: int = 3

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.batch, self.height, self.width

    @property
    def input_shape(self) -> tuple[int, ...]:
        """A peer is given BGR, or for one channel the Y plane."""
        return self.shape if self.channels == 1 else (*self.shape, self.channels)


@dataclass(frozen=True)
class Network:
    """Batch norm is folded in both forms, as every engine would do for itself."""

    weights: Weights
    unfolded: tuple[Floats, Floats] | None  # layers 1 and 2, as published

    def onnx(self, case: Case, half: bool = False) -> bytes:
        """For one shape, which lets an engine do its best."""
        from srmgap_export.graph import build_graph

        return build_graph(self.weights, half, self.unfolded, case.shape)


@dataclass(frozen=True)
class Peer:
    name: str
    network: str
    on_gpu: bool
    build: Callable[[Case], Run]


def all_peers(model: Model, avx2_only: bool) -> list[Peer]:
    require("torch", "--peers", "peers")
    from srmgap_bench.peers import cpu, gpu

    forms = {"folded": Network(model.weights, None)}
    if unfolded := _first_two_kernels(model):
        forms = {"published": Network(model.weights, unfolded)} | forms
    return [
        Peer(name, form, on_gpu, functools.partial(build, forms[form]))
        for on_gpu, builders in ((False, cpu.builders(avx2_only)), (True, gpu.BUILDERS))
        for name, build in builders.items()
        for form in forms
    ]


def _first_two_kernels(model: Model) -> tuple[Floats, Floats] | None:
    """A model file holds only their product, so they are known only for a shipped model."""
    from srmgap_train.networks.checkpoint import Checkpoint

    for name, path in SHIPPED_MODELS.items():
        if path.exists() and Model.load(path).metadata.weights_id == model.metadata.weights_id:
            network = Checkpoint.load(SHIPPED_CHECKPOINTS[name]).network().eval()
            first, second = (kernel.detach().numpy() for kernel in network.first_two_kernels())
            return first, second
    return None
