"""Every kind of graph in the tools that people run it with, against the detector's answer."""

import importlib.util
import re
import runpy
import shlex
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from google.protobuf import text_format

from srmgap import Detector, ModelError
from srmgap.model.file import Model
from srmgap.model.probe import luma_of
from srmgap.model.scoring import probabilities
from srmgap_bench.inputs import in_format
from support.models import random_model
from support.pictures import NETWORK_ALONE, ROOT, SAMPLES, SPLICED, photo, python

HEIGHT, WIDTH = 74, 122  # not whole cells
SIZE = f"--size {WIDTH}x{HEIGHT}"
INPUTS = [(3, "bgr"), (3, "bgrx"), (3, "nv12"), (3, "float")]
INPUTS += [(1, "gray"), (1, "bgr"), (1, "bgrx"), (1, "nv12"), (1, "float")]


def in_onnxruntime(path, batch):
    session = onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, {"frames": batch}), strict=True))


def in_openvino(path, batch):
    core = pytest.importorskip("openvino").Core()
    found = core.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})({"frames": batch})
    return {output.any_name: value for output, value in found.items()}


def in_opencv(path, batch):
    network = cv2.dnn.readNetFromONNX(path)
    network.setInput(batch)
    names = network.getUnconnectedOutLayersNames()
    return dict(zip(names, network.forward(names), strict=True))


def exported(srmgap, channels, input, options):
    """A graph, a batch for it, and the detector's result for that frame."""
    model = Model.load() if channels == 3 else random_model(2, channels)
    model.save("source.onnx")
    outcome = srmgap("export", "source.onnx", "--input", input, *options.split(), "-o", "a.onnx")
    assert outcome.status == 0, outcome.err
    onnx.checker.check_model("a.onnx", full_check=True)
    picture = photo(HEIGHT, WIDTH)
    picture[20:50, 40:90] = photo(HEIGHT, WIDTH, 1)[:30, :50, ::-1]
    format = input if input != "float" else "bgr" if channels == 3 else "gray"
    frame = luma_of(picture) if format == "gray" else in_format(picture, format)
    with Detector(model, "onnxruntime", **NETWORK_ALONE) as detector:
        result = detector.predict(frame, format)
    if input == "float":
        frame = np.atleast_3d(frame).transpose(2, 0, 1).astype(np.float32)
    return "a.onnx", frame[None].copy(), result


def check(found, result, options, tolerance):
    np.testing.assert_allclose(probabilities(found["logits"][0]), result.heatmap, atol=tolerance)
    if "--scored" in options:
        assert found["score"].item() == pytest.approx(result.scores["network"], abs=tolerance)
        assert bool(found["tampered"].item()) == result.tampered


@pytest.mark.parametrize(("channels", "input"), INPUTS)
@pytest.mark.parametrize("options", ["", "--scored --fp16", f"--scored {SIZE}", f"--fp16 {SIZE}"])
def test_onnx_runtime_and_openvino_give_our_answer(srmgap, channels, input, options):
    path, batch, result = exported(srmgap, channels, input, options)
    is_rounded = (channels, input) == (3, "nv12")
    tolerance = 0.02 if "--fp16" in options else 0.002 if is_rounded else 1e-4
    for run in (in_onnxruntime, in_openvino):
        check(run(path, batch), result, options, tolerance)


@pytest.mark.parametrize("channels", [3, 1])
@pytest.mark.parametrize("options", [SIZE, f"--scored {SIZE}"])
def test_opencv_gives_our_answer_for_floats_at_a_fixed_size(srmgap, channels, options):
    path, batch, result = exported(srmgap, channels, "float", options)
    check(in_opencv(path, batch), result, options, 1e-4)


def test_a_calibrated_model_is_the_file_that_onnx_would_write(other_model):
    changed = other_model.with_metadata(provenance={"calibrated": True})
    assert changed.onnx == Model.of(changed.weights, changed.metadata).onnx
    assert changed.onnx != other_model.onnx


@pytest.mark.parametrize("input", ["bgr", "nv12", "float"])
def test_a_fixed_size_leaves_no_shape_to_work_out(srmgap, input):
    assert srmgap("export", "--input", input, "--scored", *SIZE.split(), "-o", "a.onnx").status == 0
    graph = onnx.shape_inference.infer_shapes(onnx.load("a.onnx")).graph
    assert "Shape" not in {node.op_type for node in graph.node}
    shapes = {
        tensor.name: [side.dim_value for side in tensor.type.tensor_type.shape.dim]
        for tensor in (*graph.input, *graph.value_info, *graph.output)
    }
    assert shapes["logits"] == [1, 5, 8] and all(map(all, shapes.values()))


def test_a_fixed_shape_is_refused_as_a_model_whoever_fixed_it(srmgap, model):
    assert srmgap("export", *SIZE.split()).status == 0
    with pytest.raises(ModelError, match=r"\(122x74\) is for other tools"):
        Model.load("model.122x74.onnx")
    for axis in range(3):
        proto = onnx.load_from_string(model.onnx)
        proto.graph.input[0].type.tensor_type.shape.dim[axis].dim_value = 64
        onnx.save(proto, "fixed.onnx")
        with pytest.raises(ModelError, match="has a fixed shape"):
            Detector("fixed.onnx", "onnxruntime")


def triton_config(path):
    """Parsed by the schema in Triton's client, whose package would import gRPC."""
    if not (client := importlib.util.find_spec("tritonclient")):
        pytest.skip("tritonclient is not installed")
    schema = runpy.run_path(str(Path(client.origin).parent / "grpc" / "model_config_pb2.py"))
    return text_format.Parse(Path(path).read_text(), schema["ModelConfig"]()), schema["DataType"]


@pytest.mark.parametrize("options", ["", f"--scored --input float {SIZE} --max-batch 8"])
def test_tritons_config_fits_its_schema_and_the_graph(srmgap, options):
    assert srmgap("export", "--format", "triton", *options.split()).status == 0
    config, types = triton_config("model_repository/srmgap/config.pbtxt")
    assert (config.backend, config.max_batch_size) == ("onnxruntime", 8 if options else 1)
    assert config.HasField("dynamic_batching") == bool(options)
    session = onnxruntime.InferenceSession("model_repository/srmgap/1/model.onnx")
    names = {
        "tensor(uint8)": "TYPE_UINT8",
        "tensor(float)": "TYPE_FP32",
        "tensor(bool)": "TYPE_BOOL",
    }
    tensors = *session.get_inputs(), *session.get_outputs()
    # The server's rules when it batches: the first axis is open, and the rest are as declared.
    for declared, tensor in zip((*config.input, *config.output), tensors, strict=True):
        sides = declared.reshape.shape if declared.HasField("reshape") else declared.dims
        assert [-1, *sides] == [side if isinstance(side, int) else -1 for side in tensor.shape]
        assert (declared.name, types.Name(declared.data_type)) == (tensor.name, names[tensor.type])
        assert declared.dims


def test_an_edited_triton_config_is_not_replaced(srmgap, other_model):
    other_model.save("mine.onnx")
    command = "export mine.onnx --format triton -o served".split()
    assert srmgap("export", "--format", "triton", "-o", "served").status == 0
    assert srmgap(*command).status == 0
    assert Model.load("served/srmgap/1/model.onnx").metadata == other_model.metadata
    config = Path("served/srmgap/config.pbtxt")
    config.write_text(config.read_text() + "instance_group { count: 2 }")
    assert "holds other settings" in srmgap(*command).err and "count: 2" in config.read_text()
    assert "writes a folder" in srmgap("export", "--format", "triton", "-o", "mine.onnx").err


@pytest.mark.parametrize(("number", "library"), [(0, "cv2"), (1, "openvino")])
def test_the_programs_in_the_docs_give_our_score(srmgap, detector, number, library):
    pytest.importorskip(library)
    page = (ROOT / "docs" / "other-tools.md").read_text()
    command, program = re.findall(r"srmgap (.*)\n```\n\n```python\n([^`]*)", page)[number]
    assert srmgap(*shlex.split(command)).status == 0
    Path("samples").symlink_to(SAMPLES)
    expected = detector.predict(SPLICED).scores["network"]
    assert float(python(program)) == pytest.approx(expected, abs=1e-4)
