import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from srmgap import BackendError, Detector, SrmgapError
from srmgap.backends import tiling
from srmgap.backends.base import Options
from srmgap.backends.cpu.backend import CpuBackend, instruction_sets
from srmgap.backends.encodings import encoded, encodings, plain_frame
from srmgap.backends.gpu import driver
from srmgap.frames.frame import Frame
from support.models import random_model
from support.pictures import NETWORK_ALONE, photo


@pytest.mark.parametrize("isa", instruction_sets())
@pytest.mark.parametrize("channels", [1, 3])
@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 3), st.integers(32, 300), st.integers(32, 600), st.integers(1, 2))
def test_cpu_matches_onnx_runtime_on_random_weights(isa, channels, seed, height, width, threads):
    model = random_model(seed, channels)
    frame = np.random.default_rng(height).integers(0, 256, (height, width, 3), np.uint8)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SRMGAP_ISA", isa)
        with (
            Detector(model, "cpu", threads=threads, **NETWORK_ALONE) as fused,
            Detector(model, "onnxruntime", **NETWORK_ALONE) as plain,
        ):
            found, expected = fused.predict(frame).heatmap, plain.predict(frame).heatmap
            assert fused.backend.isa == isa
    assert np.ptp(expected) > 1e-3
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("isa", instruction_sets())
@pytest.mark.parametrize("channels", [1, 3])
def test_every_format_gives_the_logits_of_the_pixels_that_it_means(isa, channels, monkeypatch):
    monkeypatch.setenv("SRMGAP_ISA", isa)
    backend = CpuBackend(random_model(0, channels), Options(1))
    picture = np.random.default_rng(0).integers(0, 256, (38, 278, 3), np.uint8)
    for encoding in encodings(backend.formats, backend.colours):
        frame, meant = encoded(picture[..., 0] if channels == 1 else picture, encoding)
        expected = backend.run([plain_frame(meant)])
        np.testing.assert_array_equal(backend.run([frame]), expected, str(encoding))
        # Rows that are padded and stored from the bottom up, then pixels that are spaced out.
        for spread in (lambda p: np.hstack([p, p])[::-1].copy()[::-1, : p.shape[1]],
                       lambda p: p.repeat(2, 1)[:, ::2]):  # fmt: skip
            moved = Frame(tuple(map(spread, frame.planes)), *encoding)
            np.testing.assert_array_equal(backend.run([moved]), expected, str(encoding))


@pytest.mark.parametrize("threads", [1, 3, 8])
def test_no_frame_leaves_a_trace_in_the_next(threads):
    """The maps' rings and margins lie elsewhere at each size."""
    model = random_model(2, channels=1)
    backend = CpuBackend(model, Options(threads))
    for height, width in [(700, 490), (33, 1200), (2100, 40), (700, 490), (230, 250)]:
        frame = plain_frame(
            np.random.default_rng(width).integers(0, 256, (height, width), np.uint8)
        )
        found = backend.run([frame])
        np.testing.assert_array_equal(found, CpuBackend(model, Options(threads)).run([frame]))
        np.testing.assert_allclose(found, CpuBackend(model, Options(1)).run([frame]), atol=1e-4)


@pytest.mark.parametrize("width", [32, 48, 64, 80, 96, 2402])
def test_every_width_of_the_last_block(detector, width):
    frame = photo(48, width)
    with Detector(backend="onnxruntime", **NETWORK_ALONE) as reference:
        expected = reference.predict(frame).logits
    np.testing.assert_allclose(detector.predict(frame).logits, expected, atol=2e-3)


def test_the_shipped_model_agrees_on_a_large_odd_frame(detector):
    frame = photo(1085, 1931)
    with Detector(backend="onnxruntime", **NETWORK_ALONE) as reference:
        expected = reference.predict(frame).heatmap
    assert expected.shape == (68, 121)
    np.testing.assert_allclose(detector.predict(frame).heatmap, expected, atol=1e-4)


@pytest.mark.parametrize("size", [(500, 333), (161, 900), (481, 641)])
def test_tiles_give_the_untiled_map(detector, monkeypatch, size):
    frame = photo(*size)
    whole = detector.predict(frame).logits
    for limit in ("max_height", "max_width"):
        monkeypatch.setattr(detector.backend, limit, tiling.LEAST_TILE + 50, raising=False)
    assert not tiling.fits(detector.backend, *size)
    np.testing.assert_allclose(detector.predict(frame).logits, whole, atol=2e-3)


def test_the_last_pixel_counts(detector):
    frame = photo(37, 53)
    before = detector.predict(frame).logits
    frame[-1, -1] ^= 128
    assert abs(detector.predict(frame).logits - before).max() > 1e-2


@pytest.mark.parametrize("fault", ["swapped channels", "repeated answer", "other weights", "NaN"])
def test_the_probe_rejects(fault, monkeypatch, detector, other_model):
    run, answers = CpuBackend.run, []
    other = Detector(other_model, "cpu").backend

    def faulty(self, frames):
        answers.append(run(self, frames))
        return {
            "swapped channels": run(self, [Frame((frames[0].bgr()[..., ::-1],))]),
            "repeated answer": answers[0],
            "other weights": run(other, frames),
            "NaN": answers[-1] * np.nan,
        }[fault]

    monkeypatch.setattr(CpuBackend, "run", faulty)
    with pytest.raises(BackendError, match="failed its check at load"):
        Detector(backend="cpu")


def test_nan_after_loading_is_an_error(detector, monkeypatch):
    monkeypatch.setattr(detector.backend, "run", lambda frames: np.full((1, 2, 2), np.nan))
    with pytest.raises(BackendError, match="NaN"):
        detector.predict(photo(32, 32))


@pytest.mark.skipif(driver.is_installed(), reason="there is a GPU driver")
@pytest.mark.parametrize("name", ["tensorrt", "cuda", "onnxruntime-cuda"])
def test_a_gpu_backend_without_a_driver_says_so(name):
    with pytest.raises(BackendError, match="no NVIDIA driver"):
        Detector(backend=name)


def test_an_unknown_backend_lists_the_known():
    with pytest.raises(SrmgapError, match="choose from auto, tensorrt"):
        Detector(backend="gpu")
