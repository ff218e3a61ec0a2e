"""A folder's pictures on threads and in child processes."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

from srmgap import Detector, Failure, Result, folders
from srmgap.system import processes, threads
from srmgap.system.parallel import in_order
from support.pictures import SPLICED, as_pil, photo


@pytest.fixture
def folder():
    Path("in").mkdir()
    for number in range(8):
        as_pil(photo(160 - 12 * number, 150, number)).save(f"in/{number}.jpg")
    Path("in/2-cut.jpg").write_bytes(SPLICED.read_bytes()[:9000])
    Path("in/3-film.jpg").write_bytes(Path("in/0.jpg").read_bytes() * 3)
    Path("in/4-notes.txt").write_text("no picture")
    pages = [as_pil(photo(64, 64, number)) for number in range(2)]
    pages[0].save("in/5-pages.png", save_all=True, append_images=pages[1:])
    return "in"


@pytest.fixture
def children(monkeypatch):
    """Those that get started, which they do at the first picture."""
    started = []

    class Noted(processes.Child):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            started.append(self._process)

    monkeypatch.setattr(folders, "Child", Noted)
    monkeypatch.setattr(folders, "THREADS_ALONE_SECONDS", 0)
    return started


def told(detector, source):
    passing = ("timings", "captured", "age")
    return [
        {key: value for key, value in event.to_dict().items() if key not in passing}
        if hasattr(event, "to_dict")
        else str(event)
        for event in detector.events(source)
        if not hasattr(event, "fps")
    ]


def test_threads_and_children_give_what_one_thread_does_in_its_order(folder, children):
    with Detector(
        threads=1, threshold=0.6, ignore=[(0, 0, 20, 20)], jpeg_history=False
    ) as detector:
        expected = told(detector, folder)
        assert len(expected) == 16 and not children
        detector.pictures_at_once = 3
        assert told(detector, folder) == expected and not children
        detector.pictures_at_once, detector.processes = 1, 2
        assert told(detector, folder) == expected
        assert len(children) == 2 and all(child.poll() is not None for child in children)
        (result,) = detector.stream(SPLICED)
        np.testing.assert_array_equal(result.plot(), detector.predict(SPLICED).plot())


def test_a_child_that_dies_costs_one_file_and_leaving_ends_the_others(folder, children):
    with Detector(threads=1, copy_move=False) as detector:
        detector.processes = 2
        events = detector.events(["in/0.jpg"] * 200)
        next(events)
        os.kill(children[0].pid, signal.SIGKILL)
        failure = next(event for event in events if isinstance(event, Failure))
        assert str(failure.error) == "in/0.jpg: the process that judged it died"
        assert all(isinstance(next(events), Result) for _ in range(10))
        events.close()
    assert all(child.poll() is not None for child in children)


def test_a_host_that_is_no_python_gets_threads(folder, children, monkeypatch, caplog):
    monkeypatch.setattr(sys, "executable", "absent")
    with Detector(threads=1, copy_move=False) as detector:
        detector.processes = 2
        assert len(list(detector.stream("in/?.jpg"))) == 8 and "fewer processors" in caplog.text


def test_large_pictures_are_begun_only_as_far_as_there_is_room():
    begun = []
    outcomes = in_order(begun.append, [6] * 9, 8, lambda _: True, size=int, most_size=20)
    assert max(len(begun) - given for given, _ in enumerate(outcomes)) <= 3 and len(begun) == 9


@pytest.mark.parametrize(
    ("cpu", "memory", "expected"),
    [("max 100000", "max", 64), ("250000 100000", "max", 3), ("max 100000", 5 << 30, 5)],
)
def test_a_containers_limits_cap_the_children(cpu, memory, expected, monkeypatch, tmp_path):
    Path("cpu.max").write_text(f"{cpu}\n")
    Path("memory.max").write_text(f"{memory}\n")
    monkeypatch.setattr(threads, "_LIMITS", tmp_path)
    monkeypatch.setattr(threads, "processors", lambda: 64)
    monkeypatch.setattr(os, "sysconf", lambda _: 1 << 20)
    assert (threads.usable_processes(None), threads.usable_processes(2)) == (expected, 2)
