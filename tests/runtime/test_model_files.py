import json
import math
import os
import re
import shutil
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import pytest

from srmgap import Detector, ModelError
from srmgap.backends.gpu import engines
from srmgap.frames.pictures import read_picture
from srmgap.model.file import SHIPPED_CHECKPOINT, Model
from srmgap.model.onnx_file import OnnxModel
from srmgap.system.files import write_atomically
from support.pictures import CAT, COPY_MOVED, ROOT, SPLICED

FORMAT_1 = ROOT / "tests" / "frozen" / "format-1"  # written by version 0.1.0
FORMAT_2 = FORMAT_1.with_name("format-2")  # by 0.2.0


def test_damaged_and_foreign_files_are_named(model):
    middle = len(model.onnx) // 2
    flipped = model.onnx[:middle] + bytes([model.onnx[middle] ^ 1]) + model.onnx[middle + 1 :]
    newer = re.sub(rb'"format_version": \d', b'"format_version": 9', model.onnx)
    for content, message in [
        (model.onnx[:middle], "damaged"),
        (flipped, "do not match their hash"),
        (b"", "not a model"),
        (SPLICED.read_bytes(), "not an ONNX model"),
        (newer, "upgrade srmgap"),
        (SHIPPED_CHECKPOINT.read_bytes(), "srmgap export"),
    ]:
        Path("m.onnx").write_bytes(content)
        with pytest.raises(ModelError, match=f"m.onnx: .*{message}"):
            Detector("m.onnx")


def test_a_failed_write_leaves_the_old_file(monkeypatch, tmp_path):
    def fail(descriptor):
        raise OSError("disk full")

    write_atomically("m.onnx", b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="disk full"):
        write_atomically("m.onnx", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def with_fields(model, change):
    proto = OnnxModel.FromString(model.onnx)
    fields = json.loads(proto.metadata_props[0].value)
    change(fields)
    proto.metadata_props[0].value = json.dumps(fields)
    Path("m.onnx").write_bytes(proto.SerializeToString())
    return "m.onnx"


DAMAGE = {
    "no peaks": lambda f: f["scoring"].update(peaks=0),
    "a part of a peak": lambda f: f["scoring"].update(peaks=2.5),
    "peaks misspelt": lambda f: f["scoring"].update(peak=f["scoring"].pop("peaks")),
    "a bonus for size": lambda f: f["scoring"].update(size_penalty=-1),
    "a threshold over 1": lambda f: f["checks"]["network"].update(threshold=1.5),
    "a threshold of NaN": lambda f: f["checks"]["copy_move"].update(threshold=math.nan),
    "a frames' threshold over 1": lambda f: f["checks"]["network"].update(frame_threshold=2),
    "no network": lambda f: f["checks"].pop("network"),
    "a weight of NaN": lambda f: f["checks"]["copy_move"]["weights"].update(area=math.nan),
    "a weight missing": lambda f: f["checks"]["copy_move"]["weights"].pop("area"),
    "a short probe": lambda f: f["probe"][0].pop(),
    "a format in words": lambda f: f.update(format_version="two"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_every_field_is_validated(model, damage):
    with pytest.raises(ModelError, match="damaged"):
        Detector(with_fields(model, DAMAGE[damage]))


def test_a_format_1_model_opens_with_its_users_calibration(model):
    with Detector(FORMAT_1 / "calibrated.onnx") as detector:
        old, spliced, copied = detector.model, *map(detector.predict, (SPLICED, COPY_MOVED))
    assert spliced.threshold == old.settings("copy_move").threshold == 0.8671701607679255
    assert old.metadata.provenance["calibration"] == {"rate": 0.1, "samples": 56, "independent": 56}
    assert old.settings("jpeg_history").threshold == model.settings("jpeg_history").threshold
    assert old.settings("network").frame_threshold is None
    assert spliced.tampered and "copy-move" in [region.kind for region in copied.regions]


def test_a_format_1_checkpoint_opens_whole(srmgap):
    from srmgap_train.networks.checkpoint import Checkpoint

    checkpoint = Checkpoint.load(FORMAT_1 / "checkpoint.pt")
    thresholds = {name: check.threshold for name, check in checkpoint.checks.items()}
    assert thresholds == {"network": 0.9861950214373931, "copy_move": 0.9870479481888557}
    assert srmgap("export", FORMAT_1 / "checkpoint.pt").status == 0
    exported, calibrated = Model.load("model.onnx"), Model.load(FORMAT_1 / "calibrated.onnx")
    for found, expected in zip(exported.weights.layers, calibrated.weights.layers, strict=True):
        np.testing.assert_allclose(found[0], expected[0], rtol=1e-4, atol=1e-6)


def assert_kept(saved, opened):
    """Every value that was saved is still there, whatever a later format has added."""
    if isinstance(saved, dict):
        for key in saved.keys() - {"format_version"}:
            assert_kept(saved[key], opened[key])
    else:
        np.testing.assert_equal(opened, saved)


def test_a_format_2_model_opens_whole_and_judges_frames_as_it_did():
    path = FORMAT_2 / "calibrated.onnx"
    saved = json.loads(OnnxModel.FromString(path.read_bytes()).metadata_props[0].value)
    with Detector(path) as detector:
        picture, frame = detector.predict(CAT), detector.feed().predict(read_picture(CAT))
    assert saved["format_version"] == 2
    assert_kept(saved, msgspec.to_builtins(detector.model.metadata))
    assert picture.threshold == frame.threshold == saved["checks"]["network"]["threshold"]
    assert picture.scores["network"] == pytest.approx(0.527, abs=0.002)  # as 0.2.0 gives
    assert all(detector.model.settings(name).frame_threshold is None for name in saved["checks"])


def test_a_format_2_checkpoint_opens_whole_with_its_runs_progress(srmgap):
    import torch

    from srmgap_train.networks.checkpoint import Checkpoint

    saved = torch.load(FORMAT_2 / "checkpoint.pt", weights_only=True)
    checkpoint = Checkpoint.load(FORMAT_2 / "checkpoint.pt")
    assert saved["format_version"] == 2 and saved["progress"]["trainer"]["step"] == 2
    plain = partial(msgspec.to_builtins, enc_hook=torch.Tensor.tolist)
    assert_kept(plain(saved), plain(checkpoint))
    assert srmgap("export", FORMAT_2 / "checkpoint.pt").status == 0
    assert_kept(saved["checks"], msgspec.to_builtins(Model.load("model.onnx").metadata.checks))


@pytest.mark.parametrize("folder", [FORMAT_1, FORMAT_2], ids=lambda folder: folder.name)
def test_an_older_engine_description_opens_whole(folder):
    content = (folder / "camera.engine.json").read_bytes()
    assert_kept(json.loads(content), msgspec.to_builtins(engines.parse_description(content)))


def test_a_frames_threshold_is_saved_and_read_back(model):
    fitted = {
        name: msgspec.structs.replace(model.settings(name), threshold=0.9, frame_threshold=0.7)
        for name in model.metadata.checks
    }
    model.with_metadata(checks=fitted).save("m.onnx")
    for name in fitted:
        settings = Model.load("m.onnx").settings(name)
        assert (settings.threshold_for(True), settings.threshold_for(False)) == (0.9, 0.7), name


@pytest.mark.parametrize(
    "command",
    [
        ["export", "-o", "checkpoint.pt"],
        ["export", "--fp16", "-o", "calibrated.onnx"],
        ["export", "--format", "cuda", "--arch", "sm_87", "-o", "calibrated.onnx"],
        ["calibrate", SPLICED, "-o", "checkpoint.pt"],
        ["evaluate", SPLICED.parent, "--report", "calibrated.onnx"],
        ["benchmark", "--plot", "checkpoint.pt"],
    ],
    ids=lambda command: command[0],
)
def test_no_output_replaces_a_file_of_another_kind(srmgap, command):
    if "--plot" in command:
        pytest.importorskip("matplotlib")
    shutil.copy(FORMAT_1 / command[-1], ".")
    outcome = srmgap(*command)
    assert outcome.status == 2 and "was not replaced" in outcome.err
    assert Path(command[-1]).read_bytes() == (FORMAT_1 / command[-1]).read_bytes()
