from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from srmgap import Detector, ModelError
from srmgap.backends.encodings import encodings
from srmgap.model.file import SHIPPED_CHECKPOINT, SHIPPED_MODEL, Model, model_path
from srmgap.model.half import to_half
from srmgap.model.scoring import Scoring, probabilities
from srmgap_export.graph import build_graph
from srmgap_train.networks.checkpoint import Checkpoint
from srmgap_train.networks.srm_gap import Architecture, SrmGap
from support.models import random_model
from support.pictures import ROOT, photo, python

FORMAT_1 = ROOT / "tests" / "frozen" / "format-1"


def test_the_shipped_checkpoint_and_model_agree(detector, model):
    checkpoint, frame = Checkpoint.load(SHIPPED_CHECKPOINT), photo(203, 317)
    with torch.no_grad():
        expected = checkpoint.network().eval().as_published(torch.tensor(frame)[None])[0].sigmoid()
    np.testing.assert_allclose(detector.predict(frame).heatmap, expected, atol=1e-4)
    assert (checkpoint.checks, checkpoint.scoring) == (
        model.metadata.checks,
        model.metadata.scoring,
    )


def graph_of(content):
    return onnx.load_from_string(content).graph


def test_the_shipped_graph_is_the_one_that_export_builds(model):
    assert graph_of(SHIPPED_MODEL.read_bytes()) == graph_of(build_graph(model.weights))


@pytest.mark.parametrize("name", ["calibrated.onnx", "checkpoint.pt"])
def test_files_of_format_1_are_exported_with_todays_graph(srmgap, name):
    assert srmgap("export", FORMAT_1 / name).status == 0
    exported = Model.load("model.onnx")
    assert graph_of(exported.onnx) == graph_of(build_graph(exported.weights))
    if name.endswith("onnx"):
        assert exported.metadata == Model.load(FORMAT_1 / name).metadata


@pytest.mark.parametrize("encoding", encodings(), ids=str)
def test_only_a_cast_reads_the_bytes(model, encoding):
    content = build_graph(model.weights, half=True, encoding=encoding)
    onnx.checker.check_model(content, full_check=True)
    assert [node.op_type for node in graph_of(content).node if "frames" in node.input] == ["Cast"]


def test_rounding_to_fp16_keeps_each_filters_sum():
    taps = np.random.default_rng(0).normal(size=(16, 3, 7, 7))
    kernel = (taps - taps.mean((2, 3), keepdims=True)).astype(np.float32)

    def leak(rounded):
        return np.abs((rounded.astype(np.float64) - kernel).sum((2, 3))).max()

    assert leak(to_half(kernel)) < leak(kernel.astype(np.float16)) / 20
    np.testing.assert_allclose(to_half(kernel), kernel, atol=2e-3)


def test_no_graph_replaces_another_kind_and_only_a_model_loads(srmgap):
    kinds = ["", "--fp16", "--scored", "--input nv12", "--input nv12 --colour bt709"]
    for kind in kinds:
        Path("a.onnx").unlink(missing_ok=True)
        assert srmgap("export", *kind.split(), "-o", "a.onnx").status == 0
        for other in kinds:
            outcome = srmgap("export", *other.split(), "-o", "a.onnx")
            assert (outcome.status, "not replaced" in outcome.err) == (
                (0, False) if other == kind else (2, True)
            )
        if kind:
            with pytest.raises(ModelError, match=r"a\.onnx: this .*graph.* is for other tools"):
                Model.load("a.onnx")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--colour bt709", "is for --input nv12"),
        ("--format cuda --scored", "--scored does nothing for --format cuda; it is for onnx"),
        ("--format cuda --size 640x480", "--size does nothing"),
        ("--format tensorrt --fp16", "--fp16 does nothing"),
        ("--max-size 640x480", "--max-size does nothing"),
        ("--max-batch 1", "--max-batch does nothing"),
        ("--format triton --arch sm_87", "--arch does nothing"),
        ("--format cuda --arch orin", "names no GPU"),
        ("--format c", "name it with -o"),
        ("--format c -o lib --scored", "--scored does nothing"),
        ("--format c -o lib --arch sm_87", "aarch64"),
        ("--size 16x640", "from 32x32"),
        ("--size 90000x90000", "to 40 MP"),
        ("--input nv12 --size 640x481", "even --size"),
        ("--input gray", "reads luma alone"),
        ("--format tensorrt --input float", "trtexec"),
        ("luma.onnx --input nv12 --colour bt709", "--colour does nothing for this model"),
        ("luma.onnx --input nv12 --format tensorrt", "any YUV frame's Y plane"),
        ("--format tensorrt --input nv12 --size 641x480", "even --size"),
    ],
)
def test_options_that_do_not_fit_are_refused(srmgap, options, message):
    random_model(2, channels=1).save("luma.onnx")
    outcome = srmgap("export", *options.split())
    assert outcome.status == 2 and message in outcome.err


def test_only_text_names_a_shipped_model(other_model):
    other_model.save("camera")
    assert model_path("camera") == SHIPPED_MODEL.with_name("camera.onnx")
    assert Model.load("./camera").sha256 == Model.load(Path("camera")).sha256 == other_model.sha256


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


def test_a_forgotten_argument_costs_no_trained_model(srmgap, other_model):
    other_model.save("mine.onnx")
    assert "name the model" in srmgap("export", "-o", "mine.onnx").err
    assert Model.load("mine.onnx").sha256 == other_model.sha256
    assert srmgap("export", SHIPPED_MODEL, "-o", "mine.onnx").status == 0
    assert "--format" in srmgap("export", "-o", "a.engine").err and not Path("a.engine").exists()


def test_exporting_a_model_needs_no_torch():
    code = "import sys, srmgap.commands.main as c; c.main(['export', '--fp16']);"
    code += "print('torch' in sys.modules)"
    assert python(code).endswith("False\n")
