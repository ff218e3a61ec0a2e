"""On the fake driver alone."""

import dataclasses
import gc

import numpy as np
import pytest

from srmgap import BackendError, Detector, ModelError
from srmgap.backends import registry
from srmgap.backends.gpu import engines
from srmgap.backends.gpu.backend import MOST_GRAPHS
from support.pictures import on_device, photo


def test_everything_is_made_once_and_freed_on_close(fake):
    frame = photo(200, 200)
    with Detector() as detector:
        assert detector.backend.name == "tensorrt"
        detector.predict(on_device(detector, frame))
        fake.calls.clear()
        detector.predict(frame)
        assert "cuGraphLaunch" in fake.calls
        assert not [name for name in fake.calls if "Alloc" in name or "Create" in name]
        for side in range(32, 32 + 2 * MOST_GRAPHS):
            detector.predict(frame[:side])
        assert sum(isinstance(item, list) for item in fake.live.values()) == MOST_GRAPHS
        lent = detector.lend_frame(64, 64)
    assert list(fake.live) == [lent.ctypes.data]  # the caller may still be writing it
    del lent
    gc.collect()
    assert (fake.live, fake.retained) == ({}, 0)


def test_a_device_array_waits_for_its_stream(fake, detector):
    frame = photo(64, 64)
    with Detector() as on_gpu:
        array = dataclasses.replace(on_device(on_gpu, np.zeros_like(frame)), stream=7)
        fake.cuMemcpyAsync(array.address, frame.ctypes.data, frame.size, 7)
        assert on_gpu.predict(array).score == pytest.approx(detector.predict(frame).score, 1e-3)


@pytest.mark.parametrize("name", ["cuMemAlloc", "cuMemcpyAsync", "cuStreamSynchronize"])
def test_a_failing_call_is_named(fake, name):
    fake.failing = name
    with pytest.raises(BackendError, match=f"{name} failed: CUDA_ERROR_UNKNOWN"):
        Detector(backend="tensorrt")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gpu": "Other sm_90"}, "another GPU"),
        ({"library": "stand-in 11.0"}, "another library"),
        ({"weights_id": "0" * 64}, "another model"),
        ({}, "cut off"),
    ],
)
def test_a_misfit_engine_names_the_mismatch_and_the_cure(fake, change, message):
    ((path, description),) = engines.cached()
    engines.save(path, path.read_bytes(), dataclasses.replace(description, **change))
    if not change:
        path.write_bytes(path.read_bytes()[:3])
    with pytest.raises(ModelError, match=f"{message}.*srmgap export --format tensorrt"):
        Detector(engine=path)


def test_auto_says_once_how_to_build_an_engine(fake, monkeypatch, recwarn):
    monkeypatch.setattr(registry, "_said", set())
    monkeypatch.setenv("SRMGAP_CACHE", "empty")
    monkeypatch.delitem(registry.BACKENDS, "onnxruntime-cuda")
    assert [Detector().backend.name for _ in range(2)] == ["cpu"] * 2
    (warning,) = recwarn
    assert "srmgap export --format tensorrt" in str(warning.message)


def test_onnx_runtime_may_not_fall_back_to_the_cpu(fake, monkeypatch):
    ort = pytest.importorskip("onnxruntime")
    if "CUDAExecutionProvider" in ort.get_available_providers():
        pytest.skip("this ONNX Runtime would start the real GPU")
    with pytest.raises(BackendError, match="no CUDA provider"):
        Detector(backend="onnxruntime-cuda")
    monkeypatch.setattr(ort, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(
        "srmgap.backends.gpu.onnxruntime.open_session",
        lambda onnx, *_: ort.InferenceSession(onnx, providers=["CPUExecutionProvider"]),
    )
    with pytest.raises(BackendError, match="would have run on the CPU"):
        Detector(backend="onnxruntime-cuda")


@pytest.mark.parametrize("memory", ["host", "pinned", "device"])
def test_the_benchmark_times_phases_with_events(fake, srmgap, monkeypatch, memory):
    footprint = {"cold_start_ms": None, "peak_memory_mb": None}  # a new process has no fake
    monkeypatch.setattr("srmgap_bench.footprint.measure", lambda *_: footprint)
    options = "--backend tensorrt --size 64x64 --threads 1 --seconds 0.01 --json --memory"
    (row,) = srmgap("benchmark", *options.split(), memory).records[0]["rows"]
    assert [row["phases_ms"][phase]["p50"] for phase in ("upload", "compute", "download")] == [
        1
    ] * 3
