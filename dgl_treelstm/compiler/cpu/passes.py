"""Writing a pass in LLVM, as a function of some consecutive nodes of one level."""

from __future__ import annotations

import math
import operator
from array import array
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import cache
from typing import Any, NamedTuple

import torch
from llvmlite import ir

from dgl_treelstm.compiler.deriving.kernels import Pass
from dgl_treelstm.compiler.expressions import EACH

from .assembly import BYTE, INT64, Function, Module, Value, Variable
from .machine_code import addresses
from .outline import ArrayRows, Elementwise, Operation, Outline, Product, Spot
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
_ARITHMETIC: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
}
_NEUTRAL = {"sum": 0, "max": -math.inf}
_RELATIONS = {"gt": ">", "ge": ">=", "eq": "=="}


class Compiled(NamedTuple):
    """A pass's machine code, and the table of its widths, offsets and constants."""

    address: int
    numbers: array[int]
    #: Of all its work arrays for nodes, and of those for edges.
    widths: tuple[int, int]


def aligned(width: int) -> int:
    """A width rounded up, so that rows start on a cache line's boundary."""
    return -(width // -16) * 16


class _Writer:
    """Writes one function of a pass, which gets the job and a range of nodes."""

    def __init__(self, module: Module, name: str, dtype: torch.dtype) -> None:
        self.code = Function(module, name, _PARAMETERS, name == "run")
        self.job, self._table, self._arrays, self._lane, self.start, self.stop = (
            self.code.parameters
        )
        self.v, self.edge_rows = Vectors(self.code, dtype), self.job.pointer(EDGE_ROWS)

    def rows_of(self, rows: ArrayRows) -> tuple[Callable[[Value], Value], Value]:
        """A function from a row's number to its address, and the distance between rows."""
        entry = self._arrays.step(rows.number * ENTRIES)
        first, stride, offset = entry.pointer(0), entry[2], self._lane * entry[3]
        if rows.is_work:
            present = self.edge_rows[self.start] if rows.per_edge else self.start
            offset = offset - entry[4] * present * stride
        first, lookup = self.v.at(first, offset), rows.is_looked_up and entry.pointer(1)
        return lambda row: self.v.at(first, (lookup[row] if lookup else row) * stride), stride

    def multiply(self, stage: Product, arrays: int) -> None:
        """Write the call of the matrix product, in a pass with so many arrays."""
        ends = self.start, self.stop
        first, last = (self.edge_rows[n] if stage.source.per_edge else n for n in ends)
        (a, down), (c, stride) = self.rows_of(stage.source), self.rows_of(stage.target)
        room = self.job.pointer(ROOM).step(self._lane * self.job[ROOM + 1], BYTE)
        packed = room.step(self._arrays[arrays * ENTRIES + stage.weight], BYTE)
        self.code.call(
            self.job.pointer(MULTIPLY),
            *(a(first), down, 1, last - first, packed),
            *(self._table[stage.depth_slot], self._table[stage.width_slot], c(first), stride),
        )


class _LoopWriter(_Writer):
    """Writes an elementwise stage: loops over the nodes, maybe their children, and the columns."""

    _child: Any

    def write(self, loop: Elementwise) -> None:
        code, job, v = self.code, self.job, self.v
        reads = [x.detail for x in loop.operations if isinstance(x.detail, Spot)]
        spots = dict.fromkeys([*reads, *(spot for spot, *_ in loop.writes)])
        arrays = {rows: self.rows_of(rows)[0] for rows in dict.fromkeys(s.rows for s in spots)}
        starts = {spot: self._table[spot.start_slot] for spot in spots}
        self._fixed = {
            x: self._table[x.detail] for x in loop.operations if x.op in ("constant", "column")
        }
        for x, bits in self._fixed.items():
            if x.op == "constant":
                number = bits.cast("bitcast", ir.DoubleType()).cast("fptrunc", v.element)
                self._fixed[x] = v.splat(number)
        width, first_edges = self._table[loop.width_slot], job.pointer(FIRST_EDGES)
        order, sources = job.pointer(ORDER), job.pointer(SOURCES)

        def rows(step: Value, each: Any, wanted: Iterable[Spot]) -> dict[Spot, Value]:
            @cache
            def number(row: str, child: int) -> Value:
                place = each if child == EACH else child
                if row in ("shared", "step"):
                    return step if row == "step" else code.literal(INT64, 0)
                if row in ("node", "child"):
                    return order[step] if row == "node" else sources[number("edge", child)]
                if row == "step edge":
                    return self.edge_rows[step] + place
                return first_edges[number("node", EACH)] + place

            address = cache(lambda rows, row, child: arrays[rows](number(row, child)))
            return {spot: v.at(address(*spot[:3]), starts[spot]) for spot in wanted}

        def degree(step: Value) -> Value:
            node = order[step]
            return first_edges[node + 1] - first_edges[node]

        with code.loop(self.start, self.stop) as step:
            self._degree = degree(step)
            with code.loop(0, self._degree) if loop.per_edge else nullcontext() as self._child:
                self._rows = rows(step, self._child, spots)
                # Rows are short and scattered, so the processor cannot foresee the next node's.
                later = (step + _AHEAD).at_most(self.stop - 1)
                child = self._child.at_most(degree(later) - 1) if loop.per_edge else None
                self._next = rows(later, child, [s for s in spots if s.row != "shared"])
                self._row(loop, width)

    def _row(self, loop: Elementwise, width: Value) -> None:
        """Write the loop over one row's columns, a vector at a time."""
        code, v = self.code, self.v
        self._totals = {
            (spot, mode): Variable(v.filled(_NEUTRAL[mode.split()[1]]))
            for spot, _, mode in loop.writes
            if mode.startswith("across")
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
        for (spot, mode), total in self._totals.items():
            self._rows[spot].store(v.total(mode.split()[1], total.get()))

    def _columns(self, loop: Elementwise, column: Value, mask: Value | None) -> None:
        """Write the arithmetic and the stores for one vector of columns."""
        v, values = self.v, dict[int, Value]()

        def value_of(number: int) -> Value:
            if number not in values:
                values[number] = compute(loop.operations[number])
            return values[number]

        def compute(x: Operation) -> Value:
            if x.op in ("read", "broadcast"):
                row = self._rows[x.detail]
                return v.load(v.at(row, column), mask) if x.op == "read" else v.broadcast(row)
            if x.op in ("literal", "constant"):
                return v.filled(float(x.detail)) if x.op == "literal" else self._fixed[x]
            if x.op == "column":
                return v.columns(self._fixed[x] + column)
            if x.op in ("degree", "position"):
                return v.whole_number(self._degree if x.op == "degree" else self._child)
            if x.op in ("detach", "ruled"):
                return value_of(x.arguments[0])
            if x.op in ("log", "sin", "cos") and x.detail:
                return v.library_once(x.op, value_of(x.arguments[0]))
            return self._pointwise(x.op, *map(value_of, x.arguments))

        for row in self._next.values():
            v.prefetch(v.at(row, column))
        for spot, value, mode in [(s, value_of(number), m) for s, number, m in loop.writes]:
            over, _, how = mode.partition(" ")
            if over == "across":
                total = self._totals[spot, mode]
                both = v.combine(how, total.get(), value)
                total.set(both if mask is None else mask.choose(both, total.get()))
                continue
            target = v.at(self._rows[spot], column)
            if over == "add":
                value = value + v.load(target, mask)
            elif over == "children":
                earlier = (self._child > 0).choose(v.load(target, mask), _NEUTRAL[how])
                value = v.combine(how, earlier, value)
            v.store(target, value, mask)

    def _pointwise(self, op: str, *given: Value) -> Value:
        v = self.v
        if op in _ARITHMETIC:
            return _ARITHMETIC[op](*given)
        if op in _RELATIONS:
            return given[0].compare(_RELATIONS[op], given[1]).choose(v.filled(1), 0)
        if op == "where":
            return given[0].compare("!=", 0).choose(*given[1:])
        if op in ("exp", "sigmoid", "tanh", "erf"):
            result: Value = getattr(v, op)(*given)
            return result
        return v.library(op, *given)


def _write(
    module: Module, stages: Sequence[Elementwise | Product], arrays: int, dtype: torch.dtype
) -> None:
    """Write the function ``run``, which goes through a pass's stages."""
    main = _Writer(module, "run", dtype)
    for number, stage in enumerate(stages):
        if isinstance(stage, Product):
            main.multiply(stage, arrays)
        else:
            _LoopWriter(module, f"loop{number}", dtype).write(stage)
            main.code.call(f"loop{number}", *main.code.parameters)


def compiled(source: Pass, dtype: torch.dtype) -> Compiled:
    """A pass's machine code, which is compiled or loaded at its first use."""
    if dtype not in source.compiled:
        outline = Outline(source)
        (address,) = addresses("run", _write, outline.stages, len(source.arrays), dtype)
        work = [a.name for a in source.arrays if a.kind == "work"]
        nodes, edges = (sum(aligned(w.width) for w in work if w.per_edge == e) for e in (0, 1))
        source.compiled[dtype] = Compiled(address, array("q", outline.table), (nodes, edges))
    result: Compiled = source.compiled[dtype]
    return result
