"""The rivals on a GPU, in FP16. Each takes its frames from the same memory as we do."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from srmgap.backends.gpu import tensorrt
from srmgap.backends.gpu.driver import find_gpu
from srmgap.backends.gpu.onnxruntime import open_cuda_session
from srmgap.errors import BackendError, UnavailableError, require
from srmgap.geometry import cells
from srmgap.model.file import INPUT_NAME, OUTPUT_NAME
from srmgap_bench.peers import Case, Network, Run, in_torch
from srmgap_bench.peers.cpu import stacked
from srmgap_export.to_tensorrt import build_engine


def cudnn_graph(network: Network, case: Case) -> Run:
    return _in_cuda_graph(lambda forward: forward, network, case)


def torch_compile(network: Network, case: Case) -> Run:
    def compiled(forward: Any) -> Any:
        torch.compiler.reset()  # or it falls back to eager after a few shapes
        return torch.compile(forward, mode="max-autotune-no-cudagraphs", dynamic=False)

    return _in_cuda_graph(compiled, network, case)


@torch.no_grad()
def _in_cuda_graph(prepare: Callable[[Any], Any], network: Network, case: Case) -> Run:
    if not torch.cuda.is_available():
        raise UnavailableError("this PyTorch sees no GPU")
    torch.backends.cudnn.benchmark = True
    forward = prepare(in_torch.forward(network, "cuda", torch.float16))
    held = torch.zeros(case.input_shape, dtype=torch.uint8, device="cuda")
    for _ in range(3):  # cuDNN chooses its kernels, which it cannot do in a capture
        forward(held)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logits = forward(held)
    host = torch.empty(logits.shape, pin_memory=True)

    def run(frames: Sequence[Any]) -> Any:
        for slot, frame in zip(held, frames, strict=True):
            place = "cpu" if isinstance(frame, np.ndarray) else "cuda"
            slot.copy_(torch.as_tensor(frame, device=place), non_blocking=True)
        graph.replay()
        return host.copy_(logits).numpy()

    case.cleanup.callback(lambda: forward)  # the graph reads weights that only `forward` holds
    return run


def onnx_runtime_gpu(network: Network, case: Case) -> Run:
    session = open_cuda_session(network.onnx(case, half=True), case.threads, {"prefer_nhwc": "1"})
    binding = session.io_binding()
    binding.bind_output(OUTPUT_NAME)

    def run(frames: Sequence[Any]) -> Any:
        if isinstance(frames[0], np.ndarray):
            binding.bind_cpu_input(INPUT_NAME, stacked(frames))
        elif frames[1:]:
            raise UnavailableError("it takes a batch in device memory only as one array")
        else:
            binding.bind_input(INPUT_NAME, "cuda", 0, np.uint8, case.input_shape, frames[0].address)
        session.run_with_iobinding(binding)
        return binding.copy_outputs_to_cpu()[0]

    return run


def stock_tensorrt(network: Network, case: Case) -> Run:
    """The usual recipe: an engine for one shape, and pycuda's copies around each execution."""
    trt, cuda = tensorrt.library(), require("pycuda.driver", "This peer", "pycuda")
    cuda.init()
    cuda.Device(0).retain_primary_context().push()
    case.cleanup.callback(cuda.Context.pop)
    runtime = trt.Runtime(tensorrt.logger(trt))
    plan = build_engine(trt, network.onnx(case, half=True), [case.input_shape] * 3, find_gpu().arch)
    engine = runtime.deserialize_cuda_engine(plan)
    context, stream = engine.create_execution_context(), cuda.Stream()
    size = case.height * case.width * case.channels
    host = cuda.pagelocked_empty((case.batch, cells(case.height), cells(case.width)), np.float32)
    held, logits = cuda.mem_alloc(case.batch * size), cuda.mem_alloc(host.nbytes)
    context.set_tensor_address(INPUT_NAME, int(held))
    context.set_tensor_address(OUTPUT_NAME, int(logits))

    def run(frames: Sequence[Any]) -> Any:
        for index, frame in enumerate(frames):
            if isinstance(frame, np.ndarray):
                cuda.memcpy_htod_async(int(held) + index * size, frame, stream)
            else:
                cuda.memcpy_dtod_async(int(held) + index * size, frame.address, size, stream)
        if not context.execute_async_v3(stream.handle):
            raise BackendError("TensorRT could not run")
        cuda.memcpy_dtoh_async(host, logits, stream)
        stream.synchronize()
        return host

    case.cleanup.callback(lambda: (engine, runtime))  # they must outlive the context
    return run


BUILDERS: dict[str, Callable[[Network, Case], Run]] = {
    "cuDNN in a CUDA graph": cudnn_graph,
    "torch.compile": torch_compile,
    "onnxruntime-gpu": onnx_runtime_gpu,
    "TensorRT with pycuda": stock_tensorrt,
}
