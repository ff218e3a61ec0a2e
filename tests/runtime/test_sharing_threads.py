"""Decoding, the network and the slower checks share the threads that a detector may use."""

import io
import threading

import pytest

from srmgap import Detector
from srmgap.backends.cpu.backend import _library
from srmgap.checks.copy_move.check import CopyMoveCheck
from srmgap.system.parallel import in_order, read_ahead
from srmgap.system.threads import processors
from support.pictures import NETWORK_ALONE, photo

needs_two = pytest.mark.skipif(processors() < 2, reason="it needs two processors")


def test_the_next_item_has_its_thread_before_this_one_is_worked_on():
    spare, may_go = threading.Semaphore(1), threading.Event()

    def items():
        yield 1
        may_go.wait(5)
        yield 2

    ahead = read_ahead(items(), spare, lambda _: False)
    assert next(ahead) == 1 and not spare.acquire(blocking=False)
    may_go.set()
    assert list(ahead) == [2]
    assert [spare.acquire(blocking=False) for _ in range(2)] == [True, False]


def test_reading_goes_on_when_no_thread_is_spare():
    spare = threading.Semaphore(0)
    assert list(read_ahead((n for n in range(3)), spare, lambda _: False)) == [0, 1, 2]
    assert not spare.acquire(blocking=False)


@needs_two
def test_a_quiet_pipe_leaves_the_network_its_threads():
    is_waiting, may_go = threading.Event(), threading.Event()

    class Pipe(io.BytesIO):
        def read(self, size):
            if self.tell():
                is_waiting.set()
                may_go.wait(5)
            return super().read(size)

    with Detector(threads=2, **NETWORK_ALONE) as detector:
        results = detector.stream(Pipe(photo(64, 64).tobytes() * 2), format="bgr", size=(64, 64))
        next(results)
        assert is_waiting.wait(5)
        is_free = detector._judge.network.options.spare_threads.acquire(timeout=1)
        may_go.set()
        assert is_free and len(list(results)) == 1


def test_a_slow_item_does_not_idle_the_other_thread():
    later_one_ran = threading.Event()

    def work(number):
        if number == 3:
            later_one_ran.set()
        return number or later_one_ran.wait(2)

    assert list(in_order(work, range(5), 2, lambda _: True)) == [True, 1, 2, 3, 4]


@needs_two
def test_the_network_calls_no_helper_while_another_picture_is_being_checked(monkeypatch):
    examine, called = CopyMoveCheck.examine, []
    with Detector(backend="cpu", threads=2) as detector:
        frame = detector.lend_frame(128, 128)
        frame[:] = photo(128, 128)

        def meanwhile(*arguments):
            other = threading.Thread(target=detector.predict, args=[frame])
            other.start()
            other.join()
            return examine(*arguments)

        monkeypatch.setattr(CopyMoveCheck, "examine", meanwhile)
        monkeypatch.setattr(_library(), "srmgap_network_allow", lambda _, n: called.append(n))
        detector.predict(photo(128, 128))
        detector.predict(frame)
        assert called == [1, 0, 1]  # helpers for the picture, the frame meanwhile, and a later one
        with detector._judge.network.options.spare_threads:
            pass
        assert called[3:] == [0, 1]
