from pathlib import Path

import cv2
import numpy as np
import pytest

from srmgap import Detector
from srmgap.calibration import independent_samples, threshold_for, upper_bound
from srmgap.frames.pictures import read_picture
from srmgap.model.file import Model
from support.pictures import CAT, GENUINE, SPLICED, write_video


def test_the_threshold_holds_its_rate_on_new_samples():
    rng = np.random.default_rng(0)
    rates = [1 - threshold_for(rng.uniform(size=59), 0.05, 59, 0.5) for _ in range(1000)]
    assert 0.04 < np.mean(rates) <= 0.05


def test_too_few_samples_never_lower_a_threshold():
    assert threshold_for([0.1, 0.2], 0.05, 2, current=0.9) == 0.9


def test_the_bound_is_clopper_and_pearsons():
    assert upper_bound(0, 59) == pytest.approx(1 - 0.05 ** (1 / 59), abs=1e-6)
    assert upper_bound(5, 100) == pytest.approx(0.1023, abs=1e-3)


def test_slowly_changing_video_is_worth_little():
    assert independent_samples([1.0] * 500) == 1
    assert independent_samples(np.sin(np.arange(1000) / 200)) < 10


def test_calibrating_writes_a_model_with_the_same_weights(srmgap, model):
    Path("own").mkdir()
    for number in range(24):
        crop = read_picture((GENUINE, CAT)[number % 2])[6 * number :, 9 * number :][:128, :128]
        cv2.imwrite(f"own/{number}.png", crop)
    outcome = srmgap("calibrate", "own", "--rate", 0.2)
    assert outcome.status == 0 and "95% confidence" in outcome.out
    assert Model.load("calibrated.onnx").metadata.weights_id == model.metadata.weights_id
    with Detector("calibrated.onnx", copy_move=False) as detector:
        assert 1 <= sum(result.tampered for result in detector.stream("own")) <= 4
    assert srmgap("calibrate", "own").status == 2  # it would replace the first


def test_video_is_discounted_and_a_fixed_overlay_pointed_out(srmgap):
    outcome = srmgap("calibrate", write_video("clip.mp4", [read_picture(SPLICED)] * 12))
    assert "12 genuine samples, worth 1 " in outcome.out
    assert "always hot at 600x400" in outcome.out and "--ignore" in outcome.out
