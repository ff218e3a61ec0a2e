"""Several sources on one detector, each with its own alarm: several_cameras.py SOURCE..."""

import sys
from collections import defaultdict

from srmgap import Alarm, Detector

alarms: dict[str | None, Alarm] = defaultdict(Alarm)
with Detector() as detector:
    for result in detector.stream(sys.argv[1:], on_error=lambda _, error: print(error)):
        if event := alarms[result.source].update(result):
            print(f"{event.source}: {event.event} at frame {event.frame}")
