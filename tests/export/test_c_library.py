"""The C library, as C programs use it. Its answers are held to Python's."""

import functools
import json
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import msgspec
import numpy as np
import pytest

from srmgap import Alarm, Detector, SrmgapError
from srmgap.backends.cpu.layout import FORMATS
from srmgap.backends.encodings import BGR, Encoding, encoded, encodings
from srmgap.commands.main import main
from srmgap.frames.formats import PLANAR
from srmgap.frames.pictures import read_picture
from srmgap.model.file import Model
from srmgap.model.metadata import CheckSettings
from srmgap_bench.inputs import in_format
from srmgap_export.cpu import build, c_library
from support.models import random_model
from support.pictures import GENUINE, NETWORK_ALONE, ROOT, SPLICED, lands_on, photo, program

PROGRAMS = Path(__file__).with_name("c")
STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror")
WRAPPED = "-Wl,--wrap=malloc,--wrap=calloc,--wrap=posix_memalign"
WRAPPED_ALIGNED = "-Wl,--wrap=posix_memalign,--wrap=free"
pytestmark = pytest.mark.skipif(platform.system() != "Linux", reason="the library is for Linux")


@pytest.fixture(scope="module", autouse=True)
def kernels_compiled_once():
    """They hold no model, and are most of an export's time."""
    compile, done = build._compile, {}

    def once(target, described):
        done[target] = done.get(target) or compile(target, described)
        return done[target]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "_compile", once)
        patch.setattr(build.network, "describe", functools.cache(build.network.describe))
        yield


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Frozen weights, so that training again changes no verdict here."""
    frozen = Model.load(ROOT / "tests/frozen/format-2/calibrated.onnx")
    path = tmp_path_factory.mktemp("model") / "model.onnx"
    frozen.with_metadata(checks={"network": CheckSettings(0.5, frame_threshold=0.98)}).save(path)
    return Model.load(path)


@pytest.fixture(scope="module")
def detector(model):
    with Detector(model, "cpu", **NETWORK_ALONE) as opened:
        yield opened


@pytest.fixture(scope="module")
def library(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("c") / "a folder"
    assert main(["export", str(model.path), "--format", "c", "-o", str(folder)]) == 0
    return folder


@pytest.fixture(scope="module")
def judge(library):
    return built(library, PROGRAMS / "judge.c", "cc", "-std=c99")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, timeout=300, **options)
    assert (done.returncode, done.stderr.decode()) == (0, "")
    return done.stdout.decode()


def built(folder, source, compiler, *flags):
    path = folder / f"{source.stem}-{compiler}"
    libraries = "-x", "none", folder / "libsrmgap.a", "-lm", "-pthread"
    run(program(compiler), *STRICT, *flags, f"-I{folder}", source, *libraries, "-o", path)
    return [path]


def number_of(encoding):
    """From the header, so that its order is held to the kernels'."""
    names = re.findall(r"^    SRMGAP_(\w+),", (c_library.SHELL / "srmgap.h").read_text(), re.M)
    flags = 0x100 * ("709" in encoding.colour) + 0x200 * ("full" in encoding.colour)
    return names.index(encoding.format.upper()) + flags


def in_c(command, pictures, encoding=BGR, padding=0, mask=None, threads=2):
    """Each picture's record from C, with the frame that it was given."""
    frames = [encoded(picture, encoding)[0] for picture in pictures]
    buffers = []
    for frame in frames:
        rows = [plane.reshape(len(plane), -1) for plane in frame.planes]
        spare = [padding * plane.shape[1] // rows[0].shape[1] for plane in rows]
        padded = [np.pad(plane, [(0, 0), (0, n)]) for plane, n in zip(rows, spare, strict=True)]
        buffer = b"".join(plane.tobytes() for plane in padded)
        buffers.append(buffer[: len(buffer) - spare[-1]])  # a last row need not be padded
    size = frame.width, frame.height, padded[0].shape[1], len(buffers[0])
    if mask is not None:
        mask.tofile("mask")
    arguments = threads, number_of(encoding), *size, *["mask"] * (mask is not None)
    lines = run(*command, *arguments, input=b"".join(buffers)).splitlines()
    return list(zip(map(json.loads, lines), frames, strict=True))


def agrees(detector, record, frame):
    image = frame.planes if frame.format in PLANAR else frame.planes[0]
    result = detector.feed().predict(image, frame.format, colour=frame.colour)
    assert record["score"] == pytest.approx(result.score, abs=1e-4)
    assert (record["verdict"], record["threshold"]) == (result.verdict, result.threshold)
    np.testing.assert_allclose(record["logits"], result.logits.ravel(), atol=2e-3)
    strongest = next(iter(result.regions), result.near_miss)
    assert tuple(record["box"]) == (strongest.box if strongest else (0, 0, 0, 0))
    return result


def test_the_library_is_small_and_needs_only_the_c_library(library):
    assert all((library / f"libsrmgap.{kind}").stat().st_size < 2e6 for kind in ("a", "so"))
    needed = re.findall(r"NEEDED.*\[(\w+)", run(program("readelf"), "-d", library / "libsrmgap.so"))
    assert {"libc", "libm"} <= set(needed) <= {"libc", "libm", "libpthread", "ld"}
    symbols = run("nm", "-D", library / "libsrmgap.so")
    assert not re.search(r" U .*(print|put|write|abort|assert|exit)", symbols)
    declared = re.findall(r"\b(srmgap_\w+)\(", (library / "srmgap.h").read_text())
    assert set(re.findall(r" T (\w+)", symbols)) == set(declared)
    shown = re.findall(r" [A-TV-Z] (\w+)", run("nm", "-g", library / "libsrmgap.a"))
    assert all(name.startswith("srmgap_") for name in shown)


def test_the_example_builds_through_pkg_config_and_finds_a_splice(library):
    shutil.copytree(library, "moved")
    environment = os.environ | {"PKG_CONFIG_PATH": "moved", "LD_LIBRARY_PATH": "moved"}
    flags = run(program("pkg-config"), "--cflags", "--libs", "srmgap", env=environment).split()
    run("cc", "-std=c99", *STRICT, "moved/example.c", *flags)
    genuine, spliced = (in_format(read_picture(p), "nv12").tobytes() for p in (GENUINE, SPLICED))
    lines = run("./a.out", 600, 400, input=genuine + spliced * 5, env=environment).splitlines()
    assert "no evidence" in lines[0] and lines[5].endswith("; alarm")
    assert lands_on([*map(int, re.search(r"at ([\d,]+)", lines[1])[1].split(","))])


@pytest.mark.parametrize("encoding", encodings(tuple(FORMATS)), ids=str)
def test_every_format_with_any_pitch_agrees_with_python(judge, detector, encoding):
    pictures = [photo(131, 277), np.full((131, 277, 3), 240, np.uint8)]
    for record, frame in in_c(judge, pictures, encoding, padding=14):
        agrees(detector, record, frame)


def test_the_manuals_program_compiles(library):
    (code,) = re.findall(r"```c\n(.*?)```", (ROOT / "docs/c-library.md").read_text(), re.DOTALL)
    run("cc", "-std=c99", *STRICT, f"-I{library}", "-c", "-x", "c", "-", input=code.encode())


def test_it_builds_as_cplusplus(library, detector):
    command = built(library, PROGRAMS / "judge.c", "g++", "-std=c++11", "-x", "c++")
    agrees(detector, *in_c(command, [photo(64, 80)])[0])


def test_blind_frames_are_inconclusive_and_never_clear_an_alarm(judge, detector):
    genuine, spliced = (
        read_picture(GENUINE)[32:224, 192:384],
        read_picture(SPLICED)[32:224, 192:384],
    )
    blank, white = np.full_like(genuine, 20), np.full_like(genuine, 255)
    pictures = [spliced, genuine] * 5 + [spliced] * 2 + [genuine] * 14 + [blank, white]
    pictures += [genuine] * 15 + [spliced] * 4
    alarm, expected, found = Alarm(), [], in_c(judge, pictures)
    for record, frame in found:
        event = alarm.update(agrees(detector, record, frame))
        expected.append({None: 0, "alarm_start": 1, "alarm_end": 2}[event and event.event])
    assert [record["alarm"] for record, _ in found] == expected
    assert np.flatnonzero(expected).tolist() == [11, 42]
    verdicts = [record["verdict"] for record, _ in found[26:28]]
    assert verdicts == ["inconclusive: blank", "inconclusive: saturated"]


def test_a_mask_hides_a_splice_and_a_clock_on_a_blank_frame(judge, model):
    spliced, mask = read_picture(SPLICED), np.zeros((400, 600), np.uint8)
    mask[60:190, 210:370] = 1
    found = in_c(judge, [spliced, np.where(mask[..., None], spliced, np.uint8(30))], mask=mask)
    with Detector(model, ignore=mask, **NETWORK_ALONE) as masked:
        verdicts = [agrees(masked, *pair).verdict for pair in found]
    assert verdicts == ["no evidence of tampering", "inconclusive: blank"]


def test_a_camera_model_for_arm_gives_the_same_answer_under_qemu(srmgap, tmp_path):
    qemu, compiler = program("qemu-aarch64-static"), "aarch64-linux-gnu-gcc"
    program(compiler)
    checks = {"network": CheckSettings(0.25, frame_threshold=0.125)}
    random_model(3, channels=1).with_metadata(checks=checks).save("mine.onnx")
    outcome = srmgap("export", "mine.onnx", "--format", "c", "--arch", "aarch64", "-o", "arm")
    assert outcome.status == 0
    command = [qemu, *built(tmp_path / "arm", PROGRAMS / "judge.c", compiler, "-static")]
    with Detector("mine.onnx", **NETWORK_ALONE) as detector:
        for encoding in (Encoding("uyvy"), BGR):
            ((record, frame),) = in_c(command, [photo(75, 277)], encoding)
            agrees(detector, record, frame)
    assert (record["set"], record["threshold"]) == ("neon", 0.125)


def test_the_colour_model_for_arm_gives_the_same_answer_under_qemu(model, detector, tmp_path):
    qemu, compiler = program("qemu-aarch64-static"), "aarch64-linux-gnu-gcc"
    program(compiler)
    c_library.export_c(model, tmp_path, "aarch64")
    command = [qemu, *built(tmp_path, PROGRAMS / "judge.c", compiler, "-static")]
    agrees(detector, *in_c(command, [photo(75, 277)], Encoding("nv12", "bt709"))[0])


@pytest.mark.parametrize("sanitizers", ["address,undefined", "thread"])
def test_the_contract_holds_under_the_sanitizers(model, detector, tmp_path, sanitizers):
    """They see all the C. Of the kernels, which are machine code, they see only `memset`."""
    flags = f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all", "-g", "-O1", "-std=c11", "-I."
    targets = build.targets_of(platform.machine())
    kernels = build.write_objects(tmp_path, targets, build.network.describe)
    sources = c_library.write_library_sources(tmp_path, model)
    run("cc", *flags, *STRICT, "-c", *sources)
    objects = [*kernels, *(source.with_suffix(".o") for source in sources), "-lm", "-pthread"]
    run("cc", *flags, PROGRAMS / "contract.c", WRAPPED, *objects, "-o", "contract")
    run("cc", *flags, PROGRAMS / "judge.c", *objects, "-o", "judge")
    assert run("./contract") == "done\n"
    mask = np.zeros((130, 276), np.uint8)
    mask[-1, -1] = 1
    pictures = [photo(130, 276), np.zeros((130, 276, 3), np.uint8)]
    assert len(in_c(["./judge"], pictures, Encoding("i420"), 6, mask, threads=4)) == 2


def test_the_kernels_touch_no_byte_outside_their_memory(library):
    """No sanitizer sees into them, so each buffer here ends, or begins, at a forbidden page."""
    assert run(*built(library, PROGRAMS / "fenced.c", "cc", WRAPPED_ALIGNED)) == "done\n"


def test_a_library_that_fails_its_proof_does_not_open_and_is_not_written(model, tmp_path):
    probe = [model.metadata.probe[0], [logit + 0.1 for logit in model.metadata.probe[1]]]
    metadata = msgspec.structs.replace(model.metadata, probe=probe)
    with pytest.raises(SrmgapError, match="failed its own proof"):
        c_library.export_c(Model.of(model.weights, metadata), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_exporting_again_keeps_an_edited_example(model, tmp_path):
    Path("example.c").write_text("mine")
    c_library.export_c(model, tmp_path)
    assert Path("example.c").read_text() == "mine" and Path("srmgap.h").exists()


def test_a_missing_or_wrong_compiler_is_named(srmgap, monkeypatch):
    monkeypatch.setenv("CC", "cc")
    other = "x86_64" if platform.machine() == "aarch64" else "aarch64"
    refusal = srmgap("export", "--format", "c", "--arch", other, "-o", "out").err
    assert f"name one for {other} in CC" in refusal
    monkeypatch.setenv("CC", "no-such-cc")
    assert "no-such-cc is not installed" in srmgap("export", "--format", "c", "-o", "out").err


def test_the_benchmark_times_it(srmgap, model, library):
    options = "--backend cpu --threads 1 --seconds 0.02 --size 96x64 --format i420 --json"
    options = [*options.split(), "--c-library", library, "--model", model.path]
    _, row = srmgap("benchmark", *options).records[0]["rows"]
    assert row["name"] == "C library" and row["same_answer"] and row["latency_ms"]["min"] > 0
    assert row["cold_start_ms"] > 0 and 1 < row["peak_memory_mb"] < 10
    random_model(0).save("other.onnx")
    assert "another model" in srmgap("benchmark", *options, "--model", "other.onnx").err
