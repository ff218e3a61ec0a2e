"""`srmgap export`."""

import argparse
from pathlib import Path
from typing import Any

from srmgap.backends.encodings import BGR, GPU_FORMATS, GRAY, Encoding, plain_encoding
from srmgap.commands import arguments, overwriting
from srmgap.commands.terminal import say
from srmgap.errors import ModelError, UsageError, require
from srmgap.frames.formats import COLOURS
from srmgap.limits import MAX_VIDEO_PIXELS, MIN_SIDE
from srmgap.model.file import Model, is_checkpoint, model_path
from srmgap.system.files import write_atomically
from srmgap_export.variant import FLOAT, Variant

# The options that do something for each format. Any other is an error.
_GRAPH_OPTIONS = ("input", "colour", "scored", "size")
_FORMATS = {
    "onnx": (*_GRAPH_OPTIONS, "fp16"),
    "triton": (*_GRAPH_OPTIONS, "fp16", "max_batch"),
    "tensorrt": (*_GRAPH_OPTIONS, "max_size", "max_batch", "arch"),
    "cuda": ("arch",),
    "c": ("arch",),
}
_ENGINE_SUFFIXES = (".engine", ".plan", ".trt", ".kernels")
_TUNED_SIZE, _LEAST_MAX_SIDE = (1920, 1080), 256


def configure(parser: argparse.ArgumentParser) -> None:
    def option(name: str, help: str, **settings: Any) -> None:
        add(_flag(name), help=f"{', '.join(_formats_with(name))}: {help}", **settings)

    add = parser.add_argument
    add(
        "model", nargs="?", type=arguments.model,
        help="a checkpoint, a model, or camera (default: the shipped model)",
    )  # fmt: skip
    add("--format", choices=tuple(_FORMATS), default="onnx", help="(default: onnx)")
    add(
        "-o", "--output", type=overwriting.output,
        help="(default: model.onnx; model_repository for triton; the cache for an engine)",
    )  # fmt: skip
    option("fp16", "compute in FP16, as engines always do", action="store_true")
    inputs = *GPU_FORMATS, GRAY.format, FLOAT.format
    option("input", "what it takes (default: bgr, or gray for the camera model)", choices=inputs)
    option("colour", f"of nv12 (default: {BGR.colour}; engines for each)", choices=COLOURS)
    option("scored", "add the outputs score and tampered", action="store_true")
    option(
        "size", "a graph's only size (default: any); an engine's fastest (default: 1920x1080)",
        type=arguments.size,
    )  # fmt: skip
    option("max_size", "larger frames are tiled (default: --size)", type=arguments.size)
    option("max_batch", "the most frames in one call (default: 1)", type=arguments.positive)
    option("arch", "build for another GPU, such as sm_87, or for c another CPU, such as aarch64")


def run(args: argparse.Namespace) -> int:
    require("llvmlite" if args.format == "c" else "onnx", "srmgap export", "export")
    _check_options(args)
    model, from_torch = _read(model_path(args.model))
    if args.format in ("onnx", "triton"):
        _export_graph(model, from_torch, args)
    elif args.format == "c":
        _export_library(model, args)
    else:
        _export_engine(model, args)
    return 0


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _formats_with(option: str) -> list[str]:
    return [format for format, options in _FORMATS.items() if option in options]


def _check_options(args: argparse.Namespace) -> None:
    for name in sorted({name for options in _FORMATS.values() for name in options}):
        if getattr(args, name) and name not in _FORMATS[args.format]:
            raise UsageError(
                f"{_flag(name)} does nothing for --format {args.format}; "
                f"it is for {', '.join(_formats_with(name))}"
            )
    if args.format == "c" and not args.output:
        raise UsageError("--format c writes a folder: name it with -o")
    if args.colour and args.input != "nv12":
        raise UsageError("--colour is for --input nv12")
    for name in ("size", "max_size"):
        width, height = getattr(args, name) or _TUNED_SIZE
        if min(width, height) < MIN_SIDE or width * height > MAX_VIDEO_PIXELS:
            least, most = f"{MIN_SIDE}x{MIN_SIDE}", f"{MAX_VIDEO_PIXELS // 10**6} MP"
            raise UsageError(f"{_flag(name)} must be from {least} to {most}")
        if args.input == "nv12" and (width % 2 or height % 2):
            raise UsageError(f"--input nv12 needs an even {_flag(name)}")


def _encoding(model: Model, args: argparse.Namespace) -> Encoding | None:
    """None for the model's own."""
    plain = plain_encoding(model.weights.channels)
    if plain == BGR and args.input == GRAY.format:
        raise UsageError("--input gray is for a model that reads luma alone: srmgap export camera")
    if plain == GRAY and args.colour:
        raise UsageError("--colour does nothing for this model, which reads the Y plane as it is")
    encoding = Encoding(args.input or plain.format, args.colour or BGR.colour)
    return None if encoding == plain else encoding


def _export_graph(model: Model, from_torch: float, args: argparse.Namespace) -> None:
    from srmgap_export import to_triton
    from srmgap_export.to_onnx import export_graph

    variant = Variant(args.fp16, _encoding(model, args), args.scored, args.size)
    is_served = args.format == "triton"
    output = path = args.output or Path("model_repository" if is_served else variant.file_name)
    if is_served:
        if output.exists() and not output.is_dir():
            raise UsageError(f"{output} is a file; --format triton writes a folder")
        path, config_path = to_triton.paths(output)
    if args.output:
        overwriting.check_replaceable(path, overwriting.graph_kind(variant.is_half, variant.label))
        if output.suffix in _ENGINE_SUFFIXES:
            raise UsageError(f"{output} is named as an engine; pass --format tensorrt or cuda")
    content, difference = export_graph(model, variant, is_batched=is_served)
    if _holds_other(path, content):
        if not args.model:  # which is easily forgotten, and a trained model would be lost
            raise UsageError(
                f"{path} holds another model than the shipped one; "
                "name the model to export, or delete it"
            )
        if not args.output:
            raise UsageError(f"{path} exists; to replace it, pass -o {output}")
    if is_served:
        config = to_triton.config(content, args.max_batch or 1)
        if _holds_other(config_path, config):  # people edit these
            raise UsageError(f"{config_path} holds other settings; to replace it, delete it first")
        write_atomically(config_path, config)
    write_atomically(path, content)
    source = args.model or "the shipped model"
    say(f"{path}: verified to {from_torch + difference:.1e} in cell probability, from {source}")


def _holds_other(path: Path, content: bytes) -> bool:
    return path.exists() and path.read_bytes() not in (content, b"")


def _export_engine(model: Model, args: argparse.Namespace) -> None:
    from srmgap_export import engine

    arch = args.arch and _gpu_arch(args.arch)
    if args.format == "cuda":
        paths, difference = engine.export_cuda(model, args.output, arch)
    else:
        variant = _engine_variant(model, args)
        most = args.max_size or tuple(
            max(side, _LEAST_MAX_SIDE) for side in args.size or _TUNED_SIZE
        )
        size = args.size or tuple(map(min, _TUNED_SIZE, most))
        # Which colour a camera's frames will be tagged with is seldom known beforehand.
        all_colours = not (args.colour or args.scored)
        paths, difference = engine.export_tensorrt(
            model, variant, all_colours, args.output, size, most, args.max_batch or 1, arch
        )
    for path in paths:
        if difference is None:
            say(
                f"{path}: built, not verified: its GPU is not here. It proves itself when it loads."
            )
        else:
            say(f"{path}: built and verified, within {difference:.1e} of FP32 in cell probability")


def _engine_variant(model: Model, args: argparse.Namespace) -> Variant:
    if args.input == FLOAT.format:
        raise UsageError(
            "srmgap runs no engine that takes floats. For another tool, export the graph with "
            "--input float --fp16, and build it with trtexec"
        )
    if args.input == "nv12" and model.weights.channels == 1:
        raise UsageError(
            "--input nv12 does nothing for this model's engine, which takes any YUV frame's Y plane"
        )
    if args.scored and not args.output:
        raise UsageError("a scored engine is for a program of your own: name it with -o")
    return Variant(True, _encoding(model, args), args.scored)


def _export_library(model: Model, args: argparse.Namespace) -> None:
    from srmgap_export.cpu.c_library import export_c

    if export_c(model, args.output, args.arch):
        say(f"{args.output}: the C library, built and verified")
    else:
        say(
            f"{args.output}: the C library for {args.arch}, built, not verified: it cannot run "
            "here. It proves itself when it opens."
        )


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


def _gpu_arch(text: str) -> int:
    digits = text.removeprefix("sm_").replace(".", "")
    if not digits.isdecimal():
        raise UsageError(f"--arch {text} names no GPU: give its architecture, such as sm_87")
    return int(digits)
