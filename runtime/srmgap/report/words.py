"""What a record says beyond its verdict, in sentences. No check is known here by name."""

from collections.abc import Iterator
from datetime import datetime, timezone

from srmgap.checks.registry import check_named
from srmgap.verdict.values import Record


def fired(record: Record) -> list[str]:
    scores = record["scores"] if "verdict" in record and record["tampered"] else {}
    return [name for name, score in scores.items() if score > record["threshold"]]


def explanations(record: Record) -> Iterator[str]:
    for name in fired(record):
        check, reason = check_named(name), record.get("reasons", {}).get(name)
        said = [check.explanation if check else "", _sentence(reason) if reason else ""]
        yield f"{name} ({record['scores'][name]:.3f}): {' '.join(filter(None, said))}"


def of_alarm(alarm: Record) -> list[str]:
    said = [", ".join(alarm.get("checks", ())), *reasons(alarm)]
    return list(filter(None, [*said, *few(boxes(alarm.get("regions", []))), alarm.get("problem")]))


def few(places: list[str]) -> list[str]:
    return places[:3] + ([f"{len(places) - 3} more"] if places[3:] else [])


def reasons(record: Record) -> list[str]:
    """Like the notes, they lose any full stop, since they go into lists."""
    return [reason.removesuffix(".") for reason in record.get("reasons", {}).values()]


def notes(record: Record) -> list[str]:
    return [note.removesuffix(".") for some in record.get("notes", {}).values() for note in some]


def boxes(regions: list[Record]) -> list[str]:
    return ["{} at {},{},{},{}".format(region["kind"], *region["box"]) for region in regions]


def moment(unix_time: float) -> str:
    return f"{datetime.fromtimestamp(unix_time, timezone.utc):%Y-%m-%d %H:%M:%S} UTC"


def _sentence(words: str) -> str:
    return words[0].upper() + words[1:].removesuffix(".") + "."
