import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from srmgap import Detector
from srmgap.calibration import Samples, calibrate, independent_samples, upper_bound
from srmgap.frames.pictures import read_picture
from srmgap.model.file import Model
from srmgap.model.scoring import logit
from support.pictures import CAT, GENUINE, SPLICED, write_video

CHECKS = ("network", "copy_move", "jpeg_history")


def samples_of(logits, names=CHECKS):
    return Samples([dict(zip(names, row, strict=True)) for row in logits], independent=len(logits))


@pytest.mark.parametrize("names", [CHECKS[:1], CHECKS[:2], CHECKS])
def test_the_rate_holds_on_new_samples_over_any_set_of_checks(model, names):
    rng, rates = np.random.default_rng(0), []
    for _ in range(400):
        found = calibrate(samples_of(rng.uniform(0, 20, (119, len(names))), names), model, 0.05)
        passing = [min(logit(found.thresholds[name]) / 20, 1) for name in names]
        rates.append(1 - np.prod(passing))
    assert 0.035 < np.mean(rates) <= 0.05


def test_too_few_samples_never_lower_a_threshold(model):
    found = calibrate(samples_of([[0.1, 0.1, 9]] * 30), model, 0.05)
    assert found.thresholds["network"] == model.settings("network").threshold
    assert logit(found.thresholds["jpeg_history"]) > 9


def test_a_check_that_found_nothing_is_not_set_to_fire_at_anything(model):
    found = calibrate(samples_of([[0.1, -np.inf, -np.inf]] * 200), model, 0.05)
    assert found.thresholds["copy_move"] == found.thresholds["jpeg_history"] == 0.5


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
    assert all(f"{name}: threshold" in outcome.out for name in CHECKS)
    with Detector("calibrated.onnx") as detector:
        assert all(detector.model.settings(name) != model.settings(name) for name in CHECKS)
        assert 1 <= sum(result.tampered for result in detector.stream("own")) <= 4
    assert srmgap("calibrate", "own").status == 2  # it would replace the first


def test_video_is_discounted_and_a_fixed_overlay_pointed_out(srmgap):
    clip = write_video("clip.mp4", [read_picture(SPLICED)] * 12)
    assert "always hot at 600x400" in srmgap("calibrate", clip).err
    outcome = srmgap("calibrate", clip, "--force")
    assert "12 genuine samples, worth 1 " in outcome.out and "--ignore" in outcome.out


@pytest.mark.parametrize("folder", ["Fake", "val/FORGED", "train/1_fake", "masks"])
def test_a_folder_of_forgeries_is_refused_by_its_name(srmgap, folder):
    Path("data", folder).mkdir(parents=True)
    shutil.copy(GENUINE, "data")
    outcome = srmgap("calibrate", "data")
    assert outcome.status == 2 and folder in outcome.err


@pytest.mark.parametrize("command", ["calibrate", "train"])
def test_forgeries_among_the_genuine_stop_the_work_until_the_user_insists(srmgap, command):
    Path("own").mkdir()
    for number, path in enumerate([CAT] * 5 + [SPLICED] * 4):
        shutil.copy(path, f"own/{number}.jpg")
    outcome = srmgap(command, "own", *["--steps", 1] * (command == "train"))
    assert outcome.status == 1 and "8.jpg" in outcome.err and "0.jpg" not in outcome.err
    assert os.listdir() == ["own"]
