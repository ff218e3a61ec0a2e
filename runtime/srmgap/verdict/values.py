"""The words of a verdict. A negative one never reads as "authentic"."""

from typing import Any

Record = dict[str, Any]  # as docs/predict.md lists them
TAMPERED = "tampered"
CLEAN = "no evidence of tampering"
INCONCLUSIVE = "inconclusive: "  # followed by the reason


def place_of(record: Record, with_frame: bool = True) -> str:
    """What a record is about, such as "scan.pdf, page 2" or "a.mp4: frame 7 at 0.28 s"."""
    keys = "attachment", "page", "picture", "track"
    parts = [f"{key} {record[key]}" for key in keys if key in record]
    name = ", ".join([str(record["source"]), *parts])
    if with_frame and "frame" in record:
        return f"{name}: frame {record['frame']} at {record['time']:.2f} s"
    return name
