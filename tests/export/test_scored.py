"""`srmgap export --scored`, on ONNX Runtime's own API."""

import re
import shlex
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from srmgap import Detector
from srmgap.model.metadata import CheckSettings
from srmgap.model.scoring import Scoring
from support.pictures import NETWORK_ALONE, ROOT, SAMPLES, SPLICED, photo, python


@pytest.mark.parametrize("scoring", [Scoring(4, 0.3), Scoring(9, 0.3), Scoring(None, 0)], ids=str)
def test_each_frame_gets_the_network_checks_score_and_verdict(srmgap, other_model, scoring):
    # Fewer cells than peaks, an odd size, and enough cells for the size penalty.
    for size in ((32, 32), (75, 131), (600, 700)):
        batch = np.stack([photo(*size, seed) for seed in range(2)])
        model = other_model.with_metadata(scoring=scoring)
        with Detector(model, "onnxruntime", **NETWORK_ALONE) as detector:
            expected = [detector.predict(frame).score for frame in batch]
        between = CheckSettings(1.0, frame_threshold=float(np.mean(expected)))
        model.with_metadata(checks={"network": between}).save("model.onnx")
        assert srmgap("export", "model.onnx", "--scored", "-o", "scored.onnx").status == 0
        session = onnxruntime.InferenceSession("scored.onnx")
        score, tampered = session.run(["score", "tampered"], {"frames": batch})
        np.testing.assert_allclose(score, expected, atol=1e-5)
        assert tampered.tolist() == [one > between.frame_threshold for one in expected]
        assert tampered.sum() == 1


def test_a_wrong_score_writes_nothing(srmgap, monkeypatch):
    monkeypatch.setattr(Scoring, "evidence", lambda scoring, logits: -float(logits.max()))
    outcome = srmgap("export", "--scored")
    assert outcome.status == 1 and "in score" in outcome.err and not list(Path().iterdir())


def test_the_program_in_the_docs_needs_nothing_of_ours(srmgap, detector):
    page = (ROOT / "docs" / "standalone.md").read_text()
    command = re.findall(r"^srmgap (export .*)", page, re.MULTILINE)[0]
    assert srmgap(*shlex.split(command, comments=True)).status == 0
    Path("samples").symlink_to(SAMPLES)
    program = re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0]
    tampered, score = python(f"import sys; sys.modules['srmgap'] = None\n{program}").split()
    assert tampered == "True"
    assert float(score) == pytest.approx(detector.predict(SPLICED).score, abs=1e-4)
