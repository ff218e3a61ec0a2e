"""An evaluation as a table, and as one self-contained web page."""

import heapq
import io
from collections.abc import Sequence
from itertools import count
from typing import Any

import cv2
import numpy as np

from srmgap.system.text import printable
from srmgap.verdict import page
from srmgap.verdict.result import Result
from srmgap_train.evaluation import metrics
from srmgap_train.evaluation.judging import ALL, DOCUMENTS, Case, Verdict, groups, scores_by_class

HEADS = (
    "condition", "forgeries", "genuine", "forged", "AUC", "95% interval", "detected",
    "false alarms", "at 1%", "at 2%", "pixel F1", "top region hits",
)  # fmt: skip
_SHOWN = 8


def rows(conditions: dict[str, dict[str, dict[str, Any]]]) -> list[list[str]]:
    def shown(value: Any, form: str) -> str:
        return "" if value is None else form.format(*np.atleast_1d(value))

    forms = {
        "genuine": "{}", "forged": "{}", "auc": "{:.3f}", "auc_interval": "{:.3f} to {:.3f}",
        "detection_rate": "{:.1%}", "false_alarm_rate": "{:.1%}",
        "detection_at_1_percent": "{:.1%}", "detection_at_2_percent": "{:.1%}",
        "pixel_f1": "{:.2f}", "top_region_hit_rate": "{:.1%}",
    }  # fmt: skip
    lines = []
    for condition, by_group in conditions.items():
        checks = by_group.get(ALL, {}).get("by_check", {})
        alone = {f"{ALL}, by {name}": found for name, found in checks.items() if len(checks) > 1}
        for group, figures in (by_group | alone).items():
            lines.append([condition, group, *(shown(figures.get(k), f) for k, f in forms.items())])
    return lines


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


def html(summary: dict[str, Any], verdicts: Sequence[Verdict], mistakes: Mistakes) -> bytes:
    problems = [
        f"{kind.replace('_', ' ')}: {item}"
        for kind, items in summary["problems"].items()
        for item in items
    ]
    body = [
        page.paragraph(
            f"Model {summary['model'][:12]} on {summary['backend']}; "
            f"checks: {', '.join(summary['checks'])}; threshold {summary['threshold']:.4f}."
        ),
        page.table(HEADS, rows(summary["conditions"])),
        page.image(_curves(verdicts), "png"),
        page.section("Worst misses", mistakes.html(missed=True)),
        page.section("Worst false alarms", mistakes.html(missed=False)),
        page.section("Problems in the data", page.bullets(problems)),
    ]
    return page.document(f"srmgap evaluation of {summary['data']}", body)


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
