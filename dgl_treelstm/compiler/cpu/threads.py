"""Running compiled code on torch's own threads. A lane is one thread's share of a job."""

from __future__ import annotations

import os
from array import array
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch

from dgl_treelstm.engines.openmp import parallel_entry

from .assembly import INT64, Function, Module, Variable
from .machine_code import callable_at

_HOME_PROCESS = os.getpid()


def lane_count(wanted: int) -> int:
    # OpenMP's threads do not survive a fork.
    if wanted < 2 or os.getpid() != _HOME_PROCESS:
        return 1
    return min(torch.get_num_threads(), wanted)


def add_lanes(module: Module, each: str) -> None:
    """Calls ``each(job, lane)`` while lanes are left. A job starts with the next, and the count."""
    code = Function(module, "lanes", "ptr")
    (job,) = code.parameters
    take = "atomic_rmw", "add", job.pointing_at(INT64), INT64(1), "monotonic"
    lane = Variable(code.emit(*take))
    with code.repeat(lambda: lane.get() < job[1]):
        code.call(each, job, lane.get())
        lane.set(code.emit(*take))


_callable = cache(callable_at)


def run_lanes(address: int, lanes: int, numbers: Iterable[int]) -> None:
    job = array("q", (0, lanes, *numbers))
    start = job.buffer_info()[0]
    if lanes == 1:
        _callable(address, 1)(start)
    elif parallel_entry() is not None:  # A pool of our own would compete with torch's threads.
        parallel_entry()(address, start, torch.get_num_threads(), 0)
    else:
        with ThreadPoolExecutor(lanes) as pool:
            list(pool.map(_callable(address, 1), [start] * lanes))
