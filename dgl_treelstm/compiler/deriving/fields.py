"""What a cell's reading of a field means: a child's new state, or a value from the start."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from dgl_treelstm.compiler.expressions import (
    Array,
    Expression,
    Place,
    Program,
    cut,
    make,
    once,
    read,
    rebuilt,
    spread,
)


def _moved(value: Expression, place: Place) -> Expression:
    """An expression of a node's own input, for the node that ``place`` is at."""

    def step(x: Expression, below: Any) -> Expression:
        if x.op == "read" and x.detail.row == "node":
            return read(x.detail._replace(row=place.row, child=place.child), x.width)
        arguments = tuple(map(below, x.arguments))
        return make(x.op, arguments, x.width, any(a.per_edge for a in arguments), x.detail)

    return once(step)(value)


def resolver(written: Collection[str], start: Program) -> Callable[[Expression], Expression]:
    """A function that rewrites the reads of fields into those of states and initial values.

    ``start`` is the trace of ``initial_state``, if the sweep is to compute that too. It then does
    so only where it is read, and shares its products with the other functions.
    """
    initial = {key: parts[0] for key, _, parts in start.outputs}

    def step(x: Expression, below: Any) -> Expression:
        if x.op != "read" or x.detail.array.kind != "field":
            return rebuilt(x, map(below, x.arguments))
        place, key = x.detail, x.detail.array.name
        if place.row == "child" and key in written:
            return read(place._replace(array=Array("state", key)), x.width)
        if key not in initial:
            return x
        return spread(_moved(cut(initial[key], place.start, x.width), place), x.width, x.per_edge)

    return once(step)
