"""Building an engine, and proving it on the GPU before it is kept."""

import dataclasses
import tempfile
from contextlib import closing
from pathlib import Path

from srmgap.backends import tiling
from srmgap.backends.base import Options
from srmgap.backends.gpu import engines, fused, tensorrt
from srmgap.backends.gpu.driver import Gpu, find_gpu
from srmgap.backends.registry import open_backend
from srmgap.errors import UnavailableError, UsageError
from srmgap.frames.frame import Frame
from srmgap.geometry import MIN_SIDE
from srmgap.model.file import Model
from srmgap_export import verify
from srmgap_export.cuda.build import archive, compile_kernels
from srmgap_export.evaluator import evaluator
from srmgap_export.to_onnx import in_half_precision
from srmgap_export.to_tensorrt import build_engine

Size = tuple[int, int]  # width, height
Exported = tuple[Path, float | None]  # the difference from FP32, or None if it could not be run


def export_tensorrt(
    model: Model, output: Path | None, size: Size, max_size: Size, max_batch: int
) -> Exported:
    if min(max_size) < tiling.LEAST_TILE:
        raise UsageError(f"--max-size must be {tiling.LEAST_TILE} or more on each side")
    if not all(MIN_SIDE <= side <= most for side, most in zip(size, max_size, strict=True)):
        raise UsageError(f"--size must be from {MIN_SIDE}x{MIN_SIDE} to --max-size")
    trt, gpu = tensorrt.library(), _local_gpu()
    if gpu is None and not tensorrt.is_rtx(trt):
        raise UnavailableError("TensorRT builds on the GPU that will run the engine; there is none")
    profile = (1, MIN_SIDE, MIN_SIDE), (1, size[1], size[0]), (max_batch, max_size[1], max_size[0])
    content = build_engine(trt, in_half_precision(model)[0], profile)
    fit = dataclasses.asdict(tensorrt.fit(trt, model, gpu))
    description = engines.Description(**fit, size=size, max_size=max_size, max_batch=max_batch)
    return _keep(content, description, model, output, can_run=gpu is not None)


def export_cuda(model: Model, output: Path | None, arch: int | None) -> Exported:
    gpu = _local_gpu()
    local = gpu.arch if gpu else None
    target = arch or local
    if target is None:
        raise UsageError("there is no GPU here: name the device's with --arch, such as sm_87")
    description = engines.Description(**dataclasses.asdict(fused.fit(target)))
    content = archive(compile_kernels(target))
    return _keep(content, description, model, output, can_run=target == local)


def _local_gpu() -> Gpu | None:
    try:
        return find_gpu()
    except UnavailableError:
        return None


def _keep(
    content: bytes,
    description: engines.Description,
    model: Model,
    output: Path | None,
    can_run: bool,
) -> Exported:
    difference = _difference(content, description, model) if can_run else None
    path = output or engines.cache_path(description)
    engines.save(path, content, description)
    return path, difference


def _difference(content: bytes, description: engines.Description, model: Model) -> float:
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "engine")
        engines.save(draft, content, description)
        with closing(open_backend(description.backend, model, Options(1, draft))) as backend:
            return verify.compare(
                lambda frame: tiling.cell_logits(backend, Frame((frame,))),
                evaluator(model.onnx),
                verify.FP16_TOLERANCE,
            )
