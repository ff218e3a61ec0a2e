import gc
import importlib.util
import shutil
from contextlib import ExitStack, closing

import numpy as np
import pytest

from srmgap import Detector, SrmgapError
from srmgap.backends.base import Options
from srmgap.backends.encodings import nv12_to_bgr
from srmgap.backends.gpu import driver, engines
from srmgap.backends.registry import open_backend
from srmgap.frames.frame import Frame
from support import stand_in_tensorrt
from support.pictures import NETWORK_ALONE


def meant_bgr(frame):
    return nv12_to_bgr(*frame.planes, frame.colour) if frame.format == "nv12" else frame.bgr()


@pytest.fixture
def fake(monkeypatch, model):
    """The fake driver, under a stand-in TensorRT that computes on the CPU."""
    pytest.importorskip("cuda.bindings")
    from support.fake_driver import FakeDriver, view

    fake, cpu = FakeDriver(monkeypatch), open_backend("cpu", model, Options(1))

    def prepare(shape, frames, logits):
        def compute():
            format, colour = shape.encoding
            batch = (
                Frame.of_arrays([one], format, None, colour) for one in view(frames, shape.frames)
            )
            maps = [cpu.run([Frame((meant_bgr(frame),))])[0] for frame in batch]
            view(logits, shape.logits, np.float32)[:] = maps

        return lambda stream: fake.enqueue(stream, compute)

    stand_in_tensorrt.install(monkeypatch, model, prepare)
    yield fake
    gc.collect()  # what a test left is freed on this driver, and not on the next test's


@pytest.fixture
def real_gpu():
    try:
        return driver.find_gpu()
    except SrmgapError as error:
        pytest.skip(str(error))


def stand_in_on_fused_kernels(monkeypatch, model, stack):
    def prepare(shape, frames, logits):
        launch = fused.prepare(shape, frames, logits)

        def enqueue(stream):
            with monkeypatch.context() as patch:
                patch.setattr(fused.stream, "handle", driver.api().CUstream(stream))
                launch.enqueue()

        return enqueue

    fused = stack.enter_context(closing(open_backend("cuda", model, Options(1))))
    fused.run(
        [Frame((np.zeros((320, 320, 3), np.uint8),))] * 4
    )  # so that its buffers never move again
    stand_in_tensorrt.install(monkeypatch, model, prepare)


ON_A_GPU = ("tensorrt", "tensorrt stand-in", "cuda", "onnxruntime-cuda")


@pytest.fixture
def export_once(srmgap, tmp_path_factory):
    """Puts an engine in this test's cache. TensorRT is too slow to build one for each test."""

    def export(format, options=""):
        kept = tmp_path_factory.getbasetemp() / f"{format} engines"
        if not kept.exists():
            built = srmgap("export", "--format", format, *options.split())
            assert "built and verified" in built.out, built.err
            shutil.copytree(engines.cache_folder(), kept)
        shutil.copytree(kept, engines.cache_folder(), dirs_exist_ok=True)

    return export


@pytest.fixture(params=["fake", *(pytest.param(name, marks=pytest.mark.gpu) for name in ON_A_GPU)])
def gpu_detector(request, monkeypatch, model, export_once):
    route = request.param
    request.getfixturevalue("fake" if route == "fake" else "real_gpu")
    with ExitStack() as stack:
        if route == "tensorrt":
            if not any(map(importlib.util.find_spec, ("tensorrt", "tensorrt_rtx"))):
                pytest.skip("TensorRT is not installed")
            export_once(route, "--size 320x256 --max-batch 4 --input nv12")
        elif route == "onnxruntime-cuda":
            if (
                "CUDAExecutionProvider"
                not in pytest.importorskip("onnxruntime").get_available_providers()
            ):
                pytest.skip("onnxruntime-gpu is not installed")
        elif route != "fake":
            export_once("cuda")
        if route == "tensorrt stand-in":
            stand_in_on_fused_kernels(monkeypatch, model, stack)
        yield stack.enter_context(
            Detector(backend=route if route in ON_A_GPU[2:] else "tensorrt", **NETWORK_ALONE)
        )
