"""One run of the benchmark: every backend and peer on every case, as rows of figures."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from srmgap.backends.cpu.backend import LIBRARY
from srmgap.backends.registry import GPU_BACKENDS
from srmgap.commands.arguments import tuned_detector
from srmgap.detector import Detector
from srmgap.errors import BackendError, SrmgapError
from srmgap.model.file import Model
from srmgap.model.scoring import probabilities
from srmgap_bench import footprint, in_c, jobs, timing
from srmgap_bench.inputs import Frames, first_plane
from srmgap_bench.jobs import Workload
from srmgap_bench.peers import Case, Peer
from srmgap_bench.statistics import summarise
from srmgap_bench.timing import Contender

Row = dict[str, Any]
SAME_ANSWER = {False: 0.002, True: 0.01}  # in cell probability, by whether it is on a GPU


@dataclass
class Session:
    """`jobs` is what to time of srmgap, and `switches` the slower checks' for the whole job."""

    model: Path | str | None
    engine: Path | None
    backends: Sequence[str]
    peers: Sequence[Peer]
    jobs: Sequence[str]
    load: Workload
    switches: dict[str, Any]
    least_samples: int
    c_library: Path | None = None  # the folder that it was exported to
    skipped: dict[str, str] = field(default_factory=dict)  # who cannot run, and why

    def options(self, backend: str, threads: int) -> dict[str, Any]:
        engine = self.engine if backend in GPU_BACKENDS else None
        return {"model": self.model, "backend": backend, "engine": engine, "threads": threads}

    def keep_ready_backends(self) -> None:
        for name in self.backends:
            try:
                Detector(**self.options(name, 1)).close()
            except SrmgapError as error:
                self.skipped[name] = str(error)
        self.backends = [name for name in self.backends if name not in self.skipped]

    def measure(self, frames: Frames, batch: int, threads: int, seconds: float) -> list[Row]:
        with ExitStack() as stack:
            ours = [
                self._ours(name, job, frames, threads, stack)
                for name in self.backends
                for job in self.jobs
            ]
            expected = self._reference(frames, batch)
            alone = [contender for contender in ours if contender.job == jobs.NETWORK]
            for contender in ours:
                if contender.job == jobs.NETWORK:
                    contender.difference = _difference(_logits(contender, batch), expected)
                else:
                    contender.run(next(contender.batches(batch)))
            model = Model.load(self.model)
            case = Case(batch, *frames.size[::-1], threads, stack, model.weights.channels)
            if self.c_library:
                program = in_c.Program(self.c_library, model, frames, self.load.format, case)
                ours.append(program.contender())
                ours[-1].difference = _difference(program.logits(1), expected)
            contenders = [*ours, *self._peers(case, alone, expected)]
            if self.load.fps:
                for contender in contenders:
                    timing.paced(contender, batch, seconds, self.least_samples, self.load.fps)
            else:
                timing.in_turn(contenders, batch, seconds, self.least_samples)
            footprints = [
                program.footprint() if one.name == in_c.NAME else self._footprint(one, frames, case)
                for one in ours
            ]
        rows = [self._row(contender, case) for contender in contenders]
        for row, figures in zip(rows, footprints, strict=False):
            row |= figures
            rivals = rows[len(ours) :] if row["job"] == jobs.NETWORK else []
            row["speed_up"] = _speed_ups(row, rivals)
        return rows

    def _footprint(self, ours: Contender, frames: Frames, case: Case) -> dict[str, float | None]:
        options = self.options(ours.name, case.threads) | jobs.NETWORK_ALONE
        return footprint.measure(options, frames.size, self.load.format)

    def _reference(self, frames: Frames, batch: int) -> Any:
        """The FP32 logits of the batch that `_logits` ends on."""
        backend = "cpu" if LIBRARY.exists() else "onnxruntime"
        options: dict[str, Any] = jobs.NETWORK_ALONE
        with Detector(self.model, backend, **options) as exact:
            run, buffers = jobs.network(exact, frames, Workload(format=self.load.format))
            second = [buffers[(1 + at) % len(buffers)] for at in range(batch)]
            return np.stack([result.logits for result in run(second)])

    def _ours(
        self, name: str, job: str, frames: Frames, threads: int, stack: ExitStack
    ) -> Contender:
        switches = jobs.NETWORK_ALONE if job == jobs.NETWORK else self.switches
        detector = stack.enter_context(tuned_detector(self.options(name, threads) | switches))
        detector.backend.profiling = True
        on_gpu = name in GPU_BACKENDS
        load = self.load if on_gpu else replace(self.load, memory="host")
        run, inputs = (jobs.network if job == jobs.NETWORK else jobs.whole)(detector, frames, load)
        return Contender(name, None, on_gpu, run, inputs, job)

    def _peers(self, case: Case, ours: list[Contender], expected: Any) -> Iterator[Contender]:
        for peer in self.peers:
            rival = next((one for one in ours if one.on_gpu == peer.on_gpu), None)
            try:
                if rival is None:
                    raise BackendError(f"no {'GPU' if peer.on_gpu else 'CPU'} backend is timed")
                run = peer.build(case)
                planes = [first_plane(buffer, self.load.format) for buffer in rival.frames]
                contender = Contender(peer.name, peer.network, peer.on_gpu, run, planes)
                contender.difference = _difference(_logits(contender, case.batch), expected)
            except Exception as error:  # other libraries raise anything
                self.skipped[peer.name] = str(error).strip().partition("\n")[0]
            else:
                yield contender

    def _row(self, contender: Contender, case: Case) -> Row:
        latencies, is_whole = contender.latencies, contender.job == jobs.WHOLE
        cameras = self.load.cameras if is_whole else 1
        phases = {"compute": contender.phases.get("inference"), **contender.phases}
        paced = (
            {"age_ms": summarise(contender.ages), "missed": contender.missed}
            if self.load.fps
            else {}
        )
        return {
            "name": contender.name,
            "network": contender.network,
            "job": contender.job,
            "on_gpu": contender.on_gpu,
            "memory": self.load.memory if contender.on_gpu else "host",
            "format": self.load.format,
            "cameras": cameras,
            "size": f"{case.width}x{case.height}",
            "batch": case.batch,
            "threads": case.threads,
            "samples": len(latencies),
            "latency_ms": summarise(latencies),
            "frames_per_second": 1e3 * case.batch * cameras * len(latencies) / sum(latencies),
            "phases_ms": {
                phase: summarise(times)
                for phase, times in phases.items()
                if phase != "inference" and times and any(times)
            },
            # The whole job's answer is the backend's, which proved itself when it loaded.
            "difference": None if is_whole else contender.difference,
            "same_answer": contender.difference <= SAME_ANSWER[contender.on_gpu],
        } | paced


def _logits(contender: Contender, batch: int) -> Any:
    """Also the warm-up: a GPU route captures its graph on the first call."""
    feed = contender.batches(batch)
    contender.run(next(feed))
    output = contender.run(next(feed))
    return np.array(output) if contender.network else np.stack([r.logits for r in output])


def _difference(found: Any, expected: Any) -> float:
    """NaN counts as wholly different."""
    gaps = np.abs(probabilities(found.astype(np.float32)) - probabilities(expected))
    return float(np.nan_to_num(gaps, nan=1).max())


def _speed_ups(ours: Row, peers: list[Row]) -> dict[str, dict[str, Any]]:
    """For each form of the network, over the fastest peer that gives the same answer."""
    found: dict[str, dict[str, Any]] = {}
    for peer in sorted(peers, key=lambda row: row["latency_ms"]["p50"]):
        if peer["same_answer"] and peer["on_gpu"] == ours["on_gpu"]:
            times = peer["latency_ms"]["p50"] / ours["latency_ms"]["p50"]
            found.setdefault(peer["network"], {"peer": peer["name"], "times": times})
    return found
