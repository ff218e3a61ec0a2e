"""Cold start and peak memory, which only a new process can show."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from srmgap.detector import Detector
from srmgap.errors import SrmgapError
from srmgap.model.probe import probe_frames


def measure(options: dict[str, Any], size: tuple[int, int], format: str) -> dict[str, float | None]:
    """From the start of Python to the first verdict; and the most resident host memory."""
    request = json.dumps([options, size, format], default=str)
    began = time.time()
    child = subprocess.run([sys.executable, "-m", __name__, request], capture_output=True)
    if child.returncode:
        raise SrmgapError(f"the cold start failed: {child.stderr.decode(errors='replace')}")
    judged, peak = json.loads(child.stdout)
    return {"cold_start_ms": (judged - began) * 1e3, "peak_memory_mb": peak}


def peak_megabytes(process: int | str = "self") -> float | None:
    """Not from getrusage, whose peak a child inherits."""
    if sys.platform != "linux":
        return None
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) / 1024


if __name__ == "__main__":
    options, (width, height), format = json.loads(sys.argv[1])
    with Detector(**options) as detector:
        # Stripes take as long as a scene, which in this format would need OpenCV to make.
        buffer = detector.lend_frame(height, width, format)
        buffer[:] = np.resize(probe_frames()[0], buffer.shape[1:])
        _ = detector.predict(buffer).verdict
        print(json.dumps([time.time(), peak_megabytes()]))
