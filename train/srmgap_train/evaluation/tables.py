"""An evaluation's figures as lines and tables, for the terminal and the page alike."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from srmgap.model.seen import CALIBRATED, TRAINED
from srmgap_train.evaluation.figures import ALL


class Table(NamedTuple):
    heads: list[str]
    rows: list[list[str]]
    text_columns: int


Block = str | Table
Columns = dict[str, tuple[str, str]]  # by the figure's key: its heading and its format
_PICTURES: Columns = {
    "genuine": ("genuine", ""),
    "forged": ("forged", ""),
    "auc": ("AUC", ".3f"),
    "auc_interval": ("95% interval", ".3f"),
    "detection_rate": ("detected", ".1%"),
    "false_alarm_rate": ("false alarms", ".1%"),
    "detection_at_1_percent": ("at 1%", ".1%"),
    "detection_at_2_percent": ("at 2%", ".1%"),
    "pixel_f1": ("pixel F1", ".2f"),
    "top_region_hit_rate": ("top region hits", ".1%"),
}
_ALARMS: Columns = {
    "clips": ("clips", ""),
    "alarm_rate": ("with an alarm", ".0%"),
    "alarm_rate_interval": ("95% interval", ".0%"),
}
_CAUSES: Columns = {
    "inconclusive_frames": ("inconclusive", ".0%"),
    "first_alarm_by": ("raised by", ""),
}
_CLIPS: dict[str, Columns] = {
    "forged": {
        "median_seconds_to_alarm": ("median s", ".1f"),
        "most_seconds_to_alarm": ("most s", ".1f"),
        "alarmed_too_early": ("too early", ""),
        "pixel_f1": ("pixel F1", ".2f"),
    },
    "genuine": {
        "minutes": ("minutes", ".1f"),
        "false_alarms_a_clip": ("alarms a clip", ".2f"),
        "false_alarms_an_hour": ("an hour", ".1f"),
    },
}
_FLATTERED = {TRAINED: "every figure flatters it", CALIBRATED: "its false alarms read too low"}
_CHANGES = {  # by whether the file is forged, and whether it is flagged now
    (True, True): "now caught",
    (True, False): "now missed",
    (False, True): "now a false alarm",
    (False, False): "no longer a false alarm",
}


def of_model(summary: Mapping[str, Any]) -> Iterator[Block]:
    yield (
        f"{summary['name']} on {summary['backend']}; checks: {', '.join(summary['checks'])}; "
        f"threshold {summary['threshold']:.4f}, for frames {summary['frame_threshold']:.4f}"
    )
    rows = []
    for condition, by_group in summary["conditions"].items():
        checks = by_group.get(ALL, {}).get("by_check", {})
        alone = {f"{ALL}, by {name}": found for name, found in checks.items() if len(checks) > 1}
        rows += [[condition, name, *_cells(f, _PICTURES)] for name, f in (by_group | alone).items()]
    if rows:
        yield Table(["condition", "forgeries", *_heads(_PICTURES)], rows, 2)
    for label, by_kind in summary["video"].items():
        columns = _ALARMS | _CLIPS[label] | _CAUSES
        if rows := [[kind, *_cells(found, columns)] for kind, found in by_kind.items()]:
            yield Table([f"{label} video", *_heads(columns)], rows, 1)
    yield from warnings(summary)


def warnings(summary: Mapping[str, Any]) -> Iterator[str]:
    for use, names in summary["seen"].items():
        if names:
            yield (
                f"{summary['name']} was {use} on {len(names)} of these files, such as {names[0]}, "
                f"so {_FLATTERED[use]}"
            )


def of_comparison(comparison: Mapping[str, Any]) -> Iterator[Block]:
    yield f"from {comparison['before']} to {comparison['after']}, on the same files"
    rows = []
    for condition, by_figure in comparison["differences"].items():
        for key, found in by_figure.items():
            head, form = _PICTURES[key]
            values = (_shown(found[side], form) for side in ("before", "after"))
            gains = (_shown(found[part], f"+{form}") for part in ("difference", "interval"))
            rows.append([condition, head, *values, *gains])
    yield Table(["condition", "figure", "before", "after", "difference", "95% interval"], rows, 2)
    changed = [
        [change["condition"], _CHANGES[change["tampered"], change["flagged"]], change["name"]]
        for change in comparison["changed"]
    ]
    yield Table(["condition", "verdict", "file"], changed, 3) if changed else "no verdict changed"


def _heads(columns: Columns) -> list[str]:
    return [head for head, _ in columns.values()]


def _cells(figures: Mapping[str, Any], columns: Columns) -> list[str]:
    return [_shown(figures.get(key), form) for key, (_, form) in columns.items()]


def _shown(value: Any, form: str) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {count}" for name, count in value.items())
    if isinstance(value, tuple):
        return " to ".join(format(end, form) for end in value)
    return "" if value is None else format(value, form)
