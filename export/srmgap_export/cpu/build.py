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

from srmgap_export.cpu import network
from srmgap_export.cpu.targets import TARGETS, Target


def targets_of(machine: str) -> list[Target]:
    return [target for target in TARGETS if target.machine == machine]


def build_library(
    path: Path, targets: Sequence[Target], describe: Callable[[Target], Any] = network.describe
) -> None:
    """The C compiler only links. `CC` names it; the default for another machine is Debian's."""
    machine = targets[0].machine
    linker = "cc" if machine == platform.machine() else f"{machine}-linux-gnu-gcc"
    with tempfile.TemporaryDirectory() as folder:
        objects = [Path(folder, f"{target.name}.o") for target in targets]
        for target, file in zip(targets, objects, strict=True):
            file.write_bytes(_compile(target, describe(target)))
        command = shlex.split(os.environ.get("CC", linker))
        subprocess.run([*command, "-shared", "-o", path, *objects], check=True)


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
