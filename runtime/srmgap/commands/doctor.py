"""`srmgap doctor`."""

import argparse
import dataclasses
import platform
import re
from importlib import metadata
from pathlib import Path
from typing import Any

import srmgap
from srmgap.backends.base import Options
from srmgap.backends.encodings import encodings
from srmgap.backends.gpu import driver, engines
from srmgap.backends.registry import BACKENDS, GPU_BACKENDS, open_backend
from srmgap.commands import arguments
from srmgap.commands.terminal import complain, say, say_json
from srmgap.errors import SrmgapError
from srmgap.model.file import Model

_LIBRARIES = re.compile(
    r"numpy|pillow(-heif)?|av|opencv.*|onnx(runtime.*)?|tensorrt(-rtx)?(-cu\d+)?|cuda-bindings"
    r"|pycuda|triton|torch|openvino"
)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--json", action="store_true")
    add("--require", choices=tuple(BACKENDS), metavar="BACKEND", help="exit 1 unless it is ready")
    add("--model", type=arguments.model, help=arguments.MODEL_HELP)
    add("--engine", type=Path)


def run(args: argparse.Namespace) -> int:
    model = Model.load(args.model)
    gpu, libraries = gpu_facts(), installed_libraries()
    report: dict[str, Any] = {
        "srmgap": srmgap.__version__,
        "python": platform.python_version(),
        "platform": platform.platform(),
        "model": model.sha256,
        "gpu": gpu,
        "libraries": libraries,
        "clashes": clashes(libraries, gpu.get("driver"), driver.is_jetson()),
        "backends": {name: _try(name, model, args.engine) for name in BACKENDS},
        "cache": str(engines.cache_folder()),
        "engines": [
            {"path": str(path), **dataclasses.asdict(built)} for path, built in engines.cached()
        ],
    }
    (say_json if args.json else _print)(report)
    if args.require and not report["backends"][args.require]["ready"]:
        complain(f"{args.require} is required: {report['backends'][args.require]['detail']}")
        return 1
    return 0


def installed_libraries() -> dict[str, str]:
    names = (
        (re.sub(r"[_.]", "-", (item.name or "").lower()), item) for item in metadata.distributions()
    )
    return dict(sorted((name, item.version) for name, item in names if _LIBRARIES.fullmatch(name)))


def clashes(libraries: dict[str, str], driver_cuda: str | None, on_jetson: bool) -> list[str]:
    found = []
    for family in ("onnxruntime", "opencv"):
        twins = " ".join(name for name in libraries if name.startswith(family))
        if " " in twins:
            found.append(f"these overwrite each other: pip uninstall {twins}, then install one")
    if on_jetson:
        found += [
            f"a pip OpenCV hides JetPack's, and its cameras: pip uninstall {name}"
            for name in libraries
            if name.startswith("opencv")
        ]
    if driver_cuda and "cuda-bindings" in libraries:
        major = int(driver_cuda.partition(".")[0])
        if int(libraries["cuda-bindings"].partition(".")[0]) > major:
            found.append(
                f"the driver runs CUDA {driver_cuda}: pip install 'cuda-bindings=={major}.*'"
            )
    return found


def gpu_facts() -> dict[str, Any]:
    try:
        gpu = driver.find_gpu()
    except SrmgapError as error:
        return {"problem": str(error)}
    return {"name": gpu.name, "arch": f"sm_{gpu.arch}", "driver": gpu.driver}


def _try(name: str, model: Model, engine: Path | None) -> dict[str, Any]:
    try:
        is_its_engine = engine and engines.read_description(engine).backend == name
        backend = open_backend(name, model, Options(1, engine if is_its_engine else None))
    except SrmgapError as error:
        return {"ready": False, "detail": str(error)}
    backend.close()
    taken = ", ".join(map(str, encodings(backend.formats, backend.colours)))
    detail = f"takes {taken}" if name in GPU_BACKENDS else getattr(backend, "isa", "")
    return {"ready": True, "detail": detail}


def _print(report: dict[str, Any]) -> None:
    say("srmgap {srmgap}, Python {python}, {platform}".format(**report))
    gpu = report["gpu"]
    say(f"GPU: {gpu.get('problem') or '{name}, {arch}, driver for CUDA {driver}'.format(**gpu)}")
    say("libraries: " + ", ".join(map(" ".join, report["libraries"].items())))
    for clash in report["clashes"]:
        say(f"clash: {clash}")
    for name, state in report["backends"].items():
        say(f"  {name:17} {'ready' if state['ready'] else 'not ready:'} {state['detail']}".rstrip())
    say(f"engines in {report['cache']}: {len(report['engines'])}")
    for engine in report["engines"]:
        say(f"  {Path(engine['path']).name}")
