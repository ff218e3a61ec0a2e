"""`srmgap export`."""

import argparse
from pathlib import Path

from srmgap.commands import arguments, overwriting
from srmgap.commands.terminal import say
from srmgap.errors import ModelError, UsageError, require
from srmgap.model.file import SHIPPED_MODEL, Model, is_checkpoint
from srmgap.system.files import write_atomically


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", nargs="?", type=Path, help="a checkpoint or a model (default: the shipped model)")
    add("--format", choices=("onnx", "tensorrt", "cuda"), default="onnx", help="(default: onnx)")
    add("-o", "--output", type=Path, help="(default: model.onnx, or the cache for an engine)")
    add("--fp16", action="store_true", help="onnx: the FP16 graph, for trtexec and other tools")
    add("--size", type=arguments.size, help="tensorrt: the size to tune for (default: 1920x1080)")
    add(
        "--max-size",
        type=arguments.size,
        help="tensorrt: larger frames are tiled (default: --size)",
    )
    add("--max-batch", type=arguments.positive, default=1, help="tensorrt (default: 1)")
    add("--arch", type=_arch, help="cuda: compile for another GPU, such as sm_87")


def run(args: argparse.Namespace) -> int:
    require("onnx", "srmgap export", "export")
    from srmgap_export import engine

    source = args.model or SHIPPED_MODEL
    if args.output and args.output.resolve() == source.resolve():
        raise UsageError(f"{args.output} is the input; choose another output")
    if args.output:
        onnx = overwriting.FP16_GRAPH if args.fp16 else overwriting.MODEL
        kind = onnx if args.format == "onnx" else overwriting.ENGINE
        overwriting.check_replaceable(args.output, kind)
    model, difference = _read(source)
    if args.format == "onnx":
        return _export_onnx(model, difference, args)
    if args.format == "cuda":
        path, difference = engine.export_cuda(model, args.output, args.arch)
    else:
        most = args.max_size or tuple(max(side, 256) for side in args.size or (1920, 1080))
        size = args.size or (min(1920, most[0]), min(1080, most[1]))
        path, difference = engine.export_tensorrt(model, args.output, size, most, args.max_batch)
    if difference is None:
        say(f"{path}: built, not verified: its GPU is not here. It proves itself when it loads.")
    else:
        say(f"{path}: built and verified, within {difference:.1e} of FP32 in cell probability")
    return 0


def _export_onnx(model: Model, difference: float | None, args: argparse.Namespace) -> int:
    from srmgap_export.to_onnx import in_half_precision

    content = model.onnx
    if args.fp16:
        content, difference = in_half_precision(model)
    path = args.output or Path("model.fp16.onnx" if args.fp16 else "model.onnx")
    if not args.output and path.exists() and path.read_bytes() != content:
        raise UsageError(f"{path} exists; to replace it, pass -o {path}")
    write_atomically(path, content)
    proof = "copied" if difference is None else f"verified to {difference:.1e} in cell probability"
    say(f"{path}: {proof}")
    return 0


def _read(path: Path) -> tuple[Model, float | None]:
    if not path.is_file():
        raise ModelError(f"{path}: no such file")
    if not is_checkpoint(path.read_bytes()):
        return Model.load(path), None
    require("torch", "Exporting a checkpoint", "train")
    from srmgap_export.to_onnx import from_checkpoint
    from srmgap_train.networks.checkpoint import Checkpoint

    return from_checkpoint(Checkpoint.load(path))


def _arch(text: str) -> int:
    return int(text.removeprefix("sm_").replace(".", ""))
