"""Gather the kernels into one library for Linux, or into a text that any other system compiles."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, get_type_hints

from llvmlite import ir

from srmgap.checks.kernels import layout
from srmgap_export.checks import (
    blocks,
    grids,
    keypoints,
    lattices,
    motions,
    overlap,
    pairs,
    sampling,
)
from srmgap_export.checks.lanes import Kernel
from srmgap_export.cpu.build import build_library
from srmgap_export.cpu.targets import Target

_KERNELS: list[Callable[..., None]] = [
    sampling.blur,
    sampling.reduce_picture,
    keypoints.find_peaks,
    keypoints.describe,
    pairs.find_twins,
    pairs.find_runners_up,
    motions.find_agreement,
    motions.take_motion,
    overlap.align,
    overlap.correlate,
    overlap.measure,
    blocks.transform_blocks,
    blocks.find_unclipped,
    blocks.count_levels,
    blocks.sum_evidence,
    grids.count_on_every_grid,
    grids.sum_loudness,
    lattices.find_best_gains,
    lattices.find_best_lattices,
]
_PORTABLE_LANES = 8  # AVX2's, which most processors have; the compiler halves them for Arm


def build_checks(path: Path, targets: Sequence[Target]) -> None:
    build_library(path, targets, lambda target: _describe(target.name, target.lanes))


def write_portable(path: Path) -> None:
    path.write_text(str(_describe(layout.PORTABLE, _PORTABLE_LANES)), "utf-8")


def _describe(variant: str, lanes: int) -> Any:
    module = ir.Module()
    for write in _KERNELS:
        kinds = list(get_type_hints(write).values())[1:-1]
        kernel = Kernel(module, layout.symbol(write.__name__, variant), kinds, lanes)
        write(kernel, *kernel.arguments)
        kernel.finish()
    return module
