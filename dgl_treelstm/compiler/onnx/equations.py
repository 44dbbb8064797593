"""The fused engine's expressions as ONNX's operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dgl_treelstm.compiler.expressions import Expression, once
from dgl_treelstm.compiler.shared import Shared

from .gates import Gates
from .graph import Unexportable, Value, constant, filled, op, part

#: A product of a table with no more numbers than this is worked out for all of the table's rows.
SMALL = 1 << 18
_SAME_NAME = ("add", "sub", "mul", "div", "exp", "log", "sqrt", "tanh", "erf", "sin", "cos")
_OPERATORS = {name: name.capitalize() for name in (*_SAME_NAME, "sigmoid")}
_COMPARISONS = {"gt": "Greater", "ge": "GreaterOrEqual", "eq": "Equal"}


def _is_uniform(x: Expression, below: Any) -> bool:
    if x.op == "read":
        return bool(x.detail.array.kind == "shared")
    return x.op not in ("degree", "children") and all(map(below, x.arguments))


def columns(x: Value, start: int, width: int, whole_width: int) -> Value:
    return x if width == whole_width else part(x, start, start + width)


def _times(rows: Value, matrix: Any, bias: Any) -> Value:
    """Where the rows begin with embeddings from small tables, their products are looked up."""
    is_joined = rows.op == "Concat" and rows.attributes["axis"] == 1
    parts, total = list(rows.inputs) if is_joined else [rows], None
    while len(parts) > 1 and parts[0].op == "Gather" and not parts[0].attributes:
        table, ids = parts[0].inputs
        vectors: Any = table.attributes["array"] if table.op == "constant" else np.empty(0)
        if vectors.ndim != 2 or len(vectors) * matrix.shape[1] > SMALL:
            break
        own, matrix, parts = matrix[: vectors.shape[1]], matrix[vectors.shape[1] :], parts[1:]
        term, bias = constant(vectors @ own + (0 if bias is None else bias))[ids], None
        total = term if total is None else total + term
    rest = op("Concat", *parts, axis=1) if len(parts) > 1 else parts[0]
    return op("Gemm", rest, matrix, *(x for x in (bias, total) if x is not None))


class Equations:
    """Gives each expression as a matrix: with a row for each node or edge, or one for them all.

    A subclass says where the rows are.
    """

    floats: Any = np.float32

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
        is_of_nodes = per_edge and not x.per_edge and not self.is_uniform(x)
        return self.at_edges(self.value(x)) if is_of_nodes else self.value(x)

    def joined(self, parts: Sequence[Expression], per_edge: bool) -> Value:
        """Side by side, with all their rows."""
        values = [
            filled(self.shape(per_edge), self.value(x))
            if self.is_uniform(x)
            else self.operand(x, per_edge)
            for x in parts
        ]
        return values[0] if len(values) == 1 else op("Concat", *values, axis=1)

    def _truth(self, x: Expression, per_edge: bool) -> Value:
        if x.op not in _COMPARISONS:
            return self.operand(x, per_edge).to(bool)
        return op(_COMPARISONS[x.op], *(self.operand(each, per_edge) for each in x.arguments))

    def _product(self, x: Expression) -> Value:
        if self.is_uniform(x):
            rows = op("Concat", *map(self.value, x.arguments), axis=1)
        else:
            rows = self.joined(x.arguments, x.per_edge)
        matrix, _, bias = x.detail
        return _times(rows, self.shared(matrix).T, None if bias is None else self.shared(bias))

    def _product_and_rest(self, x: Expression) -> Value | None:
        """A sum as one operator, if a term is a whole product without a bias."""
        for term, rest in (x.arguments, x.arguments[::-1]):
            if term.op != "columns" or self.is_uniform(term):
                continue
            whole = term.arguments[0]
            is_alike = (whole.width, whole.per_edge) == (x.width, x.per_edge)
            if is_alike and self._gates.is_used_once(whole):
                product = self.value(term)
                if product.op == "Gemm" and len(product.inputs) == 2:
                    return op("Gemm", *product.inputs, self.operand(rest, x.per_edge))
        return None

    def compute(self, x: Expression) -> Value:
        if found := self._gates.whole_of(x):
            return part(self.value(found[0]), found[1], found[1] + x.width)
        if x.op == "constant":
            return constant(x.detail, self.floats)
        if x.op == "column":
            return constant(np.arange(x.detail, x.detail + x.width, dtype=np.float32)[None])
        if x.op == "read" and x.detail.array.kind == "shared":
            row = self.shared(x.detail.array.name).reshape(1, -1).astype(np.float32)
            return constant(row[:, x.detail.start : x.detail.start + x.width])
        if x.op in ("read", "degree", "children"):
            return self.leaf(x)
        if x.op == "product":
            return self._product(x)
        if x.op == "add" and (total := self._product_and_rest(x)):
            return total
        if x.op in _COMPARISONS:
            return self._truth(x, x.per_edge).to(self.floats)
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
