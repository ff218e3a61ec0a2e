"""A capture loop of your own, on the fast path: capture_loop.py VIDEO_OR_DEVICE."""

import sys

import cv2

from srmgap import Detector

source = sys.argv[1]
is_camera = source.isdigit() or source.startswith(("/dev/", "rtsp://"))
capture = cv2.VideoCapture(int(source) if source.isdigit() else source)
if not capture.isOpened():
    sys.exit(f"cannot open {source}")
with Detector() as detector:
    # `detector.predict` would give each array every check, and forget it. A feed remembers earlier
    # frames, and runs the slower checks on about one frame a second.
    feed = detector.feed("camera", live=is_camera)
    while (read := capture.read())[0]:
        seconds = None if is_camera else capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        for event in feed.predict(read[1], time=seconds).alarms:
            print(f"{event.event} at frame {event.frame}, score {event.score:.3f}, {event.cause}")
