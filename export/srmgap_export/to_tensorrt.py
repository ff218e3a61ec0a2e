"""An FP16 ONNX graph to a strongly typed engine, on TensorRT 10.3 to 11 or TensorRT-RTX."""

from collections.abc import Sequence
from typing import Any

from tqdm import tqdm

from srmgap.backends.gpu.tensorrt import TURING, is_rtx, logger
from srmgap.errors import BackendError
from srmgap.model.file import INPUT_NAME

Profile = Sequence[Sequence[int]]  # the input's least, tuned and largest shapes


def parse(trt: Any, graph: bytes) -> tuple[Any, Any, Any]:
    """The builder, the network, and the parser, which owns the network's weights."""
    builder = trt.Builder(logger(trt))
    # The types come from the graph. The flag's value differs between versions; its name does not.
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger(trt))
    if not parser.parse(graph):
        raise BackendError(f"TensorRT cannot read the model: {parser.get_error(0).desc()}")
    return builder, network, parser


def build_engine(
    trt: Any,
    graph: bytes,
    profile: Profile,
    arch: int | None,
    workspace: int | None = None,
    timings: bytearray | None = None,
) -> bytes:
    """`workspace` limits the bytes of scratch memory; TensorRT's default is all of the GPU's.

    `timings` is a timing cache, at first empty. The builder times no layer that is in it, and adds
    the rest. TensorRT-RTX times nothing.
    """
    builder, network, _parser = parse(trt, graph)
    config = builder.create_builder_config()
    shapes = builder.create_optimization_profile()
    shapes.set_shape(INPUT_NAME, *profile)
    config.add_optimization_profile(shapes)
    if workspace:
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, workspace)
    if is_rtx(trt):
        _configure_rtx(trt, config, arch)
    elif timings is not None:
        cache = config.create_timing_cache(bytes(timings))
        config.set_timing_cache(cache, ignore_mismatch=False)
    config.progress_monitor = monitor = _progress_monitor(trt)
    plan = builder.build_serialized_network(network, config)
    if monitor.interrupted:
        raise KeyboardInterrupt
    if plan is None:
        raise BackendError(f"TensorRT could not build the engine: {logger(trt).last_error}")
    if timings is not None and not is_rtx(trt):
        timings[:] = bytes(cache.serialize())
    return bytes(plan)


def _configure_rtx(trt: Any, config: Any, arch: int | None) -> None:
    config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)  # or no CUDA graph can capture it
    if arch == TURING:  # an engine that served it as well could be slower on every other GPU
        config.num_compute_capabilities = 1
        if not config.set_compute_capability(trt.ComputeCapability.SM75, 0):
            raise BackendError(f"TensorRT cannot build for sm_{arch}: {logger(trt).last_error}")


def _progress_monitor(trt: Any) -> Any:
    class Monitor(trt.IProgressMonitor):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.bars: dict[str, Any] = {}
            self.interrupted = False

        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            self.bars[phase_name] = tqdm(
                desc=phase_name, total=num_steps, disable=None, leave=False
            )

        def step_complete(self, phase_name: str, step: int) -> bool:
            try:
                self.bars[phase_name].update()
            except KeyboardInterrupt:  # it cannot pass through TensorRT
                self.interrupted = True
            return not self.interrupted

        def phase_finish(self, phase_name: str) -> None:
            self.bars.pop(phase_name).close()

    return Monitor()
