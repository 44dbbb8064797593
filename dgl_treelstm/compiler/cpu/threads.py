"""Running compiled code on torch's own threads. A lane is one thread's share of a job."""

from __future__ import annotations

import os
from array import array
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import torch

from dgl_treelstm.engines.openmp import parallel_entry

from .assembly import INT64, Function, Module, Variable
from .machine_code import callable_at

_HOME_PROCESS = os.getpid()


def lane_count(wanted: int) -> int:
    """How many of the wanted lanes can have a thread."""
    # OpenMP's threads do not survive a fork.
    if wanted < 2 or os.getpid() != _HOME_PROCESS:
        return 1
    return min(torch.get_num_threads(), wanted)


def add_lanes(module: Module, each: str) -> None:
    """Write the function that threads run: it calls ``each(job, lane)`` while lanes are left.

    A job starts with the number of the next lane, and the count of lanes.
    """
    code = Function(module, "lanes", "ptr")
    (job,) = code.parameters
    take = "atomic_rmw", "add", job.pointing_at(INT64), INT64(1), "monotonic"
    lane = Variable(code.emit(*take))
    with code.repeat(lambda: lane.get() < job[1]):
        code.call(each, job, lane.get())
        lane.set(code.emit(*take))


def run_lanes(address: int, lanes: int, numbers: Iterable[int]) -> None:
    """Run a function from ``add_lanes`` on a job of these numbers, and wait for all its lanes."""
    job = array("q", (0, lanes, *numbers))
    start = job.buffer_info()[0]
    if lanes == 1:
        callable_at(address, 1)(start)
    elif parallel_entry() is not None:  # A pool of our own would compete with torch's threads.
        parallel_entry()(address, start, torch.get_num_threads(), 0)
    else:
        with ThreadPoolExecutor(lanes) as pool:
            list(pool.map(callable_at(address, 1), [start] * lanes))
