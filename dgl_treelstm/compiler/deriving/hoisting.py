"""Taking the products that need no child's state out of the level loop."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import reduce
from itertools import groupby
from typing import Any

import torch

from dgl_treelstm.compiler.expressions import (
    ZERO,
    Array,
    Expression,
    Place,
    Unfusable,
    Weight,
    cut,
    make,
    once,
    product,
    read,
    rebuilt,
    spread,
)
from dgl_treelstm.compiler.shared import Shared

Visit = Callable[[Expression], Any]
_MANY = "many"
_FEW_WEIGHTS = 16_384


def hoister(repeated: Collection[str]) -> Callable[[Expression], Expression]:
    """A function that rewrites an expression.

    A product of one given field becomes a read from a table, with a row for each row of that field.
    That pays if the field's rows are ``repeated`` among the nodes, or if the weights are many.
    """

    def source_of(x: Expression, below: Visit) -> Any:
        """The one row of a given field that ``x`` is made of: None for none, or ``_MANY``."""
        if x.op == "read":
            kind = x.detail.array.kind
            if kind == "shared":
                return None
            return _MANY if kind in ("noise", "state") else x.detail._replace(start=0)
        if x.op in ("children", "degree", "position"):
            return _MANY
        sources = set(map(below, x.arguments)) - {None}
        return _MANY if len(sources) > 1 else next(iter(sources), None)

    source = once(source_of)

    def on_table(x: Expression, below: Visit) -> Expression:
        """``x`` as a function of the rows of its field's table, not of a node."""
        detail = x.detail
        if x.op == "read":
            detail = Place(detail.array, "shared", start=detail.start)
        return make(x.op, tuple(map(below, x.arguments)), x.width, False, detail)

    tabled = once(on_table)

    def hoisted(x: Expression) -> Expression:
        """A read from the table that holds ``x``."""
        place = source(x)
        array = Array("hoisted", (place.array, tabled(x)))
        return spread(read(place._replace(array=array), x.width), x.width, x.per_edge)

    def split(x: Expression, below: Visit) -> Expression:
        """``W [a; b]`` as ``W_a a + W_b b``, where only one of them can be hoisted."""
        matrix, _, bias = x.detail
        depth, start, terms = sum(part.width for part in x.arguments), 0, []

        def group_of(part: Expression) -> Any:
            is_zero = ZERO in (part, *part.arguments[: part.op == "spread"])
            place = source(part)
            if is_zero or place in (None, _MANY):
                return None if is_zero else _MANY
            pays = place.array.name in repeated or depth * x.width > _FEW_WEIGHTS
            return place if pays else _MANY

        for group, members in groupby(x.arguments, group_of):
            parts = [_own(part) for part in members]
            width = sum(part.width for part in parts)
            own = matrix if width == depth else Shared(torch.narrow, (matrix, 1, start, width))
            start += width
            if group == _MANY or (group is None and width == depth):
                terms.append(product(map(below, parts), Weight(own), x.width))
            elif group is not None:
                terms.append(hoisted(product(parts, Weight(own, bias=bias), x.width)))
                bias = None
        if bias is not None:
            terms.append(read(Place(Array("shared", bias), "shared"), x.width))
        return spread(reduce(Expression.__add__, terms or [ZERO]), x.width, x.per_edge)

    def step(x: Expression, below: Visit) -> Expression:
        if x.op == "product":
            return split(x, below)
        if x.op == "embedding":
            if source(x) in (None, _MANY):
                raise Unfusable("it embeds numbers that are not a given field")
            return hoisted(make("columns", (x,), x.width, x.per_edge, 0))
        if x.op == "columns":
            return cut(below(x.arguments[0]), x.detail, x.width)
        return rebuilt(x, map(below, x.arguments))

    return once(step)


def _own(part: Expression) -> Expression:
    """A part of a product, no longer repeated for each child if it is the node's own."""
    if part.op != "spread":
        return part
    return spread(part.arguments[0], part.width, part.arguments[0].per_edge)
