"""One frame through the checks, to a result. Nothing here remembers an earlier frame."""

import importlib.util
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Protocol, TypeVar

from srmgap.backends.base import Options
from srmgap.checks import registry
from srmgap.checks.base import Check, Finding, Findings, Switchable
from srmgap.checks.network import NetworkCheck, Timed
from srmgap.checks.over_time import Aside, AsideFinder, Moment, without
from srmgap.checks.quality import Look
from srmgap.checks.thresholds import Scale
from srmgap.errors import (
    InputError,
    MissingExtraError,
    SrmgapError,
    UsageError,
    naming_what_is_missing,
)
from srmgap.frames import formats
from srmgap.frames.coverage import Coverage, Covered
from srmgap.frames.frame import Frame
from srmgap.model.file import Model
from srmgap.model.metadata import NETWORK
from srmgap.model.scoring import logit
from srmgap.system.forking import fork_guard
from srmgap.verdict.result import Result

Switch = bool | Literal["auto"]
Kind = TypeVar("Kind", bound=Switchable)


class Past(Protocol):
    """What the earlier frames of a video add to this one."""

    seconds: float

    def asides(self, moment: Moment) -> Sequence[Aside]: ...

    def findings(self, moment: Moment) -> Findings: ...


class Judge:
    """Holds the checks that are switched on, and their thresholds. Threads may share it."""

    def __init__(
        self,
        model: Model,
        backend: str,
        options: Options,
        coverage: Coverage,
        threshold: float | None,
        switches: Mapping[str, Switch],
    ) -> None:
        if threshold is not None and not 0 <= threshold <= 1:
            raise UsageError(f"threshold must be from 0 to 1, got {threshold}")
        self.model, self._coverage, self._threshold = model, coverage, threshold
        self._switches = _switched_on(switches)
        self.slower = self.new(registry.SLOWER_CHECKS)
        self._on_every_frame = [c for c in self.slower if self._switches[c.name] != "auto"]
        self._lone_finders = [kind for kind in registry.ASIDE_FINDERS if not kind.needs_video]
        self.for_pictures = Scale.of(model, self._switches, True, threshold)
        self.for_frames = Scale.of(model, self._switches, False, threshold)
        with fork_guard:
            self.network = NetworkCheck(model, backend, options)

    @property
    def recipe(self) -> Callable[[], "Judge"]:
        """It can be pickled, and makes a judge like this one, on one thread."""
        switches = {c.name: self._switches.get(c.name, False) for c in registry.optional_checks()}
        backend = self.network.backend.name
        return partial(
            _on_one_thread, self.model, backend, self._coverage, self._threshold, switches
        )

    def to_sample(self) -> tuple[list[Check], dict[str, str]]:
        """The slower checks that a feed samples, and why it cannot run the others."""
        sampled, left_out = [], {}
        for check in self.slower:
            if check in self._on_every_frame:
                continue
            if absent := [name for name in check.needs if not _is_installed(name)]:
                left_out[check.name] = str(MissingExtraError("not run: it", absent[0], None))
            else:
                sampled.append(check)
        return sampled, left_out

    def new(self, kinds: Sequence[type[Kind]]) -> list[Kind]:
        """One of each kind that is switched on."""
        return [
            kind(self.model.settings(kind.name)) for kind in kinds if kind.name in self._switches
        ]

    def judge(self, frame: Frame, past: Past | None = None) -> Result:
        """The step that every source ends in."""
        if frame.origin.flaw and not frame.height:
            return self._result(_without_file(frame), {}, {})
        formats.check_size(frame.height, frame.width)
        with fork_guard:
            frame = self.network.readable(frame)
            covered = self._coverage.of(frame.height, frame.width)
            return self._conclude(frame, self.network.examine_all([frame], covered)[0], past)

    def judge_batch(self, frames: Sequence[Frame]) -> list[Result]:
        sizes = {(frame.height, frame.width) for frame in frames}
        if len(sizes) > 1:
            raise InputError(f"a batch needs frames of one size, got {sorted(sizes)}")
        if len({frame.format for frame in frames}) != 1:
            return list(map(self.judge, frames))
        with fork_guard:
            frames = list(map(self.network.readable, frames))
            found = self.network.examine_all(frames, self._coverage.of(*sizes.pop()))
            return [self._conclude(*pair, None) for pair in zip(frames, found, strict=True)]

    def examine(self, checks: Sequence[Check], frame: Frame, covered: Covered | None) -> Findings:
        """The findings of those among `checks` that apply to this frame."""
        due = [check for check in checks if check.applies(frame)]
        with fork_guard:
            if any(check.reads_pixels for check in due):
                frame = frame.as_bgr()
            return {check.name: timed(check, check.examine, frame, covered) for check in due}

    def _conclude(
        self, frame: Frame, network: Timed, past: Past | None, asides: Sequence[Aside] = ()
    ) -> Result:
        started = time.perf_counter()
        covered = self._coverage.of(frame.height, frame.width)
        seams, kept = network[0], _without_file(frame)
        look = Look(kept, covered)
        assert seams.heat is not None
        allowance = self.model.metadata.scoring.allowance(seams.heat.size)
        limit = logit(self._scale(frame).threshold) + allowance
        moment = Moment(frame, past.seconds if past else 0.0, covered, seams.heat, limit)
        asides = past.asides(moment) if past else asides
        may_look_again = frame.is_picture and not (past or asides)
        if asides and (remaining := without(asides, moment)):
            moment.covered = remaining
            seams = self.network.finding(seams.heat.copy(), remaining, (frame.width, frame.height))
        else:
            asides = ()
        timings = {"decode": frame.origin.decode_ms, **network[1], "scoring": _ms_since(started)}
        findings = {NETWORK: seams}
        if due := self.slower if frame.is_picture else self._on_every_frame:
            with self.network.leaving_a_processor():
                findings |= self.examine(due, frame, moment.covered)
        if past:
            findings |= past.findings(moment)
        timings |= {n: f.milliseconds for n, f in findings.items() if f.milliseconds}
        result = self._result(kept, findings, timings, look, asides)
        if may_look_again and result.tampered and (finders := self.new(self._lone_finders)):
            moment.suspects = [region.box for region in result.regions]
            if found := asides_in(moment, finders):
                return self._conclude(frame, network, None, found)
        return result

    def _scale(self, frame: Frame) -> Scale:
        return self.for_pictures if frame.is_picture else self.for_frames

    def _result(
        self,
        frame: Frame,
        findings: Findings,
        timings: dict[str, float],
        look: Look | None = None,
        asides: Sequence[Aside] = (),
    ) -> Result:
        origin, scale = frame.origin, self._scale(frame)
        return Result(
            threshold=scale.threshold,
            findings=findings,
            shifts=scale.shifts,
            width=frame.width,
            height=frame.height,
            origin=origin,
            model=self.model.sha256,
            backend=self.network.backend.name,
            timings=timings,
            age=max(time.time() - origin.captured, 0.0) if origin.captured else 0.0,
            look=look,
            kept_frame=frame.to_keep(),
            layout=(frame.format, frame.colour),
            is_picture=frame.is_picture,
            set_aside=tuple(asides),
        )


def asides_in(moment: Moment, finders: Sequence[AsideFinder]) -> list[Aside]:
    found: list[Aside] = []
    for finder in finders:
        with _blamed_on_the_input(finder):
            found += finder.find(moment)
    return found


def timed(check: Switchable, work: Callable[..., Finding], *arguments: object) -> Finding:
    started = time.perf_counter()
    with _blamed_on_the_input(check):
        finding = work(*arguments)
    return replace(finding, milliseconds=_ms_since(started))


@contextmanager
def _blamed_on_the_input(check: Switchable) -> Iterator[None]:
    """A check that trips over one odd file must not stop the others from being judged."""
    try:
        with naming_what_is_missing(f"the {check.name} check"):
            yield
    except (SrmgapError, MemoryError):
        raise
    except Exception as error:
        detail = " ".join(str(error).split())
        raise InputError(
            f"the {check.name} check failed on it ({type(error).__name__}: {detail})"
        ) from error


def _on_one_thread(model: Model, backend: str, *rest: Any) -> Judge:
    return Judge(model, backend, Options(threads=1), *rest)


def _without_file(frame: Frame) -> Frame:
    """A result has no use for the bytes of its picture's file."""
    if frame.origin.content is None:
        return frame
    return replace(frame, origin=replace(frame.origin, content=None))


def _switched_on(switches: Mapping[str, Switch]) -> dict[str, Switch]:
    names = [check.name for check in registry.optional_checks()]
    for name, switch in switches.items():
        if name not in names:
            raise UsageError(
                f"unknown option {name!r}: the checks' switches are {', '.join(names)}"
            )
        if switch not in (True, False, "auto"):
            raise UsageError(f"{name} must be True, False or 'auto', got {switch!r}")
    return {name: switch for name in names if (switch := switches.get(name, "auto"))}


def _ms_since(started: float) -> float:
    return (time.perf_counter() - started) * 1e3


def _is_installed(module: str) -> bool:
    """`find_spec` raises for a module that another thread is still importing."""
    return bool(sys.modules.get(module) or importlib.util.find_spec(module))
