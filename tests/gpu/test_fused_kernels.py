"""What can be proved of the Triton kernels with no GPU."""

import ctypes
import json
import os
import re
import subprocess
import sys

import pytest

from srmgap.backends.encodings import GPU_LUMA_FORMATS, encodings
from srmgap.backends.gpu.fused import PARAMETER_TYPES
from srmgap_export.cuda.build import compile_kernels
from support.pictures import ROOT

triton = pytest.importorskip("triton")


@pytest.mark.parametrize("arch", [87, 90])
def test_they_compile_to_tensor_core_code_that_the_launcher_fits(arch, tmp_path):
    from srmgap_export.cuda.kernels import KERNELS

    passed = [8 * ctypes.sizeof(kind) for kind in PARAMETER_TYPES]
    for name, kernel in compile_kernels(arch).items():
        ptx = kernel.asm["ptx"]
        converts = KERNELS[name][1][0] == "u8"
        assert converts or re.search(r"\smma\.sync\.aligned\S*\.f32\.f16\.f16", ptx)
        assert re.search(r"\.version 8\.", ptx)  # CUDA 12's, which loads on drivers before 580
        parameters = ptx.partition(".entry")[2].partition(")")[0]
        assert [int(bits) for bits in re.findall(r"\.param \.[ub](\d+)", parameters)] == passed
        (tmp_path / "k.cubin").write_bytes(kernel.asm["cubin"])
        usage = subprocess.check_output(
            [triton.knobs.nvidia.cuobjdump.path, "-res-usage", "k.cubin"]
        )
        assert re.search(rb"STACK:0 .*LOCAL:0 ", usage)  # where spills would go


def test_the_instruction_counts_are_those_in_the_docs():
    script = [sys.executable, ROOT / "scripts" / "count_instructions.py"]
    totals = re.findall(r"total +([\d,]+)", subprocess.check_output(script, text=True))
    docs = (ROOT / "docs" / "gpu.md").read_text()
    stated = re.findall(r"\| sm_\d+, .*?\| ([\d.]+) million", docs)
    assert len(totals) == 2
    for total, millions in zip(totals, stated, strict=True):  # another Triton differs a little
        assert int(total.replace(",", "")) == pytest.approx(float(millions) * 1e6, rel=0.25)


@pytest.fixture
def interpreted(srmgap):
    pytest.importorskip("triton", "3.9")  # 3.6 compiles these kernels, but cannot interpret tuples
    pytest.importorskip("cuda.bindings")
    assert srmgap("export", "--format", "cuda", "--arch", "sm_87", "-o", "orin.kernels").status == 0
    paths = os.pathsep.join(filter(None, [str(ROOT / "tests"), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"TRITON_INTERPRET": "1", "PYTHONPATH": paths}

    def errors(part):
        command = [sys.executable, "-m", "support.interpreted", part, "orin.kernels"]
        return json.loads(subprocess.check_output(command, env=environment))

    return errors


def test_the_backend_gives_the_reference_answer_in_the_interpreter(interpreted):
    errors = interpreted("network")
    assert list(errors) == ["bgr", "nv12", "luma"]
    for error in errors.values():
        assert error["probability"] < 0.01 and error["share of the logits' range"] < 0.02


def test_every_encoding_is_converted_exactly_in_the_interpreter(interpreted):
    names = [*map(str, encodings()), *(f"{format} to luma" for format in GPU_LUMA_FORMATS)]
    assert interpreted("conversion") == dict.fromkeys(names, 0)


def test_an_old_gpu_is_refused(srmgap):
    outcome = srmgap("export", "--format", "cuda", "--arch", "sm_75")
    assert outcome.status == 2 and "sm_80 or later" in outcome.err
