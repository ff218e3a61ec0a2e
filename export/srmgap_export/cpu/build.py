"""Compile the kernels for every instruction set of a machine into one shared library."""

import os
import platform
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from srmgap.errors import BackendError, UnavailableError
from srmgap_export.cpu import network
from srmgap_export.cpu.sources import write_sources
from srmgap_export.cpu.targets import TARGETS, Target

Description = Callable[[Target], Any]  # gives a module of llvmlite
# With no fused multiply-add, a routine rounds as it does in Python.
C_FLAGS = ("-std=c11", "-O3", "-fPIC", "-ffp-contract=off", "-fno-semantic-interposition")
SYSTEM_LIBRARIES = ("-lm", "-pthread")


def targets_of(machine: str) -> list[Target]:
    return [target for target in TARGETS if target.machine == machine]


def build_runtime_library(path: Path, targets: Sequence[Target]) -> None:
    """The network and the routines, with no model, for Python to call."""
    with tempfile.TemporaryDirectory() as name:
        folder, machine = Path(name), targets[0].machine
        parts = [*write_sources(folder), *write_objects(folder, targets, network.describe)]
        run_compiler(machine, *C_FLAGS, "-shared", "-o", path, *parts, *SYSTEM_LIBRARIES)


def build_library(path: Path, targets: Sequence[Target], describe: Description) -> None:
    """Of kernels alone."""
    with tempfile.TemporaryDirectory() as folder:
        objects = write_objects(Path(folder), targets, describe)
        run_compiler(targets[0].machine, "-shared", "-o", path, *objects)


def write_objects(folder: Path, targets: Sequence[Target], describe: Description) -> list[Path]:
    objects = [folder / f"{target.name}.o" for target in targets]
    for target, file in zip(targets, objects, strict=True):
        file.write_bytes(_compile(target, describe(target)))
    return objects


def run_compiler(machine: str, *arguments: str | Path) -> str:
    """`CC` names it; the default for another machine is Debian's."""
    default = "cc" if machine == platform.machine() else f"{machine}-linux-gnu-gcc"
    return run_tool(*shlex.split(os.environ.get("CC") or default), *arguments)


def run_tool(program: str, *arguments: str | Path) -> str:
    try:
        done = subprocess.run([program, *arguments], capture_output=True, text=True)
    except FileNotFoundError as error:
        raise UnavailableError(
            f"{program} is not installed. On Debian and Ubuntu, install build-essential, and for "
            "Arm from x86 crossbuild-essential-arm64; or name a C compiler in CC"
        ) from error
    if done.returncode:
        raise BackendError(f"{program} failed: {done.stderr.strip()}")
    return done.stdout.strip()


def _compile(target: Target, described: Any) -> bytes:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.initialize_native_asmparser()
    triple = f"{target.machine}-unknown-linux-gnu"
    machine = llvm.Target.from_triple(triple).create_target_machine(
        target.cpu, target.features, opt=3, reloc="pic", codemodel="small"
    )
    module = llvm.parse_assembly(str(described))
    module.triple, module.data_layout = triple, str(machine.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_unrolling = False  # the description says what is unrolled
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))
