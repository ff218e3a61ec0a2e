"""`srmgap report` and `predict --report`."""

import base64
import csv
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import srmgap as package
from srmgap.checks.regions import Region
from srmgap.errors import UsageError
from srmgap.judging import Judge
from srmgap.records.reading import current_records
from srmgap.report import case_file, evidence
from srmgap.report.review import Review
from srmgap.report.writing import reviewing
from srmgap.verdict.overlay import Marks, draw
from support.pictures import (
    CAT,
    COMMAND,
    COPY_MOVED,
    GENUINE,
    NO_SLOWER_CHECKS,
    SPLICED,
    as_pil,
    ffmpeg,
    incident,
    photo,
    write_video,
)
from support.records import mixed_folder, records, summary


def rows(path="r.csv"):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def reported(srmgap, *paths):
    assert srmgap("report", *paths).status == 0
    return Path("report.html").read_text()


def clean_video(name, frames=6):
    return write_video(name, incident(frames, 0, 0))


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
    order = [verdicts[0]["model"], *order, "genuine-coffee", "black.png", "bad.jpg"]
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
    review, record = Review(), detector.predict(SPLICED).to_dict()
    for number in range(20_000):
        review.add(record | {"source": f"p{number}.jpg", "score": 0.99 + number * 1e-7})
    page = case_file.html(review, lambda _: (None, None)).decode()
    assert page.count("<article") == case_file.MOST_SHOWN and "19,000 more" in page
    assert page.index("p19999.jpg") < page.index("p19998.jpg") and "p5.jpg" not in page


def test_the_report_is_a_case_file(srmgap, model):
    for path in (CAT, SPLICED):
        shutil.copy(path, ".")
    srmgap("predict", ".", "--output", "r.jsonl", "--no-copy-move")
    os.mkdir("elsewhere")
    os.chdir("elsewhere")
    page = reported(srmgap, "../r.jsonl")
    facts = dict(re.findall("<dt>(.*?)</dt><dd>(.*?)</dd>", page))
    assert facts["Judged by"] == f"srmgap {package.__version__}" and model.sha256 in page
    assert facts["Options"] == "copy_move=False" and page.count("<img") == 4
    assert facts["Judged"][:4] == facts["Report made"][:4] == time.strftime("%Y", time.gmtime())
    assert all(record["sha256"] in page for record in records("../r.jsonl")[1:])
    links = re.findall('href="#(.*?)"', page)
    assert len(links) == 6 and all(page.count(f'id="{link}"') == 1 for link in links)


@pytest.mark.parametrize("options", [["--output", "r.jsonl"], [], ["--alarms-only"]])
def test_a_video_that_broke_is_unfinished(srmgap, options):
    video = Path(write_video("a.mkv", [photo(96, 128, n % 2) for n in range(12)]))
    srmgap("predict", video, "--threshold", 1, "--report", "whole.html")
    video.write_bytes(video.read_bytes()[:-3000])
    srmgap("predict", video, "--threshold", 1, "--report", "r.html", *options)
    page = Path("r.html").read_text()
    assert "In all: 1 no evidence" in Path("whole.html").read_text()
    assert "In all: 1 unfinished." in page and "cut off" in page
    assert re.search(r"\d+ frames judged, to 0\.\d+ s", page)


def test_a_video_whose_run_was_stopped_or_killed_is_unfinished(srmgap, monkeypatch):
    judge = Judge.judge

    def interrupted(self, frame, *given):
        if frame.origin.frame == 2:
            signal.raise_signal(signal.SIGTERM)
        return judge(self, frame, *given)

    options = ["predict", clean_video("a.mp4"), "--output", "r.jsonl", *NO_SLOWER_CHECKS]
    with monkeypatch.context() as patch:
        patch.setattr(Judge, "judge", interrupted)
        assert summary(srmgap(*options)) == "stopped before the end, at: 1 unfinished"
    page = reported(srmgap, "r.jsonl")
    assert "stopped before its end, at: 1 unfinished." in page and "3 frames judged" in page
    assert summary(srmgap(*options)) == "1 no evidence of tampering"
    lines = Path("r.jsonl").read_text().splitlines(keepends=True)
    for kept, expected in [
        (lines[:4], "1 unfinished"),
        (lines[:3] + lines[4:], "1 unfinished"),
        (lines[:4] + lines[1:], "1 no evidence of tampering, 1 unfinished"),
    ]:
        Path("log").write_text("".join(kept))
        assert f"In all: {expected}." in reported(srmgap, "log")


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_video_is_shown_by_the_very_frame_that_was_judged(detector, monkeypatch, name):
    coding = "-c:v", "libx264", "-g", 12, "-bf", 2, "-pix_fmt", "yuv420p"
    ffmpeg("-f", "lavfi", "-i", "testsrc2=size=96x64:rate=30000/1001:d=1.3", *coding, name)
    results = list(detector.stream(name))
    if name != "a.ts":  # which alone must be decoded from its start
        monkeypatch.setattr(evidence, "read_file", None)
    for result in results[1::3]:
        shown, _ = evidence.Evidence().pictures_of(result.to_dict())
        assert np.array_equal(shown, result.kept_frame.bgr())
    assert evidence.Evidence().pictures_of(result.to_dict() | {"sha256": "0"}) == (None, None)


def test_pages_without_their_end_are_unfinished(srmgap):
    pages = [as_pil(photo(48, 64))] * 3
    pages[0].save("a.tif", save_all=True, append_images=pages[1:])
    srmgap("predict", "a.tif", "--output", "r.jsonl")
    Path("log").write_text("".join(Path("r.jsonl").read_text().splitlines(keepends=True)[:2]))
    assert "as far as page 2" in reported(srmgap, "log")
    assert "unfinished" not in reported(srmgap, "r.jsonl")


def test_a_video_with_frames_that_could_not_be_judged_is_not_clean(srmgap):
    frames = incident(3, 0, 0)
    video = write_video("a.mp4", [*frames, frames[0] * 0, *frames])
    outcome = srmgap("predict", video, "--output", "r.jsonl", *NO_SLOWER_CHECKS)
    assert summary(outcome) == "1 inconclusive"


ODD_VALUES = (None, "x", -1, 1e999, [], {}, [[1]], {"a": None})


def test_an_odd_record_is_reported_or_refused_by_its_line(srmgap, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    shutil.copy(SPLICED, "a.jpg")
    video = write_video("a.mp4", incident(0, 5, 0))
    srmgap("predict", "a.jpg", video, "no.jpg", "--output", "r.jsonl", *NO_SLOWER_CHECKS)
    os.remove("a.jpg"), os.remove(video)  # so that no picture is decoded
    lines = map(json.loads, Path("r.jsonl").read_text().splitlines())
    kinds = {(r.get("event"), "frame" in r, "error" in r): r for r in lines}
    assert len(kinds) == 7
    for record in kinds.values():
        for key in {*record, "page", "track", "most_suspect", "notes", "overlay", "event"}:
            without = {name: value for name, value in record.items() if name != key}
            for odd in (without, *(record | {key: value} for value in ODD_VALUES)):
                Path("odd").write_text(json.dumps(odd) + "\n")
                try:
                    for name in ("r.html", "r.csv"):
                        with reviewing(Path(name)) as review:
                            review.read(current_records(Path("odd")))
                except UsageError as error:
                    assert "odd, line 1: not a record" in str(error)


def test_records_of_arrays_have_no_source_and_are_reported(srmgap, detector):
    Path("r.jsonl").write_text(json.dumps(detector.predict(photo(400, 600)).to_dict()) + "\n")
    assert "In all: 1 " in reported(srmgap, "r.jsonl")
    Path("r.jsonl").write_text('{"source": "a", "verdict": "tampered"}\n')
    refused = srmgap("report", "r.jsonl")
    assert refused.status == 2 and "line 1" in refused.err and "missing" in refused.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_records_as_windows_saves_them(srmgap, encoding):
    printed = srmgap("predict", mixed_folder(), "--json").out
    Path("a").write_text(printed)
    Path("b").write_text(printed + "\n", encoding, newline="\r\n")
    assert reported(srmgap, "a") == reported(srmgap, "b")


def test_records_can_be_piped(srmgap):
    printed = srmgap("predict", SPLICED, "--json").out
    command = [*COMMAND, "report", "/dev/stdin", "-o", "r.csv"]
    subprocess.run(command, input=printed.encode(), check=True)
    assert rows()[0]["verdict"] == "tampered"


def test_csv_has_a_row_for_every_case_and_keeps_names_as_text(srmgap):
    names = ["=1+1.jpg", "@a.jpg", "+b.jpg", " -c.jpg", "0012", "1e5", "MAR1", "TRUE"]
    plain = ['ü, "x".jpg', "2024-01-02.jpg"]
    for name in (*names, *plain, os.fsdecode(b"a\n\xff.jpg")):
        as_pil(photo(48, 64)).save(name, "JPEG")
    shutil.copy(SPLICED, "z.jpg")
    mixed_folder()
    srmgap("predict", ".", "--output", "r.jsonl", "--report", "a.csv", *NO_SLOWER_CHECKS)
    for _ in range(2):
        assert srmgap("report", "r.jsonl", "-o", "r.csv").status == 0
    by_name = {row["source"]: row for row in rows()}
    assert rows() == rows("a.csv") and len(rows()) == 12 + 9
    assert set(by_name) > {*(f"'{name}" for name in names), *plain, r"a\n\udcff.jpg"}
    forged = by_name["z.jpg"]
    assert (forged["verdict"], forged["checks_fired"]) == ("tampered", "network")
    assert forged["sha256"] == records()[-2]["sha256"] and forged["regions"].startswith("splice")
    assert by_name["in/3.jpg"]["verdict"] == "not judged"
    assert by_name["in/5.mp4"]["details"].startswith("3 frames judged")
    Path("mine.csv").write_text("a,b\n")
    assert srmgap("report", "r.jsonl", "-o", "mine.csv").status == 2


def test_an_unknown_checks_words_and_what_was_set_aside_are_shown(srmgap, detector):
    record = detector.predict(GENUINE).to_dict() | {
        "tampered": True,
        "verdict": "tampered",
        "scores": {"echo": 1},
        "reasons": {"echo": "it repeats <that> at 2 s"},
        "notes": {"echo": ["=cropped"]},
        "set_aside": [{"box": [0, 0, 90, 20], "kind": "clock"}],
    }
    Path("r.jsonl").write_text(json.dumps(record) + "\n")
    page = reported(srmgap, "r.jsonl")
    assert all(w in page for w in ("It repeats &lt;that&gt; at 2 s.", "=cropped", "clock at 0,0"))
    srmgap("report", "r.jsonl", "-o", "r.csv")
    said = [rows()[0][column] for column in ("reasons", "notes", "set_aside")]
    assert said == ["it repeats <that> at 2 s", "'=cropped", "clock at 0,0,90,20"]


@pytest.mark.parametrize("corner", [(0, 0), (0, 320), (480, 0), (20, 10)])
def test_no_label_covers_a_finding_or_what_was_set_aside(corner):
    left, top = corner
    box, aside = (left, top, left + 120, top + 80), (400, 370, 600, 400)
    region = Region(box, 1, "splice", np.empty(0))
    marks = Marks("tampered", 1, [region], None, set_aside=[aside], reasons=["in words"])
    drawn = draw(np.zeros((400, 600, 3), np.uint8), marks)
    assert not any(drawn[t + 5 : b - 5, x + 5 : r - 5].any() for x, t, r, b in (box, aside))
    assert drawn[370, 500].any() and (drawn == (40, 40, 215)).all(axis=2).sum() > 3000
