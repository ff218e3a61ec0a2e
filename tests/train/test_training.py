import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from srmgap import ModelError
from srmgap.frames.pictures import read_picture
from srmgap.model import seen
from srmgap.model.file import SHIPPED_CHECKPOINT, Model
from srmgap_train.data import loading
from srmgap_train.data.datasets import read_dataset
from srmgap_train.data.patches import UNKNOWN, SynthesisedPatches, cell_labels, half_forged_corner
from srmgap_train.data.synthesis import retouching
from srmgap_train.data.synthesis.chance import Dice
from srmgap_train.data.synthesis.photos import Photos
from srmgap_train.networks.checkpoint import Checkpoint
from srmgap_train.training.matcher import logistic_fit
from srmgap_train.training.run import Run
from srmgap_train.training.trainer import Trainer
from support import datasets
from support.pictures import CAT, GENUINE, ROOT, SPLICED

QUICK = ("--batch", 4, "--threads", 1, "--workers", 0, "--device", "cpu")


def test_train_export_predict(srmgap):
    outcome = srmgap(
        "train", datasets.plain("data", 12), "--steps", 40, "--check-every", 20, *QUICK
    )
    assert outcome.status == 0 and "before" in outcome.out and "threshold" in outcome.out
    history = Checkpoint.load(Path("runs/train/checkpoint.pt")).progress["history"]
    assert history[-1]["training_loss"] < history[-2]["training_loss"]
    assert Path("runs/train/curves.png").stat().st_size
    assert "verified" in srmgap("export", "runs/train/checkpoint.pt").out
    (record,) = srmgap("predict", SPLICED, "--model", "model.onnx", "--json").records
    assert record["model"] == Model.load("runs/train/model.onnx").sha256
    assert srmgap("train", "data", *QUICK).status == 2  # it would replace the run


@pytest.mark.parametrize(
    ("layout", "options", "is_by_cell"),
    [
        ({"forgeries": False}, ["--bf16"], True),
        ({"masks": False}, ["--gray", "--optimiser", "adam"], False),
    ],
)
def test_the_objective_suits_the_data(srmgap, layout, options, is_by_cell):
    assert (
        srmgap("train", datasets.plain("data", **layout), "--steps", 2, *options, *QUICK).status
        == 0
    )
    assert (Model.load("runs/train/model.onnx").metadata.scoring.peaks is not None) == is_by_cell


def test_a_run_saved_on_ctrl_c_and_resumed_ends_where_an_unbroken_one_does(srmgap, monkeypatch):
    data, options = datasets.plain("data", forgeries=False), ("--check-every", 2, *QUICK)
    srmgap("train", data, "-o", "whole", "--steps", 6, *options)
    learn, handler = Trainer._learn, signal.getsignal(signal.SIGINT)

    def interrupted(trainer, *batch):
        if trainer.step == 2:  # in the middle of the third step
            trainer.network.register_forward_hook(lambda *_: signal.raise_signal(signal.SIGINT))
        return learn(trainer, *batch)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_learn", interrupted)
        assert srmgap("train", data, "-o", "broken", "--steps", 6, *options).status == 130
    assert Checkpoint.load(Path("broken/checkpoint.pt")).progress["trainer"]["step"] == 3
    assert signal.getsignal(signal.SIGINT) is handler
    assert srmgap("train", data, "-o", "broken", "--resume", *options).status == 0
    assert (
        len({Model.load(f"{run}/model.onnx").metadata.weights_id for run in ("whole", "broken")})
        == 1
    )


def test_fine_tuning_starts_from_the_shipped_model(srmgap, model):
    assert srmgap("train", datasets.plain("data"), "--fine-tune", "--steps", 3, *QUICK).status == 0
    tuned = Model.load("runs/train/model.onnx")
    assert tuned.metadata.weights_id != model.metadata.weights_id
    assert srmgap("predict", SPLICED, "--model", tuned.path, "--json").records[0]["tampered"]


def test_two_processes_under_torchrun_learn_what_one_does(srmgap):
    arguments = [
        "train",
        datasets.plain("data"),
        "--fine-tune",
        "--optimiser",
        "adam",
        "--steps",
        2,
        *QUICK,
    ]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [*launcher, *loopback, "-m", "srmgap", *map(str, arguments), "-o", "two"]
    output = subprocess.check_output(
        command, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, timeout=200
    )
    assert output.count(b"model.onnx") == output.count(b"found") == 1
    srmgap(*arguments, "-o", "one")
    start, one, two = (
        Model.load(p).weights.layers[5][0] for p in (None, "one/model.onnx", "two/model.onnx")
    )
    assert np.corrcoef((one - start).ravel(), (two - start).ravel())[0, 1] > 0.95


def test_loading_a_checkpoint_runs_no_code():
    class Payload:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    torch.save({"format_version": 1, "weights": Payload()}, "bad.pt")
    with pytest.raises(ModelError, match="not a srmgap checkpoint"):
        Checkpoint.load(Path("bad.pt"))
    assert not Path("ran").exists()


def test_synthesis_is_seeded_and_labels_only_forgeries():
    items = loading.load(read_dataset(datasets.plain("data", forgeries=False)))
    patches = [SynthesisedPatches(items, 3)[index] for index in range(120)]
    np.testing.assert_array_equal(patches[77].pixels, SynthesisedPatches(items, 3)[77].pixels)
    assert {patch.pixels.shape for patch in patches} == {(128, 128, 3)}
    assert not any(patch.cells.any() for patch in patches[::2])
    assert np.mean([patch.cells.max() == 1 for patch in patches[1::2]]) > 0.85


def test_cell_labels_and_the_papers_patch():
    mask = np.zeros((128, 256), bool)
    mask[:, 168:] = True
    assert cell_labels(mask[:, 128:])[0].tolist() == [0, 0, 1, *[UNKNOWN] * 5]
    assert half_forged_corner(mask) == (0, 104)


@pytest.mark.parametrize(
    ("make", "variants"),
    [
        (datasets.columbia_gray, ["srm-gap", "raonet"]),
        (datasets.casia2, ["xavier", "max-pooling", "no-global-pooling"]),
    ],
)
def test_the_papers_protocol(srmgap, make, variants):
    options = ["--epochs", 1, "--folds", 1, "--variants", *variants, *QUICK[2:]]
    lines = srmgap("paper", make("data"), *options).out.splitlines()[-len(variants) :]
    assert [line.split()[:3] for line in lines] == [[variant, "1", "1"] for variant in variants]
    assert ("97.82%" if "raonet" in variants else "99.27%") in lines[0]


def test_soap_moves_every_kernel(srmgap):
    assert srmgap("train", datasets.plain("data"), "--fine-tune", "--steps", 3, *QUICK).status == 0
    before, after = (
        Checkpoint.load(p).weights for p in (SHIPPED_CHECKPOINT, Path("runs/train/checkpoint.pt"))
    )
    for name in (name for name in before if name.startswith(("srm", "convs"))):
        # Well beyond what weight decay alone would do.
        assert (after[name] - before[name]).abs().max() > 2e-5 * (1 + before[name].abs().max()), (
            name
        )


def test_resuming_keeps_the_calibration_asked_for_and_leaves_a_finished_run_alone(
    srmgap, monkeypatch
):
    data, own = datasets.plain("data"), datasets.plain("own", 5, forgeries=False)
    asked = ["--calibrate-on", own, "--rate", 0.3, "--steps", 2, "--force"]
    with monkeypatch.context() as patch:
        patch.setattr(Run, "finish", lambda *_: None)
        srmgap("train", data, *asked, *QUICK)
    assert srmgap("train", data, "--fine-tune", "--resume", *QUICK).status == 0
    finished = Model.load("runs/train/model.onnx")
    assert finished.metadata.provenance["calibration"] == {
        "rate": 0.3,
        "samples": 5,
        "independent": 5,
    }
    assert finished.metadata.provenance["frame_calibration"]["encoded"] == 5
    shutil.rmtree(own)
    assert "nothing was changed" in srmgap("train", data, "--resume", *QUICK).out
    assert Model.load("runs/train/model.onnx").sha256 == finished.sha256


def test_a_corrupt_picture_is_named_and_left_out(srmgap):
    data = datasets.plain("data", 12)
    Path("data/tampered/3.png").write_bytes(Path("data/tampered/3.png").read_bytes()[:900])
    outcome = srmgap("train", data, "--steps", 1, *QUICK)
    assert outcome.status == 0 and "left out: data/tampered/3.png" in outcome.err


def test_outlines_and_scanned_pages_are_forged_with_true_masks():
    datasets.write("data/things/a.png", read_picture(CAT))
    datasets.write("data/receipts/a.png", read_picture(GENUINE))
    Path("data/things/a.outlines.json").write_text("[[100, 60, 340, 60, 340, 250, 100, 250]]")
    photos = Photos(loading.load(read_dataset(Path("data"))))
    shares = [(photos.thing(Dice(n), 128)[1] > 0.5).mean() for n in range(20)]
    assert min(shares) > 0.03 and max(shares) < 0.8
    for number in range(20):
        page = photos.page(Dice(number), 160)
        for edited, mask in (
            retouching.retype(page[:128, :128], Dice(number)),
            retouching.retouch(page, 128, Dice(number)),
        ):
            change = cv2.absdiff(edited, page[:128, :128]).max(2)
            far = cv2.dilate(mask, np.ones((25, 25), np.uint8)) == 0
            assert change[far].max(initial=0) <= 1 and (
                not mask.any() or change[mask > 0].mean() >= 4
            )


def test_a_share_of_the_patches_has_a_palette():
    datasets.write("data/a.png", read_picture(GENUINE))
    items = loading.load(read_dataset(Path("data")))

    def few_coloured(handling):
        patches = SynthesisedPatches(items, 3, handling)
        pixels = (patches[index].pixels @ (1, 256, 65536) for index in range(200))
        return sum(len(np.unique(one)) <= 128 for one in pixels)

    assert few_coloured("rough") >= few_coloured("gentle") + 4


def test_the_matcher_is_fitted_into_the_model(srmgap, model):
    for number in range(6):
        datasets.write(f"data/{number}.png", read_picture((GENUINE, CAT)[number % 2])[number:])
    options = ["--fine-tune", "--steps", 1, "--fit-matcher", 60, *QUICK]
    assert srmgap("train", "data", *options, "--fit-matcher", 20).status == 2
    assert srmgap("train", "data", *options).status == 0
    weights = Model.load("runs/train/model.onnx").settings("copy_move").weights
    assert weights != model.settings("copy_move").weights and weights["area"] > 0


def test_the_logistic_fit_recovers_known_weights():
    rng = np.random.default_rng(0)
    features, truth = np.c_[np.ones(20_000), rng.normal(size=(20_000, 2))], np.array([-1, 2, 0.5])
    labels = rng.random(20_000) < 1 / (1 + np.exp(-features @ truth))
    np.testing.assert_allclose(logistic_fit(features, labels), truth, atol=0.1)


def test_a_run_on_two_folders_keeps_its_best_weights_and_lists_its_files(srmgap, monkeypatch):
    first, assess = datasets.plain("first", 4), Trainer.assess
    for number in range(4, 7):
        datasets.write(f"second/{number}.png", datasets.genuine(number))

    def best_at_step_two(trainer, patches):
        return abs(trainer.step - 2), assess(trainer, patches)[1]

    monkeypatch.setattr(Trainer, "assess", best_at_step_two)
    options = ["--fine-tune", "--steps", 3, "--check-every", 1, "-o", "run", *QUICK]
    printed = srmgap("train", first, "second", *options).out
    assert "found 7 genuine and 4 forged pictures, 4 with a mask" in printed
    best, last = (Model.load(f"run/{name}.onnx").metadata for name in ("best", "model"))
    assert (best.provenance["step"], last.provenance["step"]) == (2, 3)
    assert best.weights_id != last.weights_id and "calibration" in best.provenance
    assert Checkpoint.load(Path("run/best.pt")).model().metadata == best

    split = json.loads(Path("run/split.json").read_text())
    assert len({*split["trained"], *split["held_out"]}) == 11
    assert split["calibrated"] == [path for path in split["held_out"] if "tampered" not in path]
    options = ["--model", "run/model.onnx", "--no-copy-move", "--json"]
    (summary,) = srmgap("evaluate", first, "second", "--held-out", *options).records
    judged = {os.path.abspath(verdict["name"]) for verdict in summary["verdicts"]["original"]}
    assert judged == set(split["held_out"])
    assert seen.marks(last.provenance, seen.TRAINED) >= seen.marks(
        Model.load().metadata.provenance, seen.TRAINED
    )


def test_fine_tuning_on_few_photos_ends_with_the_thresholds_that_calibrate_gives(srmgap, model):
    datasets.crops("own", 16)
    assert srmgap("calibrate", "own", "--rate", 0.25).status == 0
    assert srmgap("train", "own", "--fine-tune", "--steps", 1, "--rate", 0.25, *QUICK).status == 0
    calibrated, tuned = Model.load("calibrated.onnx"), Model.load("runs/train/model.onnx")
    assert tuned.settings("jpeg_history") == calibrated.settings("jpeg_history")
    assert tuned.settings("copy_move").threshold < 0.95 < model.settings("copy_move").threshold
    for is_picture in (True, False):  # the network has seen those photos
        before, after = (m.settings("network").threshold_for(is_picture) for m in (model, tuned))
        assert after >= before


def test_a_run_of_format_2_resumes(srmgap):
    Path("run").mkdir()
    shutil.copy(ROOT / "tests" / "frozen" / "format-2" / "checkpoint.pt", "run")
    datasets.crops("own", 24)
    for path in Path("own").iterdir():  # the names that it began with
        path.rename(f"own/{int(path.stem)}.png")
    assert srmgap("train", "own", "--resume", "-o", "run", *QUICK).status == 0
    assert Model.load("run/model.onnx").metadata.provenance["calibration"]["rate"] == 0.2
