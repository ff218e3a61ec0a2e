import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from srmgap.system.threads import usable_threads
from srmgap_bench import command, inputs, peers, timing
from srmgap_bench.statistics import summarise
from support.models import random_model
from support.pictures import SAMPLES, as_pil, photo, write_video

SMALL = ("--backend", "cpu", "--threads", 1, "--seconds", 0.02)


def test_percentiles_need_enough_samples_and_keep_outliers():
    figures = summarise([*range(1, 100), 1000])
    assert figures == {
        "min": 1,
        "mean": 59.5,
        "p50": 50,
        "p90": 90,
        "p95": 95,
        "p99": 99,
        "max": 1000,
    }
    assert [summarise(range(19))[key] for key in ("p90", "p95", "p99")] == [17, None, None]


def test_inputs_rotate():
    frames = inputs.generated(333, 75).pixels
    assert len({frame.tobytes() for frame in frames}) == 3
    assert all(f.shape == (75, 333, 3) and f.std() > 10 and f.flags.c_contiguous for f in frames)


def test_a_slow_contender_misses_deadlines():
    contender = timing.Contender("slow", "folded", False, lambda _: time.sleep(0.025), [None])
    timing.paced(contender, 1, seconds=0, least=4, fps=100)
    assert contender.missed >= 8 and min(contender.ages) >= 25


def test_peers_are_checked_for_the_same_answer(srmgap, monkeypatch, model):
    pytest.importorskip("torch")
    pytest.importorskip("openvino")

    def wrong(case):
        return lambda frames: np.full((case.batch, 4, 5), 9.0)

    rivals = [*peers.all_peers(model, False), peers.Peer("wrong", "folded", False, wrong)]
    monkeypatch.setattr(peers, "all_peers", lambda *_: rivals)
    options = ["--peers", "--size", "75x53", "--batch", 2, "--json", "--plot", "p.png"]
    (report,) = srmgap("benchmark", *SMALL, *options).records
    ours, *rest = report["rows"]
    same = {(row["name"], row["network"]) for row in rest if row["same_answer"]}
    names = ("PyTorch", "ONNX Runtime", "OpenVINO")
    assert same >= {(name, form) for name in names for form in ("published", "folded")}
    assert rest[-1]["name"] == "wrong" != ours["speed_up"]["folded"]["peer"]
    assert "torch.compile" in report["skipped"] and "numpy" in report["versions"]
    assert ours["peak_memory_mb"] > 10 and Path("p.png").stat().st_size


def test_the_peers_read_a_camera_models_y_plane(srmgap):
    pytest.importorskip("torch")
    pytest.importorskip("openvino")
    random_model(0, channels=1).save("mine.onnx")
    options = ["--model", "mine.onnx", "--peers", "--size", "76x54", "--json"]
    ours, *rest = srmgap("benchmark", *SMALL, *options).records[0]["rows"]
    same = {(row["name"], row["network"]) for row in rest if row["same_answer"]}
    assert same >= {(name, "folded") for name in ("PyTorch", "ONNX Runtime", "OpenVINO")}
    assert ours["format"] == "nv12" and ours["speed_up"].keys() == {"folded"}
    assert "use nv12" in srmgap("benchmark", *SMALL, *options, "--format", "bgr").err


@pytest.mark.parametrize(("budget", "status"), [(0.001, 1), (60_000, 0)])
def test_a_budget_decides_the_exit_status(srmgap, budget, status):
    outcome = srmgap("benchmark", *SMALL, "--size", "32x32", "--fps", 500, "--budget-ms", budget)
    assert outcome.status == status and "missed deadlines" in outcome.out


def test_the_users_own_pictures_are_timed_with_their_decoding(srmgap):
    rows = srmgap("benchmark", *SMALL, "--input", SAMPLES, "--json").records[0]["rows"]
    assert {row["size"] for row in rows} == {"451x300", "512x512", "600x400"}
    assert rows[0]["job"] == "whole"
    assert rows[0]["phases_ms"].keys() >= {"decode", "compute", "copy_move", "jpeg_history"}
    assert rows[0]["latency_ms"]["min"] > rows[0]["phases_ms"]["copy_move"]["min"]


def test_the_budget_judges_the_backend_that_auto_picks():
    rows = [
        {"name": name, "threads": usable_threads(None), "job": "whole"}
        for name in ("cpu", "onnxruntime")
    ]
    session = SimpleNamespace(backends=["cpu", "onnxruntime"], jobs=["whole"])
    for named, expected in ((None, rows[:1]), (["onnxruntime"], rows[1:])):
        assert (
            command._in_use(rows, session, SimpleNamespace(backend=named, threads=None)) == expected
        )


def test_cameras_in_their_own_format_end_with_a_sentence(srmgap):
    options = "--size 64x64 --format nv12 --cameras 3 --budget-ms 60000 --plot p.png"
    outcome = srmgap("benchmark", *SMALL, *options.split())
    assert outcome.status == 0 and "3 cameras" in outcome.out.splitlines()[-1]
    assert outcome.out.endswith("headroom.\n")


def test_a_video_is_timed_with_its_decoding(srmgap):
    clip = write_video("a.mp4", [photo(64, 64)] * 3)
    (row,) = srmgap("benchmark", *SMALL, "--input", clip, "--json").records[0]["rows"]
    assert row["samples"] >= 3 and row["phases_ms"].keys() >= {"decode", "compute"}


def test_the_largest_of_many_sizes_is_timed(capsys):
    for number, width in enumerate([*range(40, 46), *range(40, 46), 200]):
        as_pil(photo(40, width)).save(f"{number}.png")
    widths = [frames.size[0] for frames in inputs.from_files(".")]
    assert len(widths) == 5 and 200 in widths and "5 of 7 sizes" in capsys.readouterr().err
