"""Whether this device keeps up, in a sentence for each case."""

from typing import NamedTuple

from srmgap_bench.jobs import WHOLE
from srmgap_bench.session import Row


class Conclusion(NamedTuple):
    sentence: str
    keeps_up: bool | None  # None: there was nothing to keep up with


def conclude(row: Row, budget: float | None) -> Conclusion:
    job = "the whole job" if row["job"] == WHOLE else "the network alone"
    cameras = f", {row['cameras']} cameras" if row["cameras"] > 1 else ""
    batch = f", batch {row['batch']}" if row["batch"] > 1 else ""
    case = f"{row['name']} at {row['size']}{cameras}{batch}, threads {row['threads']}, {job}"
    if budget is None:
        return Conclusion(f"{case}: {row['frames_per_second']:.4g} frames a second.", None)
    figures = row.get("age_ms") or row["latency_ms"]
    name = "max" if figures["p99"] is None else "p99"
    tail = figures[name]
    measured = f"{name} is {tail:.3g} ms against {budget:.3g} ms"
    if tail <= budget:
        return Conclusion(f"{case}: keeps up; {measured}, {1 - tail / budget:.0%} headroom.", True)
    return Conclusion(f"{case}: does not keep up; {measured}, {tail / budget - 1:.0%} over.", False)
