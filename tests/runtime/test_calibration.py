import math
import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from srmgap import Detector
from srmgap.calibration.outcome import calibrate
from srmgap.calibration.samples import Sample, Samples
from srmgap.calibration.statistics import upper_bound
from srmgap.checks import registry
from srmgap.checks.base import Check, Finding
from srmgap.checks.over_time import CheckOverTime
from srmgap.frames.pictures import read_picture
from srmgap.model import seen
from srmgap.model.file import Model
from srmgap.model.metadata import CheckSettings
from srmgap.model.scoring import logit
from srmgap.sources.pictures import file_hash
from support.datasets import crops
from support.pictures import CAT, GENUINE, ROOT, SPLICED, write_video

CHECKS = ("network", "copy_move", "jpeg_history")
FROZEN = ROOT / "tests" / "frozen" / "format-2" / "calibrated.onnx"  # its scores never change


@pytest.fixture(scope="module")
def strict():
    """With high thresholds, at logits of about 4, 4 and 1, and none for frames."""
    model = Model.load(FROZEN)
    checks = {
        name: CheckSettings(threshold, model.settings(name).weights)
        for name, threshold in zip(CHECKS, (0.983, 0.987, 0.79), strict=True)
    }
    return model.with_metadata(checks=checks, provenance={})


def listed(logits, names=CHECKS, scenes=None):
    return [
        Sample(
            f"{number}", scenes[number] if scenes else number, dict(zip(names, row, strict=True))
        )
        for number, row in enumerate(logits)
    ]


def true_rate(fit, centre=0.0):
    """For evidence that is `centre` plus an exponential variable of mean 0.6."""
    over = (math.exp(min(0, centre - logit(t)) / 0.6) for t in fit.thresholds.values())
    return 1 - math.prod(1 - share for share in over)


def noisy(picture, count):
    noise = np.random.default_rng(0).normal(0, 2, (count, *picture.shape))
    return list((picture + noise).clip(0, 255).astype(np.uint8))


@pytest.mark.parametrize("names", [CHECKS[:1], CHECKS[:2], CHECKS])
def test_the_rate_holds_on_new_samples_over_any_set_of_checks(strict, names):
    rng, rates = np.random.default_rng(0), []
    for _ in range(200):
        samples = Samples(listed(rng.exponential(0.6, (119, len(names))), names))
        rates.append(true_rate(calibrate(samples, strict, 0.05).pictures))
    assert 0.035 < np.mean(rates) <= 0.05


@pytest.mark.parametrize(("count", "centre"), [(20, 2), (100, 0), (100, 2), (300, 2)])
def test_the_bound_holds_on_pictures_mixed_with_video_and_with_its_frames(strict, count, centre):
    """Frames score lower than pictures, and come by the hundred from one scene."""
    rng, held, trials = np.random.default_rng(count), [], 200
    for _ in range(trials):
        pictures = centre + rng.exponential(0.6, (count, 3))
        frames = rng.normal(-2, 0.1, (160, 3))
        mixed = listed([*pictures, *frames], scenes=[*range(count), *[count] * 160])
        clips = listed(rng.exponential(0.6, (30, 3)))
        found = calibrate(Samples(mixed, clips), strict, 0.05)
        rates = true_rate(found.pictures, centre), true_rate(found.clips)
        held.append([rates[0] <= found.pictures.bound(), rates[1] <= found.clips.bound()])
    assert np.mean(held, axis=0).min() >= 0.93  # 95%, less what 200 trials leave to chance


def test_a_scene_weighs_as_one_picture_however_many_frames_show_it(strict):
    pictures, frames = np.linspace(0, 2, 99)[:, None], np.linspace(2.5, 3, 200)[:, None]
    samples = listed([*pictures, *frames], CHECKS[:1], [*range(99), *[99] * 200])
    found = calibrate(Samples(samples), strict, 0.05).pictures
    # Five ranks: the scene and three pictures lie above the threshold, and the fourth sets it.
    assert logit(found.thresholds["network"]) == pytest.approx(pictures[-4, 0] + 0.05)
    assert found.scenes == 100


@pytest.mark.parametrize(("count", "forged"), [(12, 1), (300, 1), (300, 4)])
def test_a_few_outliers_are_named_and_set_no_threshold(strict, count, forged):
    tail = -0.6 * np.log((np.arange(count) + 0.5) / count)  # an exponential's quantiles
    genuine = np.c_[tail + 0.5, tail[::-1] + 0.5, tail - 9]
    clean = calibrate(Samples(listed(genuine)), strict, 0.02)
    mixed = Samples(listed([*genuine, *[(8, 9, 10)] * forged]))
    found = calibrate(mixed, strict, 0.02)
    assert found.pictures.thresholds == clean.pictures.thresholds
    named = [line.split()[-1] for line in found.report() if "far above the rest" in line]
    assert named == [f"{count + number}" for number in range(forged)]
    assert found.pictures.bound() > clean.pictures.bound()  # they might be genuine
    insisted = calibrate(mixed, strict, 0.02, keep_outliers=True)
    assert logit(insisted.pictures.thresholds["copy_move"]) > 9


def test_too_few_samples_never_lower_a_threshold(strict):
    found = calibrate(Samples(listed([[0.1, 0.1, 9]] * 30)), strict, 0.05).pictures
    assert found.thresholds["network"] == strict.settings("network").threshold
    assert logit(found.thresholds["jpeg_history"]) > 9


def test_a_check_that_found_nothing_is_not_set_to_fire_at_anything(strict):
    found = calibrate(Samples(listed([[0.1, -np.inf, -np.inf]] * 200)), strict, 0.05).pictures
    assert found.thresholds["copy_move"] == found.thresholds["jpeg_history"] == 0.5


def test_clips_raise_the_threshold_from_encoded_pictures_and_enough_of_them_replace_it(strict):
    encoded = listed([[2.0]] * 100, CHECKS[:1])
    for evidence, count, expected in [(1, 5, 2), (3, 5, 3), (1, 100, 1)]:
        clips = listed([[evidence]] * count, CHECKS[:1])
        network = calibrate(Samples([], clips, encoded), strict, 0.02).checks["network"]
        assert logit(network.frame_threshold) == pytest.approx(expected + 0.05)
        assert network.threshold == strict.settings("network").threshold


def test_a_picture_that_is_an_outlier_does_not_set_the_frames_threshold_either(strict):
    pictures, encoded = (listed([[1.0]] * 60 + [[last]], CHECKS[:1]) for last in (9.0, 2.0))
    network = calibrate(Samples(pictures, [], encoded), strict, 0.02).checks["network"]
    assert logit(network.frame_threshold) == pytest.approx(1.05)


def test_damaged_frames_and_broken_clips_set_no_threshold(detector):
    events, frames = [], [read_picture(path)[32:224, 176:400] for path in (GENUINE, SPLICED)]
    for name, problem in (("whole", None), ("broken", "it is cut off")):
        feed = detector.feed(name, live=False)
        events += [feed.predict(frames[n >= 5], damaged=n >= 5) for n in range(10)]
        events.append(feed.end(problem=problem))
    (clip,) = Samples.of(events, detector, encode=False).clips
    sound, damaged = (events[number].findings["network"].evidence for number in (0, 9))
    assert clip.name == "whole" and clip.evidence["network"] == pytest.approx(sound) != damaged


def test_the_bound_is_clopper_and_pearsons():
    assert upper_bound(0, 59) == pytest.approx(1 - 0.05 ** (1 / 59), abs=1e-6)
    assert upper_bound(5, 100) == pytest.approx(0.1023, abs=1e-3)


def test_pictures_alone_set_every_threshold_and_the_frames_once(srmgap, strict):
    crops("own", 24)
    strict.save("m.onnx")
    outcome = srmgap("calibrate", "own", "--rate", 0.2, "--model", "m.onnx")
    assert outcome.status == 0 and "pictures: 24\n" in outcome.out and "95%" in outcome.out
    with Detector("calibrated.onnx") as detector:
        model = detector.model
        assert 1 <= sum(result.tampered for result in detector.stream("own")) <= 4
    assert model.metadata.weights_id == strict.metadata.weights_id
    assert all(model.settings(name).threshold < strict.settings(name).threshold for name in CHECKS)
    frames = model.settings("network").frame_threshold
    assert frames < 0.9 and frames != model.settings("network").threshold
    assert seen.mark(file_hash(Path("own/03.png"))) in seen.marks(
        model.metadata.provenance, seen.CALIBRATED
    )
    assert srmgap("calibrate", "own").status == 2  # it would replace the first

    for rate, is_kept in [(0.2, True), (0.4, False)]:
        options = ["--rate", rate, "--model", "calibrated.onnx", "--no-copy-move", "-o", "b.onnx"]
        assert ("was not fitted here" in srmgap("calibrate", "own", *options).out) == is_kept
        assert (Model.load("b.onnx").settings("network").frame_threshold == frames) == is_kept


def test_a_pan_saved_as_pictures_is_one_scene_and_video_moves_no_pictures_threshold(srmgap, strict):
    crops("own", 6)
    strict.save("m.onnx")
    pan = [f[100:260, 2 * n :][:, :160] for n, f in enumerate(noisy(read_picture(GENUINE), 30))]
    for number, frame in enumerate(pan):
        cv2.imwrite(f"own/frame{number:02}.png", frame)
    write_video("own/clip.mp4", pan)
    options = ["own", "--rate", 0.1, "--model", "m.onnx", "--no-copy-move", "-o", "new.onnx"]
    printed = srmgap("calibrate", *options).out
    assert "pictures: 36, worth 7," in printed and "thresholds: 1\n" in printed
    assert Model.load("new.onnx").settings("network").threshold == 0.983
    assert "pictures: 36\n" in srmgap("calibrate", *options, "--independent").out
    assert Model.load("new.onnx").settings("network").threshold < 0.95


def test_a_new_check_over_time_is_fitted_to_what_lasts_for_an_alarm(srmgap, monkeypatch):
    class Flicker(CheckOverTime):
        name, looks_for, explanation = "flicker", "flicker", "It flickers."

        def follow(self, moment):
            number = moment.frame.origin.frame
            return Finding(9.0 if number < 4 else 3.0 if 14 <= number < 19 else -1.0)

    monkeypatch.setattr(registry, "CHECKS_OVER_TIME", [Flicker])
    clip = write_video("clip.mp4", noisy(read_picture(CAT)[:160, :160], 24))
    assert srmgap("calibrate", clip).status == 1
    assert srmgap("calibrate", clip, "--force").status == 0
    fitted = Model.load("calibrated.onnx").settings("flicker")
    assert logit(fitted.threshold) == pytest.approx(3.05) and fitted.frame_threshold is None


def test_a_check_with_no_share_is_not_fitted_and_what_it_flags_is_left_out(srmgap, monkeypatch):
    class Stamp(Check):
        name, looks_for, explanation, share = "stamp", "stamps", "It is stamped.", 0

        def examine(self, frame, covered):
            is_stamped = frame.origin.source.endswith("01.png")
            return Finding(math.inf, reason="it is stamped") if is_stamped else Finding()

    monkeypatch.setattr(registry, "SLOWER_CHECKS", [Stamp])
    crops("own", 3)
    printed = srmgap("calibrate", "own", "--force").out
    assert "left out, since it is stamped: own/01.png" in printed and "pictures: 2\n" in printed
    assert "stamp" not in Model.load("calibrated.onnx").metadata.checks


def test_a_fixed_overlay_is_pointed_out(srmgap):
    clip = write_video("clip.mp4", noisy(read_picture(SPLICED), 10))
    outcome = srmgap("calibrate", clip, "--no-copy-move")
    assert outcome.status == 1 and "always hot at 600x400" in outcome.err
    assert "--ignore" in srmgap("calibrate", clip, "--no-copy-move", "--force").out


@pytest.mark.parametrize("folder", ["Fake", "val/FORGED", "train/1_fake", "masks"])
def test_a_folder_of_forgeries_is_refused_by_its_name(srmgap, folder):
    Path("data", folder).mkdir(parents=True)
    shutil.copy(GENUINE, "data")
    for given in ("data", f"data/{folder}"):
        outcome = srmgap("calibrate", given)
        assert outcome.status == 2 and folder in outcome.err


@pytest.mark.parametrize("command", ["calibrate", "train"])
def test_forgeries_among_the_genuine_stop_the_work_until_the_user_insists(srmgap, command):
    Path("own").mkdir()
    for number, path in enumerate([CAT] * 5 + [SPLICED] * 4):
        shutil.copy(path, f"own/{number}.jpg")
    outcome = srmgap(command, "own", *["--steps", 1] * (command == "train"))
    assert outcome.status == 1 and "8.jpg" in outcome.err and "0.jpg" not in outcome.err
    assert os.listdir() == ["own"]
