"""An evaluation as the parts of a self-contained web page."""

import heapq
import io
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import cv2
import numpy as np

from srmgap.system.text import printable
from srmgap.verdict import page
from srmgap.verdict.result import Result
from srmgap_train.evaluation import metrics, tables
from srmgap_train.evaluation.figures import groups, scores_by_class
from srmgap_train.evaluation.judging import DOCUMENTS, Case, Verdict

_SHOWN = 8


class Mistakes:
    """Thumbnails of the lowest-scoring misses and the highest-scoring false alarms."""

    def __init__(self) -> None:
        self._worst: dict[bool, list[tuple[float, int, str]]] = {True: [], False: []}
        self._order = count()

    def consider(self, case: Case, result: Result) -> None:
        if result.tampered == case.tampered or case.kind == DOCUMENTS:
            return
        heap, badness = self._worst[case.tampered], (-1 if case.tampered else 1) * result.score
        if len(heap) < _SHOWN or badness > heap[0][0]:
            push = heapq.heappush if len(heap) < _SHOWN else heapq.heappushpop
            push(heap, (badness, next(self._order), _figure(case, result)))

    def html(self, missed: bool) -> str:
        return "".join(item[2] for item in sorted(self._worst[missed], reverse=True))


def of_model(summary: dict[str, Any], verdicts: Sequence[Verdict], mistakes: Mistakes) -> str:
    """One model's part of the page."""
    problems = [
        f"{kind.replace('_', ' ')}: {item}"
        for kind, items in summary["problems"].items()
        for item in items
    ]
    parts = [page.section(summary["name"], _blocks(tables.of_model(summary)))]
    if verdicts:
        parts += [
            page.image(_curves(verdicts), "png"),
            page.section("Worst misses", mistakes.html(missed=True)),
            page.section("Worst false alarms", mistakes.html(missed=False)),
        ]
    return "".join([*parts, page.section("Problems in the data", page.bullets(problems))])


def of_comparison(comparison: dict[str, Any]) -> str:
    return page.section("Comparison", _blocks(tables.of_comparison(comparison)))


def _blocks(blocks: Iterable[tables.Block]) -> str:
    return "".join(
        page.paragraph(block) if isinstance(block, str) else page.table(block.heads, block.rows)
        for block in blocks
    )


def _curves(verdicts: Sequence[Verdict]) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure((5, 4.6), layout="constrained")
    axes = figure.subplots()
    axes.plot((0, 1), (0, 1), ":", color="gray", label="chance")
    for name, members in groups(verdicts).items():
        genuine, forged = scores_by_class(members)
        if genuine and forged:
            axes.plot(*metrics.roc(genuine, forged), label=printable(name).replace("$", r"\$"))
    axes.set(xlabel="false-alarm rate", ylabel="detection rate", title="ROC")
    axes.legend(loc="lower right")
    content = io.BytesIO()
    figure.savefig(content, dpi=100)
    return content.getvalue()


def _figure(case: Case, result: Result) -> str:
    picture = result.plot()
    if case.mask is not None:
        outlines = cv2.findContours(
            case.mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )[0]
        cv2.drawContours(picture, outlines, -1, (0, 255, 0), max(1, result.width // 300))
    note = "" if case.mask is None else " The true forgery is outlined in green."
    return page.card(case.name, [f"Score {result.score:.3f}.{note}"], [case.pixels, picture])
