"""On the fake driver alone."""

import dataclasses
import gc
import json
import sys
from pathlib import Path

import numpy as np
import pytest

from srmgap import BackendError, Detector, ModelError
from srmgap.backends import registry
from srmgap.backends.encodings import BGR, Encoding, encoded
from srmgap.backends.gpu import engines, tensorrt
from srmgap.backends.gpu.backend import MOST_GRAPHS
from srmgap.frames import formats
from srmgap_bench.inputs import in_format
from support.pictures import on_device, photo, write_video
from support.stand_in_tensorrt import save_engine

NV12 = Encoding("nv12", "bt709")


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


def test_closing_after_a_fault_does_not_hide_it(fake):
    with pytest.raises(BackendError, match="cuStreamSynchronize failed"), Detector() as detector:
        fake.faulting = "cuStreamSynchronize"
        detector.predict(photo(64, 64))
    gc.collect()
    assert fake.retained == 0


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
    path, description = next(found for found in engines.cached() if found[1].encoding == BGR)
    engines.save(path, path.read_bytes(), dataclasses.replace(description, **change))
    if not change:
        path.write_bytes(path.read_bytes()[:3])
    with pytest.raises(ModelError, match=f"{message}.*srmgap export --format tensorrt"):
        Detector(engine=path)


def test_camera_frames_are_never_converted_or_fetched_by_the_host(fake, monkeypatch):
    picture = photo(200, 256)
    video = write_video("a.mp4", [picture] * 3)
    with Detector(copy_move=False) as detector:
        run, taken = detector.backend.run, []
        monkeypatch.setattr(
            detector.backend, "run", lambda batch: taken.append(batch[0]) or run(batch)
        )
        for format, colour in [("bgrx", "bt601"), *(("nv12", c) for c in formats.COLOURS)]:
            array = on_device(detector, in_format(picture, format))
            fake.copied.clear()
            detector.predict(array, format, width=200, colour=colour)
            assert (taken[-1].format, taken[-1].colour) == (format, colour)
            # The frame once, within the device; then the logits and the quality check's few rows.
            assert sum(fake.copied) < 1.2 * np.prod(array.shape) * 200 / 256
        list(detector.stream(video))
        assert [frame.format for frame in taken[-3:]] == ["nv12"] * 3


def test_a_wrong_conversion_fails_the_check_at_load(fake, monkeypatch):
    def mislabelled(pixels, encoding):
        frame, bgr = encoded(pixels, encoding)
        return frame, bgr[::-1] if encoding == NV12 else bgr

    monkeypatch.setattr("srmgap.backends.proving.encoded", mislabelled)
    with pytest.raises(BackendError, match="on a nv12 bt709 frame"):
        Detector(backend="tensorrt")


def test_a_named_camera_engine_needs_its_bgr_companion(fake, model):
    save_engine(model, NV12, Path("camera.engine"))
    with pytest.raises(ModelError, match=r"camera\.bgr\.engine is missing"):
        Detector(engine="camera.engine")
    save_engine(model, BGR, Path("camera.bgr.engine"))
    with Detector(engine="camera.engine") as detector:
        assert (detector.backend.formats, detector.backend.colours) == (("bgr", "nv12"), ("bt709",))
    Path("camera.bgr.engine").write_bytes(b"cut")
    with pytest.raises(ModelError, match=r"--input nv12 --colour bt709 -o camera\.engine"):
        Detector(engine="camera.engine")


def test_a_cached_camera_engine_with_other_limits_is_left_out(fake, model, monkeypatch):
    monkeypatch.setenv("SRMGAP_CACHE", "other")
    save_engine(model, BGR)
    save_engine(model, NV12, max_size=(200, 200))
    with Detector(backend="tensorrt") as detector:
        assert (detector.backend.formats, detector.backend.max_width) == (("bgr",), 320)


def test_a_scored_engine_runs_when_named_and_is_never_taken_from_the_cache(
    fake, model, monkeypatch, detector
):
    monkeypatch.setenv("SRMGAP_CACHE", "other")
    save_engine(model, BGR, Path("other/scored.engine"), scored=True)
    with pytest.raises(BackendError, match="no engine fits"):
        Detector(backend="tensorrt")
    frame = photo(64, 64)
    with Detector(engine="other/scored.engine") as scored:
        found = scored.predict(frame).scores["network"]
    assert found == pytest.approx(detector.predict(frame).score, 1e-3)


def test_descriptions_of_format_1_open_and_damaged_ones_do_not(fake, model):
    save_engine(model, BGR, Path("a.engine"))
    path = Path("a.engine.json")
    first = json.loads(path.read_text()) | {"format_version": 1}
    del first["input"], first["colour"], first["scored"]
    path.write_text(json.dumps(first))
    with Detector(engine="a.engine") as detector:
        assert detector.backend.max_width == 320
    for damage in ({"max_size": None}, {"max_batch": "4"}, {"backend": "cpu"}, {"input": "yuyv"}):
        path.write_text(json.dumps(first | damage))
        with pytest.raises(ModelError, match=r"a\.engine\.json: the file is damaged"):
            Detector(engine="a.engine")


def test_kernels_for_an_older_plan_name_the_cure(fake):
    old = engines.Description("cuda", None, "sm_87", "srmgap kernels 1", format_version=1)
    engines.save(Path("old.kernels"), b"kernels", old)
    with pytest.raises(ModelError, match=r"srmgap export --format cuda -o old\.kernels"):
        Detector(engine="old.kernels")


def test_tensorrt_rtx_captures_for_itself_and_shares_a_kernel_cache(fake, model, monkeypatch):
    trt = tensorrt.library()
    monkeypatch.setattr(tensorrt, "is_rtx", lambda _: True)
    save_engine(model, BGR)
    with Detector(backend="tensorrt") as detector:
        detector.predict(photo(64, 64))
    assert "cuStreamBeginCapture" not in fake.calls
    one, other = trt.context_settings
    assert one is other and one.cuda_graph_strategy == trt.CudaGraphStrategy.WHOLE_GRAPH_CAPTURE
    one.set_runtime_cache.assert_called_once_with(one.create_runtime_cache())


@pytest.mark.parametrize("error", ["ImportError", "OSError"])
def test_a_tensorrt_that_cannot_load_is_explained(monkeypatch, srmgap, tmp_path, error):
    pytest.importorskip("cuda.bindings")
    from support.fake_driver import FakeDriver

    FakeDriver(monkeypatch)
    Path("tensorrt.py").write_text(f"raise {error}('libnvdla_compiler.so: cannot open')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "tensorrt", raising=False)
    monkeypatch.setattr("platform.release", lambda: "5.15.148-tegra")
    monkeypatch.setattr(registry, "_said", set())
    outcome = srmgap("doctor", "--require", "tensorrt")
    assert outcome.status == 1 and "nvidia-l4t-dla-compiler" in outcome.err
    with pytest.warns(RuntimeWarning, match="cannot load: libnvdla_compiler"):
        assert Detector().backend.name != "tensorrt"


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
    steps = []
    monkeypatch.setattr(ort, "preload_dlls", lambda: steps.append("preload"), raising=False)

    def open_on_cpu(onnx, threads, provider):
        steps.append(provider[1]["use_tf32"])
        return ort.InferenceSession(onnx, providers=["CPUExecutionProvider"])

    monkeypatch.setattr("srmgap.backends.gpu.onnxruntime.open_session", open_on_cpu)
    with pytest.raises(BackendError, match="would have run on the CPU"):
        Detector(backend="onnxruntime-cuda")
    assert steps == ["preload", "0"]


@pytest.mark.parametrize("memory", ["host", "pinned", "device"])
def test_the_benchmark_times_phases_with_events(fake, srmgap, monkeypatch, memory):
    footprint = {"cold_start_ms": None, "peak_memory_mb": None}  # a new process has no fake
    monkeypatch.setattr("srmgap_bench.footprint.measure", lambda *_: footprint)
    options = (
        "--backend tensorrt --size 64x64 --threads 1 --seconds 0.01 --json --format nv12 --memory"
    )
    (row,) = srmgap("benchmark", *options.split(), memory).records[0]["rows"]
    assert [row["phases_ms"][phase]["p50"] for phase in ("upload", "compute", "download")] == [
        1
    ] * 3
