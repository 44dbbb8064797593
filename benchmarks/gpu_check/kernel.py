"""The Triton kernel that a cell's trace gives: whether it runs, and how fast beside ``planned``."""

from __future__ import annotations

import importlib.util
import time
from typing import Any
from unittest import mock

import torch
from torch import Tensor

import dgl_treelstm as dt
from dgl_treelstm.compiler.gpu import backend

from ..own_cells import CELLS
from .comparing import Skipped, largest_error
from .training import like_sst

KINDS: dict[str, Any] = {"child-sum": dt.cells.ChildSumTreeLSTMCell} | CELLS
NAMES = ("child-sum", "attention")


def time_kernel(name: str, device: str, small: bool) -> dict[str, Any]:
    """One sweep over 32 trees, forward and backward. The best of twenty counts."""
    if torch.device(device).type != "cuda" or not importlib.util.find_spec("triton"):
        raise Skipped("it needs a CUDA device, and Triton")
    return measure(name, device, 2 if small else 32, 1 if small else 20)


def measure(name: str, device: str, trees: int, rounds: int) -> dict[str, Any]:
    torch.manual_seed(0)
    cell = KINDS[name](input_width=300, hidden_width=100).to(device)
    batch = dt.batch(tree for tree, _ in like_sst(trees)).to(device)
    x = torch.randn(batch.num_nodes, 300, device=device)

    def timed(engine: str) -> tuple[float, dict[str, Tensor]]:
        start = time.perf_counter()
        h = dt.propagate(batch, cell, cell.initial_state(x), engine=engine)["h"]
        gradients = torch.autograd.grad(h.sum(), list(cell.parameters()))
        gradients[-1].sum().item()  # Waits for the device.
        named = zip(dict(cell.named_parameters()), gradients, strict=True)
        return time.perf_counter() - start, {"the result": h.detach(), **dict(named)}

    def launches(engine: str) -> int:
        with mock.patch.object(backend, "run", wraps=backend.run) as run:
            timed(engine)
        return run.call_count

    first_use = timed("auto")[0]
    error = largest_error(timed("fused")[1], timed("planned")[1], 1e-3)
    if launches("fused") != 2:
        raise AssertionError("the Triton kernel did not run; the log line of auto says why")
    times = [[timed(engine)[0] for engine in ("fused", "planned")] for _ in range(rounds)]
    kernel, planned = (round(1000 * min(column), 2) for column in zip(*times, strict=True))
    report = {"first_use_seconds": round(first_use, 1), "largest_error": error}
    report["auto_takes_triton"] = launches("auto") > 0
    return report | {"triton_milliseconds": kernel, "planned_milliseconds": planned}
