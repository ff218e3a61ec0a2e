import importlib.util
import json
import re
import threading
from typing import NamedTuple

import pytest

from srmgap import Detector
from srmgap.backends.cpu.backend import LIBRARY
from srmgap.commands.main import main
from srmgap.model.file import Model
from support.models import random_model
from support.pictures import NETWORK_ALONE

# Gigabytes that the `test` extra leaves to `dev`. A test that needs an absent one skips.
LARGE_LIBRARIES = ("cuda", "openvino", "ray", "torch", "triton")
ABSENT = [name for name in LARGE_LIBRARIES if not importlib.util.find_spec(name)]


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _skipped_if_a_library_is_absent((yield), collector.path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _skipped_if_a_library_is_absent((yield), item.path)


def _skipped_if_a_library_is_absent(report, path):
    if report.failed:
        said = "\n".join(re.findall(r"^E .*", report.longreprtext, re.MULTILINE))
        for name in ABSENT:
            if f"No module named '{name}'" in said or f"needs {name}. In the srmgap" in said:
                report.outcome = "skipped"
                report.longrepr = (str(path), 0, f"needs {name}: pip install -e '.[dev]'")
    return report


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture(autouse=True)
def own_folders(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SRMGAP_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def srmgap(capfd):
    """Runs the command in this process."""

    def run(*arguments):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capfd.readouterr())

    return run


@pytest.fixture
def deadline():
    """Ends a stream that would otherwise wait for ever."""
    stop = threading.Event()
    timer = threading.Timer(40, stop.set)
    timer.start()
    yield stop
    timer.cancel()


@pytest.fixture(scope="session")
def model():
    return Model.load()


@pytest.fixture(scope="session")
def other_model():
    return random_model(seed=1)


@pytest.fixture(scope="session")
def detector():
    """On the CPU. A bare checkout has no compiled kernels."""
    with Detector(backend="cpu" if LIBRARY.exists() else "onnxruntime", **NETWORK_ALONE) as opened:
        yield opened
