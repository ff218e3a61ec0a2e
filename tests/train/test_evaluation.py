from pathlib import Path

import msgspec
import numpy as np
import pytest

from srmgap.checks.registry import optional_checks
from srmgap.frames.pictures import read_picture
from srmgap.model import seen
from srmgap.model.file import Model
from srmgap.sources.pictures import file_hash
from srmgap_train.evaluation import metrics
from srmgap_train.evaluation.conditions import CONDITIONS
from support import datasets
from support.pictures import CAT, GENUINE, ROOT, SPLICE_BOX, SPLICED, shared

FROZEN = ROOT / "tests" / "frozen" / "format-2" / "calibrated.onnx"  # its scores never change
NETWORK_ONLY = [f"--no-{check.name.replace('_', '-')}" for check in optional_checks()]
AROUND_THE_SPLICE = np.s_[32:224, 176:400]


def with_thresholds(name, threshold, frame_threshold=None, provenance=None):
    model = Model.load(FROZEN)
    network = msgspec.structs.replace(
        model.settings("network"), threshold=threshold, frame_threshold=frame_threshold
    )
    model.with_metadata(checks={"network": network}, provenance=provenance or {}).save(name)
    return name


def splice_mask():
    mask = np.zeros((400, 600), np.uint8)
    mask[SPLICE_BOX[1] : SPLICE_BOX[3], SPLICE_BOX[0] : SPLICE_BOX[2]] = 255
    return mask


def clip(name, pattern):
    """Of frames that are genuine (.) or spliced (x), with noise so that none is frozen."""
    sources = {".": read_picture(GENUINE), "x": read_picture(SPLICED)}
    rng = np.random.default_rng(0)
    frames = (sources[letter][AROUND_THE_SPLICE] for letter in pattern)
    noisy = [(frame + rng.normal(0, 1, frame.shape)).clip(0, 255) for frame in frames]
    datasets.write_clip(f"data/{name}.mp4", [frame.astype(np.uint8) for frame in noisy])


def test_auc_counts_pairs_and_halves_ties():
    assert metrics.auc([0, 1, 2], [1, 3]) == pytest.approx(4.5 / 6)
    rng = np.random.default_rng(0)
    low, high = metrics.auc_interval(rng.normal(0, 1, 300), rng.normal(1, 1, 300))
    assert low < 0.7602 < high and high - low < 0.1  # the true area is 0.7602


def test_figures_problems_and_report(srmgap):
    for source, name in [
        (GENUINE, "authentic/a.jpg"), (CAT, "authentic/b.jpg"), (SPLICED, "tampered/found/a.jpg"),
        (GENUINE, "tampered/<i>missed/<script>.jpg"),
    ]:  # fmt: skip
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        # A byte after the end, since one file may not be in both classes.
        Path("data", name).write_bytes(source.read_bytes() + b"\0" * ("missed" in name))
    mask = splice_mask()
    datasets.write("data/masks/found/a.png", mask)
    datasets.write("data/masks/<script>.png", mask.T)
    options = "--json --report r.html --conditions all --documents 1 --no-copy-move"
    outcome = srmgap("evaluate", "data", *options.split())
    (summary,) = outcome.records
    original = summary["conditions"]["original"]
    assert outcome.status == 0 and list(summary["conditions"]) == list(CONDITIONS)
    assert original["all"]["by_check"]["network"]["detection_at_1_percent"] == 0.5
    assert (original["all"]["detection_rate"], original["all"]["false_alarm_rate"]) == (0.5, 0)
    assert original["found"]["auc"] == original["found"]["top_region_hit_rate"] == 1
    assert original["found"]["pixel_f1"] > 0.6 and original["synthetic documents"]["forged"] == 1
    assert "400x600" in summary["problems"]["mismatched_masks"][0]
    page = Path("r.html").read_text()
    assert page.count("<img") == 3 and "<script>" not in page and "<i>" not in page

    Path("data/authentic/c.jpg").touch()
    outcome = srmgap("evaluate", "data", "--no-copy-move")
    assert outcome.status == 1 and "c.jpg" in outcome.err and "50.0%" in outcome.out


def test_the_shipped_model_on_columbia(srmgap):
    (summary,) = srmgap("evaluate", shared("columbia-colour"), "--json", "--no-copy-move").records
    figures = summary["conditions"]["original"]["all"]
    assert (figures["genuine"], figures["forged"]) == (21, 20)
    assert figures["auc"] >= 0.95 and figures["pixel_f1"] > 0.4


def test_detection_at_a_false_alarm_rate():
    assert metrics.detection_at(range(100), [96.5, 97.5, 98.5, 99.5], 0.02) == 0.75


def test_clips_are_counted_by_their_alarms(srmgap):
    clip("authentic/quiet/a", "." * 25)
    clip("authentic/logo/a", "x" * 25)
    clip("tampered/patch/midway", "." * 10 + "x" * 10)
    clip("tampered/patch/at-once", "x" * 10)
    clip("tampered/other/too-brief", "..xxx.....")
    clip("tampered/other/too-early", "x" * 12)
    Path("data/tampered/other/too-early.json").write_text('{"start": 0.4}')
    mask = splice_mask()[AROUND_THE_SPLICE]
    datasets.write("data/masks/patch/at-once.png", mask)
    frames = [np.dstack([mask * (number >= 10)] * 3) for number in range(20)]
    datasets.write_clip("data/masks/patch/midway.mkv", frames)
    options = ["--model", with_thresholds("m.onnx", 1.0, 0.98), *NETWORK_ONLY]
    outcome = srmgap("evaluate", "data", "--json", "--report", "r.html", *options)
    assert outcome.status == 0 and "found 2 genuine and 4 forged videos, 2 with a" in outcome.err
    forged, genuine = outcome.records[0]["video"].values()
    assert [forged[kind]["alarm_rate"] for kind in ("all", "patch", "other")] == [0.5, 1, 0]
    patch = forged["patch"]  # an alarm takes five frames, which span 0.16 s
    assert patch["median_seconds_to_alarm"] == pytest.approx(0.16) == patch["most_seconds_to_alarm"]
    assert patch["pixel_f1"] > 0.6 and patch["first_alarm_by"] == {"network": 2}
    assert (patch["alarmed_too_early"], forged["other"]["alarmed_too_early"]) == (0, 1)
    assert [genuine[kind]["false_alarms_a_clip"] for kind in ("all", "logo")] == [0.5, 1]
    assert genuine["all"]["false_alarms_an_hour"] == pytest.approx(1800)
    assert "forged video" in Path("r.html").read_text()


def test_a_broken_clip_is_not_counted_as_quiet_and_an_odd_mask_is_named(srmgap):
    clip("authentic/whole", "." * 6)
    clip("tampered/a", "x" * 6)
    datasets.write("data/masks/a.png", splice_mask())
    whole = Path(datasets.write_clip("whole.mkv", [read_picture(CAT)[:192, :224]] * 20))
    Path("data/authentic/cut.mkv").write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    outcome = srmgap("evaluate", "data", "--model", FROZEN, "--json", *NETWORK_ONLY)
    assert outcome.status == 1 and "cut.mkv" in outcome.err and "600x400" in outcome.err
    forged, genuine = outcome.records[0]["video"].values()
    assert (genuine["genuine"]["clips"], forged["forged"]["alarm_rate"]) == (1, 1)


def test_a_picture_as_a_frame_gets_the_network_alone_at_the_frames_threshold(srmgap):
    datasets.write("data/tampered/a.png", read_picture(SPLICED)[AROUND_THE_SPLICE][:-1, :-1])
    conditions = ["--conditions", "h264", "h264-frame", "h265-frame"]
    model = with_thresholds("m.onnx", 1.0, 0.9)
    (summary,) = srmgap("evaluate", "data", "--model", model, "--json", *conditions).records
    found = {name: (v["flagged"], list(v["scores"])) for name, (v,) in summary["verdicts"].items()}
    assert found["h264-frame"] == found["h265-frame"] == (True, ["network"])
    assert not found["h264"][0] and "copy_move" in found["h264"][1]


def test_two_models_are_compared_on_the_same_pictures(srmgap):
    data = datasets.plain("data", 4)
    blind, jumpy = with_thresholds("blind.onnx", 1.0), with_thresholds("jumpy.onnx", 0.0)
    arguments = ["evaluate", data, "--model", blind, "--model", jumpy, *NETWORK_ONLY]
    (comparison,) = srmgap(*arguments, "--json").records[0]["comparisons"]
    found = comparison["differences"]["original"]
    assert found["auc"]["difference"] == 0 and found["auc"]["interval"] == [0, 0]
    assert found["detection_rate"]["difference"] == found["false_alarm_rate"]["difference"] == 1
    assert found["detection_rate"]["interval"][0] > 0 and found["pixel_f1"]["difference"] > 0
    lines = [" ".join(line.split()) for line in srmgap(*arguments).out.splitlines()]
    assert "original now caught data/tampered/3.png" in lines
    assert "original now a false alarm data/authentic/0.png" in lines


def test_a_paired_interval_sees_a_gain_that_two_separate_ones_would_hide():
    rng = np.random.default_rng(0)
    before = rng.normal(0, 1, 200), rng.normal(1, 1, 200)
    after = before[0] + rng.normal(0, 0.1, 200), before[1] + rng.normal(0.1, 0.1, 200)
    assert metrics.auc_interval(*after)[0] < metrics.auc(*before)
    low, high = metrics.auc_gain_interval(before, after)
    assert 0 < low < 0.0207 < high  # the true gain
    assert metrics.share_interval(0, 20) == pytest.approx((0, 0.161), abs=1e-3)
    assert metrics.share_gain_interval(16, 6, 86) == pytest.approx((0.010, 0.218), abs=1e-3)


def test_what_a_model_has_seen_is_named_and_what_it_held_out_can_be_used_alone(srmgap):
    data, provenance = datasets.plain("data", 3), {}
    for use, names in [
        (seen.TRAINED, ["authentic/0", "tampered/0", "tampered/1"]),
        (seen.HELD_OUT, ["authentic/1", "tampered/2"]),
        (seen.CALIBRATED, ["authentic/1"]),
    ]:
        provenance = seen.noting(provenance, use, [file_hash(data / f"{n}.png") for n in names])
    options = ["--model", with_thresholds("m.onnx", 0.9, provenance=provenance), *NETWORK_ONLY]
    data = data.rename("moved")
    assert "was trained on 3 of these files" in srmgap("evaluate", data, *options).out
    outcome = srmgap("evaluate", data, "--held-out", "--json", *options)
    names = [verdict["name"] for verdict in outcome.records[0]["verdicts"]["original"]]
    assert names == ["moved/authentic/1.png", "moved/tampered/2.png"]
    assert "calibrated on 1 of these" in outcome.err and "trained" not in outcome.err
    assert srmgap("evaluate", data, "--held-out", "--model", FROZEN).status == 1
