import ast
import inspect
import json
from operator import attrgetter
from pathlib import Path

import pytest

from srmgap.backends.encodings import BGR, encodings
from srmgap.backends.gpu import driver, engines, tensorrt
from srmgap.model.file import Model
from srmgap_export import to_tensorrt
from srmgap_export.graph import build_graph
from srmgap_export.to_onnx import export_graph
from srmgap_export.variant import Variant
from support.models import random_model
from support.pictures import shared


def test_a_real_engine_is_built_with_fp16_convolutions(srmgap, model):
    trt = pytest.importorskip("tensorrt_rtx")
    _builder, network, _parser = to_tensorrt.parse(
        trt, export_graph(model, Variant(is_half=True))[0]
    )
    layers = [network.get_layer(index) for index in range(network.num_layers)]
    convolutions = [layer for layer in layers if layer.type == trt.LayerType.CONVOLUTION]
    assert network.get_flag(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    assert [layer.get_output(0).dtype for layer in convolutions] == [trt.float16] * 11

    outcome = srmgap("export", "--format", "tensorrt", "--size", "640x480", "-o", "a.engine")
    assert outcome.status == 0 and ("built, not verified" in outcome.out) != driver.is_installed()
    description = engines.read_description(Path("a.engine"))
    assert (description.weights_id, description.max_size) == (model.metadata.weights_id, (640, 480))
    assert Path("a.engine").stat().st_size > 2 * 23_000  # the folded weights, in FP16


def test_the_nv12_front_end_adds_few_layers(model):
    trt = pytest.importorskip("tensorrt_rtx")

    def layers(encoding):
        parsed = to_tensorrt.parse(trt, build_graph(model.weights, True, encoding=encoding))
        return parsed[1].num_layers

    assert max(map(layers, encodings())) <= layers(BGR) + 30


@pytest.mark.filterwarnings("ignore:.*Timing cache operations are no-ops")
@pytest.mark.parametrize("output", [[], ["-o", "a.engine"]], ids=["cache", "named"])
def test_nv12_engines_cover_every_colour_and_share_their_timings(srmgap, monkeypatch, output):
    trt = pytest.importorskip("tensorrt_rtx")
    create, given = trt.IBuilderConfig.create_timing_cache, []

    def spy(config, content):
        given.append(content)
        return create(config, b"")

    # TensorRT-RTX stands in for TensorRT. It times nothing, so each build is made to add a byte.
    monkeypatch.setattr(to_tensorrt, "is_rtx", lambda trt: False)
    monkeypatch.setattr(trt.IBuilderConfig, "create_timing_cache", spy)
    monkeypatch.setattr(trt.ITimingCache, "serialize", lambda cache: given[-1] + b"t")
    options = "export --format tensorrt --size 256x256 --input nv12".split()
    assert srmgap(*options, *output).status == 0
    assert given == [b"t" * count for count in range(5)]
    model, named = Model.load(), Path("a.engine") if output else None
    loaded = engines.load(named, tensorrt.fit(trt, model, None), model)
    assert {built.encoding for _, built in loaded} == set(encodings(("bgr", "nv12")))


def test_the_camera_models_companion_takes_gray(srmgap):
    trt, camera = pytest.importorskip("tensorrt_rtx"), random_model(2, channels=1)
    camera.save("luma.onnx")
    options = "export luma.onnx --format tensorrt --size 256x256 --input bgrx -o a.engine"
    assert "a.gray.engine" in srmgap(*options.split()).out
    loaded = engines.load(Path("a.engine"), tensorrt.fit(trt, camera, None), camera)
    assert [built.input for _, built in loaded] == ["bgrx", "gray"]


def test_a_scored_camera_engine_comes_with_a_plain_one_for_bgr(srmgap):
    pytest.importorskip("tensorrt_rtx")
    options = "export --format tensorrt --size 256x256 --input nv12 --colour bt709 --scored"
    assert "name it with -o" in srmgap(*options.split()).err
    assert srmgap(*options.split(), "-o", "a.engine").status == 0
    built = [engines.read_description(Path(name)) for name in ("a.engine", "a.bgr.engine")]
    assert [(str(one.encoding), one.scored) for one in built] == [
        ("nv12 bt709", True),
        ("bgr", False),
    ]
    assert b"tampered" in Path("a.engine").read_bytes()
    assert b"tampered" not in Path("a.bgr.engine").read_bytes()


@pytest.mark.parametrize(("arch", "gpu"), [("sm_75", "sm_75"), ("sm_89", "sm_80 and later")])
def test_the_builder_is_limited_and_turing_gets_its_own_engine(srmgap, monkeypatch, arch, gpu):
    trt = pytest.importorskip("tensorrt_rtx")
    build, seen = trt.Builder.build_serialized_network, {}

    def spy(builder, network, config):
        seen["workspace"] = config.get_memory_pool_limit(trt.MemoryPoolType.WORKSPACE)
        seen["gpus"] = [
            config.get_compute_capability(n) for n in range(config.num_compute_capabilities)
        ]
        return build(builder, network, config)

    monkeypatch.setattr(trt.Builder, "build_serialized_network", spy)
    assert srmgap("export", "--format", "tensorrt", "--arch", arch, "-o", "a.engine").status == 0
    assert 256 << 20 < seen["workspace"] < 1 << 30
    assert (seen["gpus"] == [trt.ComputeCapability.SM75]) == (arch == "sm_75")
    assert engines.read_description(Path("a.engine")).gpu == gpu


@pytest.mark.parametrize(
    "files",
    [
        ["a.engine"],
        ["a.engine.json"],
        ["a.engine", "a.engine.json"],
        ["a.bgr.engine"],
        ["a.bgr.engine.json"],
    ],
)
def test_an_engine_replaces_no_other_kind_of_file(srmgap, files):
    for name in files:
        Path(name).write_text('{"mine": 1}' if name.endswith("json") else "mine")
    outcome = srmgap("export", "--format", "tensorrt", "--input", "nv12", "-o", "a.engine")
    assert outcome.status == 2 and "was not replaced" in outcome.err
    assert all("mine" in path.read_text() for path in Path().iterdir())


def test_a_file_is_no_engine_for_having_a_json_beside_it(srmgap):
    Path("photo.jpg").write_text("mine")
    Path("photo.jpg.json").touch()
    outcome = srmgap("export", "--format", "tensorrt", "-o", "photo.jpg")
    assert outcome.status == 2 and Path("photo.jpg").read_text() == "mine"


def test_an_engine_replaces_a_damaged_engine(srmgap):
    pytest.importorskip("tensorrt_rtx")
    command = "export --format tensorrt --size 256x256 -o a.engine".split()
    assert srmgap(*command).status == 0
    Path("a.engine").write_bytes(b"cut")
    assert srmgap(*command).status == 0 and Path("a.engine").stat().st_size > 3


CLASS_OF = {
    "trt": "", "builder": "Builder.", "parser": "OnnxParser.", "config": "IBuilderConfig.",
    "shapes": "IOptimizationProfile.", "context": "IExecutionContext.", "engine": "ICudaEngine.",
    "_runtime": "Runtime.", "runtime_config": "IRuntimeConfig.",
}  # fmt: skip


RTX_ALONE = {
    "BuilderFlag.REQUIRE_USER_ALLOCATION", "ComputeCapability", "ComputeCapability.SM75",
    "CudaGraphStrategy", "CudaGraphStrategy.WHOLE_GRAPH_CAPTURE",
    "IBuilderConfig.num_compute_capabilities", "IBuilderConfig.set_compute_capability",
    "ICudaEngine.create_runtime_config", "IRuntimeConfig.create_runtime_cache",
    "IRuntimeConfig.cuda_graph_strategy", "IRuntimeConfig.set_runtime_cache",
    "IRuntimeConfig.set_execution_context_allocation_strategy",
}  # fmt: skip


def names_used(module):
    for node in ast.walk(ast.parse(inspect.getsource(module))):
        if isinstance(node, ast.Attribute):
            owner, *path = ast.unparse(node).removeprefix("self.").replace("_trt", "trt").split(".")
            if owner in CLASS_OF and path and "(" not in "".join(path) and path[0][0] != "_":
                yield CLASS_OF[owner] + ".".join(path)


def test_every_name_we_use_is_in_tensorrt_rtx():
    trt = pytest.importorskip("tensorrt_rtx")
    for name in {*names_used(tensorrt), *names_used(to_tensorrt)}:
        assert attrgetter(name)(trt) is not None


def test_every_name_we_use_is_in_each_supported_version():
    used = {*names_used(tensorrt), *names_used(to_tensorrt)}
    assert used >= RTX_ALONE
    used -= RTX_ALONE
    used.remove("ILogger.Severity.ERROR")  # the listings leave out a nested enum's members
    assert "IExecutionContext.execute_async_v3" in used
    listings = list(shared("..", "tensorrt-api").glob("*.json"))
    assert len(listings) == 3
    for listing in listings:
        assert used - json.loads(listing.read_text()).keys() == set(), listing.name
