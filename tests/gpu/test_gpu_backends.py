"""Each test runs on the fake driver, and on every backend that a real GPU offers."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from srmgap import Detector, InputError
from srmgap.backends.gpu.backend import MOST_GRAPHS
from srmgap.frames.frame import Frame
from srmgap_bench.inputs import in_format
from support.models import random_model
from support.pictures import NETWORK_ALONE, SPLICED, on_device, photo, write_video


@pytest.fixture
def agrees(detector):
    def check(result, frame):
        np.testing.assert_allclose(result.heatmap, detector.predict(frame).heatmap, atol=0.01)

    return check


def test_different_frames_in_a_row(gpu_detector, agrees):
    frames = [photo(131, 207, seed) for seed in range(4)]
    for result, frame in zip(list(map(gpu_detector.predict, frames)), frames, strict=True):
        agrees(result, frame)


def test_changing_shapes_beyond_the_graph_cache(gpu_detector, agrees):
    frames = [photo(32 + 9 * n, 250 - 11 * n, n) for n in range(MOST_GRAPHS + 3)]
    for frame in frames + frames[::-1]:
        agrees(gpu_detector.predict(frame), frame)


def test_a_frame_beyond_the_profile(gpu_detector, agrees):
    frame = photo(563, 701)
    agrees(gpu_detector.predict(frame), frame)
    assert gpu_detector.predict(SPLICED).tampered


def test_threads_and_batches(gpu_detector, agrees):
    frames = [photo(96, 112, seed) for seed in range(6)]
    with ThreadPoolExecutor(3) as pool:
        results = [*pool.map(gpu_detector.predict, frames * 3), *gpu_detector.predict_batch(frames)]
    for result, frame in zip(results, frames * 4, strict=True):
        agrees(result, frame)


def test_a_lent_frame_is_read_afresh(gpu_detector, agrees):
    lent = gpu_detector.lend_frame(100, 120)
    for seed in range(3):
        lent[:] = photo(100, 120, seed)
        agrees(gpu_detector.predict(lent), lent.copy())


def test_device_arrays_with_their_strides(gpu_detector, agrees):
    frame = photo(200, 300)
    array = on_device(gpu_detector, frame)
    for window in (np.s_[:], np.s_[10:150, 7:200], np.s_[::2], np.s_[:, ::2], np.s_[::-1, :, ::-1]):
        agrees(gpu_detector.predict(array[window]), frame[window])
    agrees(gpu_detector.predict(array, format="rgb"), frame[..., ::-1])
    agrees(next(gpu_detector.stream([array])), frame)
    with pytest.raises(InputError, match="too small"):
        gpu_detector.predict(array[:20])


@pytest.mark.parametrize("format", ["nv12", "bgrx", "i420"])
def test_camera_frames_from_any_memory(gpu_detector, agrees, format):
    padded = [in_format(photo(250, 384, seed), format) for seed in range(2)]
    for buffer in padded:  # taller than the stand-in's engine, so they are tiled too
        lent = gpu_detector.lend_frame(250, 384, format)
        lent[:] = buffer
        for width in (384, 202):
            expected = Frame.of_arrays([buffer], format, width).bgr()
            for array in (buffer, lent, on_device(gpu_detector, buffer)):
                agrees(gpu_detector.predict(array, format, width), expected)
    small = [in_format(photo(66, 98, seed), format) for seed in range(3)]
    for result, buffer in zip(gpu_detector.predict_batch(small, format), small, strict=True):
        agrees(result, Frame.of_arrays([buffer], format).bgr())


def test_video_is_uploaded_ahead(gpu_detector, agrees):
    pytest.importorskip("av")
    results = list(gpu_detector.stream(write_video("a.mp4", [photo(96, 128, n) for n in range(8)])))
    assert len(results) == 8
    for result in results:
        agrees(result, result.kept_frame.bgr())


@pytest.mark.gpu
@pytest.mark.parametrize("format", ["nv12", "i420", "yuyv", "bgr", "bgrx"])
def test_the_cuda_backends_one_channel_kernels(real_gpu, export_once, format):
    export_once("cuda")
    camera = random_model(3, channels=1)
    buffers = [in_format(photo(70, 142, seed), format) for seed in range(2)]
    with (
        Detector(camera, "cuda", **NETWORK_ALONE) as on_gpu,
        Detector(camera, "cpu", **NETWORK_ALONE) as exact,
    ):
        for width in (142, 98):
            found = [
                *on_gpu.predict_batch(buffers, format, width),
                *(on_gpu.predict(on_device(on_gpu, one), format, width) for one in buffers),
            ]
            for result, buffer in zip(found, buffers * 2, strict=True):
                expected = exact.predict(buffer, format, width).heatmap
                np.testing.assert_allclose(result.heatmap, expected, atol=0.01)


@pytest.mark.gpu
@pytest.mark.parametrize("gpu_detector", ["cuda"], indirect=True)
def test_torch_tensors_written_on_another_stream(gpu_detector, agrees):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch sees no GPU")
    frame = photo(200, 300)
    source = torch.from_numpy(frame).cuda()
    tensor = torch.zeros_like(source)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        agrees(gpu_detector.predict(tensor.copy_(source)), frame)
