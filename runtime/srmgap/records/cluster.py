"""`--ray`: the same job on a Ray cluster, with a detector in each worker process.

Every node needs srmgap, and must see the files and `--save`'s folder under the same paths.
"""

import functools
import logging
import os
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from srmgap.backends.registry import GPU_BACKENDS
from srmgap.detector import Detector
from srmgap.errors import SrmgapError, require
from srmgap.model.file import Model
from srmgap.records.job import Job
from srmgap.sources.discovery import Entry
from srmgap.verdict.values import Record

_FILES_A_TASK, _TASKS_A_WORKER, _RETRIES = 8, 3, 3


def run_on_cluster(
    address: str,
    open_detector: Callable[[dict[str, Any]], Detector],
    options: dict[str, Any],
    job: Job,
    entries: Iterator[Entry],
    emit: Callable[[Record], None],
    stop: threading.Event,
) -> None:
    """Records come back in order. A task whose worker dies runs again on another."""
    ray = require("ray", "--ray", "ray")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise SrmgapError(f"cannot reach a Ray cluster at {address}") from error
    try:
        threads = options.get("threads", 1)
        settings = options | {"threads": threads, "model": Model.load(options.get("model"))}
        shared = ray.put((pickle.dumps((open_detector, settings)), job, os.getcwd()))
        gpus = int(bool(options.get("engine")) or options.get("backend") in GPU_BACKENDS)
        needs = {"num_cpus": threads, "num_gpus": gpus}
        # With no limit on its calls, a worker keeps its detector from one task to the next.
        task = ray.remote(**needs, max_retries=_RETRIES, max_calls=0)(_judge_files)
        pending: deque[tuple[list[Entry], Any]] = deque()
        while not stop.is_set():
            room = _TASKS_A_WORKER * max(1, ray.cluster_resources().get("CPU", 1) // threads)
            while len(pending) < room and (batch := list(islice(entries, _FILES_A_TASK))):
                pending.append((batch, task.remote(shared, batch)))
            if not pending:
                return
            if ray.wait([pending[0][1]], timeout=0.25)[0]:
                batch, answer = pending.popleft()
                try:
                    records = ray.get(answer)
                except ray.exceptions.RayTaskError as error:
                    raise SrmgapError(f"a worker failed: {error.cause}") from error
                except ray.exceptions.RayError:  # workers kept dying: find the file that does it
                    records = [] if batch[1:] else [_killer(batch[0])]
                    singly = batch[::-1] if batch[1:] else []
                    pending.extendleft(([one], task.remote(shared, [one])) for one in singly)
                for record in records:
                    emit(record)
    finally:
        ray.shutdown()


def _judge_files(shared: tuple[bytes, Job, str], entries: list[Entry]) -> list[Record]:
    settings, job, folder = shared
    os.chdir(folder if os.path.isdir(folder) else os.curdir)  # for relative paths
    records: list[Record] = []
    job.run(_detector(settings), entries, records.append)
    return [record for record in records if record.get("event") != "status"]


@functools.lru_cache(maxsize=1)
def _detector(settings: bytes) -> Detector:
    open_detector, options = pickle.loads(settings)
    detector: Detector = open_detector(options)
    return detector


def _killer(entry: Entry) -> Record:
    return {"source": entry.source, "error": f"{entry.source}: every worker that tried it died"}
