"""A sweep as one ONNX loop over the levels of all the trees.

What needs no child's state is computed before the loop, for all nodes at once.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..engines.fused.expressions import EACH, Array, Expression, once, read
from ..engines.fused.shared import Shared
from .equations import Equations, columns
from .forests import Route
from .graph import (
    Body,
    Value,
    checked,
    column,
    constant,
    filled,
    loop_inputs,
    new_scope,
    op,
    parameter,
    results,
    size,
)
from .programs import Case, Programs

#: A product of a table with no more numbers than this is worked out for all of the table's rows.
_SMALL = 1 << 18


class Field(NamedTuple):
    """A matrix of floats, or its ``rows``."""

    table: Value
    width: int
    rows: Value | None = None

    @property
    def dense(self) -> Value:
        return self.table if self.rows is None else self.table[self.rows]


def _parts(writes: Mapping[str, Sequence[Expression]]) -> list[Expression]:
    return list(chain(*writes.values()))


def _in_loop(x: Expression, below: Any) -> bool:
    if x.op == "read":
        return bool(x.detail.array.kind == "state" or x.detail.child != EACH)
    return x.op == "children" or any(map(below, x.arguments))


class _Table(Equations):
    """For what the tracer has found to depend on one field's row alone."""

    def __init__(self, root: Expression, shared: Any, table: Value, width: int) -> None:
        super().__init__([root], shared)
        self._table, self._width = table, width

    def leaf(self, x: Expression) -> Value:
        return columns(self._table, x.detail.start, x.width, self._width)

    def shape(self, per_edge: bool) -> Value:
        return op("Concat", size(self._table), [1], axis=0)


class _Before(Equations):
    """At all nodes, and at all edges. What a root has at its edge is never used."""

    def __init__(
        self, programs: Programs, route: Route, fields: Mapping[Array, Field], shared: Any
    ) -> None:
        writes = [programs.leaves, *(case.writes for case in programs.cases)]
        super().__init__([x for each in writes for x in _parts(each)], shared)
        self.route, self._fields = route, fields
        self.ids = column(route.nodes)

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
        return own[self.route.parents] if x.detail.row == "child" and not self.route.is_up else own

    def at_edges(self, x: Value) -> Value:
        return x[self.route.parents] if self.route.is_up else x

    def shape(self, per_edge: bool) -> Value:
        return op("Shape", self.ids)


class _Step(Equations):
    """At the nodes of one level that one case is for, and at their edges."""

    def __init__(
        self, before: _Before, case: Case, states: Mapping[str, Field], masks: Sequence[Value]
    ) -> None:
        super().__init__(_parts(case.writes), before.shared)
        self._before, self._degrees, self._states, self._masks = before, case.degrees, states, masks
        self._in_loop = once(_in_loop)

    def compute(self, x: Expression) -> Value:
        if self._in_loop(x) or self.is_uniform(x):
            return super().compute(x)
        return self._before.value(x).where(self._masks[x.per_edge])

    @cached_property
    def _owners(self) -> Value:
        """Each edge's node. In post-order, a node comes right after its last child."""
        ids, parents = self._before.ids, column(self._before.route.parents)
        is_last = op("Equal", parents, ids + 1).to(np.int64)
        return op("CumSum", is_last.where(self._masks[True]), 0, exclusive=1)

    def at_edges(self, x: Value) -> Value:
        return x if self._degrees == [1] else op("GatherND", x, self._owners)

    def shape(self, per_edge: bool) -> Value:
        return op("Shape", self._before.ids.where(self._masks[per_edge]))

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
        place, route, mask = x.detail, self._before.route, self._masks[True]
        if place.child != EACH:
            whole = self._degrees[0] * x.width
            return columns(self._mailbox(x), place.child * x.width, x.width, whole)
        state, width, _ = self._states[place.array.name]
        rows = state.where(mask) if route.is_up else state[route.parents.where(mask)]
        return columns(rows, place.start, x.width, width)

    def written(self, key: str, parts: Sequence[Expression]) -> Value:
        nodes = self._before.ids.where(self._masks[False])
        return op("ScatterND", self._states[key].table, nodes, self.joined(parts, False))


def _cases_of_nodes(programs: Programs, route: Route, name: str) -> Value | None:
    """Each inner node's case, if there is anything to choose or to check."""
    numbers = {degree: n for n, case in enumerate(programs.cases) for degree in case.degrees}
    least, most = min(numbers), max(numbers)
    if not route.is_up or (programs.is_open and least == 1 and len(programs.cases) == 1):
        return None
    last = len(programs.cases) - 1 if programs.is_open else -1
    table = [0, *(numbers.get(n, last if n > least else -1) for n in range(1, most + 2))]
    found = constant(table)[op("Min", route.degrees, most + 1)]
    limits = f"at least {least}" if programs.is_open else f"{least} to {most}"
    limits = str(most) if least == most else limits
    return checked(found, found < 0, f"{name} takes nodes with {limits} children, or none")


def sweep(
    programs: Programs, route: Route, fields: Mapping[Array, Field], name: str
) -> dict[str, Value]:
    """The fields that a cell writes, as matrices."""
    known: dict[Shared, Any] = {}
    shared = cache(lambda recipe: recipe.value(programs.tensors, known).numpy(force=True))
    widths = {key: math.prod(shape) for key, shape in programs.shapes.items()}
    fields = {  # A field that the cell adds is zero until it is written.
        Array("field", key): Field(constant(np.zeros((1, n))), n, route.nodes * 0)
        for key, n in widths.items()
    } | dict(fields)
    for array, options in programs.choices:
        numbers, width = fields[array].dense, fields[array].width
        is_wrong = op("Or", numbers < 0.0, numbers > options - 1.0)
        rule = f"{name} takes a {array.name} below {options}"
        fields[array] = Field(checked(numbers, is_wrong, rule, 0.0), width)
    before, kinds = _Before(programs, route, fields, shared), len(programs.cases)
    first = {key: before.joined(parts, False) for key, parts in programs.leaves.items()}
    scope = new_scope()
    number, going_on = loop_inputs(scope)
    states = {key: Field(parameter(np.float32, [None, n], scope), n) for key, n in widths.items()}

    steps, step, count = [route.node_steps, route.edge_steps], number, route.steps
    cases = _cases_of_nodes(programs, route, name)
    if cases is not None and kinds == 1:
        steps[0] += cases  # All are 0, but they are checked only if they are used.
    elif cases is not None:  # A level has a step for each case that occurs in it.
        steps = [steps[0] * kinds + cases, steps[1] * kinds + cases[route.parents]]
        taken = op("Unique", steps[0].where(steps[0] > -1))
        step, count = taken[number], op("Size", taken)

    def chosen(start: int, scope: int) -> list[Value]:
        """The new states, if the step's case is this one or a later one."""
        if start < kinds - 1:
            own, other = new_scope(), new_scope()
            branches = {
                "then_branch": Body(own, (), tuple(computed(start, own))),
                "else_branch": Body(other, (), tuple(chosen(start + 1, other))),
            }
            test = op("Equal", op("Mod", step, kinds), start, scope=scope)
            return results("If", [test], len(states), **branches)
        return computed(start, scope)

    def computed(case: int, scope: int) -> list[Value]:
        masks = [op("Equal", each, step, scope=scope) for each in steps]
        equations = _Step(before, programs.cases[case], states, masks)
        return [equations.written(key, programs.cases[case].writes[key]) for key in states]

    inputs = number, going_on, *(state.table for state in states.values())
    body = Body(scope, inputs, (going_on, *chosen(0, scope)))
    found = results("Loop", [count, True, *first.values()], len(first), body=body)
    return dict(zip(first, found, strict=True))
