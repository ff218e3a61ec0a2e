"""The report as a web page: what was judged and how, an index, and the evidence."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from time import time

import srmgap
from srmgap.frames.arrays import Pixels
from srmgap.report import words
from srmgap.report.cases import INCONCLUSIVE, NOT_JUDGED, PASSED_OVER, UNFINISHED, Case
from srmgap.report.review import UNKNOWN, Review
from srmgap.system.threads import processors
from srmgap.verdict import page
from srmgap.verdict.values import CLEAN, TAMPERED, Record, place_of

# A record's own pixels and its overlay. Either is None if it cannot be had.
PicturesOf = Callable[[Record], tuple[Pixels | None, Pixels | None]]
MOST_SHOWN, MOST_NEAR_MISSES = 100, 12
_MOST_AT_ONCE = 4  # pictures being decoded, each of which may be large


def html(review: Review, pictures_of: PicturesOf) -> bytes:
    flagged = [case for case in review.listed(TAMPERED) if "verdict" in case.record][:MOST_SHOWN]
    near_misses = review.listed(CLEAN)[:MOST_NEAR_MISSES]
    anchors = {id(case): f"case-{n}" for n, case in enumerate(flagged + near_misses, 1)}
    with ThreadPoolExecutor(min(processors(), _MOST_AT_ONCE)) as pool:
        cards = list(
            pool.map(lambda c: _card(c, anchors[id(c)], pictures_of), flagged + near_misses)
        )

    def listing(heading: str, standing: str) -> tuple[str, int, str]:
        total = review.totals[standing]
        return heading, total, _index(review.listed(standing), total, anchors)

    sections = [
        listing("Flagged, the most suspect first", TAMPERED),
        ("The evidence", len(flagged), "".join(cards[: len(flagged)])),
        ("Alarms", review.alarm_count, _alarms(review)),
        ("Flagged before the file changed", len(review.once_flagged), _once_flagged(review)),
        ("Nearest misses", len(near_misses), "".join(cards[len(flagged) :])),
        *(listing(s.capitalize(), s) for s in (UNFINISHED, INCONCLUSIVE, NOT_JUDGED, CLEAN)),
        listing(PASSED_OVER.capitalize(), PASSED_OVER),
    ]
    sections = [section for section in sections if section[1]]
    extent = "The run was stopped before its end, at" if review.was_stopped else "In all"
    body = [
        page.paragraph(f"{extent}: {review.summary()}."),
        page.paragraph(
            "A flag says where a person should look, and is no proof. "
            "No evidence of tampering does not mean authentic."
        ),
        page.facts(_facts(review)),
        page.contents([(heading, total) for heading, total, _ in sections]),
        *(page.section(heading, content) for heading, _, content in sections),
    ]
    return page.document("srmgap report", body)


def _facts(review: Review) -> dict[str, str]:
    period = " to ".join(dict.fromkeys(map(words.moment, review.period or ())))
    return {
        "Report made": f"{words.moment(time())[:10]}, by srmgap {srmgap.__version__}",
        "Judged": period or UNKNOWN,
        "Judged by": "; ".join(review.versions) or UNKNOWN,
        "Options": "; ".join(review.options) or UNKNOWN,
        "Model's SHA-256": ", ".join(review.models) or UNKNOWN,
    }


def _index(cases: Sequence[Case], total: int, anchors: dict[int, str]) -> str:
    rows: list[list[page.Cell]] = []
    for case in cases:
        name = page.Link(case.name, anchors[id(case)]) if id(case) in anchors else case.name
        is_scored = case.standing in (TAMPERED, CLEAN) and "score" in case.record
        said = [", ".join(words.fired(case.record)), case.detail, *words.notes(case.record)]
        score = f"{case.record['score']:.3f}" if is_scored else ""
        digest = page.Code(case.record.get("sha256") or "")
        rows.append([name, score, "; ".join(filter(None, said)), digest])
    return page.listing(("File", "Score", "Details", "SHA-256"), rows) + _rest(total - len(rows))


def _alarms(review: Review) -> str:
    rows = [
        [
            words.moment(alarm["wall_time"]) if alarm.get("wall_time") else "",
            place_of(alarm, with_frame=alarm["time"] is not None),
            alarm.get("cause", TAMPERED),
            "; ".join(words.of_alarm(alarm)),
            str(alarm.get("clip") or ""),
        ]
        for alarm in review.alarms
    ]
    heads = "Raised", "Where", "Cause", "Details", "Clip"
    return page.listing(heads, rows) + _rest(review.alarm_count - len(rows), "earlier")


def _once_flagged(review: Review) -> str:
    rows: list[list[page.Cell]] = [
        [place_of(old), f"{old['score']:.3f}", page.Code(old.get("sha256") or "")]
        for old in review.once_flagged.values()
    ]
    return page.listing(("File", "Score", "SHA-256 at the time"), rows)


def _rest(number: int, kind: str = "more") -> str:
    return page.paragraph(f"And {number:,} {kind}, which are in the records.") if number else ""


def _card(case: Case, anchor: str, pictures_of: PicturesOf) -> str:
    original, overlay = pictures_of(case.record)
    lines = list(_lines(case))
    if original is None:
        lines.append("The original cannot be shown: it has moved or changed, or was no file.")
    pictures = [pixels for pixels in (original, overlay) if pixels is not None]
    return page.card(place_of(case.record), lines, pictures, anchor)


def _lines(case: Case) -> Iterator[str]:
    record = case.record
    yield "Score {score:.3f}; the threshold is {threshold:.3f}.".format(**record)
    yield from words.explanations(record)
    if case.video:
        yield f"This is the video's most suspect frame. Of the video: {case.detail}."
    if record.get("set_aside"):
        yield f"Set aside, and not judged: {'; '.join(words.boxes(record['set_aside']))}."
    yield from (f"Note: {note}." for note in words.notes(record))
    if "editor" in record:
        yield f"Its metadata names the software {record['editor']}. That does not affect the score."
    if record.get("file"):
        yield f"Full path: {record['file']['path']}"
    if record.get("sha256"):
        yield f"SHA-256: {record['sha256']}"
