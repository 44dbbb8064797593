"""The backend that needs no compiler: it runs a sweep's passes in torch's own operations.

It works on any device and under autograd, and so gives second derivatives. All sizes are known on
the host, which therefore never waits for the device.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dgl_treelstm.engines.batching import to_device
from dgl_treelstm.engines.schedule import Schedule

from .deriving.kernels import Pass
from .deriving.stages import Loop, Write
from .expressions import EACH, Array, Expression, Place, once, read
from .job import Job
from .layout import Layout

ADDS_TO_COPIES, matmul = False, torch.mm
#: The pointwise operations that are not a function of torch with the same name.
_OPERATIONS: dict[str, Callable[..., Tensor]] = {
    "where": lambda test, yes, no: torch.where(test != 0, yes, no),
    "spread": lambda x: x,
}


def lanes_for(schedule: Schedule) -> int:
    return 1


def evaluator(
    leaf: Callable[[Expression, Any], Tensor], dtype: torch.dtype, device: torch.device
) -> Callable[[Expression], Tensor]:
    """A function that computes expressions, as tensors that broadcast.

    It does the pointwise operations itself, and asks ``leaf`` for reads and products.
    """

    def compute(x: Expression, below: Any) -> Tensor:
        if x.op == "constant":
            return torch.full((1, 1), x.detail, dtype=dtype, device=device)
        if x.op == "column":
            return torch.arange(x.detail, x.detail + x.width, dtype=dtype, device=device)[None]
        if x.op == "across":
            row = below(x.arguments[0]).expand(-1, x.arguments[0].width)
            return _across(x.detail, row)
        if x.op in ("read", "degree", "position", "columns"):
            return leaf(x, below)
        if x.op == "ruled":
            value, *operands = map(below, x.arguments)
            if not any(operand.requires_grad for operand in operands):
                return value.detach()
            result: Tensor = _Ruled.apply(x.detail, value.detach(), *operands)
            return result
        function = _OPERATIONS.get(x.op) or getattr(torch, x.op)
        return function(*map(below, x.arguments)).to(dtype)

    return once(compute)


class _Ruled(torch.autograd.Function):
    """A ``ruled`` expression under autograd. Its gradients can be differentiated again."""

    @staticmethod
    def forward(context: Any, rule: Any, value: Tensor, *operands: Tensor) -> Tensor:
        result = torch.broadcast_tensors(value, *operands)[0].clone()
        context.rule = rule
        context.set_materialize_grads(False)
        context.save_for_backward(result, *operands)
        return result

    @staticmethod
    def backward(context: Any, d: Tensor | None) -> Any:
        y, *operands = context.saved_tensors
        if d is None:
            return (None,) * (2 + len(operands))
        given = [y, d, *operands]
        names = [read(Place(Array("operand", n), "shared"), 1) for n in range(len(given))]
        evaluate = evaluator(lambda x, _: given[x.detail.array.name], y.dtype, y.device)
        shares = zip(context.rule(*names), operands, context.needs_input_grad[2:], strict=True)
        return (
            None,
            None,
            *(
                evaluate(share).expand(y.shape).sum_to_size(x.shape) if share and wants else None
                for share, x, wants in shares
            ),
        )


def _across(how: str, rows: Tensor) -> Tensor:
    return rows.sum(1, keepdim=True) if how == "sum" else rows.max(1, keepdim=True).values


class _Indices:
    """A layout's indices as tensors on the device; ``owners`` has each edge's node."""

    def __init__(self, _: Schedule, layout: Layout, device: torch.device) -> None:
        degrees = np.diff(layout["edge_rows"])
        owners = np.repeat(np.arange(len(degrees)), degrees)
        positions = np.arange(len(owners)) - layout["edge_rows"][owners]
        self.order, self.first_edges, self.sources, self.degrees, self.owners, self.positions = (
            to_device(x, device)
            for x in (
                layout["order"],
                layout["first_edges"][layout["order"]],
                layout["sources"],
                degrees,
                owners,
                positions,
            )
        )


class _Step:
    """One kernel's nodes at one level."""

    def __init__(self, job: Job, kernel: int, start: int, stop: int) -> None:
        layout = job.layout
        self._job, self._start = job, start
        self._indices = job.schedule.plan(_Indices, layout, job.device)
        self._spans = slice(start, stop), slice(*layout["edge_rows"][[start, stop]].tolist())
        self._own: dict[Array, Tensor] = {}
        self._kept, self._firsts = job.work[kernel], layout.starts[kernel]
        self._found: dict[tuple[str, int, bool], Tensor] = {}

    def _count(self, per_edge: bool) -> int:
        count: int = self._spans[per_edge].stop - self._spans[per_edge].start
        return count

    def _of_nodes(self, values: Tensor, per_edge: bool) -> Tensor:
        """The values of this step's nodes; ``per_edge``, each node's once for every child."""
        return values[self._indices.owners[self._spans[1]] if per_edge else self._spans[0]]

    def _rows(self, row: str, child: int, per_edge: bool) -> Tensor:
        """The rows of an array that a ``Place`` names, for this step's nodes or edges."""
        if (key := (row, child, per_edge)) not in self._found:
            self._found[key] = self._find_rows(*key)
        return self._found[key]

    def _find_rows(self, row: str, child: int, per_edge: bool) -> Tensor:
        indices = self._indices
        if row == "step":
            return indices.owners[self._spans[1]] - self._start
        if row == "node":
            return self._of_nodes(indices.order, per_edge)
        if row == "child":
            return indices.sources[self._rows("edge", child, per_edge)]
        positions = indices.positions[self._spans[1]] if child == EACH else child
        return self._of_nodes(indices.first_edges, per_edge) + positions

    def _work(self, array: Array) -> Tensor:
        """This step's rows of a work array."""
        if array not in self._own:
            _, width, per_edge = array.name
            count, job = self._count(per_edge), self._job
            if array in self._kept:
                first = self._spans[per_edge].start - self._firsts[per_edge]
                self._own[array] = self._kept[array][first : first + count]
            else:
                self._own[array] = torch.empty(count, width, dtype=job.dtype, device=job.device)
        return self._own[array]

    def _find(self, place: Place, width: int, per_edge: bool) -> tuple[Tensor, Tensor | None]:
        """The columns of an array, and which of its rows; None for all."""
        array, job = place.array, self._job
        whole = self._work(array) if array.kind == "work" else job.arrays[array]
        columns = whole[:, place.start : place.start + width]
        if place.row in ("shared", "step edge") or (place.row == "step" and not per_edge):
            return columns, None
        rows = self._rows(place.row, place.child, per_edge)
        return columns, job.rows[array][rows] if array in job.rows else rows

    def loop(self, loop: Loop) -> None:
        job, indices = self._job, self._indices

        def leaf(x: Expression, _: Any) -> Tensor:
            if x.op == "degree":
                return self._of_nodes(indices.degrees, loop.per_edge)[:, None].to(job.dtype)
            if x.op == "position":
                return indices.positions[self._spans[1], None].to(job.dtype)
            columns, rows = self._find(x.detail, x.width, loop.per_edge)
            return _fixed(columns) if rows is None else columns.index_select(0, rows)

        evaluate, shape = (
            evaluator(leaf, job.dtype, job.device),
            (self._count(loop.per_edge), loop.width),
        )
        for write, value in [(write, evaluate(write.value)) for write in loop.writes]:
            self._write(write, value.expand(shape), loop.per_edge)

    def _write(self, write: Write, value: Tensor, per_edge: bool) -> None:
        over, _, how = write.mode.partition(" ")
        if over == "across":
            value = _across(how, value)
        elif over == "children":
            value, per_edge = self._over_children(how, value), False
        columns, rows = self._find(write.place, value.shape[1], per_edge)
        if rows is not None:
            (columns.index_add_ if over == "add" else columns.index_copy_)(0, rows, value)
        elif over == "add":
            columns += value.sum(0, keepdim=True)
        else:
            columns.copy_(value)

    def _over_children(self, how: str, values: Tensor) -> Tensor:
        """The ``sum`` or ``max`` of the edges' values at each node."""
        owners = self._rows("step", EACH, True)
        zeros = values.new_zeros(self._count(False), values.shape[1])
        if how == "max":  # Of equal maxima, only the first gets a gradient.
            index = owners[:, None].expand_as(values)
            peaks = zeros.scatter_reduce(0, index, values.detach(), "amax", include_self=False)
            positions = self._indices.positions[self._spans[1], None].to(values.dtype)
            is_peak = (values == peaks[owners]) | values.isnan()
            places = positions.masked_fill(~is_peak, torch.inf)
            first = zeros.scatter_reduce(0, index, places, "amin", include_self=False)
            # Adding -0 keeps the sign of a zero.
            return (-zeros).index_add(0, owners, values.where(positions == first[owners], -0.0))
        return zeros.index_add_(0, owners, values)

    def run(self, source: Pass) -> None:
        for stage in source.stages:
            if isinstance(stage, Loop):
                self.loop(stage)
            else:
                weight = self._job.weight(stage.weight)
                result = _fixed(self._work(stage.source)) @ (
                    weight if stage.weight.backward else weight.T
                )
                self._work(stage.target).copy_(result)


def _fixed(x: Tensor) -> Tensor:
    """A copy if gradients are on, since autograd refuses a tensor that is written to afterwards."""
    return x.clone() if torch.is_grad_enabled() else x


def run(job: Job, passes: Sequence[Pass], backward: bool) -> None:
    """Run each kernel's pass over its nodes, level by level."""
    for kernel, start, stop in job.layout.steps().tolist()[:: -1 if backward else 1]:
        _Step(job, kernel, start, stop).run(passes[kernel])
