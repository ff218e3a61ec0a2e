"""`srmgap benchmark`."""

import argparse
import os
from collections.abc import Iterable
from itertools import product
from pathlib import Path

from tqdm import tqdm

from srmgap.backends.registry import BACKENDS, GPU_BACKENDS
from srmgap.checks.registry import optional_checks
from srmgap.commands import arguments, overwriting
from srmgap.commands.terminal import say, say_json
from srmgap.errors import BackendError, UsageError, require
from srmgap.model.file import Model
from srmgap.system.threads import processors, usable_threads
from srmgap_bench import hardware, inputs, jobs, output, peers
from srmgap_bench.conclusion import conclude
from srmgap_bench.session import Row, Session
from srmgap_bench.statistics import samples_for

_TOTAL_SECONDS, _MOST_SECONDS = 12, 1.5
# Each library reads its own when it loads. ONNX Runtime has none.
_AVX2_ONLY = {"SRMGAP_ISA": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}


def configure(parser: argparse.ArgumentParser) -> None:
    add, positive, amount = parser.add_argument, arguments.positive, arguments.amount
    add("--backend", nargs="+", choices=tuple(BACKENDS), help="(default: all that are ready)")
    frames = parser.add_mutually_exclusive_group().add_argument
    frames("--size", nargs="+", type=arguments.size, default=inputs.SIZES, metavar="WxH")
    frames("--input", metavar="SOURCE", help="time your own pictures or video")
    add("--batch", nargs="+", type=positive, default=[1])
    add("--threads", nargs="+", type=positive, help="(default: 1, and the detector's default)")
    add("--memory", choices=inputs.MEMORIES, default="host", help="where a GPU's frames start")
    add("--format", choices=inputs.FORMATS, help="(default: bgr, or nv12 for a camera model)")
    add("--cameras", type=positive, default=1, help="how many share the detector")
    add("--seconds", type=amount, help="for each line of the table (default: 1.5 at most)")
    add("--fps", type=amount, help="pace frames as a camera does")
    add("--budget-ms", type=amount, help="exit 1 if p99 latency, or age with --fps, is over this")
    add("--peers", action="store_true", help="also time other libraries on the same network")
    add("--c-library", type=Path, metavar="DIR", help="also time this export of the model")
    add("--avx2", action="store_true", help="hold the kernels and the peers to AVX2")
    add("--json", action="store_true", help="print JSON, with hardware and versions")
    add("--plot", type=overwriting.output, metavar="FILE.png")
    add("--model", type=arguments.model, help=arguments.MODEL_HELP)
    add("--engine", type=Path)
    arguments.add_check_switches(add)


def run(args: argparse.Namespace) -> int:
    if args.plot:
        require("matplotlib", "--plot", "bench")
        overwriting.check_replaceable(args.plot, overwriting.PLOT)
    if args.format and args.input:
        raise UsageError("--format is for generated frames, without --input")
    if args.c_library and (args.avx2 or max(args.batch) > 1):
        raise UsageError("the C library takes no batch, and picks its own instruction set")
    if max(args.threads or [1]) > processors():
        raise UsageError(f"--threads: this process has {processors()} processors")
    if args.avx2:
        os.environ.update(_AVX2_ONLY)
    session = _open_session(args)
    frame_sets: Iterable[inputs.Frames] = (inputs.generated(*size) for size in args.size)
    count = len(args.size)
    if args.input:
        frame_sets = list(inputs.from_files(args.input))
        count = len(frame_sets)
    settings = list(product(args.batch, args.threads or sorted({1, usable_threads(None)})))
    count *= len(settings)
    seconds = args.seconds or min(
        _MOST_SECONDS, _TOTAL_SECONDS / count / len(session.backends) / len(session.jobs)
    )
    cases = ((frames, batch, threads) for frames in frame_sets for batch, threads in settings)
    bar = tqdm(cases, "timing", count, disable=None, leave=False)
    rows = [
        row
        for frames, batch, threads in bar
        for row in session.measure(frames, batch, threads, seconds)
    ]
    machine = hardware.describe()
    title = " with ".join(filter(None, [machine["cpu"], machine["gpu"].get("name")]))
    budget = args.budget_ms or (args.fps and 1e3 / args.fps)
    conclusions = [conclude(row, budget) for row in _in_use(rows, session, args)]
    sentences = [conclusion.sentence for conclusion in conclusions]
    if args.json:
        facts = {"avx2_only": args.avx2, "rows": rows, "skipped": session.skipped}
        say_json(machine | facts | {"conclusions": sentences})
    else:
        say(f"{title}; {machine['processors']} processors")
        for name, reason in session.skipped.items():
            say(f"not run: {name}: {reason}")
        output.print_tables(rows)
        for line in ("", *sentences):
            say(line)
    if args.plot:
        output.save_plot(rows, title, budget, args.plot)
    return int(bool(args.budget_ms) and not all(c.keeps_up for c in conclusions))


def _open_session(args: argparse.Namespace) -> Session:
    model = Model.load(args.model)
    plain = inputs.PEER_FORMATS[model.weights.channels]
    sizes = [] if args.input else args.size
    is_even = sizes and not any(side % 2 for size in sizes for side in size)
    format = args.format or plain[0 if is_even else -1]
    if args.peers and format not in plain:
        raise UsageError(f"the peers convert no pixels: for this model, use {' or '.join(plain)}")
    rivals = peers.all_peers(model, args.avx2) if args.peers else []
    least = samples_for(99) if args.budget_ms else 3
    backends = args.backend or list(BACKENDS if args.memory == "host" else GPU_BACKENDS)
    switches = {c.name: on for c in optional_checks() if (on := getattr(args, c.name)) is not None}
    # Whoever asks whether a device keeps up means with all that they would run.
    is_whole = args.input or args.fps or args.budget_ms or args.cameras > 1 or switches
    timed = [jobs.NETWORK] * bool(args.peers or args.c_library or not is_whole) + [
        jobs.WHOLE
    ] * bool(is_whole)
    load = jobs.Workload(args.memory, format, args.cameras, args.fps)
    session = Session(
        args.model, args.engine, backends, rivals, timed, load, switches, least, args.c_library
    )
    session.keep_ready_backends()
    if not session.backends or (args.backend and session.skipped):
        raise BackendError("\n".join(f"{name}: {why}" for name, why in session.skipped.items()))
    return session


def _in_use(rows: list[Row], session: Session, args: argparse.Namespace) -> list[Row]:
    """The rows of what was asked for, or else of what a detector would choose by itself."""
    backends = args.backend or session.backends[:1]  # they are in the order that `auto` tries
    threads = args.threads or [usable_threads(None)]
    return [
        row
        for row in rows
        if row["name"] in backends and row["threads"] in threads and row["job"] == session.jobs[-1]
    ]
