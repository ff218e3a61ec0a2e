"""Graphs that convert a camera's frames, in ONNX Runtime, against the conversion on the host."""

import platform

import numpy as np
import onnxruntime
import pytest

from srmgap.backends.encodings import encodings, nv12_to_bgr
from srmgap.frames.formats import COLOURS, DEFAULT_COLOUR
from srmgap.frames.frame import Frame
from srmgap.model.scoring import probabilities
from srmgap_bench.inputs import in_format
from support.pictures import photo

pytestmark = pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64"), reason="the rule copies the rounding on x86"
)


@pytest.mark.parametrize("colour", COLOURS)
def test_the_rule_gives_the_hosts_bytes(colour):
    buffer = np.random.default_rng(0).integers(0, 256, (300, 256), np.uint8)
    frame = Frame.of_arrays([buffer], "nv12", None, colour)
    np.testing.assert_array_equal(nv12_to_bgr(*frame.planes, colour), frame.bgr())


@pytest.mark.parametrize("encoding", encodings()[1:], ids=str)
@pytest.mark.parametrize("precision", [[], ["--fp16"]], ids=["fp32", "fp16"])
def test_the_graph_gives_the_hosts_answer(srmgap, detector, encoding, precision):
    format, colour = encoding
    options = ["--input", format, *["--colour", colour] * (colour != DEFAULT_COLOUR), *precision]
    assert srmgap("export", *options, "-o", "camera.onnx").status == 0
    batch = np.stack([in_format(photo(202, 318, seed), format) for seed in range(2)])
    (logits,) = onnxruntime.InferenceSession("camera.onnx").run(None, {"frames": batch})
    expected = [detector.predict(buffer, format, colour=colour).heatmap for buffer in batch]
    np.testing.assert_allclose(probabilities(logits), expected, atol=0.02 if precision else 0.002)
