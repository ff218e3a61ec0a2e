"""A service that judges uploaded pictures and PDFs.

pip install fastapi uvicorn python-multipart
uvicorn upload_service:app
curl -F file=@photo.jpg http://127.0.0.1:8000/check
"""

import os
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, HTTPException, Request, UploadFile

from srmgap import Detector, InputError, MissingExtraError

MAX_BYTES = int(os.environ.get("MAX_UPLOAD_BYTES", 20_000_000))
# A small file can unpack to a large picture, so only this many are in memory at once.
turns = threading.Semaphore(2)


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Detector]]:
    with Detector() as detector:  # one for the life of the service; any thread may call it
        yield {"detector": detector}


# A longer request gets 413 as soon as that is known, whether or not it states its length.
app = FastAPI(lifespan=lifespan, max_body_size=MAX_BYTES)


@app.post("/check")
def check(request: Request, file: UploadFile) -> dict[str, Any]:
    """Not async, so that FastAPI runs it in a thread and goes on answering others."""
    detector: Detector = request.state.detector
    try:
        with turns:
            return detector.predict(file.file.read()).to_dict()
    except InputError as error:
        raise HTTPException(422, str(error)) from error
    except MissingExtraError as error:
        raise HTTPException(415, "this service does not read that format") from error
