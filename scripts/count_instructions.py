"""Count what the `cuda` backend's kernels issue for one frame, from their compiled code.

It needs no GPU, and times nothing. An instruction is counted once for each warp that issues it.
"""

import argparse
import math
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import triton

from srmgap.backends.encodings import GPU_FORMATS, Encoding
from srmgap.backends.gpu import fused_plan
from srmgap.commands import arguments
from srmgap.geometry import CHANNELS, LAYERS
from srmgap_export.cuda.build import compile_kernels

MULTIPROCESSORS = {87: 8, 90: 132}  # Jetson Orin Nano and H100 SXM
# kernel: (rows that one turn of its loop reads, rows that a band reads beyond its own)
LOOPS = {"first": (1, LAYERS[0].size - 1), "first_luma": (2, LAYERS[0].size - 1)}
LOOPS |= dict.fromkeys(("plain", "pooled", "head"), (2, 2))
# Bytes written for each pixel of a kernel's input.
WRITTEN = {"gray_luma": 2, "pooled": CHANNELS // 2, "head": 4}
WRITTEN |= dict.fromkeys(("first", "first_luma", "plain"), 2 * CHANNELS)
_INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(?:@!?U?P\w+ )?([A-Z0-9_]+)([^;]*);")
_ROW = "{:10}{:>7}{:>14}{:>6}{:>14}{:>14}{:>11}{:>10}"


def dump(kernel: Any, option: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        cubin = Path(folder, "kernel.cubin")
        cubin.write_bytes(kernel.asm["cubin"])
        command = [triton.knobs.nvidia.cuobjdump.path, option, cubin]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def opcodes(assembly: str) -> tuple[Counter[str], Counter[str]]:
    """Those outside the kernel's loop, and those inside. No branch is assumed to skip any."""
    code = [(int(at, 16), name, rest) for at, name, rest in _INSTRUCTION.findall(assembly)]
    end = max(at for at, name, _ in code if name == "EXIT")
    jumps = [(int(rest.split()[-1], 16), at) for at, name, rest in code if name == "BRA"]
    loops = [(start, stop) for start, stop in jumps if start < stop <= end]
    if len(loops) > 1:
        raise SystemExit("a kernel has more than one loop, and this script cannot count it")
    start, stop = loops[0] if loops else (0, -1)
    inside = Counter(name for at, name, _ in code if start <= at <= stop)
    return Counter(name for at, name, _ in code if at <= end) - inside, inside


def issued(step: fused_plan.Step, kernel: Any) -> Counter[str]:
    once, in_loop = opcodes(dump(kernel, "-sass"))
    rows = step.arguments[fused_plan.PARAMETERS.index("rows")]
    strips, bands, _ = step.grid
    rows_a_turn, edge_rows = LOOPS.get(step.kernel, (1, 0))
    turns = -(-(rows + bands * edge_rows) // rows_a_turn)
    warps = strips * kernel.metadata.num_warps
    return Counter({op: warps * (bands * once[op] + turns * in_loop[op]) for op in once + in_loop})


def report(arch: int, height: int, width: int, format: str) -> None:
    kernels = compile_kernels(arch)
    nowhere = fused_plan.Addresses(0, 0, (0, 0), 0, 0, 0)
    print(f"sm_{arch}, {MULTIPROCESSORS[arch]} multiprocessors, {width}x{height} {format}")
    heads = "instructions", "MMA", "global loads", "shared loads", "registers", "MB moved"
    print(_ROW.format("kernel", "blocks", *heads))
    total: Counter[str] = Counter()
    read, all_bytes = math.prod(Encoding(format).array_shape(1, height, width)), 0
    size, channels = (1, height, width), 1 if format == "gray" else 3
    for step in fused_plan.steps(size, format, channels, nowhere, MULTIPROCESSORS[arch]):
        kernel = kernels[step.kernel]
        counts = issued(step, kernel)
        named = dict(zip(fused_plan.PARAMETERS, step.arguments, strict=True))
        written = named["rows"] * named["columns"] * WRITTEN.get(step.kernel, 2 * fused_plan.PIXEL)
        registers = re.findall(r"REG:(\d+)", dump(kernel, "-res-usage"))[0]
        print(_line(step.kernel, str(math.prod(step.grid)), counts, registers, read + written))
        total, all_bytes, read = total + counts, all_bytes + read + written, written
    print(_line("total", "", total, "", all_bytes), end="\n\n")


def _line(name: str, blocks: str, counts: Counter[str], registers: str, moved: int) -> str:
    loads = counts["LDG"] + counts["LDGSTS"], counts["LDS"] + counts["LDSM"]
    figures = f"{counts.total():,}", f"{counts['HMMA'] / counts.total():.0%}"
    return _ROW.format(
        name, blocks, *figures, *(f"{n:,}" for n in loads), registers, f"{moved / 1e6:.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=arguments.size, default=(1920, 1080), metavar="WxH")
    parser.add_argument(
        "--format", choices=(*GPU_FORMATS, "gray"), default="bgr", help="gray: the camera model"
    )
    args = parser.parse_args()
    for arch in MULTIPROCESSORS:
        report(arch, args.size[1], args.size[0], args.format)


if __name__ == "__main__":
    main()
