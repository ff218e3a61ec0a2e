"""`--ray`: the same job on a Ray cluster, with a detector in each worker process.

Every node needs srmgap, and must see the files and `--save`'s folder under the same paths.
"""

import hashlib
import logging
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import srmgap
from srmgap.backends.registry import GPU_BACKENDS
from srmgap.detector import Detector
from srmgap.errors import SrmgapError, require
from srmgap.model.file import Model
from srmgap.records.job import Emit, Job
from srmgap.records.shapes import STATUS
from srmgap.sources.discovery import Entry
from srmgap.verdict.values import Record

_FILES_A_BATCH, _BATCHES_A_WORKER, _MOST_DEATHS = 8, 3, 4
_TICK_SECONDS = 0.25
_SAME_EVERYWHERE = "every node needs the same versions of srmgap, Ray and Python"
_Setup = tuple[Callable[[dict[str, Any]], Detector], dict[str, Any]]


@dataclass(eq=False)
class _Batch:
    entries: list[Entry]
    deaths: int = 0  # of the workers that tried it
    is_sent: bool = False
    records: list[Record] | None = None


class Cluster:
    """Takes workers as the cluster frees them. Each keeps its processors and GPU until the end."""

    def __init__(
        self,
        address: str,
        open_detector: Callable[[dict[str, Any]], Detector],
        options: dict[str, Any],
        patience: float,
        stop: threading.Event,
    ) -> None:
        """It waits `patience` seconds to connect, and as long whenever it has no worker."""
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        self._ray = require("ray", "--ray", "ray")
        self._address, self._patience, self._stop = address, patience, stop
        threads = options.get("threads", 1)
        gpus = int(bool(options.get("engine")) or options.get("backend") in GPU_BACKENDS)
        self._needs = {"num_cpus": threads, "num_gpus": gpus}
        settings = options | {"threads": threads, "model": Model.load(options.get("model"))}
        self._setup = open_detector, settings
        self._code = code_version()
        self._starting: dict[Any, Any] = {}  # workers, by the answer that is awaited of each
        self._busy: dict[Any, tuple[Any, _Batch]] = {}
        self._idle: list[Any] = []
        self._closed = threading.Event()
        self._is_connected = self._connect()
        self._kind = self._ray.remote(**self._needs)(_Worker)

    def close(self) -> None:
        if self._is_connected:
            self._ray.shutdown()
        self._closed.set()

    def judge(self, job: Job, entries: Iterable[Entry], emit: Emit) -> None:
        """Records come back in order. The files of a worker that dies go to others."""
        line: deque[_Batch] = deque()
        files, deadline = iter(entries), time.monotonic() + self._patience
        while not self._stop.is_set():
            room = _BATCHES_A_WORKER * (len(self._idle) + len(self._busy) + 1)
            while len(line) < room and (some := list(islice(files, _FILES_A_BATCH))):
                line.append(_Batch(some))
            if not line:
                return
            self._hand_out(job, line)
            if self._idle or self._busy:
                deadline = time.monotonic() + self._patience
            elif time.monotonic() > deadline:
                raise SrmgapError(self._no_worker())
            for answer in self._ray.wait([*self._starting, *self._busy], timeout=_TICK_SECONDS)[0]:
                self._take(answer, line)
                deadline = time.monotonic() + self._patience if answer in self._busy else deadline
                self._busy.pop(answer, None)
            while line and line[0].records is not None:
                for record in line.popleft().records or ():
                    emit(record)

    def _connect(self) -> bool:
        """On a thread, so that a signal or the deadline can end the wait."""
        outcome: Future[Any] = Future()

        def connect() -> None:
            try:
                quiet = {"logging_level": logging.CRITICAL, "log_to_driver": False}
                outcome.set_result(self._ray.init(self._address, **quiet))
            except Exception as error:
                outcome.set_exception(error)
            self._closed.wait()  # any process that Ray started dies with this thread

        threading.Thread(target=connect, name="srmgap-ray", daemon=True).start()
        deadline = time.monotonic() + self._patience
        while True:
            is_done = wait([outcome], _TICK_SECONDS).done
            # Ray's C++ puts its own handler over Python's, and that one aborts the process.
            signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM))
            if is_done:
                break
            if self._stop.is_set():
                return False
            if time.monotonic() > deadline:
                raise SrmgapError(
                    f"cannot reach a Ray cluster at {self._address} in {self._patience:g} s"
                )
        if error := outcome.exception():
            said = " ".join(str(error).split())
            if "mismatch" in said:
                raise SrmgapError(f"{_SAME_EVERYWHERE}. {said}") from error
            raise SrmgapError(f"cannot reach a Ray cluster at {self._address}: {said}") from error
        return True

    def _hand_out(self, job: Job, line: deque[_Batch]) -> None:
        for batch in (batch for batch in line if not batch.is_sent):
            if not self._idle:
                # More are asked for than can start, so that a cluster that can grow does.
                if len(self._starting) <= len(self._busy):
                    worker = self._kind.remote()
                    self._starting[worker.code_version.remote()] = worker
                return
            worker, batch.is_sent = self._idle.pop(), True
            answer = worker.judge.remote(self._setup, os.getcwd(), job, batch.entries)
            self._busy[answer] = worker, batch

    def _take(self, answer: Any, line: deque[_Batch]) -> None:
        errors = self._ray.exceptions
        worker, batch = self._busy.get(answer) or (self._starting.pop(answer), None)
        try:
            value = self._ray.get(answer)
        except errors.RayTaskError as error:
            raise SrmgapError(f"a worker failed: {error.cause}") from error
        except errors.RayError as error:
            if getattr(error, "actor_init_failed", False):
                cause = str(error).strip().splitlines()[-1]
                raise SrmgapError(f"a worker cannot start: {cause}; {_SAME_EVERYWHERE}") from error
            if batch:
                _try_again(batch, line)
            return
        if batch:
            batch.records = value
        elif value != self._code:
            raise SrmgapError(f"{_SAME_EVERYWHERE}: a worker has {value}, and this is {self._code}")
        self._idle.append(worker)

    def _no_worker(self) -> str:
        free, owned = self._ray.available_resources(), self._ray.cluster_resources()
        counts = (
            f"{wanted} {kind} ({free.get(kind, 0):g} of {owned.get(kind, 0):g} are free)"
            for kind, wanted in zip(("CPU", "GPU"), self._needs.values(), strict=True)
            if wanted
        )
        return (
            f"the Ray cluster had no free worker for {self._patience:g} s: one needs "
            f"{' and '.join(counts)} on one node; --wait sets how long to wait"
        )


def _try_again(batch: _Batch, line: deque[_Batch]) -> None:
    """One file at a time, to find any that kills its worker."""
    place = line.index(batch)
    del line[place]
    for entry in reversed(batch.entries):
        single = _Batch([entry], batch.deaths + 1)
        if single.deaths == _MOST_DEATHS:
            error = f"{entry.source}: every worker that tried it died"
            single.is_sent, single.records = True, [{"source": entry.source, "error": error}]
        line.insert(place, single)


def code_version() -> str:
    """Two checkouts of one release may judge differently, so the code itself is compared."""
    paths = sorted(Path(srmgap.__file__).parent.rglob("*.py"))
    digest = hashlib.sha256("".join(path.read_text("utf-8") for path in paths).encode())
    return f"srmgap {srmgap.__version__} ({digest.hexdigest()[:12]})"


class _Worker:
    def __init__(self) -> None:
        import ray

        if not ray.get_gpu_ids():  # Ray hides the other GPUs only from a worker that has one
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        self._detector: Detector | None = None

    def code_version(self) -> str:
        return code_version()

    def judge(self, setup: _Setup, folder: str, job: Job, entries: list[Entry]) -> list[Record]:
        os.chdir(folder if os.path.isdir(folder) else os.curdir)  # for relative paths
        if self._detector is None:
            open_detector, options = setup
            self._detector = open_detector(options)
        records: list[Record] = []
        job.run(self._detector, entries, records.append)
        return [record for record in records if record.get("event") != STATUS]
