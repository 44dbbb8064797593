"""A pass in plain tuples: all that its machine code depends on, and so the name of that code.

Widths, offsets and constants are not part of it but go into a table, so all sizes of a cell share
their code. An ``int`` that is called a slot is a place in that table.
"""

from __future__ import annotations

import struct
from typing import Any, NamedTuple

from dgl_treelstm.compiler.deriving.kernels import Pass
from dgl_treelstm.compiler.deriving.stages import Loop, Multiply
from dgl_treelstm.compiler.expressions import Array, Expression, Place, in_order


class ArrayRows(NamedTuple):
    """How to find the rows of the pass's array of this number."""

    number: int
    is_work: bool
    #: Of a work array.
    per_edge: bool
    is_looked_up: bool


class Spot(NamedTuple):
    """A ``Place``, with its first column in the table."""

    rows: ArrayRows
    row: str
    child: int
    start_slot: int


class Operation(NamedTuple):
    """An ``Expression``, or one of ``broadcast`` (a read of width 1) and ``literal``."""

    op: str
    #: By their numbers in the loop.
    arguments: tuple[int, ...]
    #: A spot, a slot, a literal's number as text, or else whether its columns are all equal.
    detail: Any


class Elementwise(NamedTuple):
    """A ``Loop``, with its width in the table."""

    per_edge: bool
    width_slot: int
    operations: tuple[Operation, ...]
    #: Where, which operation, and how.
    writes: tuple[tuple[Spot, int, str], ...]


class Product(NamedTuple):
    """A ``Multiply``, with its sizes in the table."""

    source: ArrayRows
    target: ArrayRows
    #: Where the weight stands after the entries of the arrays.
    weight: int
    depth_slot: int
    width_slot: int


class Outline:
    """A pass's ``stages`` in plain tuples, and the ``table`` that their slots refer to."""

    def __init__(self, source: Pass) -> None:
        self.table: list[int] = []
        self._pass = source
        self.stages = tuple(
            self._product(stage) if isinstance(stage, Multiply) else self._loop(stage)
            for stage in source.stages
        )

    def _slot(self, number: int) -> int:
        self.table.append(number)
        return len(self.table) - 1

    def _rows(self, array: Array) -> ArrayRows:
        origin, is_work = array.name if array.kind == "gradient" else array, array.kind == "work"
        origin = origin.name[0] if origin.kind == "hoisted" else origin
        number = self._pass.arrays.index(array)
        return ArrayRows(number, is_work, is_work and array.name.per_edge, origin.kind == "field")

    def _product(self, stage: Multiply) -> Product:
        source, weight, target = stage
        slots = self._slot(source.name.width), self._slot(target.name.width)
        number = self._pass.weights.index(weight)
        return Product(self._rows(source), self._rows(target), number, *slots)

    def _loop(self, loop: Loop) -> Elementwise:
        numbers = {x: n for n, x in enumerate(in_order(write.value for write in loop.writes))}
        spots: dict[Place, Spot] = {}

        def spot(place: Place) -> Spot:
            if place not in spots:
                rows = self._rows(place.array)
                spots[place] = Spot(rows, place.row, place.child, self._slot(place.start))
            return spots[place]

        def operation(x: Expression) -> Operation:
            if x.op == "read":
                return Operation("broadcast" if x.width == 1 else "read", (), spot(x.detail))
            if x.op == "constant" and x.detail in (0, 1, -1):
                return Operation("literal", (), repr(x.detail))
            if x.op == "constant":
                (bits,) = struct.unpack("q", struct.pack("d", x.detail))
                return Operation("constant", (), self._slot(bits))
            detail = self._slot(x.detail) if x.op == "column" else x.width == 1
            return Operation(x.op, tuple(numbers[argument] for argument in x.arguments), detail)

        writes = tuple((spot(place), numbers[value], mode) for place, value, mode in loop.writes)
        operations = tuple(map(operation, numbers))
        return Elementwise(loop.per_edge, self._slot(loop.width), operations, writes)
