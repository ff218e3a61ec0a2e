"""Compiles the fused CPU kernels into the wheel. SRMGAP_MACHINE=aarch64 cross-builds."""

import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LIBRARY = "srmgap/backends/cpu/kernels.so"


class KernelsHook(BuildHookInterface):  # type: ignore[type-arg]
    _folder: str | None = None

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        machine = os.environ.get("SRMGAP_MACHINE", platform.machine())
        if sys.platform != "linux" or machine not in ("x86_64", "aarch64"):
            return  # there, onnxruntime is a dependency
        sys.path[:0] = [str(Path(self.root, folder)) for folder in ("runtime", "export")]
        from srmgap_export.cpu.build import build_runtime_library, targets_of

        if version == "editable":
            path = Path(self.root, "runtime", LIBRARY)
        else:
            self._folder = tempfile.mkdtemp()
            path = Path(self._folder, "kernels.so")
            build_data["force_include"][str(path)] = LIBRARY
        build_runtime_library(path, targets_of(machine))
        build_data.update(pure_python=False, tag=f"py3-none-linux_{machine}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if self._folder:
            shutil.rmtree(self._folder)
