"""A capture loop of your own, on the fast path: capture_loop.py VIDEO_OR_DEVICE."""

import sys

import cv2

from srmgap import Alarm, Detector

source = sys.argv[1]
capture, alarm = cv2.VideoCapture(int(source) if source.isdigit() else source), Alarm()
if not capture.isOpened():
    sys.exit(f"cannot open {source}")
with Detector() as detector:
    # `detector.predict` would give each array every check. A feed gives it the network alone, and
    # runs the slower checks in the background on about one frame a second.
    feed = detector.feed("camera")
    while (read := capture.read())[0]:
        if event := alarm.update(feed.predict(read[1])):
            print(f"{event.event} at frame {event.frame}, score {event.score:.3f}")
