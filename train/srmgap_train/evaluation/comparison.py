"""Two models on the same files: the paired differences, and the verdicts that changed."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from srmgap_train.evaluation import metrics
from srmgap_train.evaluation.clips import ClipVerdict
from srmgap_train.evaluation.figures import ALL, groups
from srmgap_train.evaluation.judging import Verdict

VIDEO = "video"
Judged = Verdict | ClipVerdict
Pairs = Sequence[tuple[Any, Any]]  # one file's verdict by the first model, and by the second


def compare(
    before: Mapping[str, Sequence[Judged]], after: Mapping[str, Sequence[Judged]]
) -> dict[str, Any]:
    """Each holds a model's verdicts by condition. Only what both could judge is compared."""
    differences, changed = {}, []
    for condition, verdicts in before.items():
        pictures = [verdict for verdict in verdicts if isinstance(verdict, Verdict)]
        theirs = {verdict.name: verdict for verdict in after[condition]}
        ours = groups(pictures).get(ALL, []) if pictures else verdicts
        pairs = [(verdict, theirs[verdict.name]) for verdict in ours if verdict.name in theirs]
        if pairs:
            differences[condition] = dict(_differences(pairs))
        changed += [
            {"condition": condition, "name": a.name, "tampered": a.tampered, "flagged": b.flagged}
            for a, b in pairs
            if a.flagged != b.flagged
        ]
    return {"differences": differences, "changed": changed}


def _differences(pairs: Pairs) -> Iterator[tuple[str, dict[str, Any]]]:
    genuine, forged = ([p for p in pairs if p[0].tampered == label] for label in (False, True))
    if genuine and forged and isinstance(pairs[0][0], Verdict):
        old, new = (
            ([pair[side].score for pair in genuine], [pair[side].score for pair in forged])
            for side in (0, 1)
        )
        interval = metrics.auc_gain_interval(old, new)
        yield "auc", _difference(metrics.auc(*old), metrics.auc(*new), interval)
    for name, members in (("detection_rate", forged), ("false_alarm_rate", genuine)):
        if members:
            was, now = np.array([(a.flagged, b.flagged) for a, b in members]).T
            gained, lost = int((now & ~was).sum()), int((was & ~now).sum())
            interval = metrics.share_gain_interval(gained, lost, len(members))
            yield name, _difference(was.mean(), now.mean(), interval)
    if overlaps := [(a.pixel_f1, b.pixel_f1) for a, b in forged if a.pixel_f1 is not None]:
        was, now = np.array(overlaps).T
        if len(overlaps) > 1:  # one value has no spread to take an interval from
            yield "pixel_f1", _difference(was.mean(), now.mean(), metrics.mean_interval(now - was))


def _difference(before: float, after: float, interval: metrics.Interval) -> dict[str, Any]:
    before, after = float(before), float(after)
    return {"before": before, "after": after, "difference": after - before, "interval": interval}
