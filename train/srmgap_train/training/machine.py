"""Where training runs: one process, or one of several under torchrun."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import cv2
import torch
import torch.distributed as dist

from srmgap.commands.process import keep_freed_memory
from srmgap.errors import UsageError
from srmgap.system.threads import processors


@dataclass(frozen=True)
class Machine:
    device: torch.device
    workers: int  # processes that make patches
    rank: int = 0
    ranks: int = 1

    @property
    def start_method(self) -> str | None:
        """Forked workers share the photos. Any others would each be sent a copy of them all."""
        return "fork" if self.workers and sys.platform == "linux" else None


@contextmanager
def machine(device: str, threads: int | None, workers: int | None) -> Iterator[Machine]:
    if device == "cuda" and not torch.cuda.is_available():
        raise UsageError("--device cuda: this PyTorch sees no GPU")
    on_gpu = device != "cpu" and torch.cuda.is_available()
    place = torch.device("cpu")
    if on_gpu:
        place = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(place)
        # TF32 would round the first layer's weights, and let brightness into its residual.
        torch.backends.cudnn.conv.fp32_precision = "ieee"  # type: ignore[attr-defined]
    if threads:
        torch.set_num_threads(threads)
    cv2.setNumThreads(1)  # patches are too small to gain from more
    keep_freed_memory()
    share = processors() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    workers = (max(share - 1, 0) if on_gpu else share // 4) if workers is None else workers
    if "WORLD_SIZE" not in os.environ:
        yield Machine(place, workers)
        return
    dist.init_process_group("nccl" if on_gpu else "gloo")
    try:
        yield Machine(place, workers, dist.get_rank(), dist.get_world_size())
    finally:
        dist.destroy_process_group()
