"""The rivals on a CPU."""

import functools
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from srmgap.commands.process import keep_freed_memory
from srmgap.errors import UnavailableError, require
from srmgap.frames.arrays import Pixels
from srmgap.model.file import INPUT_NAME
from srmgap_bench.peers import Case, Network, Run, in_torch


def builders(avx2_only: bool) -> dict[str, Callable[[Network, Case], Run]]:
    return {
        "PyTorch": pytorch,
        "ONNX Runtime (not held to AVX2)" if avx2_only else "ONNX Runtime": onnx_runtime,
        "OpenVINO": functools.partial(openvino, "f32"),
        "OpenVINO bf16": functools.partial(openvino, "bf16"),
    }


def stacked(frames: Sequence[Pixels]) -> Pixels:
    return np.stack(frames) if frames[1:] else frames[0][None]


def pytorch(network: Network, case: Case) -> Run:
    torch.set_num_threads(case.threads)
    keep_freed_memory()
    forward = torch.inference_mode()(in_torch.forward(network, "cpu", torch.float32))
    return lambda frames: forward(torch.from_numpy(stacked(frames))).numpy()


def onnx_runtime(network: Network, case: Case) -> Run:
    """Unlike our own backend on it, with spinning threads and a memory plan."""
    ort = require("onnxruntime", "This peer", "onnxruntime")
    options = ort.SessionOptions()
    options.intra_op_num_threads = case.threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # between calls only
    session = ort.InferenceSession(network.onnx(case), options, ["CPUExecutionProvider"])
    return lambda frames: session.run(None, {INPUT_NAME: stacked(frames)})[0]


def openvino(precision: str, network: Network, case: Case) -> Run:
    modules: dict[str, Any] = sys.modules
    modules.setdefault("openvino_telemetry", None)  # or importing it reports home
    core = require("openvino", "This peer", "peers").Core()
    limited = "ONEDNN_MAX_CPU_ISA" in os.environ
    has_bf16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES") and not limited
    if precision == "bf16" and not has_bf16:
        raise UnavailableError("the instruction set has no bfloat16")
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": case.threads,
        "INFERENCE_PRECISION_HINT": precision,
        "ENABLE_HYPER_THREADING": True,
        "ENABLE_CPU_PINNING": False,  # it would pin the calling thread for everyone
    }
    compiled = core.compile_model(core.read_model(network.onnx(case)), "CPU", settings)
    request = compiled.create_infer_request()
    return lambda frames: request.infer([stacked(frames)], share_inputs=True)[0]
