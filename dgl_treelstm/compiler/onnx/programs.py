"""What a cell computes at a node with any number of children, from the fused engine's traces."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from dgl_treelstm.compiler.deriving.kernels import Given, Kernel
from dgl_treelstm.compiler.expressions import (
    EACH,
    Array,
    Expression,
    Place,
    Unfusable,
    in_order,
    once,
    read,
    rebuilt,
    spread,
)
from dgl_treelstm.compiler.sweep import Sweep
from dgl_treelstm.compiler.tracing.programs import beyond_its_numbers
from dgl_treelstm.compiler.tracing.traces import trace
from dgl_treelstm.engines.schedule import Schedule, running_total

#: The cell is traced for each number of children up to this one.
_FEW = 8
#: Tracing a node with more children than this would take too much memory.
_WIDEST = 4096
#: The parts of each field that is written, side by side.
Writes = dict[str, list[Expression]]


class Case(NamedTuple):
    """What a cell writes at a node that has one of these numbers of children."""

    degrees: list[int]
    writes: Writes


class Programs(NamedTuple):
    """A cell's equations at leaves, and at inner nodes in one case or several."""

    leaves: Writes
    cases: list[Case]
    #: The last case also holds for all higher numbers of children.
    is_open: bool
    #: Of a row of each field that is written.
    shapes: dict[str, tuple[int, ...]]
    #: Fields of whole numbers that choose among so many options.
    choices: list[tuple[Array, int]]
    #: Those that its :class:`Shared` recipes number.
    tensors: list[Tensor]


def _stars(degrees: Sequence[int]) -> Schedule:
    """A forest with a tree of one level for each of these numbers of children."""
    offsets = running_total(np.add(degrees, 1))
    roots = offsets[1:] - 1
    return Schedule(np.delete(np.arange(offsets[-1]), roots), roots.repeat(degrees), offsets)


def _writes(kernels: Mapping[int, Kernel]) -> Writes:
    """What kernels write that differ only in constants, which are looked up by the degree."""
    first = next(iter(kernels.values()))
    tables = {}
    for same in zip(*(in_order(x for _, x in k.writes) for k in kernels.values()), strict=True):
        if same[0].op == "constant" and len(set(same)) > 1:
            numbers = tuple(zip(kernels, (x.detail for x in same), strict=True))
            tables[same[0]] = read(Place(Array("by degree", numbers), "node"), 1)

    def step(x: Expression, below: Any) -> Expression:
        if x.op in ("ruled", "detach"):
            return spread(below(x.arguments[0]), x.width, x.per_edge)
        return tables.get(x) or rebuilt(x, map(below, x.arguments))

    writes, plain = Writes(), once(step)
    for place, value in first.writes:
        writes.setdefault(place.array.name, []).append(plain(value))
    return writes


def programs_of(
    cell: Any,
    nodes: Mapping[str, Tensor],
    edges: Mapping[str, Tensor],
    starts: bool,
    is_up: bool,
    most: int,
) -> Programs:
    """Trace a cell for all the numbers of children that its file will take.

    That is any number, if the cell never learns the number and cuts no child off. Any other cell is
    traced for each number up to ``most``, or as far as it can be, and takes no more.
    """

    def traced(degrees: Sequence[int], is_open: bool = False) -> Programs:
        found = trace(cell, _stars(degrees), nodes, edges, starts)
        if any(len(output.parts) > 1 for output in found.start.outputs):
            raise Unfusable("its initial state joins several values")
        distinct = tuple(dict.fromkeys(found.programs))
        sweep = Sweep(distinct, found.form, Given(frozenset(nodes), found.start))
        if sweep.draws:
            raise Unfusable("it draws random numbers")
        leaves, *inner = (sweep.kernels[distinct.index(program)] for program in found.programs)
        groups: dict[Any, dict[int, Kernel]] = {}
        for degree, kernel in zip(degrees, inner, strict=True):
            is_ordered = any(place.child != EACH for place in kernel.places)
            groups.setdefault((kernel.outline, is_ordered and degree), {})[degree] = kernel
        cases = [Case(list(group), _writes(group)) for group in groups.values()]
        if is_open and not (
            inner[-1] is inner[-2] and found.recordings[-1] is found.recordings[-2]
        ):
            raise Unfusable("its equations change with the number of children")
        rest = sweep.shapes, list(sweep.choices), found.weights.tensors
        return Programs(_writes({0: leaves}), cases, is_open, *rest)

    if not is_up:
        return traced([1])
    least, limit = getattr(cell, "min_children", 1), getattr(cell, "max_children", None)
    if limit is None:
        with suppress(Unfusable):
            few = [*range(least, max(least, _FEW) + 1)]
            wide = beyond_its_numbers(trace(cell, _stars(few), nodes, edges, starts).recordings[-1])
            if few[-1] < wide <= _WIDEST:
                return traced([*few, wide], is_open=True)
    for highest in (limit or most, *range(min(_FEW, limit or most), least, -1)):
        with suppress(Unfusable):
            return traced(range(least, highest + 1))
    return traced([least])
