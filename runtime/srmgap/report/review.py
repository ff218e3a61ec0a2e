"""What a reviewer is shown of any number of records: the most suspect, and a count of the rest."""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from itertools import count

from srmgap.records import shapes
from srmgap.report.cases import UNFINISHED, Case, Cases
from srmgap.verdict.values import CLEAN, TAMPERED, Record

MOST_LISTED = 1000
UNKNOWN = "not recorded"


class Review:
    """Its memory stays flat. `each_case` is given every case, kept or not."""

    def __init__(self, each_case: Callable[[Case], None] = lambda _: None) -> None:
        self.totals: Counter[str] = Counter()  # cases, by standing
        self.errors = self.alarm_count = 0
        self.was_stopped = False
        self.models: dict[str, None] = {}  # these three are sets that keep their order
        self.versions: dict[str, None] = {}
        self.options: dict[str, None] = {}
        self.period: tuple[float, float] | None = None  # Unix times of the first and last verdict
        self.alarms: deque[Record] = deque(maxlen=MOST_LISTED)  # the latest
        self.once_flagged: dict[tuple[str, str], Record] = {}  # files that have changed since
        self._each_case, self._cases = each_case, Cases(self._take)
        self._has_options = False
        self._order = count()
        self._kept: defaultdict[str, list[tuple[float, int, Case]]] = defaultdict(list)

    def read(self, records: Iterable[Record]) -> None:
        for record in records:
            self.add(record)
        self.finish()

    def add(self, record: Record) -> None:
        self._cases.add(record)
        if "verdict" in record:
            self._note_run(record)
            return
        event = record.get("event")
        self.errors += "error" in record
        self.was_stopped |= event == shapes.STOPPED
        if event == shapes.OPTIONS:
            self.options[shapes.shown(record["options"])], self._has_options = None, True
        elif event == shapes.ALARM_START:
            self.alarms.append(record)
            self.alarm_count += 1
            self._note_run(record)
        elif event == shapes.VIDEO_END and record.get("most_suspect"):
            self._note_run(record["most_suspect"] | record)
        elif event == shapes.SUPERSEDED and len(self.once_flagged) < MOST_LISTED:
            old = record["record"]
            if old["tampered"]:
                self.once_flagged.setdefault((old["source"], old.get("sha256")), old)

    def finish(self) -> None:
        """Call it after the last record of each run or file."""
        self._cases.finish()
        self._has_options = False

    def summary(self) -> str:
        """A video counts once, as its most suspect frame, and as clean only if it is whole."""
        totals = sorted(self.totals.items(), key=lambda total: (-total[1], total[0]))
        return ", ".join(f"{number:,} {name}" for name, number in totals) or "nothing was judged"

    def listed(self, standing: str) -> list[Case]:
        """The most suspect first if they have a verdict, and else in the records' order."""
        return [case for *_, case in sorted(self._kept[standing], reverse=True)]

    def _take(self, case: Case) -> None:
        self._each_case(case)
        for standing in {case.standing, *[UNFINISHED] * case.is_unfinished}:
            self.totals[standing] += 1
            rank = case.record.get("score", 1) if standing in (TAMPERED, CLEAN) else 0
            heap = self._kept[standing]
            push = heapq.heappush if len(heap) < MOST_LISTED else heapq.heappushpop
            push(heap, (rank, -next(self._order), case))

    def _note_run(self, record: Record) -> None:
        if model := record.get("model"):
            self.models[model] = None
        version = record.get("version")
        self.versions[f"srmgap {version}" if version else UNKNOWN] = None
        if not self._has_options:  # an archive names its options unless they are the defaults
            self.options[shapes.shown({}) if version else UNKNOWN] = None
        if moment := record.get("captured") or record.get("wall_time"):
            first, last = self.period or (moment, moment)
            self.period = min(first, moment), max(last, moment)
