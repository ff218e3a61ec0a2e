import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image

from srmgap import Detector, InputError, SrmgapError, UsageError
from srmgap.frames.pictures import read_picture
from srmgap.judging import Judge
from support.pictures import CAT, GENUINE, SPLICE_BOX, SPLICED, lands_on, photo, python


def test_the_samples_are_told_apart(detector):
    assert [detector.predict(path).verdict for path in (GENUINE, CAT)] == [
        "no evidence of tampering"
    ] * 2
    result = detector.predict(SPLICED)
    assert result.tampered and lands_on(result.regions[0].box)
    assert result.mask[120, 290] and not result.mask[350, 50]
    assert result.heatmap.shape == (25, 38) and result.heatmap.dtype == np.float32
    assert result.plot().shape == (400, 600, 3)


def test_every_form_of_the_same_pixels_gives_the_same_map(detector):
    pixels = read_picture(SPLICED)
    read_only = pixels.copy()
    read_only.flags.writeable = False
    forms = [
        str(SPLICED), SPLICED.read_bytes(), Image.open(SPLICED), read_only,
        np.asfortranarray(pixels), pixels[::-1].copy()[::-1],
        cv2.cvtColor(pixels, cv2.COLOR_BGR2BGRA),
    ]  # fmt: skip
    for form in forms:
        np.testing.assert_array_equal(
            detector.predict(form).logits, detector.predict(pixels).logits
        )


def test_gray_arrays(detector):
    gray = photo(64, 80)[..., 1]
    expected = detector.predict(np.dstack([gray] * 3)).score
    assert detector.predict(gray).score == detector.predict(gray[..., None]).score == expected


def camera_buffer(format, bgr):
    """The buffer, and the BGR that it stands for."""
    if format in ("rgb", "rgba", "bgrx"):
        order = bgr if format == "bgrx" else bgr[..., ::-1]
        fourth = (
            [] if format == "rgb" else [np.full(bgr.shape[:2], 255 * (format == "rgba"), np.uint8)]
        )
        return np.dstack([order, *fourth]), bgr
    height, width = bgr.shape[:2]
    if format in ("yuyv", "uyvy"):
        buffer = np.random.default_rng(0).integers(60, 200, (height, width, 2), np.uint8)
        yuyv = buffer if format == "yuyv" else np.ascontiguousarray(buffer[..., ::-1])
        return buffer, cv2.cvtColor(yuyv, cv2.COLOR_YUV2BGR_YUYV)
    buffer = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420)
    expected = cv2.cvtColor(buffer, cv2.COLOR_YUV2BGR_I420)
    if format != "i420":
        buffer[height:] = (
            buffer[height:].reshape(2, -1)[:: 1 if format == "nv12" else -1].T.reshape(-1, width)
        )
    return buffer, expected


@pytest.mark.parametrize("format", ["rgb", "rgba", "bgrx", "nv12", "nv21", "i420", "yuyv", "uyvy"])
def test_camera_formats_with_and_without_pitch(detector, format):
    buffer, expected = camera_buffer(format, photo(64, 96))
    np.testing.assert_array_equal(detector.predict(buffer, format).kept_frame.bgr(), expected)
    rows = buffer.reshape(len(buffer), -1)
    padded = np.pad(rows, ((0, 0), (0, 32)))
    if format == "i420":
        padded[64:] = np.pad(rows[64:].reshape(64, 48), ((0, 0), (0, 16))).reshape(32, 128)
    np.testing.assert_array_equal(
        detector.predict(padded, format, width=96).kept_frame.bgr(), expected
    )


def test_streams_batches_and_separate_planes_take_a_format(detector):
    buffer, expected = camera_buffer("nv12", photo(64, 96))
    padded = np.pad(buffer, ((0, 0), (0, 32)))
    i420 = camera_buffer("i420", photo(64, 96))[0]
    results = [
        *detector.stream([padded], format="nv12", width=96),
        *detector.predict_batch([padded] * 2, "nv12", 96),
        detector.predict((buffer[:64], padded[64:].reshape(32, 64, 2)), "nv12"),
        detector.predict((i420[:64], *i420[64:].reshape(2, 32, 48)), "i420"),
    ]
    assert {result.score for result in results} == {detector.predict(expected).score}
    with pytest.raises(InputError, match="chroma planes"):
        detector.predict((buffer[:64], buffer[70:]), "nv12")


@pytest.mark.parametrize("format", ["nv12", "nv21", "i420"])
@pytest.mark.parametrize(
    ("colour", "red"),
    [
        ("bt601", (81, 90, 240)), ("bt709", (63, 102, 240)),
        ("bt601-full", (76, 85, 255)), ("bt709-full", (54, 99, 255)),
    ],
)  # fmt: skip
def test_each_colours_red_is_red(detector, format, colour, red):
    luma, u, v = red
    chroma = {"nv12": [u, v] * 256, "nv21": [v, u] * 256, "i420": [u] * 256 + [v] * 256}[format]
    buffer = np.array([luma] * 1024 + chroma, np.uint8).reshape(48, 32)
    seen = detector.predict(buffer, format, colour=colour).kept_frame.bgr()
    assert np.abs(seen - np.array([0, 0, 255])).max() <= 3


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((64, 64, 3), np.float32), "expected uint8"),
        (np.zeros((3, 64, 64), np.uint8), "channels-first"),
        (np.zeros((31, 64, 3), np.uint8), "too small"),
        (np.zeros((64, 64, 2), np.uint8), "ambiguous"),
        (np.zeros((1, 64, 64, 3), np.uint8), "one picture"),
        (b"", "empty"),
        (None, "NoneType"),
        ("absent.jpg", "absent.jpg"),
    ],
)
def test_bad_input_says_what_is_wanted(detector, image, message):
    with pytest.raises(InputError, match=message):
        detector.predict(image)


def test_a_result_outlives_its_buffer(detector):
    buffer = read_picture(SPLICED)
    result = detector.predict(buffer)
    expected = detector.predict(SPLICED)
    buffer[:] = 0
    detector.predict(buffer)
    np.testing.assert_array_equal(result.plot(), expected.plot())
    assert result.inconclusive is None


@pytest.mark.parametrize("format", ["nv12", "i420", "yuyv", "bgrx"])
def test_a_lent_buffer_is_plotted_in_its_own_format(detector, format):
    lent = detector.lend_frame(64, 96, format)
    lent[:], bgr = camera_buffer(format, photo(64, 96))
    result = detector.predict(lent)
    np.testing.assert_array_equal(result.plot(lent), result.plot(bgr))
    with pytest.raises(UsageError, match="96x64"):
        result.plot(bgr[:48])


def test_threads_share_one_detector(detector):
    frames = [photo(40 + 23 * n, 300 - 17 * n, n) for n in range(8)]
    expected = [detector.predict(frame).score for frame in frames]
    with ThreadPoolExecutor(4) as pool:
        assert [r.score for r in pool.map(detector.predict, frames * 10)] == expected * 10


def test_pictures_judged_at_once_keep_their_order_and_scores(tmp_path):
    paths = [tmp_path / f"{number}.png" for number in range(7)]
    for number, path in enumerate(paths):
        Image.fromarray(photo(300 - 40 * number, 200, number)).save(path)
    with Detector() as detector:
        expected = [(str(path), detector.predict(path).scores) for path in paths]
        detector.pictures_at_once = 3
        assert [(r.source, r.scores) for r in detector.stream(tmp_path)] == expected
        next(detector.stream(tmp_path))
        assert not any("picture" in thread.name for thread in threading.enumerate())


def test_a_stop_gives_the_frame_in_hand_and_judges_no_other(detector, monkeypatch):
    stop, judge, judged = threading.Event(), Judge.judge, []

    def interrupted(*arguments):
        stop.set()
        judged.append(judge(*arguments))
        return judged[-1]

    monkeypatch.setattr(Judge, "judge", interrupted)
    frames = [photo(64, 64)] * 3
    assert list(detector.stream(frames, stop=stop)) == judged
    assert not list(detector.stream(frames, stop=stop)) and len(judged) == 1


@pytest.mark.parametrize("backend", ["cpu", "onnxruntime"])
def test_a_batch_equals_its_frames(backend):
    frames = [photo(64, 70, seed) for seed in range(3)]
    with Detector(backend=backend) as detector:
        singly = [detector.predict(frame).score for frame in frames]
        assert [r.score for r in detector.predict_batch(frames)] == pytest.approx(singly, abs=1e-5)


def test_ignore_and_roi():
    mask = np.zeros((400, 600), bool)
    mask[SPLICE_BOX[1] : SPLICE_BOX[3], SPLICE_BOX[0] : SPLICE_BOX[2]] = True
    for options in ({"ignore": [SPLICE_BOX]}, {"ignore": mask}, {"roi": (0, 250, 600, 400)}):
        with Detector(**options) as detector:
            assert not detector.predict(SPLICED).tampered
    with Detector(roi=(150, 0, 450, 250)) as detector:
        assert lands_on(detector.predict(SPLICED).regions[0].box)
    with Detector(ignore=mask) as detector, pytest.raises(InputError, match="600x400"):
        detector.predict(CAT)


def test_the_record_is_an_audit_record():
    with Detector() as detector:
        record = json.loads(json.dumps(detector.predict(SPLICED).to_dict(), allow_nan=False))
    assert record["checks"] == ["network", "copy_move", "jpeg_history"]
    assert len(record["sha256"]) == len(record["model"]) == 64
    assert record["score"] > record["threshold"] and record["timings"]["inference"] > 0


def test_closing_stops_the_threads_and_refuses_work():
    before = set(threading.enumerate())
    with Detector(backend="cpu", threads=2) as detector:
        helpers = set(threading.enumerate()) - before
    for helper in helpers:
        helper.join(5)
        assert not helper.is_alive()
    with pytest.raises(SrmgapError, match="closed"):
        detector.predict(photo(32, 32))


def test_an_idle_detector_uses_no_processor(detector):
    detector.predict(photo(400, 400))
    time.sleep(0.2)
    before = time.process_time()
    time.sleep(0.3)
    assert time.process_time() - before < 0.03


def test_the_runtime_is_silent_and_light():
    code = """if True:
        import sys, srmgap
        srmgap.Detector(backend="cpu").predict(sys.argv[1]).plot()
        heavy = {"torch", "onnx", "onnxruntime", "srmgap_train", "srmgap_export", "srmgap_bench"}
        print(sorted(heavy & set(sys.modules)))"""
    assert python(code, SPLICED) == "[]\n"


def test_memory_is_flat_over_changing_sizes():
    code = """if True:
        import numpy as np, srmgap
        from srmgap_bench.footprint import peak_megabytes
        detector = srmgap.Detector(backend="cpu", copy_move=False, jpeg_history=False)
        rng = np.random.default_rng(0)
        frame = rng.integers(0, 256, (200, 200, 3), np.uint8)
        for count in (500, 3000):
            for height, width in rng.integers(32, 200, (count, 2)):
                detector.predict(frame[:height, :width]).to_dict()
            print(peak_megabytes())"""
    early, late = map(float, python(code).split())
    assert late - early < 3
