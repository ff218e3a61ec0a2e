"""Building an engine, and proving it on the GPU before it is kept."""

import dataclasses
import math
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

from srmgap.backends import tiling
from srmgap.backends.base import Options
from srmgap.backends.encodings import BGR, Encoding, encodings
from srmgap.backends.gpu import engines, fused, tensorrt
from srmgap.backends.gpu.driver import Gpu, find_gpu
from srmgap.backends.onnxruntime import input_shape
from srmgap.backends.registry import open_backend
from srmgap.commands import overwriting
from srmgap.errors import UnavailableError, UsageError
from srmgap.limits import MIN_SIDE
from srmgap.model.file import Model
from srmgap_export import verify
from srmgap_export.cuda.build import archive, compile_kernels
from srmgap_export.evaluator import evaluator
from srmgap_export.to_onnx import export_graph
from srmgap_export.to_tensorrt import build_engine
from srmgap_export.variant import Size, Variant

Built = list[tuple[bytes, engines.Description]]  # what was asked for, then its companions
Exported = tuple[list[Path], float | None]  # the difference from FP32, or None if it could not run
# A Jetson's GPU shares the system's memory, and a builder with no limit tries to take all of it.
# Layers that TensorRT fuses keep their maps in the workspace, so the limit grows with the frame.
_WORKSPACE, _WORKSPACE_PER_PIXEL = 256 << 20, 128


def export_tensorrt(
    model: Model,
    variant: Variant,
    all_colours: bool,
    output: Path | None,
    size: Size,
    max_size: Size,
    max_batch: int,
    arch: int | None,
) -> Exported:
    if min(max_size) < tiling.LEAST_TILE:
        raise UsageError(f"--max-size must be {tiling.LEAST_TILE} or more on each side")
    if not all(MIN_SIDE <= side <= most for side, most in zip(size, max_size, strict=True)):
        raise UsageError(f"--size must be from {MIN_SIDE}x{MIN_SIDE} to --max-size")
    variants = _with_companions(variant, all_colours)
    inputs = [each.encoding_for(model.weights.channels) for each in variants]
    _check_replaceable(output, inputs)
    trt, gpu = tensorrt.library(), _local_gpu()
    if gpu is None and not tensorrt.is_rtx(trt):
        raise UnavailableError("TensorRT builds on the GPU that will run the engine; there is none")
    if gpu and arch not in (None, gpu.arch):
        if not tensorrt.is_rtx(trt):
            raise UsageError(f"TensorRT builds for this GPU alone, not for sm_{arch}")
        gpu = None  # the engine is for another, and cannot be proved on this one
    arch = gpu.arch if gpu else arch
    target = tensorrt.fit(trt, model, gpu, arch)
    shapes = (1, MIN_SIDE, MIN_SIDE), (1, size[1], size[0]), (max_batch, max_size[1], max_size[0])
    workspace = _WORKSPACE + _WORKSPACE_PER_PIXEL * math.prod(shapes[-1])
    built, timings = [], bytearray()
    for each, encoding in zip(variants, inputs, strict=True):
        profile = [input_shape(encoding.array_shape(*shape)) for shape in shapes]
        description = engines.Description(
            **dataclasses.asdict(target),
            size=size,
            max_size=max_size,
            max_batch=max_batch,
            input=encoding.format,
            colour=encoding.colour,
            scored=each.is_scored,
        )
        graph, _ = export_graph(model, each)
        built.append((build_engine(trt, graph, profile, arch, workspace, timings), description))
    return _keep(built, model, output, can_run=gpu is not None)


def export_cuda(model: Model, output: Path | None, arch: int | None) -> Exported:
    _check_replaceable(output, [BGR])
    gpu = _local_gpu()
    local = gpu.arch if gpu else None
    target = arch or local
    if target is None:
        raise UsageError("there is no GPU here: name the device's with --arch, such as sm_87")
    description = engines.Description(**dataclasses.asdict(fused.fit(target)))
    content = archive(compile_kernels(target))
    return _keep([(content, description)], model, output, can_run=target == local)


def _local_gpu() -> Gpu | None:
    try:
        return find_gpu()
    except UnavailableError:
        return None


def _with_companions(variant: Variant, all_colours: bool) -> list[Variant]:
    """A backend must take the model's own input, which pictures and all other formats become."""
    if variant.encoding is None:
        return [variant]
    others = encodings((variant.encoding.format,)) if all_colours else []
    colours = [variant._replace(encoding=other) for other in others if other != variant.encoding]
    return [variant, Variant(is_half=True), *colours]


def _paths(output: Path, inputs: list[Encoding]) -> list[Path]:
    return [output, *(engines.companion_path(output, encoding) for encoding in inputs[1:])]


def _check_replaceable(output: Path | None, inputs: list[Encoding]) -> None:
    for path in _paths(output, inputs) if output else ():
        overwriting.check_replaceable(path, overwriting.ENGINE)
        overwriting.check_replaceable(
            engines.description_path(path), overwriting.ENGINE_DESCRIPTION
        )


def _keep(built: Built, model: Model, output: Path | None, can_run: bool) -> Exported:
    difference = _difference(built, model) if can_run else None
    return _save(built, output), difference


def _save(built: Built, output: Path | None) -> list[Path]:
    cached = [engines.cache_path(description) for _, description in built]
    paths = _paths(output, [each.encoding for _, each in built]) if output else cached
    for path, (content, description) in zip(paths, built, strict=True):
        engines.save(path, content, description)
    return paths


def _difference(built: Built, model: Model) -> float:
    with tempfile.TemporaryDirectory() as folder:
        draft = _save(built, Path(folder, "draft.engine"))[0]
        with closing(open_backend(built[0][1].backend, model, Options(1, draft))) as backend:
            export, source = partial(tiling.cell_logits, backend), evaluator(model.onnx)
            return max(
                verify.compare(
                    export,
                    source,
                    verify.FP16_TOLERANCE,
                    verify.trials(encoding, model.weights.channels),
                )
                for encoding in encodings(backend.formats, backend.colours)
            )
