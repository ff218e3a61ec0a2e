from pathlib import Path

import numpy as np
import pytest

from srmgap_train.evaluation import metrics
from support import datasets
from support.pictures import CAT, GENUINE, SPLICE_BOX, SPLICED, shared


def test_auc_counts_pairs_and_halves_ties():
    assert metrics.auc([0, 1, 2], [1, 3]) == pytest.approx(4.5 / 6)
    rng = np.random.default_rng(0)
    low, high = metrics.auc_interval(rng.normal(0, 1, 300), rng.normal(1, 1, 300))
    assert low < 0.7602 < high and high - low < 0.1  # the true area is 0.7602


def test_figures_problems_and_report(srmgap):
    for source, name in [
        (GENUINE, "authentic/a.jpg"), (CAT, "authentic/b.jpg"), (SPLICED, "tampered/found/a.jpg"),
        (GENUINE, "tampered/<i>missed/<script>.jpg"),
    ]:  # fmt: skip
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        # A byte after the end, since one file may not be in both classes.
        Path("data", name).write_bytes(source.read_bytes() + b"\0" * ("missed" in name))
    mask = np.zeros((400, 600), np.uint8)
    mask[SPLICE_BOX[1] : SPLICE_BOX[3], SPLICE_BOX[0] : SPLICE_BOX[2]] = 255
    datasets.write("data/masks/found/a.png", mask)
    datasets.write("data/masks/<script>.png", mask.T)
    options = "--json --report r.html --conditions all --documents 1 --no-copy-move"
    outcome = srmgap("evaluate", "data", *options.split())
    (summary,) = outcome.records
    original = summary["conditions"]["original"]
    assert outcome.status == 0 and len(summary["conditions"]) == 12
    assert original["all"]["by_check"]["network"]["detection_at_1_percent"] == 0.5
    assert (original["all"]["detection_rate"], original["all"]["false_alarm_rate"]) == (0.5, 0)
    assert original["found"]["auc"] == original["found"]["top_region_hit_rate"] == 1
    assert original["found"]["pixel_f1"] > 0.6 and original["synthetic documents"]["forged"] == 1
    assert "400x600" in summary["problems"]["mismatched_masks"][0]
    page = Path("r.html").read_text()
    assert page.count("<img") == 3 and "<script>" not in page and "<i>" not in page

    Path("data/authentic/c.jpg").touch()
    outcome = srmgap("evaluate", "data", "--no-copy-move")
    assert outcome.status == 1 and "c.jpg" in outcome.err and "50.0%" in outcome.out


def test_the_shipped_model_on_columbia(srmgap):
    (summary,) = srmgap("evaluate", shared("columbia-colour"), "--json", "--no-copy-move").records
    figures = summary["conditions"]["original"]["all"]
    assert (figures["genuine"], figures["forged"]) == (21, 20)
    assert figures["auc"] >= 0.95 and figures["pixel_f1"] > 0.3


def test_detection_at_a_false_alarm_rate():
    assert metrics.detection_at(range(100), [96.5, 97.5, 98.5, 99.5], 0.02) == 0.75
