"""What an operator gets of an alarm from `srmgap predict`: its record, its clip and metrics."""

import json
import os
import signal
import socket
import threading
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import cv2
import pytest

from srmgap.checks import registry
from srmgap.checks.base import Finding
from srmgap.checks.over_time import Aside, AsideFinder, CheckOverTime
from srmgap.commands.main import parse
from srmgap.model.file import SHIPPED_MODELS
from srmgap.verdict import alarm
from support.pictures import (
    CAT,
    NO_SLOWER_CHECKS,
    SPLICED,
    incident,
    lands_on,
    photo,
    write_video,
)
from support.records import records, summary
from support.servers import PASSWORD, MjpegCamera, eventually, free_port

FLAGGED = "--save", "out", "--flagged", *NO_SLOWER_CHECKS


def test_an_alarm_says_why_when_where_and_by_which_model(srmgap, model, detector):
    video, began = write_video("a.mp4", incident(2, 6, 16)), time.time()
    start, end, last = srmgap("predict", video, "--json", "--alarms-only", *FLAGGED).records
    assert (start["event"], start["cause"], start["checks"]) == (
        "alarm_start", "tampered", ["network"]
    )  # fmt: skip
    assert began < start["wall_time"] < time.time() and start["model"] == model.sha256
    assert lands_on(start["regions"][0]["box"]) and len(list(detector.stream(start["clip"]))) == 22
    assert end["event"] == "alarm_end" and last["verdicts"]["tampered"] == 6
    assert [path.name for path in Path("out").glob("a*")] == ["a.mp4.overlay.mp4"]
    line = srmgap("predict", video, *FLAGGED).out.splitlines()[0]
    assert "alarm started (tampered)" in line and line.endswith("clip out/a.mp4.overlay-2.mp4")


class Echo(CheckOverTime):
    name, looks_for, explanation = "echo", "echoes", "The video echoes itself."

    def follow(self, moment):
        return Finding(20, reason="it echoes 0.5 s") if moment.time > 0.05 else Finding()


class Logo(AsideFinder):
    name, looks_for = "logo", "logos"

    def find(self, moment):
        return [Aside((0, 0, 64, 32), "logo")]


def test_a_new_check_over_time_needs_no_edit_here(srmgap):
    registry.CHECKS_OVER_TIME.append(Echo), registry.ASIDE_FINDERS.append(Logo)
    try:
        options = [write_video("a.mp4", incident(8, 0, 0)), *FLAGGED]
        outcome = srmgap("predict", *options, "--output", "r.jsonl", "--report", "r.html")
        assert "0 alarms" in srmgap("predict", *options, "--no-echo").out
    finally:
        registry.CHECKS_OVER_TIME.remove(Echo), registry.ASIDE_FINDERS.remove(Logo)
    assert "echo; it echoes 0.5 s; clip" in outcome.out and "set aside: logo at 0,0" in outcome.out
    page = Path("r.html").read_text()
    assert f"{Echo.explanation} It echoes 0.5 s." in page and "logo at 0,0,64,32" in page


def test_a_blank_feed_gives_a_clip_that_ends_at_its_alarm(srmgap, detector):
    video = write_video("a.mp4", [photo(48, 64)] * 3 + [photo(48, 64) * 0] * 100)
    start, _ = srmgap("predict", video, "--json", "--alarms-only", *FLAGGED).records
    assert start["cause"] == "blank"
    assert len(list(detector.stream(start["clip"]))) == start["frame"] + 1


@pytest.mark.parametrize("was_judged", [False, True])
def test_flagged_saves_whatever_the_summary_counts_as_tampered(srmgap, was_judged):
    write_video("brief.mp4", incident(3, 2, 3))  # too short for an alarm
    write_video("clean.mp4", incident(3, 0, 0))
    options = "predict", "*.mp4", "--output", "r.jsonl"
    srmgap(*options, *(NO_SLOWER_CHECKS if was_judged else FLAGGED))
    outcome = srmgap(*options, *FLAGGED)
    assert summary(outcome) == "1 no evidence of tampering, 1 tampered"
    (saved,) = Path("out").glob("[!.]*")
    assert [r["overlay"] for r in records() if "overlay" in r] == [str(saved)]
    assert (
        abs(cv2.imread(str(saved))[2, 2] - (40.0, 40, 215)).max() < 40
    )  # the banner says tampered


def test_alarms_only_keeps_enough_to_resume_and_to_report(srmgap):
    video = write_video("a.mp4", incident(3, 2, 3))
    options = [video, CAT, SPLICED, "--alarms-only", "--output", "r.jsonl", *NO_SLOWER_CHECKS]
    first = srmgap("predict", *options, "--json")
    assert [r.get("event") or r["source"] for r in first.records] == ["video_end", str(SPLICED)]
    assert not any("frame" in record for record in records())
    again = srmgap("predict", *options, "--report", "r.html")
    assert again.out == "in all: 2 tampered, 1 no evidence of tampering\n"
    assert Path("r.html").read_text().count("<img") == 6


def scraped(port):
    from prometheus_client.parser import text_string_to_metric_families

    try:
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics") as answer:
            text = answer.read().decode()
    except OSError:
        return {}
    assert PASSWORD not in text
    samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
    return {
        (s.name, *(value for name, value in s.labels.items() if name != "source")): s.value
        for s in samples
        if "source" in s.labels
    }


def test_a_camera_that_dies_is_in_the_metrics_the_records_and_the_report(srmgap, monkeypatch):
    def outage():
        try:
            eventually(lambda: scraped(port).get(("srmgap_frames_total", "clean"), 0) > 2, 60)
            seen.append(scraped(port))
            camera.stop()
            eventually(lambda: scraped(port).get(("srmgap_alarm_active", "lost")), 60)
            seen.append(scraped(port))
        finally:
            os.kill(os.getpid(), signal.SIGINT)

    pytest.importorskip("prometheus_client")
    monkeypatch.setattr(alarm, "LOST_SECONDS", 0.1)
    camera, port, seen = MjpegCamera(), free_port(), []
    camera.start()
    threading.Thread(target=outage).start()
    options = ["--alarms-only", "--output", "r.jsonl", "--threshold", 1, *FLAGGED]
    outcome = srmgap("predict", camera.url, *options, "--metrics", port, "--report", "r.html")
    alive, dead = seen
    assert alive["srmgap_up",] == 1 and 0 < alive["srmgap_score", "network"] < 1
    assert 0 < alive["srmgap_frame_age_seconds",] < 60 and alive["srmgap_alarms_total", "lost"] == 0
    assert dead["srmgap_up",] == 0 and dead["srmgap_alarms_total", "lost"] == 1
    assert {("srmgap_dropped_frames_total",), ("srmgap_reconnections_total",)} < set(dead)
    _, start, end, _ = records()
    assert start["cause"] == "lost" and Path(start["clip"]).exists() and end["ending"] == "broken"
    assert summary(outcome).endswith(": 1 unfinished") and not scraped(port)
    assert f"{end['frames']} frames judged" in Path("r.html").read_text()

    # A restart adds to the log, and a kill leaves the alarm in it.
    Path("r.jsonl").write_text("".join(Path("r.jsonl").read_text().splitlines(True)[:2]))
    assert summary(srmgap("predict", CAT, *options)) == "1 no evidence of tampering, 1 unfinished"
    assert json.loads(Path("r.jsonl").read_text().splitlines()[1])["cause"] == "lost"


def test_metrics_are_on_loopback_unless_a_host_is_named(srmgap):
    pytest.importorskip("prometheus_client")
    given = ("9464", "0.0.0.0:9464", "[::1]:9464")
    hosts = [parse(["predict", "--metrics", address]).metrics for address in given]
    assert hosts == [("127.0.0.1", 9464), ("0.0.0.0", 9464), ("::1", 9464)]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = srmgap("predict", CAT, "--metrics", taken.getsockname()[1])
    assert outcome.status == 1 and "cannot serve metrics on 127.0.0.1" in outcome.err


def test_the_camera_model_judges_and_keeps_its_own_archive(srmgap, other_model, monkeypatch):
    other_model.save("other.onnx")
    monkeypatch.setitem(SHIPPED_MODELS, "camera", Path("other.onnx"))
    video = write_video("a.mp4", incident(1, 0, 0))
    srmgap("predict", video, "--model", "camera", "--output", "r.jsonl")
    assert records()[0]["model"] == other_model.sha256
    assert "another model" in srmgap("predict", video, "--output", "r.jsonl").err
