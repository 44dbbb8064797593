"""Doing at once what a trace does gate by gate.

The tracer cuts a sum of two products into a sum for each gate. In ONNX each operator has a price,
however small its operands, so neighbouring columns that are treated alike are put together again.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

from dgl_treelstm.compiler.expressions import POINTWISE, Expression, in_order, make, once

_COLUMNWISE = POINTWISE | {"children"}


def _pattern(x: Expression, below: Any) -> tuple[Hashable, int | None]:
    """What is computed, wherever that is among the columns; and where, unless it is everywhere."""
    if x.width > 1 and x.op == "read":
        return x.detail._replace(start=0), x.detail.start
    if x.width > 1 and x.op in ("columns", "column"):
        return (x.op, x.arguments), x.detail
    if x.width == 1 or x.op not in _COLUMNWISE:
        return x, None
    parts = list(map(below, x.arguments))
    start = next((start for _, start in parts if start is not None), None)
    shifts = tuple((part, None if at is None else at - (start or 0)) for part, at in parts)
    return (x.op, x.per_edge, x.detail, shifts), start


def _widened(x: Expression, width: int) -> Expression:
    """The same expression, continued over more columns to the right."""

    def step(x: Expression, below: Any) -> Expression:
        if x.width == 1:
            return x
        arguments = tuple(map(below, x.arguments)) if x.op in _COLUMNWISE else x.arguments
        return make(x.op, arguments, width, x.per_edge, x.detail)

    whole: Expression = once(step)(x)
    return whole


class Gates:
    """Finds the expressions that compute alike on neighbouring columns."""

    def __init__(self, roots: Iterable[Expression]) -> None:
        self._pattern: Any = once(_pattern)
        found: dict[Hashable, list[tuple[int, Expression]]] = {}
        for x in in_order(roots):
            pattern, start = self._pattern(x)
            if start is not None and x.op in _COLUMNWISE:
                found.setdefault(pattern, []).append((start, x))
        #: For each pattern, the stretches of columns that it covers without a gap.
        self._wholes: dict[Hashable, list[tuple[int, Expression]]] = {}
        for pattern, members in found.items():
            wholes = self._wholes[pattern] = []
            for start, x in sorted(members, key=lambda member: member[0]):
                if wholes and start <= wholes[-1][0] + wholes[-1][1].width:
                    first, whole = wholes[-1]
                    wholes[-1] = first, _widened(whole, max(whole.width, start + x.width - first))
                else:
                    wholes.append((start, x))

    def whole_of(self, x: Expression) -> tuple[Expression, int] | None:
        """A wider expression of which this is some columns, and the first of them."""
        pattern, start = self._pattern(x)
        for first, whole in self._wholes.get(pattern, ()):
            if x.width < whole.width and first <= start <= first + whole.width - x.width:
                return whole, start - first
        return None
