"""Other libraries running the same network, from uint8 frames to logits on the host."""

import functools
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from srmgap.errors import UsageError, require
from srmgap.frames.arrays import Floats
from srmgap.model.file import SHIPPED_CHECKPOINT, Model, Weights

Run = Callable[[Sequence[Any]], Any]


@dataclass(frozen=True)
class Case:
    batch: int
    height: int
    width: int
    threads: int
    cleanup: ExitStack

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.batch, self.height, self.width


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
    from srmgap_train.networks.checkpoint import Checkpoint

    network = Checkpoint.load(SHIPPED_CHECKPOINT).network().eval()
    weights = model.weights
    if not np.allclose(network.fold().head[0], weights.head[0]):
        raise UsageError("--peers times the shipped model; other weights take the same time")
    first, second = (kernel.detach().numpy() for kernel in network.first_two_kernels())
    forms = {"published": Network(weights, (first, second)), "folded": Network(weights, None)}
    return [
        Peer(name, form, on_gpu, functools.partial(build, forms[form]))
        for on_gpu, builders in ((False, cpu.builders(avx2_only)), (True, gpu.BUILDERS))
        for name, build in builders.items()
        for form in forms
    ]
