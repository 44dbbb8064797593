"""Ctrl-C and SIGTERM, put off until a run can save."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STOPS = (signal.SIGINT, signal.SIGTERM)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM ended the run, after it had saved."""

    def __init__(self, message: str, number: int) -> None:
        super().__init__(message)
        self.exit_code = 128 + number


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect the signals, so that the loop stops between steps. A third Ctrl-C acts at once."""
    caught: list[int] = []
    own_process = os.getpid()

    def note(number: int, _: object) -> None:
        if os.getpid() != own_process:  # One that a callback forked inherits this handler.
            signal.signal(number, previous[signal.Signals(number)])
            signal.raise_signal(number)
        elif caught.count(signal.SIGINT) > 1:  # torchrun passes on the one that the terminal sent.
            raise KeyboardInterrupt
        else:
            caught.append(number)

    is_main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, note) for number in _STOPS if is_main}
    try:
        yield caught
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def deaf_children() -> Iterator[None]:
    """Shield the processes that start here from the signals, which go to the whole group."""
    if not hasattr(signal, "pthread_sigmask"):  # Windows
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
