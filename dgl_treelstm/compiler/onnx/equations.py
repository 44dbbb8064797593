"""The fused engine's expressions as ONNX's operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dgl_treelstm.compiler.expressions import Expression, once
from dgl_treelstm.compiler.shared import Shared

from .gates import Gates
from .graph import Unexportable, Value, constant, filled, op, part

_SAME_NAME = ("add", "sub", "mul", "div", "exp", "log", "sqrt", "tanh", "erf", "sin", "cos")
_OPERATORS = {name: name.capitalize() for name in (*_SAME_NAME, "sigmoid")}
_COMPARISONS = {"gt": "Greater", "ge": "GreaterOrEqual", "eq": "Equal"}


def _is_uniform(x: Expression, below: Any) -> bool:
    """Whether an expression has the same value at all nodes."""
    if x.op == "read":
        return bool(x.detail.array.kind == "shared")
    return x.op not in ("degree", "children") and all(map(below, x.arguments))


def columns(x: Value, start: int, width: int, whole_width: int) -> Value:
    """Some columns of a matrix that has ``whole_width`` of them."""
    return x if width == whole_width else part(x, start, start + width)


class Equations:
    """Gives each expression as a matrix: with a row for each node or edge, or one for them all.

    A subclass says where the rows are.
    """

    def __init__(self, roots: Sequence[Expression], shared: Callable[[Shared], Any]) -> None:
        self.shared, self._gates = shared, Gates(roots)
        self.is_uniform = once(_is_uniform)
        self.value: Callable[[Expression], Value] = once(lambda x, _: self.compute(x))

    def leaf(self, x: Expression) -> Value:
        """A ``read``, the ``degree``, or a reduction over the ``children``."""
        raise NotImplementedError

    def at_edges(self, x: Value) -> Value:
        """Each node's row, for each of its edges."""
        raise NotImplementedError

    def shape(self, per_edge: bool) -> Value:
        """The number of rows, and 1."""
        raise NotImplementedError

    def operand(self, x: Expression, per_edge: bool) -> Value:
        """An expression's value, repeated for each edge if an operator on edges takes it."""
        is_of_nodes = per_edge and not x.per_edge and not self.is_uniform(x)
        return self.at_edges(self.value(x)) if is_of_nodes else self.value(x)

    def joined(self, parts: Sequence[Expression], per_edge: bool) -> Value:
        """The parts side by side, with a row for each node or edge."""
        values = [
            filled(self.shape(per_edge), self.value(x))
            if self.is_uniform(x)
            else self.operand(x, per_edge)
            for x in parts
        ]
        return values[0] if len(values) == 1 else op("Concat", *values, axis=1)

    def _truth(self, x: Expression, per_edge: bool) -> Value:
        """An expression as booleans."""
        if x.op not in _COMPARISONS:
            return self.operand(x, per_edge).to(bool)
        return op(_COMPARISONS[x.op], *(self.operand(each, per_edge) for each in x.arguments))

    def _product(self, x: Expression) -> Value:
        if self.is_uniform(x):
            parts = (filled([1, each.width], self.value(each)) for each in x.arguments)
            rows = op("Concat", *parts, axis=1)
        else:
            rows = self.joined(x.arguments, x.per_edge)
        matrix, _, bias = x.detail
        biases = [] if bias is None else [self.shared(bias)]
        return op("Gemm", rows, self.shared(matrix).T, *biases)

    def compute(self, x: Expression) -> Value:
        """Translate one expression. ``value`` calls this, and remembers the result."""
        if found := self._gates.whole_of(x):
            return part(self.value(found[0]), found[1], found[1] + x.width)
        if x.op == "constant":
            return constant(x.detail)
        if x.op == "column":
            return constant(np.arange(x.detail, x.detail + x.width, dtype=np.float32)[None])
        if x.op == "read" and x.detail.array.kind == "shared":
            row = self.shared(x.detail.array.name).reshape(1, -1).astype(np.float32)
            return constant(row[:, x.detail.start : x.detail.start + x.width])
        if x.op in ("read", "degree", "children"):
            return self.leaf(x)
        if x.op == "product":
            return self._product(x)
        if x.op in _COMPARISONS:
            return self._truth(x, x.per_edge).to(np.float32)
        if x.op == "where":
            test, *options = x.arguments
            chosen = (self.operand(option, x.per_edge) for option in options)
            return op("Where", self._truth(test, x.per_edge), *chosen)
        first, operands = x.arguments[0], [self.operand(each, x.per_edge) for each in x.arguments]
        if x.op == "columns":
            return columns(operands[0], x.detail, x.width, first.width)
        if x.op == "embedding":
            return op("GatherND", self.shared(x.detail[0]), operands[0].to(np.int64))
        if x.op == "across":
            return op(f"Reduce{x.detail.capitalize()}", operands[0], [1])
        if x.op in ("spread", "ruled", "detach"):
            return operands[0] if first.width == x.width else filled([1, x.width], operands[0])
        if x.op not in _OPERATORS:
            raise Unexportable(f"ONNX has no operator for {x.op}")
        return op(_OPERATORS[x.op], *operands)
