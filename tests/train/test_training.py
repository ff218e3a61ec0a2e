import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from srmgap import ModelError
from srmgap.model.file import Model
from srmgap_train.data import loading
from srmgap_train.data.datasets import read_dataset
from srmgap_train.data.patches import UNKNOWN, SynthesisedPatches, cell_labels, half_forged_corner
from srmgap_train.networks.checkpoint import Checkpoint
from srmgap_train.training.trainer import Trainer
from support import datasets
from support.pictures import SPLICED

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


def test_a_resumed_run_ends_where_an_unbroken_one_does(srmgap, monkeypatch):
    data, options = datasets.plain("data", forgeries=False), ("--check-every", 2, *QUICK)
    srmgap("train", data, "-o", "whole", "--steps", 6, *options)
    learn = Trainer._learn

    def killed(trainer, *batch):
        if trainer.step == 3:
            raise KeyboardInterrupt
        return learn(trainer, *batch)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_learn", killed)
        assert srmgap("train", data, "-o", "broken", "--steps", 6, *options).status == 130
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
    assert output.count(b"wrote") == 1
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
