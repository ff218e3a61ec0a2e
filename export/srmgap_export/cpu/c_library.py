"""`srmgap export --format c`: a model and the code that runs it, as a library with a header."""

import ctypes
import platform
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import srmgap
from srmgap.backends.cpu.layout import FORMATS
from srmgap.backends.cpu.packing import pack, yuv_rules
from srmgap.errors import ModelError, UsageError
from srmgap.model.file import Model
from srmgap.model.metadata import NETWORK
from srmgap.model.probe import probe_frames
from srmgap.routines.scoring import ALL_PEAKS
from srmgap.system.files import write_atomically
from srmgap_export.cpu import build, network
from srmgap_export.cpu.sources import SHELL, write_sources
from srmgap_export.cpu.targets import MACHINES

HEADER, STATIC, SHARED = "srmgap.h", "libsrmgap.a", "libsrmgap.so"
PACKAGE, EXAMPLE = "srmgap.pc", "example.c"
_PUBLIC_SOURCES = ("srmgap.c", "alarm.c", "words.c")
_PACKAGE_TEXT = f"""\
prefix=${{pcfiledir}}

Name: srmgap
Description: Forgery detection for a camera's frames
Version: {srmgap.__version__}
Cflags: -I${{prefix}}
Libs: -L${{prefix}} -lsrmgap
Libs.private: {" ".join(build.SYSTEM_LIBRARIES)}
"""


def export_c(model: Model, folder: Path, machine: str | None = None) -> bool:
    """Write the library into `folder`. Gives whether it could be run here, and so is proved."""
    machine = machine or platform.machine()
    if platform.system() != "Linux" or machine not in MACHINES:
        raise UsageError(f"the C library is built on Linux, for {' or '.join(MACHINES)}")
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file; the C library needs a folder")
    if not (found := build.run_compiler(machine, "-dumpmachine")).startswith(machine):
        raise UsageError(f"the C compiler builds for {found}: name one for {machine} in CC")
    is_native = machine == platform.machine()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        kernels = build.write_objects(work, build.targets_of(machine), network.describe)
        link(work, machine, write_library_sources(work, model), kernels)
        if is_native:
            _prove(work / SHARED)
        (work / PACKAGE).write_text(_PACKAGE_TEXT)
        folder.mkdir(parents=True, exist_ok=True)
        for file in (HEADER, STATIC, SHARED, PACKAGE):
            write_atomically(folder / file, (work / file).read_bytes())
    if not (folder / EXAMPLE).exists():  # one that is there may have grown into a program
        shutil.copyfile(SHELL / EXAMPLE, folder / EXAMPLE)
    return is_native


def write_library_sources(folder: Path, model: Model) -> list[Path]:
    shared = write_sources(folder)
    (folder / "model.c").write_text(_model_source(model))
    return [*shared, *(folder / name for name in (*_PUBLIC_SOURCES, "model.c"))]


def link(folder: Path, machine: str, sources: Sequence[Path], kernels: Sequence[Path]) -> None:
    """Both libraries. The shared one shows only the names that are in the header."""
    objects = [source.with_suffix(".o") for source in sources]
    for source, file in zip(sources, objects, strict=True):
        build.run_compiler(machine, *build.C_FLAGS, "-c", source, "-o", file)
    objects += kernels
    public = re.findall(r"\b(srmgap_\w+)\(", (folder / HEADER).read_text())
    (folder / "public").write_text(f"{{ global: {'; '.join(public)}; local: *; }};")
    build.run_compiler(
        machine, "-shared", f"-Wl,-soname,{SHARED}", f"-Wl,--version-script={folder / 'public'}",
        "-o", folder / SHARED, *objects, *build.SYSTEM_LIBRARIES,
    )  # fmt: skip
    archiver = build.run_compiler(machine, "-print-prog-name=ar")
    build.run_tool(archiver, "rcsD", folder / STATIC, *objects)


def _prove(path: Path) -> None:
    library = ctypes.CDLL(str(path))
    library.srmgap_open.restype = ctypes.c_void_p
    if not (detector := library.srmgap_open(1)):
        raise ModelError("the library failed its own proof; nothing was written")
    library.srmgap_close(ctypes.c_void_p(detector))


def _model_source(model: Model) -> str:
    """The `Model` of shell/model.h."""
    scoring, probes = model.metadata.scoring, np.array(probe_frames(model.weights.channels))
    formats = [
        f"{{{max(samples.plane for samples in components.values()) + 1}, "
        f"{brightness.step}, {brightness.start}, {int('u' in components)}}}"
        for components in FORMATS.values()
        for brightness in [components.get("y") or components["g"]]
    ]
    fields = {
        "sha256": f'"{model.sha256}"',
        "channels": model.weights.channels,
        "weights": _array("float", pack(model.weights)),
        "threshold": model.settings(NETWORK).threshold_for(is_picture=False),
        "size_penalty": scoring.size_penalty,
        "peaks": scoring.peaks or ALL_PEAKS,
        "probe_count": len(probes),
        "probe_height": probes.shape[1],
        "probe_width": probes.shape[2],
        "probe_pixels": _array("uint8_t", probes),
        "probe_logits": _array("float", model.metadata.probe),
        "yuv_rules": _array("int64_t", yuv_rules()),
        "format_count": len(formats),
        "formats": _array("Format", formats),
    }
    listed = "".join(f"    .{name} = {value},\n" for name, value in fields.items())
    return f'#include "model.h"\nconst Model srmgap_built_in = {{\n{listed}}};\n'


def _array(kind: str, values: Any) -> str:
    return f"(const {kind}[]){{{', '.join(map(str, np.ravel(values).tolist()))}}}"
