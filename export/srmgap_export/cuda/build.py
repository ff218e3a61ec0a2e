"""Compiling the fused kernels for a GPU, which need not be present."""

import io
import json
import os
import subprocess
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from srmgap.backends.gpu import fused_plan
from srmgap.backends.gpu.fused import MANIFEST
from srmgap.errors import SrmgapError, UsageError, require

LEAST_ARCH = 80
# With one warp a block, no warp waits for another, and every GPU gets the same `mma.sync` code:
# the larger matrix instructions of sm_90 and later would sit mostly idle on 16 channels.
_OPTIONS = {"num_warps": 1, "num_stages": 3, "enable_fp_fusion": True}


def compile_kernels(arch: int) -> dict[str, Any]:
    if arch < LEAST_ARCH:
        raise UsageError(f"the fused kernels need sm_{LEAST_ARCH} or later, not sm_{arch}")
    triton = require("triton", "Compiling the fused kernels", "cuda-export")
    from triton.backends.compiler import GPUTarget

    from srmgap_export.cuda.kernels import KERNELS

    integers = ["i32"] * (len(fused_plan.PARAMETERS) - fused_plan.POINTERS)
    # Without this promise, every load is scalar.
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(fused_plan.POINTERS)}
    compiled = {}
    for name, (function, elements) in KERNELS.items():
        types = [*(f"*{element}" for element in elements), *integers]
        signature = dict(zip(fused_plan.PARAMETERS, types, strict=True))
        try:
            with _oldest_assembler(triton.knobs.nvidia, arch):
                compiled[name] = triton.compile(
                    triton.compiler.ASTSource(function, signature, attrs=aligned),
                    target=GPUTarget("cuda", arch, 32),
                    options=dict(_OPTIONS),
                )
        except (triton.TritonError, RuntimeError) as error:
            raise SrmgapError(f"Triton cannot compile for sm_{arch}: {error}") from error
    return compiled


@contextmanager
def _oldest_assembler(tools: Any, arch: int) -> Iterator[None]:
    """Triton takes CUDA 13's ptxas for newer GPUs, and its code needs driver 580 or later."""
    known = subprocess.check_output([tools.ptxas.path, "--help"], text=True)
    with tools.scope():
        if f"sm_{arch}" in known and "TRITON_PTXAS_BLACKWELL_PATH" not in os.environ:
            tools.ptxas_blackwell = tools.ptxas.path
        yield


def archive(compiled: dict[str, Any]) -> bytes:
    manifest = {}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as file:
        for name, kernel in compiled.items():
            facts = kernel.metadata
            if facts.global_scratch_size or facts.profile_scratch_size:
                raise SrmgapError(f"this Triton wants scratch memory for the {name} kernel")
            threads = 32 * facts.num_warps
            manifest[name] = {"entry": facts.name, "threads": threads, "shared": facts.shared}
            file.writestr(f"{name}.cubin", kernel.asm["cubin"])
        file.writestr(MANIFEST, json.dumps(manifest))
    return content.getvalue()
