"""Which engine serves a frame, on the fake driver."""

import dataclasses
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from srmgap import Detector, ModelError
from srmgap.backends import registry
from srmgap.backends.encodings import BGR, GRAY, Encoding
from srmgap.backends.gpu import engines, fused, race, tensorrt
from srmgap.backends.onnxruntime import open_session
from srmgap.frames.formats import COLOURS
from srmgap.frames.frame import Frame
from srmgap.model.scoring import probabilities
from srmgap_bench.inputs import in_format
from support import stand_in_tensorrt
from support.models import random_model
from support.pictures import NETWORK_ALONE, photo
from support.stand_in_tensorrt import save_engine


@pytest.fixture(autouse=True)
def nothing_said_yet(monkeypatch):
    monkeypatch.setattr(registry, "_said", set())


def test_converting_on_the_host_is_said_once_with_the_cure(fake, model, monkeypatch, recwarn):
    monkeypatch.setenv("SRMGAP_CACHE", "other")
    save_engine(model, BGR)
    save_engine(model, Encoding("nv12", "bt601"))
    picture = photo(64, 64)
    with Detector(**NETWORK_ALONE) as detector:
        detector.predict(picture)
        detector.predict(picture, "rgb")
        detector.predict(in_format(picture, "nv12"), "nv12")
        assert not recwarn
        for _ in range(2):
            detector.predict(in_format(picture, "nv12"), "nv12", colour="bt709")
    (warning,) = recwarn
    assert str(warning.message) == (
        "no TensorRT engine takes nv12 bt709 frames, so the CPU converts each one. Build one: "
        "srmgap export --format tensorrt --size 320x240 --max-batch 4 --input nv12"
    )
    assert warning.filename == __file__


def test_a_named_engine_brings_its_other_colours_but_no_leftovers(fake, model):
    save_engine(model, Encoding("nv12"), Path("a.engine"))
    save_engine(model, BGR, Path("a.bgr.engine"))
    save_engine(model, Encoding("nv12", "bt709"), Path("a.nv12-bt709.engine"))
    old = Path("a.nv12-bt709-full.engine")
    save_engine(model, Encoding("nv12", "bt709-full"), old, weights_id="0" * 64)
    with Detector(engine="a.engine") as detector:
        assert detector.backend.colours == COLOURS[:2]


def test_an_engine_for_an_orin_of_another_size_is_refused(fake, model):
    save_engine(model, BGR, Path("a.engine"), multiprocessors=16)
    with pytest.raises(ModelError, match=r"another number of multiprocessors \(16, not 1\)"):
        Detector(engine="a.engine")
    larger = engines.read_description(Path("a.engine"))
    smaller = dataclasses.replace(larger, multiprocessors=8)
    assert engines.cache_path(larger) != engines.cache_path(smaller)
    # Format 2 did not say, and its engines still run.
    fields = json.loads(Path("a.engine.json").read_text()) | {"format_version": 2}
    del fields["multiprocessors"]
    Path("a.engine.json").write_text(json.dumps(fields))
    Detector(engine="a.engine").close()


def test_the_camera_models_engine_is_sent_the_y_plane_alone(fake, monkeypatch, recwarn):
    from support.fake_driver import view

    camera, buffer = random_model(2, channels=1), in_format(photo(200, 256), "nv12")
    reference = Detector(camera, "onnxruntime", **NETWORK_ALONE)

    def prepare(shape, frames, logits):
        def compute():
            frame = Frame((view(frames, shape.frames)[0],), "gray")
            view(logits, shape.logits, np.float32)[:] = reference.backend.run([frame])

        return lambda stream: fake.enqueue(stream, compute)

    stand_in_tensorrt.install(monkeypatch, camera, prepare, [GRAY])
    with Detector(camera, "tensorrt", **NETWORK_ALONE) as detector:
        fake.copied.clear()
        found = detector.predict(buffer, "nv12", colour="bt709-full")
    assert max(fake.copied) == 200 * 256 and not recwarn
    np.testing.assert_array_equal(found.heatmap, reference.predict(buffer[:200], "gray").heatmap)


def test_onnx_runtime_on_cuda_binds_the_y_plane_in_the_graphs_shape(fake, monkeypatch):
    from support.fake_driver import view

    camera, bound = random_model(2, channels=1), {}
    on_cpu = open_session(camera.onnx, 1)

    def bind(name, device, number, dtype, shape, address):
        bound[name] = view(address, shape, dtype)

    def compute():
        (bound["logits"][:],) = on_cpu.run(None, {"frames": bound["frames"]})

    def open_cuda_session(onnx, threads, settings):
        stream = int(settings["user_compute_stream"])
        return SimpleNamespace(
            io_binding=lambda: SimpleNamespace(bind_input=bind, bind_output=bind),
            run_with_iobinding=lambda binding: fake.enqueue(stream, compute),
        )

    monkeypatch.setattr("srmgap.backends.gpu.onnxruntime.open_cuda_session", open_cuda_session)
    buffer = in_format(photo(200, 256), "nv12")
    with Detector(camera, "onnxruntime-cuda", **NETWORK_ALONE) as detector:
        found = detector.predict(buffer, "nv12").heatmap
    (expected,) = on_cpu.run(None, {"frames": buffer[None, :200]})
    np.testing.assert_allclose(found, probabilities(expected[0]), atol=1e-6)


@pytest.mark.parametrize(("slower", "faster"), [("tensorrt", "cuda"), ("cuda", "tensorrt")])
def test_auto_times_both_once_and_takes_the_faster(fake, model, monkeypatch, slower, faster):
    opened = []

    class Timed(tensorrt.TensorRtBackend):
        def load(self, model, options):
            opened.append(self.name)
            super().load(model, options)

        def run(self, frames):
            clock[0] += 0.2 if self.name == slower else 0.1
            return super().run(frames)

    clock = [0.0]
    monkeypatch.setattr(race, "time", SimpleNamespace(perf_counter=lambda: clock[0]))
    monkeypatch.setattr(tensorrt, "TensorRtBackend", Timed)
    monkeypatch.setattr(fused, "FusedBackend", type("Kernels", (Timed,), {"name": "cuda"}))
    kernels = engines.Description("cuda", None, "sm_87", "any")

    def chosen():
        opened.clear()
        with Detector(**NETWORK_ALONE) as detector:
            return detector.backend.name, len(opened)

    assert chosen() == ("tensorrt", 1)
    engines.save(engines.cache_path(kernels), b"kernels", kernels)
    assert [chosen(), chosen()] == [(faster, 2), (faster, 1)]
    engines.save(engines.cache_path(kernels), b"other kernels", kernels)
    assert chosen() == (faster, 2)
    assert fake.retained == 0
