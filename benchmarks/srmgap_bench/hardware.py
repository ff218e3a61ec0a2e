"""What a figure was measured on."""

import platform
import re
from pathlib import Path
from typing import Any

import srmgap
from srmgap.commands.doctor import gpu_facts, installed_libraries
from srmgap.system.threads import processors


def describe() -> dict[str, Any]:
    return {
        "cpu": _cpu_name(),
        "processors": processors(),
        "gpu": gpu_facts(),
        "platform": platform.platform(),
        "versions": {
            "srmgap": srmgap.__version__,
            "python": platform.python_version(),
            **installed_libraries(),
        },
    }


def _cpu_name() -> str:
    """With the family and model, since a virtual machine's name says little."""
    info = Path("/proc/cpuinfo")
    fields = dict(re.findall(r"(.+?)\s*: (.+)", info.read_text() if info.exists() else ""))
    details = [f"{key} {fields[key]}" for key in ("cpu family", "model") if key in fields]
    return ", ".join([fields.get("model name", platform.machine()), *details])
