"""`srmgap export`."""

import argparse
from pathlib import Path

from srmgap.backends.encodings import BGR, GPU_FORMATS, Encoding, plain_encoding
from srmgap.commands import arguments, overwriting
from srmgap.commands.terminal import say
from srmgap.errors import ModelError, UsageError, require
from srmgap.frames.formats import COLOURS, YUV_FORMATS
from srmgap.model.file import Model, is_checkpoint, model_path
from srmgap.system.files import write_atomically
from srmgap_export.variant import Variant

_ENGINE_SUFFIXES = (".engine", ".plan", ".trt", ".kernels")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "model",
        nargs="?",
        type=arguments.model,
        help="a checkpoint, a model, or camera (default: the shipped model)",
    )
    add("--format", choices=("onnx", "tensorrt", "cuda"), default="onnx", help="(default: onnx)")
    add(
        "-o",
        "--output",
        type=overwriting.output,
        help="(default: model.onnx, or the cache for an engine)",
    )
    add("--fp16", action="store_true", help="onnx: the FP16 graph, for trtexec and other tools")
    add("--input", choices=(*GPU_FORMATS, "gray"), help="onnx, tensorrt (default: the model's own)")
    add("--colour", choices=COLOURS, help=f"of --input nv12 (default: {BGR.colour})")
    add("--scored", action="store_true", help="onnx, tensorrt: add the outputs score and tampered")
    add("--size", type=arguments.size, help="tensorrt: the size to tune for (default: 1920x1080)")
    add(
        "--max-size",
        type=arguments.size,
        help="tensorrt: larger frames are tiled (default: --size)",
    )
    add("--max-batch", type=arguments.positive, default=1, help="tensorrt (default: 1)")
    add("--arch", type=_arch, help="cuda, TensorRT-RTX: build for another GPU, such as sm_87")


def run(args: argparse.Namespace) -> int:
    require("onnx", "srmgap export", "export")
    from srmgap_export import engine

    model, from_torch = _read(model_path(args.model))
    variant = _variant(args, model.weights.channels)
    if args.output and args.format == "onnx":
        kind = overwriting.graph_kind(variant.is_half, variant.label)
        overwriting.check_replaceable(args.output, kind)
        if args.output.suffix in _ENGINE_SUFFIXES:
            raise UsageError(f"{args.output} is named as an engine; pass --format tensorrt or cuda")
    elif args.output:
        engine.check_replaceable(args.output, model, variant)
    if args.format == "onnx":
        return _export_onnx(model, variant, from_torch, args)
    if args.format == "cuda":
        paths, difference = engine.export_cuda(model, args.output, args.arch)
    else:
        most = args.max_size or tuple(max(side, 256) for side in args.size or (1920, 1080))
        size = args.size or (min(1920, most[0]), min(1080, most[1]))
        paths, difference = engine.export_tensorrt(
            model, variant, args.output, size, most, args.max_batch, args.arch
        )
    for path in paths:
        if difference is None:
            say(
                f"{path}: built, not verified: its GPU is not here. It proves itself when it loads."
            )
        else:
            say(f"{path}: built and verified, within {difference:.1e} of FP32 in cell probability")
    return 0


def _variant(args: argparse.Namespace, channels: int) -> Variant:
    plain = plain_encoding(channels)
    if args.colour and args.input not in YUV_FORMATS:
        raise UsageError("--colour is for --input nv12")
    if args.format == "cuda" and (args.scored or args.input):
        raise UsageError(
            "--scored and --input are for onnx and tensorrt; the cuda kernels take every format, "
            "and only srmgap runs them"
        )
    if args.format == "tensorrt" and args.scored and not args.output:
        raise UsageError("a scored engine is for a program of your own: name it with -o")
    encoding = Encoding(args.input or plain.format, args.colour or BGR.colour)
    return Variant(
        args.fp16 or args.format != "onnx", None if encoding == plain else encoding, args.scored
    )


def _export_onnx(
    model: Model, variant: Variant, from_torch: float, args: argparse.Namespace
) -> int:
    from srmgap_export.to_onnx import export_graph

    content, difference = export_graph(model, variant)
    path = args.output or Path(variant.file_name)
    if path.exists() and path.read_bytes() not in (content, b""):
        if not args.model:  # which is easily forgotten, and a trained model would be lost
            raise UsageError(
                f"{path} holds another model than the shipped one; "
                "name the model to export, or delete it"
            )
        if not args.output:
            raise UsageError(f"{path} exists; to replace it, pass -o {path}")
    write_atomically(path, content)
    source = args.model or "the shipped model"
    say(f"{path}: verified to {from_torch + difference:.1e} in cell probability, from {source}")
    return 0


def _read(path: Path) -> tuple[Model, float]:
    """The model, and how far it is from the checkpoint if it comes from one."""
    if not path.is_file():
        raise ModelError(f"{path}: no such file")
    if not is_checkpoint(path.read_bytes()):
        return Model.load(path), 0.0
    require("torch", "Exporting a checkpoint", "train")
    from srmgap_export.to_onnx import from_checkpoint
    from srmgap_train.networks.checkpoint import Checkpoint

    return from_checkpoint(Checkpoint.load(path))


def _arch(text: str) -> int:
    return int(text.removeprefix("sm_").replace(".", ""))
