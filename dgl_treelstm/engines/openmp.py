"""Torch's OpenMP threads, and keeping them from stalling each other on a busy machine.

A thread that waits for the others spins, which is fastest while each has a core to itself. Beside
a busy process, it spins on the core that the thread which it waits for needs. Fewer threads would
mend that, but would round sums differently, and ``OMP_WAIT_POLICY`` is read only when torch loads.

GNU OpenMP hardly spins while a process has more threads than cores (see ``GOMP_SPINCOUNT`` in its
manual). So while cores are scarce, a background thread holds a second team, which only sleeps.
"""

from __future__ import annotations

import ctypes
import os
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from typing import Any

import torch

#: The use of the cores is measured over so many seconds.
_INTERVAL = 0.25
#: Cores are scarce if torch's threads lack more than this share of one.
_SLACK = 0.25


@cache
def parallel_entry() -> Any:
    """``GOMP_parallel(function, argument, threads, flags)`` of torch's OpenMP, or None."""
    function = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    if function is not None:
        function.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint]
        function.restype = None
    return function


def _unclaimed_seconds() -> float:
    """How long the cores that this process may use have been idle, or have worked for it."""
    import psutil

    ours, cores = os.sched_getaffinity(0), enumerate(psutil.cpu_times(percpu=True))
    idle: float = sum(times.idle + times.iowait for core, times in cores if core in ours)
    return idle + time.process_time()


def free_cores() -> float:
    """How many cores other processes leave to this one, during the next moment."""
    start, before = time.monotonic(), _unclaimed_seconds()
    time.sleep(_INTERVAL)
    return (_unclaimed_seconds() - before) / (time.monotonic() - start)


class _Watcher:
    """A background thread that holds the sleeping team at first, and whenever cores are scarce."""

    def __init__(self) -> None:
        self.threads = torch.get_num_threads()
        threading.Thread(target=self._hold_team, daemon=True).start()

    def _cores_are_scarce(self) -> bool:
        return free_cores() < self.threads - _SLACK

    def _hold_team(self) -> None:
        # The team's only job is free(NULL). It then sleeps until the thread that made it ends.
        parallel_entry()(ctypes.CDLL(None).free, None, os.cpu_count(), 0)
        while self._cores_are_scarce():
            pass
        with suppress(RuntimeError):  # No thread starts while Python exits.
            threading.Thread(target=self._wait_for_scarcity, daemon=True).start()

    def _wait_for_scarcity(self) -> None:
        while not self._cores_are_scarce():
            pass
        self._hold_team()


@cache
def _watcher() -> _Watcher | None:
    applies = sys.platform == "linux" and "OMP_WAIT_POLICY" not in os.environ and parallel_entry()
    return _Watcher() if applies else None


def share_cores() -> None:
    """From now on, torch's threads sleep and do not spin while other processes need the cores."""
    if (threads := torch.get_num_threads()) > 1 and (watcher := _watcher()):
        watcher.threads = threads
