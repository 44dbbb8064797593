"""What a sweep hands to the backend that computes it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from dgl_treelstm.engines.schedule import Schedule

from .deriving.kernels import Pass
from .expressions import Array, Unfusable, Weight
from .layout import Layout


class Uncompiled(Unfusable):
    """A backend's compiler does not work here."""


class Job(NamedTuple):
    """One sweep over one graph: the order of its nodes, and the tensors behind its arrays."""

    schedule: Schedule
    layout: Layout
    dtype: torch.dtype
    device: torch.device
    #: Matrices whose rows are contiguous. A gradient may have a copy for each lane before them.
    arrays: dict[Array, Tensor]
    #: Each node's row, in the arrays that do not have one for every node.
    rows: dict[Array, Tensor]
    #: For each kernel, the work arrays that outlive a pass. A backend makes the others.
    work: list[dict[Array, Tensor]]

    def weight(self, weight: Weight) -> Tensor:
        return self.arrays[Array("weight", weight.matrix)]


class Backend(Protocol):
    """A module that runs passes: ``cpu.backend``, ``gpu.backend`` or ``in_torch``."""

    ADDS_TO_COPIES: bool

    def lanes_for(self, schedule: Schedule) -> int: ...

    def matmul(self, a: Tensor, b: Tensor, /) -> Tensor: ...

    def run(self, job: Job, passes: Sequence[Pass], backward: bool) -> None:
        """Run each kernel's pass over its nodes, level by level."""
