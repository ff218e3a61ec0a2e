"""Decide what to do with an uploaded picture: check_upload.py FILE..."""

import sys
from pathlib import Path

from srmgap import Detector, InputError

detector = Detector()  # one for the life of the service; any thread may call it


def check_upload(content: bytes) -> str:
    try:
        result = detector.predict(content)
    except InputError as error:
        return f"refuse: {error}"
    if result.tampered:
        return f"send for review: look at {result.regions[0].box}"
    if result.inconclusive:
        return f"ask for another: {result.inconclusive}"
    return "no evidence of tampering: this does not show that it is authentic"


for name in sys.argv[1:]:
    print(check_upload(Path(name).read_bytes()))
