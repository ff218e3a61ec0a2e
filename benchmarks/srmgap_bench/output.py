"""The benchmark's tables and its plot."""

import math
from collections.abc import Sequence
from pathlib import Path

from srmgap.commands.terminal import say, table
from srmgap_bench import in_c
from srmgap_bench.jobs import WHOLE
from srmgap_bench.session import Row
from srmgap_bench.statistics import FIGURES

_CASE = ("size", "batch", "threads")


def print_tables(rows: Sequence[Row]) -> None:
    ours = [row for row in rows if row["network"] is None]
    phases = dict.fromkeys(phase for row in ours for phase in row["phases_ms"])
    _table("Latency, ms", rows, [
        {"samples": str(row["samples"])}
        | {figure: _number(row["latency_ms"][figure]) for figure in FIGURES}
        | {"frames/s": _number(row["frames_per_second"])}
        | {"note": "" if row["same_answer"] else f"differs by {row['difference']:.2g}"}
        for row in rows
    ])  # fmt: skip
    _table("Where the time goes (p50, ms), and what a new process takes", ours, [
        {phase: _number(row["phases_ms"].get(phase, {}).get("p50")) for phase in phases}
        | {"cold start": _number(row["cold_start_ms"]), "peak MB": _number(row["peak_memory_mb"])}
        for row in ours
    ])  # fmt: skip
    paced = [row for row in rows if "age_ms" in row]
    _table("Frame age at the verdict, ms", paced, [
        {figure: _number(row["age_ms"][figure]) for figure in FIGURES}
        | {"missed deadlines": str(row["missed"])}
        for row in paced
    ])  # fmt: skip
    compared = [row for row in ours if row["speed_up"]]
    _table("Times as fast as the fastest peer that gives the same answer (p50)", compared, [
        {
            network: "{times:.2f} ({peer})".format(**row["speed_up"][network])
            if network in row["speed_up"] else ""
            for network in ("published", "folded")
        }
        for row in compared
    ])  # fmt: skip


def save_plot(rows: Sequence[Row], title: str, budget: float | None, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter

    cases = list(dict.fromkeys(map(_case, rows)))
    figure = Figure((9, 2 + 0.5 * len(cases)), layout="constrained")
    axes = figure.subplots()
    counted = [row for row in rows if row["same_answer"]]
    names = list(dict.fromkeys(map(_name, counted)))
    for number, name in enumerate(names):
        mine = [row for row in counted if _name(row) == name]
        marker = {None: "o", "published": "x", "folded": "+"}[mine[0]["network"]]
        offset = 0.6 * ((number + 0.5) / len(names) - 0.5)
        places = [cases.index(_case(row)) + offset for row in mine]
        middles, worst = ([row["latency_ms"][key] for row in mine] for key in ("p50", "max"))
        (dots,) = axes.plot(middles, places, marker, label=name, ms=7)
        axes.hlines(places, middles, worst, dots.get_color(), lw=1.5)
        tails = [row["latency_ms"]["p99"] or math.nan for row in mine]
        axes.plot(tails, places, "|", color=dots.get_color(), ms=9)
    if budget:
        axes.axvline(budget, color="black", ls="--", label=f"budget, {budget:.3g} ms")
    label = "latency, ms: the mark is p50, the tick p99, and the line ends at the slowest"
    axes.set(xscale="log", xlabel=label, title=title, ylim=(len(cases) - 0.5, -0.5))
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_yticks(range(len(cases)), cases)
    axes.grid(alpha=0.3, which="both")
    figure.legend(loc="outside right upper", fontsize="small")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def _table(title: str, rows: Sequence[Row], cells: Sequence[dict[str, str]]) -> None:
    if rows:
        heads = [head for head in cells[0] if any(line[head] for line in cells) or head in FIGURES]
        lines = [
            [_name(row), *(str(row[key]) for key in _CASE), *(line[head] for head in heads)]
            for row, line in zip(rows, cells, strict=True)
        ]
        say("")
        say(title)
        table(["", *_CASE, *heads], lines)


def _name(row: Row) -> str:
    if row["network"]:
        return f"{row['name']}, {row['network']}"
    if row["name"] == in_c.NAME:
        return f"srmgap {row['name']}"
    return f"srmgap {row['name']}, {'whole job' if row['job'] == WHOLE else 'network alone'}"


def _case(row: Row) -> str:
    return "{size}, batch {batch}, threads {threads}".format(**row)


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.{3 if value < 1 else 2 if value < 100 else 0}f}"
