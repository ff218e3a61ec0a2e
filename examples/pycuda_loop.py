"""Judge frames that a pycuda application holds on the GPU: pycuda_loop.py VIDEO."""

import sys

import cv2
import pycuda.autoprimaryctx  # noqa: F401  (autoinit's context would not be the detector's)
from pycuda import driver, gpuarray

from srmgap import Detector

capture, stream = cv2.VideoCapture(sys.argv[1]), driver.Stream()
if not capture.isOpened():
    sys.exit(f"cannot open {sys.argv[1]}")
on_gpu = None
with Detector() as detector:
    while (read := capture.read())[0]:
        frame = read[1]
        if on_gpu is None:
            on_gpu = gpuarray.empty(frame.shape, frame.dtype)
        on_gpu.set_async(frame, stream)
        # The application's own kernels go here, on the same stream.
        stream.synchronize()  # a pycuda array does not say which stream is writing it
        print(detector.predict(on_gpu).verdict)
