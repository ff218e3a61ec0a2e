"""Decide what to do with an uploaded picture or PDF: check_upload.py FILE..."""

import sys
from pathlib import Path

from srmgap import Detector, InputError, MissingExtraError

detector = Detector()  # one for the life of the service; any thread may call it


def check_upload(content: bytes) -> str:
    try:
        result = detector.predict(content)
    except InputError as error:
        return f"refuse: {error}"
    except MissingExtraError as error:  # a HEIC or a PDF, and its extra is not installed
        return f"cannot check: {error}"
    if result.tampered:
        hints = [*result.reasons.values(), *(f"look at {region.box}" for region in result.regions)]
        return f"send for review: {'; '.join(hints)}"
    if result.inconclusive:
        return f"ask for another: {result.inconclusive}"
    return "no evidence of tampering: this does not show that it is authentic"


for name in sys.argv[1:]:
    print(check_upload(Path(name).read_bytes()))
