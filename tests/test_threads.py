"""Torch's threads stop spinning while other processes need the cores."""

import os
import subprocess
import sys
import textwrap

import pytest

from dgl_treelstm.engines import openmp

from .helpers import process_options, python

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or openmp.parallel_entry() is None or os.cpu_count() < 2,
    reason="it needs GNU OpenMP and two cores",
)

#: Torch is imported first, and the test says how many cores are free.
START = """
import os, queue, time, torch
import dgl_treelstm as dt
from dgl_treelstm.engines import openmp

reports, asked = queue.Queue(), queue.Queue()
openmp.free_cores = lambda: asked.put(None) or reports.get()
torch.set_num_threads(2)
rows = [(tree, "ab"[n % 2]) for n, (tree, _) in enumerate(dt.datasets.questions()[:40])]
vectors = lambda: dt.fit("classify", rows, epochs=1, device="cpu").embed([rows[0][0]]).tolist()


def report(free):
    reports.put(free)
    asked.get(timeout=60)


def has_threads(count):
    deadline = time.monotonic() + 60
    while len(os.listdir("/proc/self/task")) != count and time.monotonic() < deadline:
        time.sleep(0.01)
    return time.monotonic() < deadline
"""


def run(program, **variables):
    env = {k: v for k, v in process_options()["env"].items() if k != "OMP_WAIT_POLICY"}
    done = python("-c", START + textwrap.dedent(program), env=env | variables)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr


@pytest.mark.slow
def test_a_sleeping_team_is_held_while_cores_are_scarce_and_changes_no_bit():
    run("""
        when_scarce = vectors()
        asked.get(timeout=60)
        with_team = len(os.listdir("/proc/self/task"))
        report(2.0)
        assert has_threads(with_team - (os.cpu_count() - 1))
        assert vectors() == when_scarce
        report(1.5)
        assert has_threads(with_team)
    """)


@pytest.mark.slow
def test_a_policy_that_the_user_chose_is_left_alone():
    program = """
        vectors()
        assert asked.empty()
    """
    run(program, OMP_WAIT_POLICY="passive")


def test_a_core_that_another_process_fills_is_not_free():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    spin = [sys.executable, "-c", "print(flush=True)\nwhile True: pass"]
    with subprocess.Popen(spin, stdout=subprocess.PIPE) as busy:
        try:
            busy.stdout.readline()
            assert openmp.free_cores() < 0.5
        finally:
            busy.kill()
            os.sched_setaffinity(0, allowed)
