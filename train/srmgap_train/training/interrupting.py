"""Ctrl-C between two steps, where the weights and the optimiser's state agree."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from torch import nn


@contextmanager
def stopping_between_steps(network: nn.Module, save: Callable[[], None]) -> Iterator[None]:
    """Ctrl-C waits for the network's next pass, and then saves. A second one stops at once."""
    asked = threading.Event()

    def ask(*_: object) -> None:
        asked.set()
        signal.signal(signal.SIGINT, before)

    def stop_if_asked(*_: object) -> None:
        if asked.is_set():
            save()
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGINT, ask)
    try:
        with network.register_forward_pre_hook(stop_if_asked):
            yield
        stop_if_asked()
    finally:
        signal.signal(signal.SIGINT, before)
