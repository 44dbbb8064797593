"""A list of operations on the rows of a few matrices, run in one call of compiled code.

A search repeats one small computation hundreds of times, where each of torch's operations would
cost more to start than to finish.
"""

from __future__ import annotations

import inspect
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .assembly import BYTE, Function, Module, Value, Variable
from .machine_code import address_of, addresses, callable_at
from .product import packed_size, routines
from .threads import add_lanes, lane_count, run_lanes
from .vectors import Vectors

#: So many rows go through all the operations together, and a thread is worth waking for so many.
_BLOCK, _ROWS_PER_LANE = 128, 16


def _lstm(v: Vectors, i: Value, o: Value, g: Value, f: Value, c: Value) -> tuple[Value, ...]:
    c = v.fused(v.sigmoid(f), c, v.sigmoid(i) * v.tanh(g))
    return v.sigmoid(o) * v.tanh(c), c


#: From vectors of their inputs to those of their outputs.
_FORMULAS: dict[str, Callable[..., tuple[Value, ...]]] = {
    "copy": lambda v, x: (x,),
    "add": lambda v, x, y: (x + y,),
    "gate": lambda v, gate, bias, x: (v.sigmoid(gate + bias) * x,),
    "lstm": _lstm,
}


class Rows(NamedTuple):
    """An operand of a row program: where it has its row for each row of a step.

    That is, in bytes, ``address + own * the place in the block + stride * facts[fact, row]``.
    """

    address: int
    own: int
    fact: int
    stride: int
    width: int
    size: int

    def columns(self, start: int, width: int) -> Rows:
        assert start + width <= self.width
        return self._replace(address=self.address + start * self.size, width=width)

    def split(self, width: int) -> list[Rows]:
        return [self.columns(start, width) for start in range(0, self.width, width)]

    def part(self, fact: int, width: int) -> Rows:
        """Of the parts of this width in each row, the one that a fact numbers."""
        return self._replace(fact=fact, stride=width * self.size, width=width)


@contextmanager
def _each_row(code: Function, operands: int) -> Iterator[list[Value]]:
    """Write a loop over a block's rows, and give the address of each operand's row.

    An operation's entry has two numbers of its own, and then four for each operand.
    """
    entry, facts, top, bottom, first = code.parameters
    with code.loop(top, bottom) as row:
        places = (entry.step(2 + 4 * number) for number in range(operands))
        yield [
            own.pointer(0).step(own[1] * (first + row - top) + own[3] * facts[own[2] + row], BYTE)
            for own in places
        ]


def _operation(module: Module, name: str, dtype: torch.dtype) -> tuple[Function, Vectors, Value]:
    code = Function(module, name, "ptr ptr i64 i64 i64")
    return code, Vectors(code, dtype), code.parameters[0]


def _pointwise(module: Module, dtype: torch.dtype, name: str) -> None:
    """Write the operation for one of the ``_FORMULAS``."""
    (code, v, entry), formula = _operation(module, name, dtype), _FORMULAS[name]
    inputs = len(inspect.signature(formula).parameters) - 1
    with (
        _each_row(code, inputs + 1 + (name == "lstm")) as rows,
        code.loop(0, entry[0], v.count) as n,
    ):
        mask = v.mask(entry[0] - n)
        results = formula(v, *(v.load(v.at(row, n), mask) for row in rows[:inputs]))
        for row, result in zip(rows[inputs:], results, strict=True):
            v.store(v.at(row, n), result, mask)


def _product(module: Module, dtype: torch.dtype) -> None:
    """Write the operation that multiplies a block's rows by a packed matrix.

    Its own numbers are the routine, and the matrix's address, depth and columns.
    """
    code, _, entry = _operation(module, "product", dtype)
    (*_, top, bottom, first), matrix = code.parameters, entry.pointer(1)
    (x, down), (out, stride) = (
        (entry.pointer(at).step(entry[at + 1] * first, BYTE), entry[at + 1] // dtype.itemsize)
        for at in (2, 6)
    )
    given = matrix.pointer(0), matrix[1], matrix[2]
    code.call(entry.pointer(0), x, down, 1, bottom - top, *given, out, stride)


def exponentials(v: Vectors, x: Value, count: Value, keep: bool) -> tuple[Value, Value]:
    """The greatest of so many numbers, and the sum of ``exp(x - greatest)``, which may be kept."""
    code, greatest, total = v.code, Variable(v.filled(-np.inf)), Variable(v.filled(0))
    with code.loop(0, count, v.count) as n:
        own = v.mask(count - n).choose(v.load(v.at(x, n), v.mask(count - n)), -np.inf)
        greatest.set(v.combine("max", own, greatest.get()))
    shift = v.total("max", greatest.get())
    with code.loop(0, count, v.count) as n:
        mask = v.mask(count - n)
        own = v.exp(mask.choose(v.load(v.at(x, n), mask) - v.splat(shift), -np.inf))
        total.set(total.get() + own)
        if keep:
            v.store(v.at(x, n), own, mask)
    return shift, v.total("sum", total.get())


def _attention(module: Module, dtype: torch.dtype) -> None:
    """Write the operation by which each row attends to the nodes of its source.

    Its own numbers are the routine for products, and the heads. A source's row has its nodes'
    count, their width, and the addresses of their keys, penalties and values.
    """
    code, v, entry = _operation(module, "attention", dtype)
    with _each_row(code, 4) as (query, source, scores, out):
        nodes, width, total = source[0], source[1], source[0] * entry[1]
        code.call(entry.pointer(0), query, 0, 1, 1, source.pointer(2), width, total, scores, 0)
        with code.loop(0, total, v.count) as n:
            place, mask = v.at(scores, n), v.mask(total - n)
            v.store(place, v.load(place, mask) + v.load(v.at(source.pointer(3), n), mask), mask)
        with code.loop(0, total, nodes) as start:
            _, whole = exponentials(v, v.at(scores, start), nodes, keep=True)
            # The heads are summed in the first one's place.
            with code.loop(0, nodes, v.count) as n:
                mask = v.mask(nodes - n)
                share = v.load(v.at(scores, start + n), mask) / v.splat(whole)
                earlier = (start > 0).choose(v.load(v.at(scores, n), mask), 0)
                v.store(v.at(scores, n), earlier + share, mask)
        code.call(entry.pointer(0), scores, 0, 1, 1, source.pointer(4), nodes, width, out, 0)


def _write(module: Module, dtype: torch.dtype) -> None:
    for name in _FORMULAS:
        _pointwise(module, dtype, name)
    _product(module, dtype)
    _attention(module, dtype)
    code = Function(module, "lane", "ptr i64", False)
    job, lane = code.parameters
    start, stop = (job[2] * (lane + n) // job[1] for n in (0, 1))
    with code.loop(start, stop, _BLOCK) as top, code.loop(0, job[5], 2) as number:
        function, entry = (job.pointer(4).pointer(number + n) for n in (0, 1))
        code.call(function, entry, job.pointer(3), top, (top + _BLOCK).at_most(stop), lane * _BLOCK)
    add_lanes(module, "lane")


@cache
def _compiled(dtype: torch.dtype) -> dict[str, Any]:
    names = [*_FORMULAS, "product", "attention", "lanes"]
    found = dict(zip(names, addresses(" ".join(names), _write, dtype), strict=True))
    return found | {"pack": callable_at(routines(dtype).pack, 6)}


class RowProgram:
    """A list of operations on rows, which is built once and then run at each step of a search.

    It keeps alive all that it was given. Nothing checks the numbers in ``facts``.

    Args:
        facts: ``(facts, most rows)``. The caller fills it before each run.
    """

    def __init__(self, dtype: torch.dtype, facts: NDArray[np.int64]) -> None:
        self._dtype, self._facts, self._code = dtype, facts, _compiled(dtype)
        self._lanes = lane_count(facts.shape[1] // _ROWS_PER_LANE)
        self._kept: list[Any] = []
        self._operations = array("q")

    def scratch(self, width: int) -> Rows:
        """New rows for intermediate results, which last for one block."""
        rows = self.rows(torch.empty(self._lanes * _BLOCK, width, dtype=self._dtype, device="cpu"))
        return rows._replace(own=width * rows.size)

    def rows(self, matrix: Tensor, fact: int | None = None) -> Rows:
        """A matrix as an operand. Each row reads the one that a fact numbers, or else the first."""
        assert matrix.dtype in (self._dtype, torch.int64)
        assert matrix.is_cpu
        assert matrix.is_contiguous()
        self._kept.append(matrix)
        size, width = matrix.element_size(), matrix.shape[-1]
        return Rows(matrix.data_ptr(), 0, fact or 0, (fact is not None) * width * size, width, size)

    def _numbers(self, numbers: Sequence[int]) -> int:
        self._kept.append(table := array("q", numbers))
        return table.buffer_info()[0]

    def _add(self, name: str, own: tuple[int, int], *operands: Rows) -> None:
        numbers = list(own)
        for rows in operands:
            numbers += rows.address, rows.own, rows.fact * self._facts.shape[1], rows.stride
        self._operations.extend((self._code[name], self._numbers(numbers)))

    def _packed(self, matrix: Tensor) -> int:
        assert matrix.dtype == self._dtype
        assert matrix.is_cpu
        matrix = matrix if 1 in matrix.stride() else matrix.contiguous()
        self._kept.append(room := matrix.new_empty(packed_size(self._dtype, *matrix.shape)))
        self._code["pack"](room.data_ptr(), matrix.data_ptr(), *matrix.stride(), *matrix.shape)
        return room.data_ptr()

    def apply(self, formula: str, *operands: Rows) -> None:
        """Add one of the ``_FORMULAS``. The operands are its inputs, then its outputs."""
        (width,) = {rows.width for rows in operands}
        self._add(formula, (width, 0), *operands)

    def linear(self, x: Rows, weight: Tensor) -> Rows:
        """Add the product ``x @ weight.T``. ``x`` is scratch, and so is the result."""
        assert (x.width, x.stride) == (weight.shape[1], 0)
        out, matrix = self.scratch(len(weight)), (self._packed(weight.T), x.width, len(weight))
        self._add("product", (routines(self._dtype).multiply, self._numbers(matrix)), x, out)
        return out

    def attend(
        self, query: Rows, sources: Sequence[tuple[Tensor, Tensor, Tensor]], fact: int, out: Rows
    ) -> None:
        """The sum over heads of ``softmax(keys query + penalties) values``.

        Args:
            sources: Keys ``(heads * nodes, width)``, penalties, and values ``(nodes, width)``.
            fact: Numbers each row's source.
        """
        table = [
            (*values.shape, self._packed(keys.T), self.rows(added).address, self._packed(values))
            for keys, added, values in sources
        ]
        own = routines(self._dtype).multiply, len(sources[0][0]) // len(sources[0][2])
        scores = self.scratch(max(len(keys) for keys, *_ in sources))
        self._add(
            "attention", own, query, self.rows(torch.tensor(table, device="cpu"), fact), scores, out
        )

    def __len__(self) -> int:
        return len(self._operations) // 2

    def run(self, count: int, skipped: range) -> None:
        """Run the operations, but for the ``skipped`` ones, on the first ``count`` rows."""
        assert count <= self._facts.shape[1]
        operations = self._operations[: 2 * skipped.start] + self._operations[2 * skipped.stop :]
        lanes = min(self._lanes, lane_count(count // _ROWS_PER_LANE))
        job = count, address_of(self._facts), *operations.buffer_info()
        run_lanes(self._code["lanes"], lanes, job)
