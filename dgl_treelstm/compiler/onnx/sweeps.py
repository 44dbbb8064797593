"""A sweep as one ONNX loop over the levels of all the trees.

What needs no child's state is computed before the loop, for all nodes at once. Each level
copies the states of all nodes, so the time grows with levels × nodes. That matters only for graphs
that are thousands of levels deep.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import numpy as np

from dgl_treelstm.compiler.expressions import Array
from dgl_treelstm.compiler.shared import Shared

from .forests import Route
from .graph import (
    END,
    Body,
    Value,
    checked,
    column,
    constant,
    either,
    loop_inputs,
    new_scope,
    op,
    parameter,
    results,
)
from .programs import Case, Programs
from .steps import Before, Field, Link, Step


def _parameters(like: Mapping[str, Field], rows: int | None, scope: int) -> dict[str, Field]:
    """Inputs of a loop's body for these states."""
    return {
        key: Field(parameter(np.float32, [rows, width], scope), width)
        for key, (_, width, _) in like.items()
    }


def _cases_of_nodes(programs: Programs, route: Route, name: str) -> Value | None:
    """Each inner node's case, if there is anything to choose or to check."""
    numbers = {degree: n for n, case in enumerate(programs.cases) for degree in case.degrees}
    least, most = min(numbers), max(numbers)
    if route.receivers is None or (programs.is_open and least == 1 and len(programs.cases) == 1):
        return None
    last = len(programs.cases) - 1 if programs.is_open else -1
    table = [0, *(numbers.get(n, last if n > least else -1) for n in range(1, most + 2))]
    found = constant(table)[op("Min", route.degrees, most + 1)]
    limits = f"at least {least}" if programs.is_open else f"{least} to {most}"
    limits = str(most) if least == most else limits
    return checked(found, found < 0, f"{name} takes nodes with {limits} children, or none")


def _by_levels(
    programs: Programs, before: Before, first: Mapping[str, Field], name: str, scope: int
) -> list[Value]:
    """The final states, from a ``Loop`` that takes one level of all the trees at a time."""
    route, kinds, inner = before.route, len(programs.cases), new_scope()
    number, going_on = loop_inputs(inner)
    states = _parameters(first, None, inner)
    steps, step, count = [route.node_steps, route.edge_steps], number, route.steps
    cases = _cases_of_nodes(programs, route, name)
    if cases is not None and kinds == 1:
        steps[0] += cases  # All are 0, but they are checked only if they are used.
    elif cases is not None:  # A level has a step for each case that occurs in it.
        steps = [steps[0] * kinds + cases, steps[1] * kinds + cases[route.receivers]]
        taken = op("Unique", steps[0].where(steps[0] > -1))
        step, count = taken[number], op("Size", taken)

    def chosen(start: int, scope: int) -> list[Value]:
        """The new states, if the step's case is this one or a later one."""
        if start == kinds - 1:
            return computed(start, scope)
        test = op("Equal", op("Mod", step, kinds), start, scope=scope)
        return either(test, partial(computed, start), partial(chosen, start + 1))

    def computed(case: int, scope: int) -> list[Value]:
        masks = [op("Equal", each, step, scope=scope) for each in steps]
        equations = Step(before, programs.cases[case], states, masks)
        return [equations.written(key, programs.cases[case].writes[key]) for key in states]

    inputs = number, going_on, *(state.table for state in states.values())
    body = Body(inner, inputs, (going_on, *chosen(0, inner)))
    given = [count, True, *(state.table for state in first.values())]
    return results("Loop", given, len(first), scope=scope, body=body)


def _along(case: Case, before: Before, first: Mapping[str, Field], scope: int) -> list[Value]:
    """The final states on a single chain, from a ``Scan``, which needs to look nothing up."""
    inner = new_scope()
    states = _parameters(first, 1, inner)
    link = Link(before, case, states, inner)
    new = [link.joined(case.writes[key], False) for key in states]
    link.scanned[parameter(np.int64, [1, 1], inner)] = before.ids  # It needs at least one.
    shapes = [[1, state.width] for state in states.values()]
    inputs = *(state.table for state in states.values()), *link.scanned
    body = Body(inner, inputs, (*new, *new), shapes * 2)
    starts = [op("Slice", state.table, [0], [1], scope=scope) for state in first.values()]
    rows = [column(op("Slice", x, [1], [END], scope=scope)) for x in link.scanned.values()]
    found = results("Scan", [*starts, *rows], 2 * len(new), body=body, num_scan_inputs=len(rows))
    pairs = zip(starts, found[len(new) :], strict=True)
    return [op("Concat", start, op("Squeeze", rest, [1]), axis=0) for start, rest in pairs]


def sweep(
    programs: Programs, route: Route, fields: Mapping[Array, Field], name: str
) -> list[Value]:
    """The fields that a cell writes, as matrices, in the order of ``programs.shapes``."""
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
    if route.edge_order is not None:
        for array in [array for array in fields if array.kind == "edge"]:
            fields[array] = fields[array]._replace(rows=route.edge_order)
    before = Before(programs, route, fields, shared)
    first = {key: Field(before.joined(programs.leaves[key], False), widths[key]) for key in widths}
    by_levels = partial(_by_levels, programs, before, first, name)
    if route.is_one_chain is None:
        return by_levels(0)
    along = partial(_along, programs.cases[0], before, first)
    return either(route.is_one_chain, along, by_levels)
