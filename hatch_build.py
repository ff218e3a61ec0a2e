"""Compiles the kernels into the wheel. SRMGAP_MACHINE=aarch64 cross-builds."""

import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NETWORK, CHECKS = "srmgap/backends/cpu", "srmgap/checks/kernels"


class KernelsHook(BuildHookInterface):  # type: ignore[type-arg]
    _folder: str | None = None

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sys.path[:0] = [str(Path(self.root, folder)) for folder in ("runtime", "export")]
        from srmgap.checks.kernels.layout import LIBRARY, PORTABLE_TEXT
        from srmgap_export.checks.build import build_checks, write_portable
        from srmgap_export.cpu.build import build_runtime_library, targets_of

        def place(folder: str, name: str) -> Path:
            if version == "editable":
                return Path(self.root, "runtime", folder, name)
            self._folder = self._folder or tempfile.mkdtemp()
            path = Path(self._folder, f"{Path(folder).name}-{name}")
            build_data["force_include"][str(path)] = f"{folder}/{name}"
            return path

        machine = os.environ.get("SRMGAP_MACHINE", platform.machine())
        if sys.platform != "linux" or machine not in ("x86_64", "aarch64"):
            write_portable(place(CHECKS, PORTABLE_TEXT))  # and onnxruntime runs the network
            return
        build_runtime_library(place(NETWORK, LIBRARY), targets_of(machine))
        build_checks(place(CHECKS, LIBRARY), targets_of(machine))
        build_data.update(pure_python=False, tag=f"py3-none-linux_{machine}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if self._folder:
            shutil.rmtree(self._folder)
