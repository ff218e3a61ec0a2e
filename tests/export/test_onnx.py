from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from srmgap import Detector
from srmgap.model.file import SHIPPED_CHECKPOINT, Model
from srmgap.model.scoring import Scoring, probabilities
from srmgap_train.networks.checkpoint import Checkpoint
from srmgap_train.networks.srm_gap import Architecture, SrmGap
from support.pictures import photo, python


def test_the_shipped_checkpoint_and_model_agree(detector, model):
    checkpoint, frame = Checkpoint.load(SHIPPED_CHECKPOINT), photo(203, 317)
    with torch.no_grad():
        expected = checkpoint.network().eval().as_published(torch.tensor(frame)[None])[0].sigmoid()
    np.testing.assert_allclose(detector.predict(frame).heatmap, expected, atol=1e-4)
    assert (checkpoint.checks, checkpoint.scoring) == (
        model.metadata.checks,
        model.metadata.scoring,
    )


def test_a_gray_model_takes_bgr(srmgap):
    torch.manual_seed(0)
    network = SrmGap(Architecture(gray=True)).eval()
    Checkpoint(network.architecture, network.state_dict(), Scoring(None, 0)).save(Path("gray.pt"))
    assert "verified" in srmgap("export", "gray.pt").out
    onnx.checker.check_model("model.onnx", full_check=True)
    frame = photo(64, 64)
    expected = network(torch.tensor(frame)[None]).mean().sigmoid().item()
    assert Detector("model.onnx").predict(frame).scores["network"] == pytest.approx(
        expected, abs=1e-4
    )


def test_the_fp16_graph_is_close(srmgap, detector):
    assert srmgap("export", "--fp16").status == 0
    kernels = [t for t in onnx.load("model.fp16.onnx").graph.initializer if "weight" in t.name]
    assert {tensor.data_type for tensor in kernels} == {onnx.TensorProto.FLOAT16}
    frame = photo(203, 317)
    (logits,) = onnxruntime.InferenceSession("model.fp16.onnx").run(None, {"frames": frame[None]})
    np.testing.assert_allclose(probabilities(logits[0]), detector.predict(frame).heatmap, atol=0.01)


def test_an_export_that_differs_writes_nothing(srmgap, monkeypatch, other_model, tmp_path):
    monkeypatch.setattr(SrmGap, "fold", lambda network: other_model.weights)
    outcome = srmgap("export", SHIPPED_CHECKPOINT)
    assert outcome.status == 1 and "differs" in outcome.err and not list(tmp_path.iterdir())


def test_another_model_is_not_replaced_unasked(srmgap, other_model):
    other_model.save("model.onnx")
    assert srmgap("export").status == 2 and Model.load("model.onnx").sha256 == other_model.sha256


def test_exporting_a_model_needs_no_torch():
    code = "import sys, srmgap.commands.main as c; c.main(['export', '--fp16']);"
    code += "print('torch' in sys.modules)"
    assert python(code).endswith("False\n")
