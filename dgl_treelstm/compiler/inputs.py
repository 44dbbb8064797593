"""The tensors that a sweep starts from. What needs no child is computed here, under autograd."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dgl_treelstm.engines.batching import to_device
from dgl_treelstm.engines.fields import Fields, Lookup, Tensors
from dgl_treelstm.engines.schedule import Indices

from .expressions import EACH, Array, Expression, Unsuited
from .in_torch import evaluator
from .job import Job
from .linear import linear
from .shared import Shared
from .sweep import Reader, Sweep, with_contiguous_rows
from .torch_internals import is_ordinary
from .tracing.vocabulary import STEADY

#: For fewer rows, finding those that are used costs more time than it saves.
_SMALL_TABLE = 96


def _matrix(tensor: Tensor) -> Tensor:
    return tensor if tensor.dim() == 2 else tensor.reshape(tensor.shape[0], -1)


def _is_safe(table: Tensor) -> bool:
    """Whether all its numbers are known to be finite, without waiting for a device."""
    return table.is_cpu and is_ordinary(table) and math.isfinite(table.detach().sum())


def checked_rows(field: Lookup) -> Tensor:
    """A lookup's rows, checked to be in range: compiled code would read past a table's end."""
    rows, count = field.rows, field.table.shape[0]
    if rows.dim() != 1 or rows.dtype not in (torch.int32, torch.int64):
        raise IndexError("the rows of a Lookup must be a vector of whole numbers")
    if not rows.is_cpu or type(rows) is not Tensor:
        return torch.arange(count, device=rows.device).index_select(0, rows)
    rows = rows if rows.dtype == torch.int64 and rows.is_contiguous() else rows.long().contiguous()
    if np.maximum.reduce(rows.numpy().view(np.uint64)) >= count:
        raise IndexError(f"an index is out of range for a table of {count} rows")
    return rows


class Inputs:
    """Computes the tensors that a sweep reads, and notes in the job which rows each node reads."""

    def __init__(
        self, job: Job, ndata: Fields, edata: Tensors, tensors: Sequence[Tensor], steady: bool
    ) -> None:
        self._job, self._ndata, self._edata, self._tensors = job, ndata, edata, tensors
        self._steady = steady
        self._rows: dict[tuple[int, int], Tensor] = {}
        self._tables: dict[Any, tuple[Tensor, Tensor | None, Callable[[Expression], Tensor]]] = {}
        self._known: dict[Shared, Tensor] = {}

    def of(self, sweep: Sweep) -> list[Tensor]:
        """The sweep's inputs, in its order, as matrices of the job's type."""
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
                # A row may get no gradient, which the product would multiply by its input.
                if array in sweep.optional and tensor.requires_grad and not self._is_finite(tensor):
                    raise Unsuited("a product that only some of its fields need is not finite")
            else:
                tensor, rows = self._field(array)
            if rows is not None:
                job.rows[array] = rows
            if tensor.dtype != job.dtype or tensor.device != job.device:
                tensor = tensor.to(job.device, job.dtype)
            inputs.append(with_contiguous_rows(tensor))
        self._tables.clear()  # They refer back to this object.
        return inputs

    def _is_finite(self, tensor: Tensor) -> bool:
        is_unknown = self._steady or tensor.is_meta or not is_ordinary(tensor)
        return is_unknown or math.isfinite(tensor.detach().sum())

    def _shared(self, recipe: Any) -> Any:
        return None if recipe is None else recipe.value(self._tensors, self._known)

    def _field(self, array: Array) -> tuple[Tensor, Tensor | None]:
        """A given field as a matrix, and each node's row if it is a lookup."""
        field = (self._edata if array.kind == "edge" else self._ndata)[array.name]
        if not isinstance(field, Lookup):
            return _matrix(field), None
        key = id(field.rows), field.table.shape[0]
        if key not in self._rows:
            self._rows[key] = checked_rows(field)
        return _matrix(field.table), self._rows[key]

    def _noise(self, distribution: str, row: str, width: int) -> Tensor:
        job = self._job
        count = job.schedule.num_nodes if row == "node" else len(job.schedule.sources)
        noise = torch.empty(count, width, dtype=job.dtype, device=job.device)
        if self._steady:
            return noise.fill_(STEADY[distribution])
        return noise.uniform_() if distribution == "uniform" else noise.normal_()

    def _hoisted(
        self, field: Array, value: Expression, readers: tuple[Reader, ...]
    ) -> tuple[Tensor, Tensor | None]:
        """Compute a product that was taken out of the level loop, for each used row of a field."""
        (whole,) = value.arguments
        first, *others = whole.arguments
        table, rows = self._field(field)
        is_plain = whole.op == "product" and not others and first.op == "read"
        is_plain = is_plain and first.width == table.shape[1] and table.dtype == self._job.dtype
        # A row that no node reads may give NaN, which would reach the weights' gradients.
        is_large = table.is_cpu and table.shape[0] > _SMALL_TABLE
        is_sifted = is_large or (torch.is_grad_enabled() and not (is_plain and _is_safe(table)))
        if (key := (field, readers, is_sifted)) not in self._tables:
            if is_sifted:
                wanted = [_rows_read(self._job, *reader) for reader in readers]
                read = wanted[0] if len(wanted) == 1 else np.concatenate(wanted)
                table, rows = _used_rows(table, rows, read, field.kind == "field")
            self._tables[key] = table, rows, self._evaluator(table)
        table, rows, evaluate = self._tables[key]
        if is_plain:
            matrix, _, bias = whole.detail
            return linear(table, self._shared(matrix), self._shared(bias)), rows
        return evaluate(value), rows

    def _evaluator(self, table: Tensor) -> Callable[[Expression], Tensor]:
        """A function that computes a hoisted expression at every row of a table."""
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


def _rows_read(job: Job, kernel: int, row: str, child: int) -> Indices:
    """The nodes, or the edges, whose rows a kernel reads."""
    nodes, first = job.layout.nodes_of(kernel), job.schedule.first_edges
    if row == "node":
        return nodes
    edges = first[nodes] + child
    if child == EACH:
        is_own = np.zeros(job.schedule.num_nodes, bool)
        is_own[nodes] = True
        edges = is_own[job.schedule.destinations].nonzero()[0]
    return edges if row == "edge" else job.schedule.sources[edges]


def _used_rows(
    table: Tensor, rows: Tensor | None, read: Indices, can_look_up: bool
) -> tuple[Tensor, Tensor | None]:
    """A table without the rows that no node reads, and the lookup that goes with it.

    That saves work: in a sentence, all inner nodes read the same row.
    """
    count, device = table.shape[0], table.device
    if not (can_look_up and table.is_cpu and is_ordinary(table)):
        # The host need not know which they are: each of the others becomes one that is read.
        used = to_device(read, device) if rows is None else rows[to_device(read, device)]
        return table.index_select(0, used[:1].repeat(count).index_copy(0, used, used)), rows
    is_used = np.zeros(count, bool)
    is_used[read if rows is None else rows.numpy()[read]] = True
    (kept,) = is_used.nonzero()
    # Without gradients, a few needless rows cost less than a copy of the others.
    if count - len(kept) <= (0 if torch.is_grad_enabled() else count // 16):
        return table, rows
    places = np.zeros(count, np.int64)
    places[kept] = np.arange(len(kept))
    places = places if rows is None else places[rows.numpy()]
    return table.index_select(0, torch.from_numpy(kept)), torch.from_numpy(places)
