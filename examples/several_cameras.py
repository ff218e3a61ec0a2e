"""Several sources on one detector, each with its own alarms: several_cameras.py SOURCE..."""

import sys

from srmgap import AlarmEvent, Detector, Failure

with Detector() as detector:
    for event in detector.events(sys.argv[1:]):
        if isinstance(event, AlarmEvent):
            print(f"{event.source}: {event.event} at frame {event.frame}, {event.cause}")
        elif isinstance(event, Failure):
            print(event.error)
