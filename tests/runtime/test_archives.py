"""`predict --output`, `--list`, `--ray` and `--report`."""

import base64
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import cv2
import pytest
from PIL import Image

from srmgap import Detector
from srmgap.report import review as report
from support.pictures import (
    CAT,
    COMMAND,
    COPY_MOVED,
    GENUINE,
    NO_SLOWER_CHECKS,
    SPLICED,
    as_pil,
    incident,
    photo,
    write_video,
)  # fmt: skip
from support.servers import eventually

VARYING = ("timings", "captured", "age")


def records(path):
    lines = map(json.loads, Path(path).read_text().splitlines())
    return [{key: value for key, value in r.items() if key not in VARYING} for r in lines]


@pytest.fixture
def archive():
    os.mkdir("in")
    for number in (0, 1, 4):
        cv2.imwrite(f"in/{number}.png", photo(48, 64, number))
    pages = [as_pil(photo(48, 64, number)) for number in range(3)]
    pages[0].save("in/2.tif", save_all=True, append_images=pages[1:])
    Path("in/3.jpg").write_text("no picture")
    Path("in/3.txt").write_text("notes")
    write_video("in/5.mp4", [photo(48, 64)] * 3)
    return "in"


def test_a_run_cut_at_any_byte_resumes_to_the_same_records(srmgap, archive, monkeypatch):
    options = [archive, "--output", "r.jsonl", *NO_SLOWER_CHECKS]
    first = srmgap("predict", *options)
    whole, expected = Path("r.jsonl").read_bytes(), records("r.jsonl")
    assert first.status == 1 and "1 not judged" in first.out and len(expected) == 15
    judge, judged = Detector.judge, []
    monkeypatch.setattr(Detector, "judge", lambda *given: judged.append(1) or judge(*given))
    ends = [match.end() for match in re.finditer(b"\n", whole)]
    for cut in (0, 1, *ends, *(end - 1 for end in ends), *(end - 20 for end in ends)):
        Path("r.jsonl").write_bytes(whole[:cut])
        judged.clear()
        again = srmgap("predict", *options)
        assert records("r.jsonl") == expected and again.status == 1
        assert again.out.splitlines()[-1] == first.out.splitlines()[-1]
        assert len(judged) == {ends[2]: 7, ends[-1]: 0}.get(cut, len(judged))


@pytest.mark.parametrize("trial", [["--max-frames", 1], ["--every", 2], ["--threshold", 0.999]])
def test_a_trial_run_never_passes_for_the_whole_one(srmgap, trial):
    options = [write_video("a.mp4", [photo(48, 64)] * 3), "--output", "r.jsonl"]
    first = srmgap("predict", *options, *trial)
    kept = Path("r.jsonl").read_bytes()
    whole = srmgap("predict", *options)
    assert whole.status == 2 and f"other options ({trial[0][2:].replace('-', '_')}=" in whole.err
    assert srmgap("predict", *options, *trial).out.splitlines() == first.out.splitlines()[-1:]
    assert Path("r.jsonl").read_bytes() == kept and srmgap("report", "r.jsonl").status == 0


def test_retry_judges_again_what_gave_an_error_and_nothing_else(srmgap, archive):
    srmgap("predict", archive, "--output", "r.jsonl")
    sound = [line for line in Path("r.jsonl").read_text().splitlines() if "3.jpg" not in line]
    shutil.copy(SPLICED, "in/3.jpg")
    plain = srmgap("predict", archive, "--output", "r.jsonl")
    assert plain.status == 1 and "--retry" in plain.err
    again = srmgap("predict", "in/0.png", "--output", "r.jsonl", "--retry")
    *kept, last = Path("r.jsonl").read_text().splitlines()
    assert again.status == 0 and "not judged" not in again.out and kept == sound
    assert json.loads(last)["source"] == "in/3.jpg" and json.loads(last)["tampered"]


def test_the_summary_counts_what_the_report_does(srmgap):
    brief = write_video("brief.mp4", incident(3, 2, 3))  # too short for an alarm
    for _ in range(2):
        outcome = srmgap("predict", brief, "--output", "r.jsonl", "--report", "r.html")
        assert outcome.out.endswith("in all: 1 tampered\n")
        assert "In all: 1 tampered." in Path("r.html").read_text()
    Path("empty.txt").touch()
    assert "nothing was judged" in srmgap("predict", "--list", "empty.txt", "--output", "e").out


def test_a_run_that_is_stopped_does_not_sum_up_as_a_whole_one(srmgap, archive, monkeypatch):
    judge = Detector.judge

    def interrupted(*given):
        signal.raise_signal(signal.SIGINT)
        return judge(*given)

    monkeypatch.setattr(Detector, "judge", interrupted)
    outcome = srmgap("predict", archive, "--output", "r.jsonl", "--threads", 1)
    assert outcome.status == 130 and "stopped before the end, at: 1 no evidence" in outcome.out


def test_an_error_on_one_page_does_not_finish_its_file(srmgap):
    pages = [as_pil(photo(side, side)) for side in (48, 128)]
    pages[0].save("a.tif", save_all=True, append_images=pages[1:])
    options = ["a.tif", "--roi", "64,64,128,128", "--output", "r.jsonl"]  # outside the first page
    srmgap("predict", *options)
    expected = records("r.jsonl")
    Path("r.jsonl").write_text("".join(Path("r.jsonl").read_text().splitlines(keepends=True)[:2]))
    srmgap("predict", *options)
    assert "error" in expected[1] and expected[2]["page"] == 2 and records("r.jsonl") == expected


def test_records_are_never_mixed_or_written_over(srmgap, other_model):
    shutil.copy(CAT, "photo.jpg")
    assert srmgap("predict", CAT, "--output", "photo.jpg").status == 2
    assert Path("photo.jpg").read_bytes() == CAT.read_bytes()
    other_model.save("other.onnx")
    srmgap("predict", CAT, "--output", "r.jsonl")
    assert (
        "another model"
        in srmgap("predict", CAT, "--output", "r.jsonl", "--model", "other.onnx").err
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_of_files_as_people_save_it(srmgap, encoding):
    for name in ("0", "ü b.jpg"):
        shutil.copy(CAT, name)
    Path("list.txt").write_text('0\r\n\r\n"ü b.jpg" \r\n0\r\n', encoding)
    assert srmgap("predict", "--list", "list.txt", "--output", "r.jsonl").status == 0
    assert [record["source"] for record in records("r.jsonl")] == ["0", "ü b.jpg"]


def test_the_report_ranks_explains_and_keeps_names_as_text(srmgap):
    os.mkdir("in")
    exif = Image.Exif()
    exif[0x0131] = "<b>Editor"
    Image.open(SPLICED).save("in/<script>.png", exif=exif)
    Image.new("RGB", (64, 64)).save("in/black.png")
    for path in (COPY_MOVED, GENUINE):
        shutil.copy(path, "in")
    Path("in/bad.jpg").touch()
    srmgap("predict", "in", "--output", "r.jsonl", "--report", "a.html")
    assert srmgap("report", "r.jsonl", "-o", "b.html").status == 0
    page, verdicts = Path("a.html").read_text(), [r for r in records("r.jsonl") if "score" in r]
    assert page == Path("b.html").read_text() and "<script>" not in page and "<b>" not in page
    flagged = sorted((r for r in verdicts if r["tampered"]), key=lambda r: -r["score"])
    order = [r["source"].replace("<", "&lt;").replace(">", "&gt;") for r in flagged]
    order += ["genuine-coffee", "black.png: blank", "bad.jpg", verdicts[0]["model"]]
    assert len(order) == 6 and sorted(order, key=page.index) == order
    assert "match too closely" in page and "&lt;b&gt;Editor" in page
    pictures = list(map(base64.b64decode, re.findall(r'base64,([^"]+)', page)))
    assert len(set(pictures)) == 6

    shutil.copy(CAT, "in/<script>.png")
    assert "lacks 1 of its pictures" in srmgap("report", "r.jsonl", "-o", "b.html").err
    assert "moved or changed" in Path("b.html").read_text()
    assert srmgap("report", "r.jsonl", "-o", "r.jsonl").status == 2
    assert srmgap("report", "none.jsonl").err == "srmgap: none.jsonl: No such file or directory\n"


def test_a_large_report_shows_the_top_and_counts_the_rest(detector):
    review, record = report.Review(), detector.predict(SPLICED).to_dict()
    for number in range(20_000):
        review.add(record | {"source": f"p{number}.jpg", "score": 0.99 + number * 1e-7})
    page = review.html(lambda _: (None, None)).decode()
    assert page.count("<article") == report.MOST_SHOWN and "19,000 more" in page
    assert page.index("p19999.jpg") < page.index("p19998.jpg") and "p5.jpg" not in page


TWO_NODES = """
import time
from ray.cluster_utils import Cluster
node = {"num_cpus": 1, "object_store_memory": 80_000_000}
cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
cluster.add_node(**node)
print("ready at", cluster.address, flush=True)
time.sleep(600)
"""


@pytest.fixture
def cluster():
    """Two nodes on loopback, with a processor each. Gives the address and their session."""
    pytest.importorskip("ray")
    with tempfile.TemporaryDirectory(
        dir="/tmp", prefix="r"
    ) as home:  # its sockets need a short path
        # Without this file, a head node asks the clouds' metadata addresses where it is running.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        environment = os.environ | {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # so that every node's address is loopback
        }
        command = [sys.executable, "-c", TWO_NODES]
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True
        ) as nodes:
            try:
                address = next(line for line in nodes.stdout if "ready at" in line).split()[-1]
                assert address.startswith("127.0.0.1:")
                yield address, nodes.pid, environment
            finally:
                for pid in processes(nodes.pid):
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)


def processes(session, title=b""):
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if os.getsid(int(folder.name)) == session and (
                folder / "cmdline"
            ).read_bytes().startswith(title):
                found.append(int(folder.name))
        except OSError:
            continue
    return found


def test_a_ray_cluster_gives_the_same_records_though_a_worker_is_killed(srmgap, archive, cluster):
    address, session, environment = cluster
    for number in range(100):
        cv2.imwrite(f"in/p{number:03}.jpg", photo(240, 320, number))
    srmgap("predict", archive, "--output", "local.jsonl", "--threads", 1)
    lines = Path("local.jsonl").read_bytes().splitlines(keepends=True)
    Path("ray.jsonl").write_bytes(b"".join(lines[:3]))  # a run that ended inside the TIFF
    command = [*COMMAND, "predict", archive, "--output", "ray.jsonl", "--ray", address]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as run:
        busy = []
        assert eventually(lambda: busy.extend(processes(session, b"ray::_judge_files")) or busy, 90)
        time.sleep(0.1)
        os.kill(busy[0], signal.SIGKILL)
        assert run.wait(180) == 1  # for the file that is no picture
    assert records("ray.jsonl") == records("local.jsonl")
