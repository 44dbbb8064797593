"""A pass as a function of some consecutive nodes of one level.

Widths, offsets and constants are read from a table, so all sizes of a cell share their code.
"""

from __future__ import annotations

import math
import operator
import struct
from array import array
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from llvmlite import ir

from ..deriving.kernels import Pass
from ..deriving.stages import Loop, Multiply
from ..expressions import EACH, Array, Expression, Place, in_order, once
from .assembly import BYTE, INT64, Function, Module, Value, Variable
from .machine_code import addresses
from .vectors import REGISTER_BITS, Vectors

#: A job's entries after its lanes. The addresses of two routines and of the layout's arrays;
MULTIPLY, PACK, ORDER, EDGE_ROWS, FIRST_EDGES, SOURCES, STEPS, LANE_STEPS = range(2, 10)
#: the lanes' rooms, and the weights to pack, each with a size; the direction; and the kernels.
ROOM, PACKS, BACKWARD, KERNELS = 10, 12, 14, 15
#: An array's entries: its address, that of its lookup, how far apart its rows are, how far its
#: copies for each lane, and whether it holds only the present nodes.
ENTRIES = 5
#: Rows are fetched so many nodes before they are needed.
_AHEAD = 2
_PARAMETERS = "ptr ptr ptr i64 i64 i64"
_ARITHMETIC = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
}
_RELATIONS = {"gt": ">", "ge": ">=", "eq": "=="}


class Compiled(NamedTuple):
    address: int
    numbers: array[int]
    #: Of all its work arrays for nodes, and of those for edges.
    widths: tuple[int, int]


def aligned(width: int) -> int:
    """Rows of this many numbers start on a cache line's boundary."""
    return -(width // -16) * 16


class _Writer:
    """One function's view of the job."""

    def __init__(
        self, module: Module, name: str, source: Pass, numbers: list[int], dtype: torch.dtype
    ) -> None:
        self.code = Function(module, name, _PARAMETERS, name == "run")
        self.job, self._table, self._arrays, self._lane, self.start, self.stop = (
            self.code.parameters
        )
        self._pass, self._numbers, self.v = source, numbers, Vectors(self.code, dtype)
        self.edge_rows = self.job.pointer(EDGE_ROWS)

    def number(self, value: int) -> Value:
        self._numbers.append(value)
        return self._table[len(self._numbers) - 1]

    def constant(self, value: float) -> Value:
        if value in (0, 1, -1):
            return self.v.filled(value)
        bits = self.number(struct.unpack("q", struct.pack("d", value))[0])
        return self.v.splat(bits.cast("bitcast", ir.DoubleType()).cast("fptrunc", self.v.element))

    def rows_of(self, target: Array) -> tuple[Callable[[Value], Value], Value]:
        """A function from a row's number to its address, and the distance between rows."""
        entry = self._arrays.step(self._pass.arrays.index(target) * ENTRIES)
        first, lookup, stride = entry.pointer(0), entry.pointer(1), entry[2]
        offset = self._lane * entry[3]
        if target.kind == "work":
            present = self.edge_rows[self.start] if target.name.per_edge else self.start
            offset = offset - entry[4] * present * stride
        first = self.v.at(first, offset)
        looks_up = looked_up(target)
        return lambda row: self.v.at(first, (lookup[row] if looks_up else row) * stride), stride

    def multiply(self, stage: Multiply) -> None:
        source, target = (array.name for array in (stage.source, stage.target))
        first, last = (self.edge_rows[n] if source.per_edge else n for n in (self.start, self.stop))
        (a, down), (c, stride) = self.rows_of(stage.source), self.rows_of(stage.target)
        place = len(self._pass.arrays) * ENTRIES + self._pass.weights.index(stage.weight)
        room = self.job.pointer(ROOM).step(self._lane * self.job[ROOM + 1], BYTE)
        self.code.call(
            self.job.pointer(MULTIPLY),
            *(a(first), down, 1, last - first, room.step(self._arrays[place], BYTE)),
            *(self.number(source.width), self.number(target.width), c(first), stride),
        )


def looked_up(target: Array) -> bool:
    """Whether the array's rows are found through a lookup."""
    target = target.name if target.kind == "gradient" else target
    target = target.name[0] if target.kind == "hoisted" else target
    return target.kind == "field"


class _LoopWriter(_Writer):
    _child: Any

    def write(self, loop: Loop) -> None:
        code, job = self.code, self.job
        values = in_order(write.value for write in loop.writes)
        reads = [x.detail for x in values if x.op == "read"]
        places = dict.fromkeys([*reads, *(write.place for write in loop.writes)])
        arrays = {a: self.rows_of(a)[0] for a in dict.fromkeys(place.array for place in places)}
        starts = {place: self.number(place.start) for place in places}
        self._fixed = {x: self.constant(x.detail) for x in values if x.op == "constant"}
        self._fixed |= {x: self.number(x.detail) for x in values if x.op == "column"}
        width = self.number(loop.width)
        first_edges = job.pointer(FIRST_EDGES)

        def rows(step: Value, child: Any, wanted: Iterable[Place]) -> dict[Place, Value]:
            return {
                p: self.v.at(arrays[p.array](self._row_of(p, step, child)), starts[p])
                for p in wanted
            }

        def degree(step: Value) -> Value:
            node = job.pointer(ORDER)[step]
            return first_edges[node + 1] - first_edges[node]

        with code.loop(self.start, self.stop) as step:
            self._degree = degree(step)
            with code.loop(0, self._degree) if loop.per_edge else nullcontext() as self._child:
                self._rows = rows(step, self._child, places)
                # Rows are short and scattered, so the processor cannot foresee the next node's.
                later = (step + _AHEAD).at_most(self.stop - 1)
                child = self._child.at_most(degree(later) - 1) if loop.per_edge else None
                self._next = rows(later, child, [p for p in places if p.row != "shared"])
                self._row(loop, width)

    def _row_of(self, place: Place, step: Value, child: Any) -> Value:
        child = child if place.child == EACH else place.child
        if place.row == "shared":
            return self.code.literal(INT64, 0)
        if place.array.kind == "work":
            return step if place.row == "step" else self.edge_rows[step] + child
        node = self.job.pointer(ORDER)[step]
        if place.row == "node":
            return node
        edge = self.job.pointer(FIRST_EDGES)[node] + child
        return edge if place.row == "edge" else self.job.pointer(SOURCES)[edge]

    def _row(self, loop: Loop, width: Value) -> None:
        code, v = self.code, self.v
        self._totals = {
            write: Variable(v.filled(0 if write.mode == "across sum" else -math.inf))
            for write in loop.writes
            if write.mode.startswith("across")
        }
        if REGISTER_BITS == 512:
            with code.loop(0, width, v.count) as column:
                self._columns(loop, column, v.mask(width - column))
        else:  # Masks are slow here, so only a row's last vector has one.
            whole = width // v.count * v.count
            with code.loop(0, whole, v.count) as column:
                self._columns(loop, column, None)
            with code.when(whole < width):
                self._columns(loop, whole, v.mask(width - whole))
        for write, total in self._totals.items():
            self._rows[write.place].store(v.total(write.mode.split()[1], total.get()))

    def _columns(self, loop: Loop, column: Value, mask: Value | None) -> None:
        v = self.v

        def compute(x: Expression, below: Any) -> Value:
            if x.op == "read":
                row = self._rows[x.detail]
                return v.broadcast(row) if x.width == 1 else v.load(v.at(row, column), mask)
            if x.op == "constant":
                return self._fixed[x]
            if x.op == "column":
                return v.columns(self._fixed[x] + column)
            if x.op in ("degree", "position"):
                return v.whole_number(self._degree if x.op == "degree" else self._child)
            return self._pointwise(x.op, *map(below, x.arguments))

        for row in self._next.values():
            v.prefetch(v.at(row, column))
        value_of = once(compute)
        for write, value in [(write, value_of(write.value)) for write in loop.writes]:
            over, _, how = write.mode.partition(" ")
            if over == "across":
                total = self._totals[write]
                both = v.combine(how, total.get(), value)
                total.set(both if mask is None else mask.choose(both, total.get()))
                continue
            target = v.at(self._rows[write.place], column)
            if over == "add":
                value = value + v.load(target, mask)
            elif over == "children":
                value = (self._child > 0).choose(v.combine(how, v.load(target, mask), value), value)
            v.store(target, value, mask)

    def _pointwise(self, op: str, *given: Value) -> Value:
        v = self.v
        if op in _ARITHMETIC:
            result: Value = _ARITHMETIC[op](*given)
            return result
        if op in _RELATIONS:
            return given[0].compare(_RELATIONS[op], given[1]).choose(v.filled(1), 0)
        if op == "where":
            return given[0].compare("!=", 0).choose(*given[1:])
        if op in ("exp", "sigmoid", "tanh", "erf"):
            result = getattr(v, op)(*given)
            return result
        return given[0] if op == "detach" else v.library(op, *given)


def compiled(source: Pass, dtype: torch.dtype) -> Compiled:
    if dtype not in source.compiled:
        numbers: list[int] = []
        main = _Writer(module := Module(), "run", source, numbers, dtype)
        for number, stage in enumerate(source.stages):
            if isinstance(stage, Multiply):
                main.multiply(stage)
                continue
            _LoopWriter(module, f"loop{number}", source, numbers, dtype).write(stage)
            main.code.call(f"loop{number}", *main.code.parameters)
        (address,) = addresses(module.text(), "run")
        work = [a.name for a in source.arrays if a.kind == "work"]
        nodes, edges = (sum(aligned(w.width) for w in work if w.per_edge == e) for e in (0, 1))
        source.compiled[dtype] = Compiled(address, array("q", numbers), (nodes, edges))
    result: Compiled = source.compiled[dtype]
    return result
