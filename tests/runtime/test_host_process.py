"""The library leaves its host as it found it."""

import os

import cv2

from srmgap import Detector
from support.pictures import NETWORK_ALONE, SPLICED, python


def test_threads_warnings_and_pillow_are_left_alone():
    code = """if True:
        import sys, warnings, cv2, numpy, threadpoolctl, PIL.Image
        PIL.Image.init()
        cv2.setNumThreads(5)
        def state():
            blas = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
            return cv2.getNumThreads(), blas, list(warnings.filters), set(PIL.Image.OPEN)
        before, changes = state(), []
        warnings._filters_mutated = lambda: changes.append(1)
        import srmgap
        srmgap.Detector(threads=1).predict(sys.argv[1]).plot()
        print(state() == before, changes)"""
    assert python(code, SPLICED) == "True []\n"


def test_threads_caps_the_backend():
    for threads in (1, 2):
        before = set(os.listdir("/proc/self/task"))
        with Detector(backend="cpu", threads=threads, **NETWORK_ALONE):
            assert len(set(os.listdir("/proc/self/task")) - before) == threads - 1
    assert Detector(threads=1).pictures_at_once == 1


def test_the_command_keeps_opencv_on_the_calling_thread(srmgap):
    cv2.setNumThreads(5)
    assert srmgap("predict", SPLICED).status == 0 and cv2.getNumThreads() == 1


def test_a_detector_works_in_a_child_that_is_forked_while_it_is_busy():
    code = """if True:
        import os, signal, sys, threading, srmgap
        for backend in ("cpu", "onnxruntime"):
            detector, done = srmgap.Detector(backend=backend, threads=2), threading.Event()
            expected = detector.predict(sys.argv[1]).score
            def keep_busy():
                while not done.is_set():
                    detector.predict(sys.argv[1])
            (busy := threading.Thread(target=keep_busy)).start()
            for _ in range(4):
                done.wait(0.013)
                if not (child := os.fork()):
                    signal.alarm(15)
                    os._exit([r.score for r in detector.stream(sys.argv[1])] != [expected])
                print(os.waitpid(child, 0)[1], end="", flush=True)
            done.set()
            busy.join()"""
    assert python(code, SPLICED) == "0" * 8


def test_a_forked_child_keeps_out_of_the_thread_pool_that_opencv_left_behind():
    code = """if True:
        import os, sys, cv2, srmgap
        cv2.setNumThreads(5)
        (detector := srmgap.Detector()).predict(sys.argv[1])
        if not (child := os.fork()):
            before = cv2.getNumThreads()
            detector.predict(sys.argv[1])
            os._exit(10 * before + cv2.getNumThreads())
        print(os.WEXITSTATUS(os.waitpid(child, 0)[1]), cv2.getNumThreads())"""
    assert python(code, SPLICED) == "51 5\n"
