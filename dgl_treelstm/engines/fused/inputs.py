"""The tensors that a sweep starts from. What needs no child is computed here, under autograd."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...graphs.schedule import Indices
from ..fields import Fields, Lookup, Tensors
from .expressions import Array, Expression
from .in_torch import evaluator
from .job import Job
from .linear import linear
from .shared import Shared
from .sweep import Sweep, with_contiguous_rows

#: What the check against the planned engine puts in the place of random numbers.
STEADY = {"uniform": 0.999, "normal": 0.5}
#: For fewer rows, finding those that are used costs more than it saves.
_SMALL_TABLE = 96


def _matrix(tensor: Tensor) -> Tensor:
    return tensor if tensor.dim() == 2 else tensor.reshape(tensor.shape[0], -1)


def _checked(rows: Tensor, count: int) -> Tensor:
    """Compiled code would read past a table's end without complaint."""
    if rows.dim() != 1 or rows.dtype not in (torch.int32, torch.int64):
        raise IndexError("the rows of a Lookup must be a vector of whole numbers")
    if not rows.is_cpu or type(rows) is not Tensor:
        return torch.arange(count, device=rows.device).index_select(0, rows)
    rows = rows if rows.dtype == torch.int64 and rows.is_contiguous() else rows.long().contiguous()
    if rows.numpy().view(np.uint64).max() >= count:
        raise IndexError(f"an index is out of range for a table of {count} rows")
    return rows


class Inputs:
    """Gives each of a sweep's inputs, and notes its lookup in the job."""

    def __init__(
        self, job: Job, ndata: Fields, edata: Tensors, tensors: Sequence[Tensor], steady: bool
    ) -> None:
        self._job, self._ndata, self._edata, self._tensors = job, ndata, edata, tensors
        self._steady = steady
        self._rows: dict[tuple[int, int], Tensor] = {}
        self._evaluators: dict[Any, Callable[[Expression], Tensor]] = {}
        self._known: dict[Shared, Tensor] = {}

    def of(self, sweep: Sweep) -> list[Tensor]:
        job, inputs = self._job, []
        for array in sweep.inputs:
            rows, name = None, array.name
            if array.kind in ("weight", "shared"):
                tensor = self._shared(name)
                tensor = tensor if array.kind == "weight" else tensor.reshape(1, -1)
            elif array.kind == "noise":
                tensor = self._noise(*name[:3])
            elif array.kind == "hoisted":
                tensor, rows = self._hoisted(name[0], name[1], sweep.readers[array])
            else:
                tensor, rows = self._field(array)
            if rows is not None:
                job.rows[array] = rows
            if tensor.dtype != job.dtype or tensor.device != job.device:
                tensor = tensor.to(job.device, job.dtype)
            inputs.append(with_contiguous_rows(tensor))
        self._evaluators.clear()  # They refer back to this object.
        return inputs

    def _shared(self, recipe: Any) -> Any:
        return None if recipe is None else recipe.value(self._tensors, self._known)

    def _field(self, array: Array) -> tuple[Tensor, Tensor | None]:
        field = (self._edata if array.kind == "edge" else self._ndata)[array.name]
        if not isinstance(field, Lookup):
            return _matrix(field), None
        key = id(field.rows), field.table.shape[0]
        if key not in self._rows:
            self._rows[key] = _checked(field.rows, key[1])
        return _matrix(field.table), self._rows[key]

    def _noise(self, distribution: str, row: str, width: int) -> Tensor:
        job = self._job
        count = job.schedule.num_nodes if row == "node" else len(job.schedule.sources)
        noise = torch.empty(count, width, dtype=job.dtype, device=job.device)
        if self._steady:
            return noise.fill_(STEADY[distribution])
        return noise.uniform_() if distribution == "uniform" else noise.normal_()

    def _hoisted(
        self, field: Array, value: Expression, readers: list[int] | None
    ) -> tuple[Tensor, Tensor | None]:
        table, rows = self._field(field)
        count = table.shape[0]
        is_partly_read = readers and len(readers) < len(self._job.layout.counts)
        if is_partly_read and field.kind == "field" and count > _SMALL_TABLE and table.is_cpu:
            nodes = np.concatenate([self._job.layout.nodes_of(n) for n in readers or ()])
            table, rows = _used_rows(table, rows, nodes)
        (whole,) = value.arguments
        first, *others = whole.arguments
        is_plain = whole.op == "product" and not others and first.op == "read"
        if is_plain and first.width == table.shape[1] and table.dtype == self._job.dtype:
            matrix, _, bias = whole.detail
            return linear(table, self._shared(matrix), self._shared(bias)), rows
        if table.shape[0] < count:
            return self._evaluator(table)(value), rows
        if field not in self._evaluators:
            self._evaluators[field] = self._evaluator(table)
        return self._evaluators[field](value), rows

    def _evaluator(self, table: Tensor) -> Callable[[Expression], Tensor]:
        dtype = self._job.dtype
        wholes: dict[Expression, Tensor] = {}

        def columns(x: Tensor, start: int, width: int) -> Tensor:
            return x if x.shape[1] == width else x[:, start : start + width]

        def leaf(x: Expression, below: Any) -> Tensor:
            if x.op == "read":
                array = x.detail.array
                own = self._shared(array.name).reshape(1, -1) if array.kind == "shared" else table
                return columns(own, x.detail.start, x.width).to(dtype)
            (whole,) = x.arguments
            if whole in wholes:
                pass
            elif whole.op == "embedding":
                index = whole.arguments[0]
                numbers = table[:, index.detail.start] if index.op == "read" else below(index)[:, 0]
                weight, padding = whole.detail
                wholes[whole] = functional.embedding(numbers.long(), self._shared(weight), padding)
            else:
                parts = [
                    tensor if tensor.shape == shape else tensor.expand(shape)
                    for part in whole.arguments
                    for tensor, shape in [(below(part), (table.shape[0], part.width))]
                ]
                matrix, _, bias = whole.detail
                joined = parts[0] if len(parts) == 1 else torch.cat(parts, 1)
                wholes[whole] = linear(joined, self._shared(matrix), self._shared(bias))
            return columns(wholes[whole], x.detail, x.width)

        return evaluator(leaf, dtype, table.device)


def _used_rows(table: Tensor, rows: Tensor | None, nodes: Indices) -> tuple[Tensor, Tensor | None]:
    """Only the rows that these nodes read. In a sentence, inner nodes all read the same."""
    if type(table) is not Tensor and type(table) is not torch.nn.Parameter:
        return table, rows
    is_used = np.zeros(table.shape[0], bool)
    is_used[nodes if rows is None else rows.numpy()[nodes]] = True
    used = np.flatnonzero(is_used)
    if len(used) > 0.8 * table.shape[0]:
        return table, rows
    places = np.maximum(np.cumsum(is_used) - 1, 0)
    places = places if rows is None else places[rows.numpy()]
    return table.index_select(0, torch.from_numpy(used)), torch.from_numpy(places)
