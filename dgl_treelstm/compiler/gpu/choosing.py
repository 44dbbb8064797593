"""Whether ``auto`` takes a Triton kernel: it must be cheap to compile, and faster on this card."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from dgl_treelstm.compiler.expressions import Unsuited
from dgl_treelstm.compiler.sweep import Sweep
from dgl_treelstm.compiler.tracing.tape import Form
from dgl_treelstm.engines.schedule import Schedule

#: A kernel has a branch for each kind of node, and takes longer to compile with each.
MOST_KINDS = 4
#: So many sweeps are compiled for a class of cell with the same fields.
MOST_SWEEPS = 8
_ROUNDS = 3
_COMPILED: defaultdict[tuple[type, Form], set[Any]] = defaultdict(set)


def admit(kind: type, form: Form, sweep: Sweep) -> None:
    """Count a sweep among those compiled for a class of cell, or raise ``Unsuited``."""
    if len(sweep.kernels) > MOST_KINDS:
        raise Unsuited("its equations differ for too many numbers of children to compile for a GPU")
    compiled, kernels = _COMPILED[kind, form], tuple(sweep.kernels)
    if kernels not in compiled and len(compiled) >= MOST_SWEEPS:
        raise Unsuited(f"it needs more than {MOST_SWEEPS} different sweeps compiled for the GPU")
    compiled.add(kernels)


def size_class(schedule: Schedule) -> tuple[int, ...]:
    """Equal for batches whose nodes, largest graphs and depths are within the same powers of 4."""
    sizes = schedule.num_nodes, np.diff(schedule.offsets).max(), schedule.depth
    return tuple(int(size).bit_length() // 2 for size in sizes)


def seconds(work: Callable[[], Any], device: torch.device) -> float:
    """The best time of a few runs, after one that may compile. It uses up no random numbers."""
    cards, times = [device] if device.type == "cuda" else [], []
    try:
        with torch.random.fork_rng(cards):
            for _ in range(1 + _ROUNDS):
                start = time.perf_counter()
                work()
                for card in cards:
                    torch.cuda.synchronize(card)
                times.append(time.perf_counter() - start)
    except torch.cuda.OutOfMemoryError:
        return math.inf
    return min(times[1:])
