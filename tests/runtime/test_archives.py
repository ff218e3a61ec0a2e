"""`predict --output` and `--list`."""

import json
import os
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from srmgap.checks.copy_move.check import CopyMoveCheck
from srmgap.judging import Judge
from srmgap.records import ledger
from support.pictures import (
    CAT,
    COMMAND,
    GENUINE,
    NO_SLOWER_CHECKS,
    ROOT,
    SPLICED,
    as_pil,
    incident,
    photo,
    write_video,
)
from support.records import mixed_folder, records, summary

CLEAN = "no evidence of tampering"
INTO = "--output", "r.jsonl", *NO_SLOWER_CHECKS


@pytest.fixture
def archive():
    return mixed_folder()


@pytest.fixture
def judged(monkeypatch):
    """The sources of the pictures and frames that are judged."""
    judge, sources = Judge.judge, []

    def noted(self, frame, *given, **named):
        sources.append(frame.origin.source)
        return judge(self, frame, *given, **named)

    monkeypatch.setattr(Judge, "judge", noted)
    return sources


def test_a_run_cut_at_any_byte_resumes_to_the_same_records(srmgap, archive, judged):
    options = [archive, "--output", "r.jsonl", *NO_SLOWER_CHECKS]
    first = srmgap("predict", *options)
    whole, expected = Path("r.jsonl").read_bytes(), records("r.jsonl")
    assert first.status == 1 and "1 not judged" in first.out and len(expected) == 16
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
    plain = srmgap("predict", archive, "--output", "r.jsonl")
    assert plain.status == 1 and "--retry" in plain.err and "3.jpg" not in plain.err
    assert "3.jpg: not a pic" in srmgap("predict", archive, "--output", "r.jsonl", "--retry").err
    assert sum("error" in record for record in records()) == 1
    shutil.copy(SPLICED, "in/3.jpg")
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
    judge = Judge.judge

    def interrupted(*given):
        signal.raise_signal(signal.SIGINT)
        return judge(*given)

    monkeypatch.setattr(Judge, "judge", interrupted)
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


def test_a_file_that_changed_is_judged_again_and_its_old_verdict_is_kept_apart(srmgap, judged):
    shutil.copy(GENUINE, "a.jpg")
    shutil.copy(CAT, "b.jpg")
    assert summary(srmgap("predict", ".", *INTO)) == f"2 {CLEAN}"
    os.chmod("r.jsonl", 0o600)
    shutil.copy(SPLICED, "a.jpg")
    judged.clear()
    assert summary(srmgap("predict", ".", *INTO)) == f"1 {CLEAN}, 1 tampered"
    _, old, _, new = records()
    assert old["event"] == "superseded" and not old["record"]["tampered"] and new["tampered"]
    assert judged == ["a.jpg"] and os.stat("r.jsonl").st_mode & 0o777 == 0o600
    shutil.copy(GENUINE, "a.jpg")
    assert summary(srmgap("predict", ".", *INTO, "--report", "r.html")) == f"2 {CLEAN}"
    page = Path("r.html").read_text()
    assert "Flagged before the file changed" in page and new["sha256"] in page


@pytest.mark.parametrize("differs", ["size", "time", "folder"])
def test_a_file_is_known_by_its_full_path_size_and_time(srmgap, monkeypatch, differs):
    def place(path, content, size, time):
        Path(path).write_bytes(content.read_bytes().ljust(size, b"\0"))
        os.utime(path, ns=(time, time))

    into = "--output", os.path.abspath("r.jsonl"), *NO_SLOWER_CHECKS
    place("a.jpg", GENUINE, 300_000, 10**18)
    srmgap("predict", "a.jpg", *into)
    if differs == "folder":
        os.mkdir("other")
        monkeypatch.chdir("other")
    place("a.jpg", SPLICED, 300_000 + (differs == "size"), 10**18 + 10**6 * (differs == "time"))
    expected = f"1 {CLEAN}, 1 tampered" if differs == "folder" else "1 tampered"
    assert summary(srmgap("predict", "a.jpg", *into)) == expected


def test_a_file_that_cannot_be_opened_is_not_clean_and_is_judged_once_it_can_be(srmgap):
    shutil.copy(CAT, "a.jpg")
    srmgap("predict", "a.jpg", *INTO)
    os.remove("a.jpg")
    for _ in range(2):
        gone = srmgap("predict", "a.jpg", *INTO)
        assert (gone.status, summary(gone)) == (1, "1 not judged")
    shutil.copy(SPLICED, "a.jpg")
    back = srmgap("predict", "a.jpg", *INTO)
    assert (back.status, summary(back)) == (0, "1 tampered")


@pytest.mark.parametrize("holds", [None, "notes.txt", ".hidden.jpg"])
@pytest.mark.parametrize("source", ["in", "in/*"])
def test_a_folder_with_nothing_to_judge_is_an_error_until_it_has_something(srmgap, holds, source):
    os.mkdir("in")
    if holds:
        Path("in", holds).write_text("notes")
    for _ in range(2):
        empty = srmgap("predict", source, *INTO)
        assert empty.status == 1 and "1 not judged" in summary(empty)
    shutil.copy(CAT, "in/no-suffix")
    filled = srmgap("predict", source, *INTO)
    assert filled.status == 0 and "not judged" not in filled.out and f"1 {CLEAN}" in filled.out


def test_names_that_look_like_secrets_keep_their_records_apart(srmgap):
    os.mkdir("cam")
    names = ["cam/12:30:01.jpg", "cam/12:30:02.jpg", "cam/12:30:03.jpg"]
    shutil.copy(CAT, names[0])
    urls = ["rtsp://a:secret1@door/x", "rtsp://a:secret2@door/x"]  # in a list, a line is a path
    Path("list").write_text("\n".join(names + urls))
    for _ in range(2):
        assert summary(srmgap("predict", "--list", "list", *INTO)) == f"4 not judged, 1 {CLEAN}"
    assert {r["source"] for r in records()} > set(names)
    assert "secret" not in Path("r.jsonl").read_text()


def test_a_check_that_raises_fails_one_file_and_the_archive_goes_on(srmgap, archive, monkeypatch):
    examine = CopyMoveCheck.examine

    def failing(self, frame, covered):
        return 1 / 0 if frame.origin.source == "in/1.png" else examine(self, frame, covered)

    monkeypatch.setattr(CopyMoveCheck, "examine", failing)
    for _ in range(2):
        outcome = srmgap("predict", archive, "--output", "r.jsonl", "--threads", 1)
        assert outcome.status == 1 and "2 not judged" in summary(outcome)
    assert [r["source"] for r in records() if "error" in r] == ["in/1.png", "in/3.jpg"]
    assert records()[-1]["source"] == "in/5.mp4"


def test_nul_bytes_from_a_power_cut_cost_only_the_records_under_them(srmgap, archive):
    def verdicts():
        return sorted(json.dumps(record) for record in records() if "verdict" in record)

    first = srmgap("predict", archive, *INTO)
    whole, expected = Path("r.jsonl").read_bytes(), verdicts()
    starts = [0, *(match.end() for match in re.finditer(b"\n", whole))]
    tails = [whole[:at] + bytes(4096) for at in (0, starts[3], starts[3] + 40, len(whole))]
    holes = [whole[: at + 9] + bytes(20) + whole[at + 29 :] for at in starts[1:-1]]
    for content in (*tails, *holes):
        Path("r.jsonl").write_bytes(content)
        assert srmgap("report", "r.jsonl").status == 0
        assert "records were lost" in Path("report.html").read_text()
        assert summary(srmgap("predict", archive, *INTO)) == summary(first)
        assert verdicts() == expected


def test_a_full_disk_is_a_message_and_loses_no_record(srmgap, archive):
    def small_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) + 50,) * 2)

    first = srmgap("predict", archive, *INTO)
    whole, command = Path("r.jsonl").read_bytes(), [*COMMAND, "predict", archive, *INTO, "--retry"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=small_files)
    assert done.returncode == 1 and "srmgap: cannot write r.jsonl" in done.stderr
    assert "Traceback" not in done.stderr and Path("r.jsonl").read_bytes().startswith(whole)
    assert summary(srmgap("predict", archive, *INTO)) == summary(first)


def test_a_rewrite_that_fails_leaves_the_right_records(srmgap, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    shutil.copy(GENUINE, "a.jpg")
    srmgap("predict", "a.jpg", *INTO)
    shutil.copy(SPLICED, "a.jpg")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", full)
        assert "cannot write r.jsonl: No space" in srmgap("predict", "a.jpg", *INTO).err
    srmgap("report", "r.jsonl")
    assert "In all: 1 tampered." in Path("report.html").read_text()
    assert summary(srmgap("predict", "a.jpg", *INTO)) == "1 tampered"
    assert [r.get("event") for r in records()] == ["options", "superseded", None]


@pytest.mark.parametrize("most", [1, 3, 7, 100])
def test_max_frames_means_the_same_with_and_without_output(srmgap, archive, most):
    def places(found):
        return [(r["source"], r.get("page"), r.get("frame")) for r in found if "verdict" in r]

    video = write_video("b.mp4", [photo(48, 64)] * 4)
    options = [archive, video, "--max-frames", most, *NO_SLOWER_CHECKS]
    expected = places(srmgap("predict", *options, "--json").records)
    assert len(expected) == min(most, 9) + min(most, 4)
    for _ in range(2):
        srmgap("predict", *options, "--output", "r.jsonl")
        assert places(records()) == expected


def test_only_one_run_writes_an_archive_by_any_name(srmgap, monkeypatch):
    judge, others = Judge.judge, []

    def while_judging(*given):
        command = [*COMMAND, "predict", GENUINE, "--output", "link.jsonl", *NO_SLOWER_CHECKS]
        others.append(subprocess.run(command, capture_output=True, text=True, timeout=60))
        return judge(*given)

    os.symlink("r.jsonl", "link.jsonl")
    monkeypatch.setattr(Judge, "judge", while_judging)
    assert srmgap("predict", CAT, *INTO).status == 0 and len(records()) == 2
    assert others[0].returncode == 2 and "another run is writing" in others[0].stderr


def test_a_runs_own_files_are_not_among_those_that_it_judges(srmgap):
    shutil.copy(CAT, "a.jpg")
    for _ in range(2):
        assert summary(srmgap("predict", ".", *INTO, "--report", "r.html")) == f"1 {CLEAN}"


@pytest.fixture
def first_release():
    """What the first release wrote of these files, with its own default model."""
    shutil.copytree(ROOT / "tests/frozen/records-1", ".", dirs_exist_ok=True)


def test_the_first_releases_records_are_reported_whole(srmgap, first_release):
    assert srmgap("report", "whole.jsonl").err == ""
    page = Path("report.html").read_text()
    counts = "1 inconclusive, 1 not judged, 1 passed over, 1 tampered, 1 unfinished"
    assert f"In all: 3 {CLEAN}, {counts}." in page and page.count("<img") == 8
    srmgap("report", "trial.jsonl")
    assert "In all: 1 unfinished." in Path("report.html").read_text()


def test_the_first_releases_records_resume(srmgap, first_release, judged, monkeypatch):
    def verdicts():
        kept = [r for r in records("whole.jsonl") if "verdict" in r and "version" not in r]
        return [{key: value for key, value in r.items() if key != "file"} for r in kept]

    expected = [record for record in verdicts() if record["source"] != "in/genuine.jpg"]
    shutil.copy(SPLICED, "in/genuine.jpg")
    outcome = srmgap("predict", "in", "--output", "whole.jsonl", "--threads", 1)
    assert judged == ["in/genuine.jpg"] and verdicts() == expected
    assert summary(outcome).startswith(f"2 {CLEAN}, 2 tampered, 1 inconclusive, 1 not judged")
    monkeypatch.setattr(ledger, "file_hash", None)  # they now have their sizes and times
    assert summary(srmgap("predict", "in", "--output", "whole.jsonl")) == summary(outcome)
    assert judged == ["in/genuine.jpg"]
