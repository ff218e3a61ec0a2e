"""`srmgap predict`."""

import argparse
import io
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import Any

from tqdm import tqdm

from srmgap.commands import arguments, overwriting, process
from srmgap.commands.printing import Printer
from srmgap.commands.terminal import complain
from srmgap.errors import UsageError
from srmgap.frames.formats import COLOURS, DEFAULT_COLOUR, FORMATS
from srmgap.model.file import Model
from srmgap.records.job import Job, Saving
from srmgap.sources.cameras import connector
from srmgap.sources.events import WAIT_SECONDS, SourceOptions
from srmgap.verdict.values import Record

STANDARD_INPUT = "-"
_SAME_RECORDS = ("model", "backend", "engine", "threads")  # the model is compared by its hash


def configure(parser: argparse.ArgumentParser) -> None:
    add, output = parser.add_argument, overwriting.output
    add("sources", nargs="*", metavar="SOURCE", help="file, folder, glob, video, camera, URL or -")
    add("--list", metavar="FILE", help="also judge the files named in this, one a line (- to pipe)")
    add("--json", action="store_true", help="print one JSON object a line")
    add("--output", type=output, metavar="FILE.jsonl", help="save the records; a rerun resumes")
    add("--retry", action="store_true", help="judge again the files with errors in --output")
    add("--ray", metavar="ADDRESS", help="spread files over the Ray cluster at this address")
    add("--report", type=output, metavar="FILE.html", help="write a page for a reviewer")
    add("--save", type=output, metavar="DIR", help="write overlays and annotated video")
    add("--flagged", action="store_true", help="save only what is flagged, and clips around alarms")
    add(
        "--before", type=arguments.amount, default=5, metavar="SECONDS",
        help="how long before its alarm a clip begins (default: 5)",
    )  # fmt: skip
    add("--show", action="store_true", help="open a live view")
    arguments.add_sampling_options(parser)
    add = parser.add_argument_group("cameras and raw frames").add_argument
    add("--size", type=arguments.size, metavar="WxH", help="(default: a camera's largest)")
    add("--fps", type=arguments.amount, help="frames a second")
    add("--format", choices=FORMATS, help="standard input holds raw frames in this pixel format")
    add("--colour", choices=COLOURS, default=DEFAULT_COLOUR, help="of raw YUV frames")
    add(
        "--wait", type=float, default=WAIT_SECONDS, metavar="SECONDS",
        help=f"for a live source's first frame; inf for ever (default: {WAIT_SECONDS:g})",
    )  # fmt: skip
    arguments.add_detector_options(parser)


def run(args: argparse.Namespace) -> int:
    is_live = any(connector(source, SourceOptions()) for source in args.sources)
    _check_usage(args, is_live)
    names = ("every", "max_frames", "format", "colour", "size", "fps", "wait")
    job = Job({name: getattr(args, name) for name in names})
    if args.save:
        job.saving = Saving(args.save, args.sources, args.flagged, args.before)
    stop = threading.Event()
    with ExitStack() as stack:
        signals = stack.enter_context(process.signals_set(stop))
        if is_live:
            stack.enter_context(process.standard_output_reserved())
        printer = Printer(args.json, is_brief=bool(args.output))
        bar = stack.enter_context(tqdm(unit=" verdicts", delay=2, disable=None, leave=False))
        sinks: list[Callable[[Record], Any]] = [printer.add, lambda r: bar.update("verdict" in r)]
        sources: Any = _sources(args)
        if args.report or args.output:
            from srmgap.report.review import Review

            sinks.append((review := Review()).add)
        if args.output or args.ray:
            from srmgap.records import archive

            sources = archive.files_of(sources)
        if args.output:
            log = archive.RecordFile(args.output, Model.load(args.model).sha256, _deciding(args))
            stack.enter_context(closing(log))
            if args.retry:
                sources = chain(archive.files_of(log.forget_failures()), sources)
            for record in log.earlier():
                printer.count(record)
                review.add(record)
            if printer.failures:
                complain(
                    f"{args.output} holds errors from before; --retry judges those files again"
                )
            sources = log.missing(sources)
            sinks.insert(0, log.add)

        def emit(record: Record) -> None:
            for sink in sinks:
                sink(record)

        _judge(args, job, sources, emit, stop)
        if args.output and not stop.is_set():
            log.end_file()
        bar.close()
        extent = "stopped before the end, at" if stop.is_set() else "in all"
        printer.finish(f"{extent}: {review.summary()}" if args.output else None)
        if args.report:
            from srmgap.commands.report import write_report

            write_report(review, args.report)
    return 128 + signals[0] if signals else int(printer.failures > 0)


def _judge(
    args: argparse.Namespace,
    job: Job,
    sources: Iterator[Any],
    emit: Callable[[Record], None],
    stop: threading.Event,
) -> None:
    if args.ray:
        from srmgap.records.cluster import run_on_cluster

        options = arguments.detector_options(args)
        run_on_cluster(args.ray, arguments.tuned_detector, options, job, sources, emit, stop)
        return
    with ExitStack() as stack:
        detector, show = stack.enter_context(arguments.open_detector(args)), None
        if args.show:
            from srmgap.commands.window import Window

            show = stack.enter_context(closing(Window(stop))).show
        job.run(detector, sources, emit, stop, show)


def _check_usage(args: argparse.Namespace, is_live: bool) -> None:
    is_piped = STANDARD_INPUT in args.sources
    if not args.sources and not args.list:
        raise UsageError("name a SOURCE, or a --list of files")
    if (args.output or args.ray) and (is_live or is_piped):
        raise UsageError("--output and --ray take files; for a camera, URL or pipe, use --json")
    if args.retry and not args.output:
        raise UsageError("--retry is for the errors in an earlier --output; pass that too")
    if args.ray and args.show:
        raise UsageError("--show cannot be used with --ray")
    if args.format and not (is_piped and args.size):
        raise UsageError("--format is for raw frames on standard input: pass - and --size too")
    if args.flagged and not args.save:
        raise UsageError("--flagged limits what --save writes; pass --save DIR too")
    if args.report:
        overwriting.check_replaceable(args.report, overwriting.PAGE)


def _deciding(args: argparse.Namespace) -> dict[str, Any]:
    """The options, other than defaults, that decide what is judged and its verdict."""
    given = arguments.detector_options(args) | {"max_frames": args.max_frames, "every": args.every}
    defaults = {"every": 1}
    return {
        name: value
        for name, value in given.items()
        if name not in _SAME_RECORDS and value != defaults.get(name)
    }


def _sources(args: argparse.Namespace) -> Iterator[Any]:
    for source in args.sources:
        yield sys.stdin.buffer if source == STANDARD_INPUT else source
    if args.list:
        with sys.stdin.buffer if args.list == STANDARD_INPUT else open(args.list, "rb") as file:
            yield from _listed(file)


def _listed(file: Any) -> Iterator[Path]:
    """As `find`, a text editor or PowerShell writes it. A line is a path, never a camera."""
    is_wide = file.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff")
    for line in io.TextIOWrapper(file, "utf-16" if is_wide else "utf-8-sig", "surrogateescape"):
        name = line.rstrip("\n")
        if name.strip():
            yield Path(name if os.path.lexists(name) else name.strip().strip('"'))
