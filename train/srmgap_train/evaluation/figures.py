"""The figures that follow from the verdicts on pictures."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from srmgap_train.evaluation import metrics
from srmgap_train.evaluation.judging import DOCUMENTS, Verdict

ALL = "all"


def groups(verdicts: Sequence[Verdict]) -> dict[str, list[Verdict]]:
    """Each forgery type with the genuine pictures that it is told from."""
    real = [verdict for verdict in verdicts if verdict.kind != DOCUMENTS]
    kinds = sorted({verdict.kind for verdict in real if verdict.tampered})
    found = {ALL: real}
    for kind in kinds if len(kinds) > 1 else []:
        found[kind] = [v for v in real if v.kind == kind or not v.tampered]
    found[DOCUMENTS] = [verdict for verdict in verdicts if verdict.kind == DOCUMENTS]
    return {name: members for name, members in found.items() if members}


def scores_by_class(verdicts: Sequence[Verdict]) -> tuple[list[float], list[float]]:
    """Genuine, then forged."""
    return [v.score for v in verdicts if not v.tampered], [v.score for v in verdicts if v.tampered]


def figures(verdicts: Sequence[Verdict]) -> dict[str, Any]:
    """A figure that these pictures cannot give is None."""
    genuine, forged = scores_by_class(verdicts)
    return _ranking_figures(verdicts) | {
        "genuine": len(genuine),
        "forged": len(forged),
        "auc_interval": metrics.auc_interval(genuine, forged) if genuine and forged else None,
        "pixel_f1": metrics.mean([v.pixel_f1 for v in verdicts]),
        "top_region_hit_rate": metrics.mean([v.top_region_hits for v in verdicts]),
        "inconclusive": sum(v.inconclusive is not None for v in verdicts),
        "by_check": {
            name: _ranking_figures([_by_one_check(verdict, name) for verdict in verdicts])
            for name in dict.fromkeys(name for verdict in verdicts for name in verdict.scores)
        },
    }


def _by_one_check(verdict: Verdict, name: str) -> Verdict:
    score = verdict.scores.get(name, 0.0)
    return replace(verdict, score=score, flagged=score > verdict.threshold)


def _ranking_figures(verdicts: Sequence[Verdict]) -> dict[str, Any]:
    genuine, forged = scores_by_class(verdicts)
    both = bool(genuine and forged)
    return {
        "auc": metrics.auc(genuine, forged) if both else None,
        "detection_rate": metrics.mean([v.flagged for v in verdicts if v.tampered]),
        "false_alarm_rate": metrics.mean([v.flagged for v in verdicts if not v.tampered]),
        "detection_at_1_percent": metrics.detection_at(genuine, forged, 0.01) if both else None,
        "detection_at_2_percent": metrics.detection_at(genuine, forged, 0.02) if both else None,
    }
