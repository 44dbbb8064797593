"""Running passes on a CUDA device. Triton is imported by the first kernel that is made."""

from __future__ import annotations

import linecache
from collections.abc import Sequence
from contextlib import nullcontext
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from dgl_treelstm.compiler.deriving.kernels import Pass
from dgl_treelstm.compiler.expressions import Array
from dgl_treelstm.compiler.job import Job, Uncompiled
from dgl_treelstm.compiler.layout import Layout
from dgl_treelstm.engines.batching import to_device
from dgl_treelstm.engines.schedule import Schedule
from dgl_treelstm.support.files import digest

from .source import Source

ADDS_TO_COPIES, matmul = False, torch.mm
#: With more stages, a load could move ahead of the barrier that it waits for. With fusion, the
#: backward pass could round otherwise than the forward pass, and miss a maximum.
OPTIONS = {"num_warps": 4, "num_stages": 1, "enable_fp_fusion": False}
_MOST_LANES = 1024


def lanes_for(schedule: Schedule) -> int:
    return min(len(schedule.offsets) - 1, _MOST_LANES)


@lru_cache(maxsize=256)
def kernel_of(passes: tuple[Pass, ...], backward: bool, looked_up: frozenset[Array]) -> Any:
    """The kernel, and what its parameters stand for."""
    source = Source(passes, backward, looked_up)
    return _defined(source.text), list(source.parameters)


@lru_cache(maxsize=256)
def _defined(text: str) -> Any:
    """Run a kernel's source text, and return the kernel."""
    # Triton compiles from a function's source, which it looks up by the name of its file.
    name = f"sweep_{digest(text)}.py"
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    names: dict[str, Any] = {"__name__": name.removesuffix(".py")}
    exec(compile(text, name, "exec", dont_inherit=True), names)
    return names["sweep"]


def _on_device(_: Schedule, layout: Layout, device: torch.device) -> Tensor:
    return to_device(layout.numbers[: layout.spans["lane_steps"][1]], device)


def _argument(job: Job, kind: str, kernel: Any, which: Any) -> Tensor | int:
    """What to pass for one of the ``parameters`` of a ``Source``."""
    layout = job.layout
    if kind == "layout":
        return job.schedule.plan(_on_device, layout, job.device)
    if kind == "offset":
        return layout.spans[which][0]
    if kind == "first":
        return layout.starts[kernel][which]
    if kind == "rows":
        return job.rows[which]
    if kind != "work":
        return job.arrays[which] if kind == "array" else job.arrays[which].stride(0)
    if which in job.work[kernel]:
        return job.work[kernel][which]
    shape = layout.counts[kernel][which.name.per_edge], which.name.width
    return torch.empty(shape, dtype=job.dtype, device=job.device)


def launch_of(job: Job, passes: Sequence[Pass], backward: bool) -> tuple[Any, list[Tensor | int]]:
    """The kernel, and its arguments."""
    kernel, parameters = kernel_of(tuple(passes), backward, frozenset(job.rows))
    return kernel, [_argument(job, *parameter) for parameter in parameters]


def run(job: Job, passes: Sequence[Pass], backward: bool) -> None:
    """Run all passes in one launch. Raises ``Uncompiled`` if Triton fails."""
    try:
        kernel, arguments = launch_of(job, passes, backward)
        with torch.cuda.device(job.device) if job.device.type == "cuda" else nullcontext():
            kernel[(job.layout.lanes,)](*arguments, **OPTIONS)
    except torch.cuda.OutOfMemoryError:
        raise
    except Exception as error:  # An old card, no C compiler for Triton's launcher, and so on.
        last = f"{type(error).__name__}: {error}".strip().splitlines()[-1]
        raise Uncompiled(f"Triton fails here ({last})") from error
