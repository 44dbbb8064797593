"""The backward pass of a node's expressions, as expressions."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

from dgl_treelstm.compiler.expressions import (
    POSITION,
    ZERO,
    Array,
    Expression,
    Place,
    Weight,
    across,
    apply,
    cut,
    in_order,
    make,
    over_children,
    product,
    read,
    spread,
    where,
)

#: From the result, its gradient and the arguments: each argument's gradient.
_RULES: dict[str, Callable[..., Sequence[Expression | None]]] = {
    "add": lambda y, d, a, b: (d, d),
    "sub": lambda y, d, a, b: (d, -d),
    "mul": lambda y, d, a, b: (d * b, d * a),
    "div": lambda y, d, a, b: (d / b, -d * (y / b)),
    "where": lambda y, d, test, a, b: (None, where(test, d, 0), where(test, 0, d)),
    "spread": lambda y, d, x: (d,),
    "exp": lambda y, d, x: (d * y,),
    "log": lambda y, d, x: (d / x,),
    "sqrt": lambda y, d, x: (d / (y * 2),),
    "tanh": lambda y, d, x: (d * (1 - y * y),),
    "sigmoid": lambda y, d, x: (d * (1 - y) * y,),
    "erf": lambda y, d, x: (d * apply("exp", -(x * x)) * (2 / math.sqrt(math.pi)),),
    "sin": lambda y, d, x: (d * apply("cos", x),),
    "cos": lambda y, d, x: (-d * apply("sin", x),),
}
_FLAT = ("gt", "ge", "eq", "detach")


class Gradients(NamedTuple):
    """A node's backward pass, as expressions."""

    #: What to add to the gradient of each place that was read.
    additions: tuple[tuple[Place, Expression], ...]
    #: For each product whose weight has a gradient: the weight, then in parts the gradient of the
    #: result, and the other factor.
    products: tuple[tuple[Array, tuple[Expression, ...], tuple[Expression, ...]], ...]


def gradient_of(place: Place) -> Place:
    return place._replace(array=Array("gradient", place.array))


def _reduction(y: Expression, d: Expression) -> Expression:
    """The gradient of a reduction's argument, from that of its result ``y``.

    As in torch, the first of equal maxima gets the gradient, or else the first NaN.
    """
    (x,) = y.arguments
    if y.detail == "sum":
        return d
    number = POSITION if y.op == "children" else make("column", (), x.width, False, 0)
    over = over_children if y.op == "children" else across
    first = -over("max", where(apply("eq", x, y) >= apply("eq", x, x), -number, -math.inf))
    return where(apply("eq", number, first), d, 0)


def _joined(pieces: list[tuple[int, Expression]], whole: Expression) -> tuple[Expression, ...]:
    """The gradients of a product's columns, which may overlap or leave gaps, side by side."""
    ends = {0, whole.width, *(start + n for start, d in pieces for n in (0, d.width))}
    parts = []
    for left, right in pairwise(sorted(ends)):
        terms = [cut(d, left - at, right - left) for at, d in pieces if at <= left < at + d.width]
        parts.append(
            spread(reduce(Expression.__add__, terms or [ZERO]), right - left, whole.per_edge)
        )
    return tuple(parts)


def _passes_to(x: Expression) -> Sequence[Expression]:
    """The arguments that get a share of the gradient."""
    return () if x.op in _FLAT else x.arguments[x.op in ("ruled", "where") :]


class _Gates:
    """Switches off the gradients of fields that only parents read, at nodes where they are zero.

    Such a field has no gradient at a root, where zero times an infinite slope would give NaN. So
    what serves only such fields counts only where one of them has a gradient.
    """

    def __init__(
        self, writes: Sequence[tuple[Place, Expression]], inner: Collection[Array]
    ) -> None:
        self._writes, self._inner = writes, frozenset(inner)
        self._serves: dict[Expression, frozenset[Array]] = defaultdict(frozenset)
        for place, value in writes:
            self._serves[value] |= {place.array}
        for x in reversed(in_order(value for _, value in writes)):
            for argument in _passes_to(x):
                self._serves[argument] |= self._serves[x]

    def applied(self, value: Expression, user: Expression) -> Expression:
        """``value``, made zero where none of the fields that ``user`` serves has a gradient."""
        if not self._serves[user] <= self._inner:
            return value
        seeds = [
            read(gradient_of(place), part.width)
            for place, part in self._writes
            if place.array in self._serves[user]
        ]
        nonzero = (across("max", 1 - apply("eq", seed, 0)) for seed in seeds)
        return where(reduce(Expression.__add__, nonzero), value, 0)

    def share(self, d: Expression, x: Expression, user: Expression) -> Expression:
        """What ``user`` gives to ``x``, gated where it leaves the part that ``user`` is in."""
        leaves = x.op in ("read", "columns") or self._serves[x] != self._serves[user]
        return self.applied(d, user) if leaves else d


def differentiate(
    writes: Sequence[tuple[Place, Expression]], wanted: Collection[Array], inner: Collection[Array]
) -> Gradients:
    """Reverse-mode differentiation of what a node writes.

    Of the ``writes`` that have a gradient.

    Args:
        wanted: The arrays that need gradients. A weight stands as a ``weight`` array.
        inner: The states whose gradients come only from other nodes.
    """
    order, needs = in_order(value for _, value in writes), set[Expression]()
    for x in order:
        own = x.detail.array if x.op == "read" else None
        own = Array("weight", x.detail.matrix) if x.op == "product" else own
        if own in wanted or not needs.isdisjoint(_passes_to(x)):
            needs.add(x)
    gates, additions, products = _Gates(writes, inner), [], []
    totals: dict[Expression, Expression] = {}
    pieces: dict[Expression, list[tuple[int, Expression]]] = {}

    def give(x: Expression, d: Expression | None, like: Expression) -> None:
        if d is None or x not in needs:
            return
        if x.per_edge < like.per_edge:
            d = over_children("sum", d)
        if x.width < like.width:
            d = across("sum", spread(d, like.width, d.per_edge))
        totals[x] = totals[x] + d if x in totals else d

    for place, value in writes:
        give(value, read(gradient_of(place), value.width), value)
    for x in reversed(order):
        if x in pieces:
            parts, matrix = _joined(pieces[x], x), x.detail.matrix
            if Array("weight", matrix) in wanted:
                factors = tuple(gates.applied(part, x) for part in x.arguments)
                products.append((Array("weight", matrix), parts, factors))
            depth, start = sum(part.width for part in x.arguments), 0
            below = product(parts, Weight(matrix, backward=True), depth)
            for part in x.arguments:
                give(part, gates.share(cut(below, start, part.width), part, x), part)
                start += part.width
        elif x in totals:
            d = totals[x]
            if x.op == "read":
                additions.append((gradient_of(x.detail), spread(d, x.width, x.per_edge)))
            elif x.op == "columns":
                piece = x.detail, spread(d, x.width, x.per_edge)
                pieces.setdefault(x.arguments[0], []).append(piece)
            elif x.op in ("children", "across"):
                (argument,) = x.arguments
                give(argument, gates.share(_reduction(x, d), argument, x), argument)
            else:
                operands = x.arguments[x.op == "ruled" :]
                shares = (x.detail or _RULES[x.op])(x, d, *operands)
                for argument, share in zip(operands, shares, strict=True):
                    give(argument, share and gates.share(share, argument, x), x)
    return Gradients(tuple(additions), tuple(products))
