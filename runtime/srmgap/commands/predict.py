"""`srmgap predict`."""

import argparse
import io
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from srmgap.commands import arguments, overwriting, process, report
from srmgap.commands.printing import Printer
from srmgap.commands.terminal import complain
from srmgap.errors import UsageError
from srmgap.frames.formats import COLOURS, DEFAULT_COLOUR, FORMATS
from srmgap.model.file import Model
from srmgap.records import shapes
from srmgap.records.job import Emit, Job, Judge, Saving, Watcher
from srmgap.report.review import Review
from srmgap.report.writing import reviewing
from srmgap.sources.cameras import connector
from srmgap.sources.events import WAIT_SECONDS, SourceOptions
from srmgap.verdict.values import Record

if TYPE_CHECKING:
    from srmgap.records.archive import Archive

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
    add("--report", type=output, metavar="FILE.html", help="a page for a reviewer, or FILE.csv")
    add("--save", type=output, metavar="DIR", help="write overlays and annotated video")
    add("--flagged", action="store_true", help="save only what is flagged, and clips around alarms")
    add(
        "--before", type=arguments.amount, default=5, metavar="SECONDS",
        help="how long before its alarm a clip begins (default: 5)",
    )  # fmt: skip
    add("--alarms-only", action="store_true", help="print and save no record for each frame")
    add(
        "--metrics", type=arguments.address, metavar="[HOST:]PORT",
        help="serve each camera's figures to Prometheus (default host: 127.0.0.1)",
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
        help=f"for a first frame, or a Ray worker; inf for ever (default: {WAIT_SECONDS:g})",
    )  # fmt: skip
    arguments.add_detector_options(parser)


def run(args: argparse.Namespace) -> int:
    live = [source for source in args.sources if connector(source, SourceOptions())]
    _check_usage(args, bool(live))
    stop = threading.Event()
    printer = Printer(args.json, bool(args.output), args.alarms_only)
    with ExitStack() as stack:
        signals = stack.enter_context(process.signals_set(stop))
        if live:
            stack.enter_context(process.standard_output_reserved())
        if args.output:
            review = _judge_into_archive(args, live, printer, stop, stack)
        elif args.report:
            review = stack.enter_context(reviewing(args.report))
            review.add({"event": shapes.OPTIONS, "source": None, "options": _deciding(args)})
            _judge(args, live, [printer.add, lambda r: review.add(shapes.dated(r))], stop)
            review.finish()
        else:
            review = Review()
            _judge(args, live, [printer.add], stop)
        review.was_stopped = stop.is_set()
        extent = "stopped before the end, at" if stop.is_set() else "in all"
        printer.finish(f"{extent}: {review.summary()}" if args.output else None)
    return 128 + signals[0] if signals else int(printer.failures + review.errors > 0)


def _judge_into_archive(
    args: argparse.Namespace,
    live: list[str],
    printer: Printer,
    stop: threading.Event,
    stack: ExitStack,
) -> Review:
    """The review is of the whole archive, with what earlier runs judged."""
    from srmgap.records.archive import EARLIER_DEFAULT_MODELS, Archive
    from srmgap.records.reading import current_records

    models = [Model.load(args.model).sha256, *(() if args.model else EARLIER_DEFAULT_MODELS)]
    archive = Archive(
        args.output, models, _deciding(args), stop, retry=args.retry, saves=bool(args.save)
    )
    stack.enter_context(closing(archive))
    if args.report:
        archive.leave_out(args.report)
    _judge(args, live, [archive.add, printer.add], stop, archive)
    archive.finish()
    review = stack.enter_context(reviewing(args.report))
    review.read(current_records(args.output))
    if review.errors > printer.failures:
        complain(f"{args.output} holds errors from before; --retry judges those files again")
    return review


def _judge(
    args: argparse.Namespace,
    live: list[str],
    sinks: list[Emit],
    stop: threading.Event,
    archive: "Archive | None" = None,
) -> None:
    names = ("every", "max_frames", "format", "colour", "size", "fps", "wait")
    saving = Saving(args.save, args.sources, args.flagged, args.before) if args.save else None
    job = Job({name: getattr(args, name) for name in names}, saving, args.alarms_only)
    with ExitStack() as stack:
        judge = _on_cluster(args, stop, stack) if args.ray else _here(args, stop, stack)
        bar = stack.enter_context(tqdm(unit=" verdicts", delay=2, disable=None, leave=False))

        def emit(record: Record) -> None:
            for sink in sinks:
                sink(record)
            bar.update(shapes.verdicts_in(record))

        if not (archive or args.ray):
            judge(job, _sources(args), emit)
            return
        from srmgap.records.entries import judge_files

        files = (source for source in _sources(args) if source not in live)
        if archive:
            files_due = chain(files, archive.sources_to_retry())
            judge_files(files_due, job, judge, emit, stop, archive.verdicts_held)
        else:
            judge_files(files, job, judge, emit, stop)
        if live and not stop.is_set():
            judge(job, live, emit)


def _here(args: argparse.Namespace, stop: threading.Event, stack: ExitStack) -> Judge:
    watchers: list[Watcher] = []
    if args.metrics:
        from srmgap.records.metrics import served

        watchers.append(stack.enter_context(served(*args.metrics)))
    detector = stack.enter_context(arguments.open_detector(args))
    if args.show:
        from srmgap.commands.window import Window

        watchers.append(stack.enter_context(closing(Window(stop))).show)
    return lambda job, sources, emit: job.run(detector, sources, emit, stop, watchers)


def _on_cluster(args: argparse.Namespace, stop: threading.Event, stack: ExitStack) -> Judge:
    from srmgap.records.cluster import Cluster

    options = arguments.detector_options(args)
    cluster = Cluster(args.ray, arguments.tuned_detector, options, args.wait, stop)
    return stack.enter_context(closing(cluster)).judge


def _check_usage(args: argparse.Namespace, is_live: bool) -> None:
    is_piped = STANDARD_INPUT in args.sources
    if not args.sources and not args.list:
        raise UsageError("name a SOURCE, or a --list of files")
    if (args.output and is_piped) or (args.ray and (is_live or is_piped)):
        raise UsageError("--output and --ray take files; for a camera, URL or pipe, use --json")
    if args.output and is_live and not args.alarms_only:
        raise UsageError("--output takes a camera or URL only with --alarms-only; or use --json")
    if args.retry and not args.output:
        raise UsageError("--retry is for the errors in an earlier --output; pass that too")
    if args.ray and (args.show or args.metrics):
        raise UsageError("--show and --metrics cannot be used with --ray")
    if args.format and not (is_piped and args.size):
        raise UsageError("--format is for raw frames on standard input: pass - and --size too")
    if args.flagged and not args.save:
        raise UsageError("--flagged limits what --save writes; pass --save DIR too")
    if args.report:
        report.check_replaceable(args.report)


def _deciding(args: argparse.Namespace) -> dict[str, Any]:
    """The options, other than defaults, that decide what is judged and its verdict."""
    defaults = {"max_frames": None, "every": 1, "alarms_only": False}
    given = arguments.detector_options(args) | {name: getattr(args, name) for name in defaults}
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
    with io.TextIOWrapper(file, "utf-16" if is_wide else "utf-8-sig", "surrogateescape") as lines:
        for name in (line.rstrip("\n") for line in lines if line.strip()):
            yield Path(name if os.path.lexists(name) else name.strip().strip('"'))
