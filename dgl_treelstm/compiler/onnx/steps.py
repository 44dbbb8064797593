"""A cell's equations before a sweep's loop, and at one step of it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from dgl_treelstm.compiler.expressions import EACH, Array, Expression, once, read

from .equations import Equations, columns
from .forests import Route
from .graph import Value, column, constant, filled, op, parameter, size
from .programs import Case, Programs

#: An expression of a table's rows is worked out for all of them, if that gives no more numbers.
_SMALL = 1 << 18


class Field(NamedTuple):
    """A node or edge field: a matrix of floats, or some ``rows`` of one."""

    table: Value
    width: int
    rows: Value | None = None

    @property
    def dense(self) -> Value:
        return self.table if self.rows is None else self.table[self.rows]


def _parts(writes: Mapping[str, Sequence[Expression]]) -> list[Expression]:
    return list(chain(*writes.values()))


def _in_loop(x: Expression, below: Any) -> bool:
    """Whether an expression needs a state or a node's children, and so belongs in the loop."""
    if x.op == "read":
        return bool(x.detail.array.kind == "state" or x.detail.child != EACH)
    return x.op == "children" or any(map(below, x.arguments))


class _Table(Equations):
    """Equations on the rows of one field, for what depends on such a row alone."""

    def __init__(self, root: Expression, shared: Any, table: Value, width: int) -> None:
        super().__init__([root], shared)
        self._table, self._width = table, width

    def leaf(self, x: Expression) -> Value:
        return columns(self._table, x.detail.start, x.width, self._width)

    def shape(self, per_edge: bool) -> Value:
        return op("Concat", size(self._table), [1], axis=0)


class Before(Equations):
    """Equations before the loop, at all nodes and edges. A root's edge is never used."""

    def __init__(
        self, programs: Programs, route: Route, fields: Mapping[Array, Field], shared: Any
    ) -> None:
        writes = [programs.leaves, *(case.writes for case in programs.cases)]
        super().__init__([x for each in writes for x in _parts(each)], shared)
        self.route, self._fields = route, fields
        self.ids = column(route.nodes)
        self.edge_ids = self.ids if route.edge_order is None else column(route.edge_order)

    def _field(self, array: Array) -> Field:
        if array.kind == "by degree":
            numbers = dict(array.name)
            table = [[numbers.get(degree, 0.0)] for degree in range(max(numbers) + 1)]
            return Field(constant(table), 1, op("Min", self.route.degrees, max(numbers)))
        if array.kind != "hoisted":
            return self._fields[array]
        source, x = array.name
        field = self._fields[source]
        if field.table.op != "constant" or len(field.table.attributes["array"]) * x.width > _SMALL:
            field = Field(field.dense, field.width)
        return Field(_Table(x, self.shared, field.table, field.width).value(x), x.width, field.rows)

    def leaf(self, x: Expression) -> Value:
        if x.op == "degree":
            return column(self.route.degrees).to(np.float32)
        table, width, rows = self._field(x.detail.array)
        own = Field(columns(table, x.detail.start, x.width, width), x.width, rows).dense
        senders = self.route.senders
        return own[senders] if x.detail.row == "child" and senders is not None else own

    def at_edges(self, x: Value) -> Value:
        return x if self.route.receivers is None else x[self.route.receivers]

    def shape(self, per_edge: bool) -> Value:
        return op("Shape", self.edge_ids if per_edge else self.ids)


class Step(Equations):
    """Equations in the loop, at the nodes of one level and one case, and at their edges.

    ``masks`` marks those nodes, and then those edges.
    """

    def __init__(
        self, before: Before, case: Case, states: Mapping[str, Field], masks: Sequence[Value]
    ) -> None:
        super().__init__(_parts(case.writes), before.shared)
        self._before, self._degrees, self._states, self._masks = before, case.degrees, states, masks
        self._in_loop = once(_in_loop)

    def compute(self, x: Expression) -> Value:
        return super().compute(x) if self._in_loop(x) or self.is_uniform(x) else self._taken(x)

    def _taken(self, x: Expression) -> Value:
        """This step's rows of what was computed before the loop."""
        return self._before.value(x).where(self._masks[x.per_edge])

    def _of_children(self, state: Value) -> Value:
        """For each edge of this step, the state that it carries."""
        route, mask = self._before.route, self._masks[True]
        return state.where(mask) if route.senders is None else state[route.senders.where(mask)]

    @cached_property
    def _owners(self) -> Value:
        """For each edge of this step, its receiver's place among the step's nodes."""
        is_last = op("Unsqueeze", self._before.route.is_last, [1]).to(np.int64)
        return op("CumSum", is_last.where(self._masks[True]), 0, exclusive=1)

    def at_edges(self, x: Value) -> Value:
        return x if self._degrees == [1] else op("GatherND", x, self._owners)

    def shape(self, per_edge: bool) -> Value:
        ids = self._before.edge_ids if per_edge else self._before.ids
        return op("Shape", ids.where(self._masks[per_edge]))

    def _mailbox(self, x: Expression) -> Value:
        """What ``x`` reads of one child, for all the children side by side."""
        each = self.value(read(x.detail._replace(child=EACH), x.width))
        (degree,) = self._degrees
        return each if degree == 1 else op("Reshape", each, [-1, degree * x.width])

    def joined(self, parts: Sequence[Expression], per_edge: bool) -> Value:
        first = parts[0]
        if first.op == "read" and first.detail.child == 0:
            children = (first.detail._replace(child=child) for child in range(self._degrees[0]))
            if list(parts) == [read(place, first.width) for place in children]:
                return self._mailbox(first)
        return super().joined(parts, per_edge)

    def _over_children(self, x: Expression) -> Value:
        """The sum or the maximum over each node's edges."""
        values = self.joined(x.arguments, True)
        if self._degrees == [1]:
            return values
        start, how = (0.0, "add") if x.detail == "sum" else (-math.inf, "max")
        empty = filled(self.shape(False), np.full((1, x.width), start))
        # ScatterND is faster, but in onnxruntime its threads race where a row is named twice.
        owners = filled([1, x.width], self._owners)
        return op("ScatterElements", empty, owners, values, reduction=how)

    def leaf(self, x: Expression) -> Value:
        if x.op == "children":
            return self._over_children(x)
        place = x.detail
        if place.child != EACH:
            whole = self._degrees[0] * x.width
            return columns(self._mailbox(x), place.child * x.width, x.width, whole)
        state, width, _ = self._states[place.array.name]
        return columns(self._of_children(state), place.start, x.width, width)

    def written(self, key: str, parts: Sequence[Expression]) -> Value:
        """A state of all nodes, with this step's rows replaced by the parts."""
        nodes = self._before.ids.where(self._masks[False])
        return op("ScatterND", self._states[key].table, nodes, self.joined(parts, False))


class Link(Step):
    """Equations at one node of a single chain. ``scanned`` has the inputs that give it a row."""

    def __init__(self, before: Before, case: Case, states: Mapping[str, Field], scope: int) -> None:
        super().__init__(before, case, states, ())
        self._scope, self.scanned = scope, dict[Value, Value]()

    def _taken(self, x: Expression) -> Value:
        row = parameter(np.float32, [1, x.width], self._scope)
        self.scanned[row] = self._before.value(x)
        return row

    def _of_children(self, state: Value) -> Value:
        return state

    def shape(self, per_edge: bool) -> Value:
        return constant([1, 1])
