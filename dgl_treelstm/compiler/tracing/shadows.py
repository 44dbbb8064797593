"""Where each element of a traced tensor comes from.

A tensor's shadow has the same shape, and holds a code for each element: an expression, one of its
columns, the node, and the child. Whatever only moves elements (views, ``cat``, ``pad``, indexing)
is simply done to the shadow too. Arithmetic finds the runs of neighbouring columns in its
operands' shadows, and makes one expression for each run.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.compiler.expressions import (
    DEGREE,
    EACH,
    ZERO,
    Array,
    Expression,
    Place,
    Unfusable,
    across,
    constant,
    cut,
    over_children,
    read,
    spread,
)

from .pointwise import larger

Codes = NDArray[np.int64]
#: So many nodes are traced side by side, which shows whether a function mixes them.
NODES = 2
_EXPRESSION, _NODE, _CHILD = 46, 44, 24
_NODE_BITS, _CHILD_BITS = 3 << _NODE, (1 << _NODE) - (1 << _CHILD)
_MOST_EXPRESSIONS = 1500
_FOLDS: dict[str, Callable[[Expression, Expression], Expression]] = {
    "sum": operator.add,
    "max": larger,
}


class Ordered(Unfusable):
    """Raised where a function tells children apart, so that each needs its own expression."""


class _Piece(NamedTuple):
    """An expression, with the node and the child that it belongs to."""

    value: Expression
    #: From 1; 0 for what belongs to no node.
    node: int
    child: int


def _owner(pieces: Sequence[_Piece]) -> tuple[int, int]:
    """The one node and child that pieces belong to. Pieces of several cannot be combined."""
    nodes, children = {p.node for p in pieces} - {0}, {p.child for p in pieces} - {EACH}
    if len(nodes) > 1:
        raise Unfusable("it mixes the rows of different nodes")
    if len(children) > 1:
        raise Ordered
    return max(nodes, default=0), max(children, default=EACH)


def _runs(codes: Codes) -> Iterator[tuple[int, int, list[int], list[int]]]:
    """Start, length, first codes and steps of the stretches where each row steps by 0 or by 1."""
    size = codes.shape[1]
    steps = codes[:, 1:] - codes[:, :-1]
    broken: Any = (steps.view(np.uint64) > 1).any(0)
    suspect = broken.copy()
    suspect[1:] |= (steps[:, 1:] != steps[:, :-1]).any(0) & ~broken[:-1]
    starts = [0]
    places = np.flatnonzero(suspect)
    for place, is_broken in zip(places.tolist(), broken[places].tolist(), strict=True):
        if is_broken or place > starts[-1]:
            starts.append(place + 1)
    ends = [*starts[1:], size]
    firsts = codes[:, starts]
    rises = np.minimum(codes[:, [end - 1 for end in ends]] - firsts, 1)
    lengths = [end - start for start, end in zip(starts, ends, strict=True)]
    return zip(starts, lengths, firsts.T.tolist(), rises.T.tolist(), strict=True)


class Shadows:
    """The expressions of one trace, and arithmetic on their codes."""

    def __init__(self, degree: int) -> None:
        self._degree, self._draws = degree, 0
        self._values: list[Expression] = []
        self._numbers: dict[Expression, int] = {}
        self._cuts: dict[tuple[Expression, int, int], Expression] = {}

    def codes(self, value: Expression, node: Any = 0, child: Any = EACH) -> Codes:
        """The codes of all a value's columns, along a last axis. Node and child may be arrays."""
        if value not in self._numbers:
            if len(self._values) > _MOST_EXPRESSIONS:
                raise Unfusable("it takes too many separate steps at a node")
            self._numbers[value] = len(self._values)
            self._values.append(value)
        first = self._numbers[value] << _EXPRESSION | node << _NODE
        if value.per_edge:
            first = first | (child + 1) << _CHILD
        codes: Codes = first + np.arange(value.width, dtype=np.int64)
        return codes

    def owned(self, codes: Codes, axis: int) -> Codes | None:
        """If no element is a node's, the codes with the rows along the axis as the nodes' own."""
        if not codes.size or (codes & _NODE_BITS).any():
            return None
        nodes = np.arange(1, NODES + 1).repeat(codes.shape[axis] // NODES)
        return codes | nodes.reshape(-1, *[1] * (codes.ndim - axis - 1)) << _NODE

    def constant(self, number: float) -> Codes:
        return self.codes(constant(number)).reshape(())

    def _piece(self, code: int, step: int, length: int) -> _Piece:
        """Decode a run of codes that rise by ``step``, which is 0 or 1."""
        key = self._values[code >> _EXPRESSION], code & (1 << _CHILD) - 1, length if step else 1
        if key not in self._cuts:
            self._cuts[key] = cut(*key)
        child = ((code & _CHILD_BITS) >> _CHILD) - 1
        return _Piece(self._cuts[key], (code & _NODE_BITS) >> _NODE, child)

    def _along(self, stack: Codes, combine: Callable[[list[_Piece]], _Piece]) -> Codes:
        """Combine the rows of a stack of codes, one run of neighbouring columns at a time."""
        result = np.empty(stack.shape[1], np.int64)
        for start, length, firsts, steps in _runs(stack) if result.size else ():
            pieces = [self._piece(*pair, length) for pair in zip(firsts, steps, strict=True)]
            result[start : start + length] = self.codes(*combine(pieces))
        return result

    def map(self, function: Callable[..., Expression], *operands: Codes) -> Codes:
        """Apply a function of expressions to the operands' elements, which broadcast."""
        done: dict[tuple[Expression, ...], Expression] = {}

        def combine(pieces: list[_Piece]) -> _Piece:
            values = tuple(piece.value for piece in pieces)
            if values not in done:
                done[values] = function(*values)
            return _Piece(done[values], *_owner(pieces))

        stack = np.stack(np.broadcast_arrays(*operands))
        return self._along(stack.reshape(len(operands), -1), combine).reshape(stack.shape[1:])

    def _row(self, codes: Codes) -> tuple[list[Expression], int, int]:
        """A row as expressions side by side, then its node and child."""
        runs = [
            (self._piece(first, step, length), length)
            for _, length, (first,), (step,) in _runs(codes[None])
        ]
        parts = [spread(piece.value, length, piece.value.per_edge) for piece, length in runs]
        return parts, *_owner([piece for piece, _ in runs])

    def rows(
        self, function: Callable[[list[Expression]], Expression], x: Codes, width: int
    ) -> Codes:
        """Apply a function of a whole row, which it gets in parts, along the last axis."""
        flat = x.reshape(-1, x.shape[-1])
        result, done = np.empty((len(flat), width), np.int64), {}
        nodes, children = flat & _NODE_BITS, flat & _CHILD_BITS
        node, child = nodes.max(1, initial=0), children.max(1, initial=0)
        if ((nodes != node[:, None]) & (nodes > 0)).any():
            raise Unfusable("it mixes the rows of different nodes")
        if ((children != child[:, None]) & (children > 0)).any():
            raise Ordered
        for number, plain in enumerate(flat - nodes - children):
            key = plain.tobytes()
            if key not in done:
                done[key] = function(self._row(flat[number])[0])
            result[number] = self.codes(
                done[key], node[number] >> _NODE, (child[number] >> _CHILD) - 1
            )
        return result.reshape(*x.shape[:-1], width)

    def reduce(self, how: str, x: Codes, axis: int) -> Codes:
        """The ``sum``, ``mean`` or ``max`` along an axis, which stays, with the length 1."""
        count, kind = x.shape[axis], "max" if how == "max" else "sum"
        divisor = count if how == "mean" else 1
        moved = np.moveaxis(x, axis, -1)
        shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        if not x.size:
            return np.full(shape, self.constant(math.nan if how == "mean" else 0))
        if count > 1 and (moved[..., 1] - moved[..., 0] == 1).all():
            return self.rows(
                lambda parts: reduce(_FOLDS[kind], [across(kind, p) for p in parts]) / divisor,
                moved,
                1,
            ).reshape(shape)

        def combine(pieces: list[_Piece]) -> _Piece:
            value, node, _ = pieces[0]
            if pieces == [(value, node, child) for child in range(self._degree)]:
                total = over_children(kind, value)
                return _Piece(total / DEGREE if how == "mean" else total, node, EACH)
            if how == "sum" and pieces == [(value, node, EACH)] * self._degree:  # It counts them.
                return _Piece(value * DEGREE, node, EACH)
            values = [ZERO] * (kind == "sum") + [piece.value for piece in pieces]
            return _Piece(reduce(_FOLDS[kind], values) / divisor, *_owner(pieces))

        return self._along(np.moveaxis(x, axis, 0).reshape(count, -1), combine).reshape(shape)

    def noise(self, distribution: str, like: Codes) -> Codes:
        """A random number for each element."""
        if not like.size:
            return like.copy()
        rows = like.reshape(NODES if like.size % NODES == 0 else 1, -1)
        nodes, own = (rows & _NODE_BITS) >> _NODE, np.arange(1, len(rows) + 1)[:, None]
        if len(rows) < NODES or not nodes.any() or ((nodes != own) & (nodes > 0)).any():
            raise Unfusable("it draws random numbers that are not each node's own")
        children = ((rows[0] & _CHILD_BITS) >> _CHILD) - 1
        result = np.empty_like(rows)
        self._draws += 1
        for child in np.unique(children).tolist():
            columns, row = np.flatnonzero(children == child), "node" if child == EACH else "edge"
            array = Array("noise", (distribution, row, len(columns), self._draws))
            result[:, columns] = self.codes(read(Place(array, row), len(columns)), own, child)
        return result.reshape(like.shape)

    def parts(self, x: Codes) -> tuple[Expression, ...]:
        """What a result, with a row for each node, holds at any one of them."""
        rows = [self._row(row) for row in x.reshape(NODES, -1)]
        for number, (parts, node, child) in enumerate(rows, 1):
            if child != EACH:
                raise Ordered
            if node not in (0, number) or parts != rows[0][0]:
                raise Unfusable("a node's result depends on its place among the others")
        return tuple(rows[0][0])
