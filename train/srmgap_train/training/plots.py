"""The loss curves of a run."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure


def save_curves(history: Sequence[dict[str, float]], path: Path) -> None:
    figure = Figure((9, 3.4), layout="constrained")
    losses, areas = figure.subplots(1, 2)
    for axes, key in (
        (losses, "training_loss"),
        (losses, "validation_loss"),
        (areas, "validation_auc"),
    ):
        points = [(entry["step"], entry[key]) for entry in history if key in entry]
        axes.plot(*zip(*points, strict=True), ".-", label=key.replace("_", " "))
        axes.set_xlabel("step")
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(path, dpi=110)
