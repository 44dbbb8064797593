"""Torch's basic operations as ONNX's, by their names and arguments in ``torch.ops.aten``."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dgl_treelstm.compiler.expressions import Array, Expression, Place, Unfusable, read
from dgl_treelstm.compiler.tracing.pointwise import FUNCTIONS

from .equations import Equations
from .forests import Forest
from .graph import (
    END,
    Body,
    Unexportable,
    Value,
    constant,
    counting,
    filled,
    new_scope,
    op,
    parameter,
    part,
    results,
)

#: Elementwise, on operands of the result's type. Others are taken from the fused engine's.
_DIRECT = {
    **{name: name.capitalize() for name in ("add", "sub", "mul", "div", "neg", "abs", "pow")},
    **{name: name.capitalize() for name in ("relu", "sign", "floor", "ceil", "round")},
    **{f"{kind}_{x.lower()}": x for kind in ("logical", "bitwise") for x in ("And", "Or", "Not")},
    **{"maximum": "Max", "minimum": "Min", "clamp_min": "Max", "clamp_max": "Min"},
    **{"mm": "MatMul", "bmm": "MatMul", "mv": "MatMul"},
}
_COMPARISONS = {
    **{"gt": "Greater", "ge": "GreaterOrEqual", "lt": "Less", "le": "LessOrEqual"},
    **{"eq": "Equal", "ne": "Equal"},
}
_UNCHANGED = ("clone", "detach", "alias", "lift_fresh", "to_copy")
_FILLS = {"zeros": 0, "ones": 1, "full": None}
_REDUCTIONS = {"sum": "Sum", "mean": "Mean", "amax": "Max", "amin": "Min", "logsumexp": "LogSumExp"}


def numpy_type(dtype: torch.dtype) -> Any:
    """Floats narrower than float32 are widened."""
    is_narrow = dtype.is_floating_point and dtype != torch.float64
    return np.float32 if is_narrow else torch.empty(0, dtype=dtype).numpy().dtype


class _Elementwise(Equations):
    def leaf(self, x: Expression) -> Value:
        operand: Value = x.detail.array.name
        return operand


class Operations:
    """Translates one call for the ``recorder``, once its result is known."""

    def __init__(self, recorder: Any, result: Any) -> None:
        self._value: Callable[..., Value] = recorder.value
        self._sizes, self._is_every_row = recorder.size_of, recorder.is_every_row
        self._forest: Forest = recorder.forest
        self._result = result[0] if isinstance(result, list | tuple) else result

    def __call__(self, name: str, arguments: Sequence[Any], options: dict[str, Any]) -> Any:
        """The result's values; None for one that is the same for all trees."""
        kind = name.removeprefix("new_").removesuffix("_like")
        if kind in _FILLS:
            return self._filled(arguments[-1] if _FILLS[kind] is None else _FILLS[kind])
        if name in _UNCHANGED:
            return self._typed(arguments[0])
        if name in _REDUCTIONS:
            return self._reduced(_REDUCTIONS[name], *arguments)
        if name in _DIRECT and not options:
            return op(_DIRECT[name], *map(self._typed, arguments))
        if name in _COMPARISONS:
            common = torch.result_type(*arguments)
            found = op(_COMPARISONS[name], *(self._value(x, common) for x in arguments))
            return op("Not", found) if name == "ne" else found
        if hasattr(self, name):
            return getattr(self, name)(*arguments, **options)
        if name not in FUNCTIONS or not self._result.is_floating_point():
            raise Unexportable(f"it calls torch's {name}")
        return self._elementwise(name, arguments, options)

    def _typed(self, x: Any) -> Value:
        return self._value(x, self._result.dtype)

    def _elementwise(self, name: str, arguments: Sequence[Any], options: dict[str, Any]) -> Value:
        operands = [
            read(Place(Array("operand", self._typed(x)), "node"), 1) if torch.is_tensor(x) else x
            for x in arguments
        ]
        try:
            expression = FUNCTIONS[name](*operands, **options)
        except (TypeError, Unfusable):
            raise Unexportable(f"it calls torch's {name} with unusual arguments") from None
        equations = _Elementwise([], lambda x: x)
        equations.floats = numpy_type(self._result.dtype)
        return equations.value(expression)

    def _shape(self, sizes: Sequence[int]) -> Value:
        if not any(map(self._sizes, sizes)):
            return constant(np.array(sizes, np.int64))
        parts = [self._sizes(n) or constant([n]) for n in sizes]
        return op("Concat", *parts, axis=0) if len(parts) > 1 else parts[0]

    def _filled(self, number: Any) -> Value | None:
        shape = self._shape(self._result.shape)
        return None if shape.op == "constant" else filled(shape, self._typed(number))

    def _reduced(self, how: str, x: Tensor, dim: Any = None, keepdim: bool = False) -> Value:
        axes = [list(dim)] if dim else []
        return op(f"Reduce{how}", self._typed(x), *axes, keepdims=int(keepdim))

    def arange(self, *bounds: int, **_: Any) -> Value:
        if bounds not in ((len(self._result),), (0, len(self._result))):
            raise Unexportable("it calls torch's arange with a start or a step")
        numbers, kind = counting(self._shape(bounds[-1:])), numpy_type(self._result.dtype)
        return numbers if kind == np.int64 else numbers.to(kind)

    # Moving.

    def view(self, x: Tensor, *_: Any) -> Value:
        sizes = list(self._result.shape)
        if sum(self._sizes(n) is not None for n in sizes) == 1:
            sizes = [-1 if self._sizes(n) else n for n in sizes]
        return op("Reshape", self._value(x), self._shape(sizes))

    unsafe_view = squeeze = unsqueeze = view

    def expand(self, x: Tensor, *_: Any) -> Value:
        sizes = self._result.shape
        old = (1,) * (len(sizes) - x.dim()) + x.shape
        grown = [1 if a == b else b for a, b in zip(old, sizes, strict=True)]
        return filled(self._shape(grown), self._value(x))

    def permute(self, x: Tensor, dims: Sequence[int]) -> Value:
        return op("Transpose", self._value(x), perm=[dim % x.dim() for dim in dims])

    def transpose(self, x: Tensor, a: int = 0, b: int = -1) -> Value:
        dims = list(range(x.dim()))
        dims[a], dims[b] = dims[b], dims[a]
        return self.permute(x, dims)

    t = transpose

    def slice(
        self, x: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
    ) -> Value:
        bounds = (self._shape([n]) for n in (start or 0, END if end is None else end))
        return op("Slice", self._value(x), *bounds, [dim], [step])

    def select(self, x: Tensor, dim: int, index: int) -> Value:
        return op("Gather", self._value(x), index, axis=dim)

    def unbind(self, x: Tensor, dim: int = 0) -> list[Value]:
        return [self.select(x, dim, index) for index in range(x.shape[dim])]

    def split_with_sizes(self, x: Tensor, sizes: Sequence[int], dim: int = 0) -> list[Value]:
        return [part(self._value(x), *span, dim) for span in pairwise(accumulate(sizes, initial=0))]

    def split(self, x: Tensor, each: int, dim: int = 0) -> list[Value]:
        return self.split_with_sizes(x, [each] * math.ceil(x.shape[dim] / each), dim)

    def cat(self, parts: Sequence[Tensor], dim: int = 0) -> Value:
        return op("Concat", *map(self._typed, parts), axis=dim)

    def stack(self, parts: Sequence[Tensor], dim: int = 0) -> Value:
        return op("Concat", *(op("Unsqueeze", self._typed(x), [dim]) for x in parts), axis=dim)

    # Indexing.

    def index_select(self, x: Tensor, dim: int, index: Tensor) -> Value:
        if dim:
            return op("Gather", self._value(x), self._value(index), axis=dim)
        table = self._value(x)
        return table if self._is_every_row(index, x) else table[self._value(index)]

    def index(self, x: Tensor, indices: Sequence[Tensor | None]) -> Value:
        *whole, index = indices
        if any(each is not None for each in whole) or index is None or index.dtype != torch.int64:
            raise Unexportable("it indexes with a mask, or with several tensors")
        return self.index_select(x, len(whole), index)

    def embedding(self, table: Tensor, index: Tensor, *_: Any) -> Value:
        return self.index_select(table, 0, index)

    def gather(self, x: Tensor, dim: int, index: Tensor) -> Value:
        return op("GatherElements", self._value(x), self._value(index), axis=dim)

    def _rows(self, x: Tensor, dim: int, index: Tensor, source: Tensor, **how: Any) -> Value:
        along = [-1 if axis == dim % x.dim() else 1 for axis in range(x.dim())]
        values = self._value(source)
        places = filled(op("Shape", values), op("Reshape", self._value(index), along))
        return op("ScatterElements", self._value(x), places, values, axis=dim, **how)

    def index_add(self, x: Tensor, dim: int, index: Tensor, source: Tensor) -> Value:
        return self._rows(x, dim, index, source, reduction="add")

    def index_copy(self, x: Tensor, dim: int, index: Tensor, source: Tensor) -> Value:
        return self._rows(x, dim, index, source)

    def scatter_reduce(
        self, x: Tensor, dim: int, index: Tensor, source: Tensor, how: str, **options: Any
    ) -> Value:
        """Only as a read-out, for which slices are far faster than ONNX's scatter."""
        ids = self._value(index)
        while ids.op in ("Expand", "Reshape"):
            ids = ids.inputs[0]
        is_plain = dim == 0 and how in _REDUCTIONS and options == {"include_self": False}
        if not is_plain or ids is not self._forest.tree_ids:
            raise Unexportable("it calls torch's scatter_reduce other than over each tree")
        return self._forest.per_tree(self._value(source), _REDUCTIONS[how])

    # Computing.

    def addmm(self, bias: Tensor, a: Tensor, b: Tensor) -> Value:
        return op("Gemm", *map(self._value, (a, b, bias)))

    def where(self, test: Tensor, yes: Any, no: Any) -> Value:
        return op("Where", self._value(test), self._typed(yes), self._typed(no))

    def masked_fill(self, x: Tensor, mask: Tensor, number: Any) -> Value:
        return self.where(mask, number, x)

    def isnan(self, x: Tensor) -> Value:
        return op("IsNaN", self._value(x))

    def nan_to_num(self, x: Tensor, nan: Any = None, high: Any = None, low: Any = None) -> Value:
        largest, value = torch.finfo(x.dtype).max, self._value(x)
        value = op("Where", self.isnan(x), self._typed(float(nan or 0)), value)
        for end, number in ((largest, high), (-largest, low)):
            is_end = op("Equal", value, self._typed(end * math.inf))
            value = op(
                "Where", is_end, self._typed(float(end if number is None else number)), value
            )
        return value

    def clamp(self, x: Tensor, low: Any = None, high: Any = None) -> Value:
        value = self._typed(x)
        for kind, bound in (("Max", low), ("Min", high)):
            value = value if bound is None else op(kind, value, self._typed(bound))
        return value

    def expm1(self, x: Tensor) -> Value:
        """This form does not cancel near zero."""
        value = self._typed(x)
        return op("Tanh", value * self._typed(0.5)) * (op("Exp", value) + self._typed(1.0))

    def cumsum(self, x: Tensor, dim: int) -> Value:
        return op("CumSum", self._typed(x), dim)

    def cummax(self, x: Tensor, dim: int) -> list[Value]:
        if x.dim() > 1:
            raise Unexportable("it calls torch's cummax on other than a vector")
        scope, values = new_scope(), self._value(x)
        given = tuple(parameter(numpy_type(x.dtype), [], scope) for _ in range(2))
        body = Body(scope, given, (op("Max", *given),) * 2)
        return results("Scan", [values[0], values], 2, body=body, num_scan_inputs=1)[1:]

    def softmax(self, x: Tensor, dim: int, _: bool) -> Value:
        return op("Softmax", self._value(x), axis=dim)

    def log_softmax(self, x: Tensor, dim: int, _: bool) -> Value:
        return op("LogSoftmax", self._value(x), axis=dim)

    def linalg_vector_norm(self, x: Tensor, p: float = 2, *rest: Any) -> Value:
        if p not in (1, 2):
            raise Unexportable(f"it takes a norm of the order {p}")
        return self._reduced(f"L{p:.0f}", x, *rest)

    def native_layer_norm(self, x: Tensor, shape: Any, *rest: Any) -> list[Value]:
        weight, bias, eps = rest
        scale = self._typed(np.ones(shape)) if weight is None else self._value(weight)
        given = [self._value(x), scale, *([] if bias is None else [self._value(bias)])]
        return [op("LayerNormalization", *given, axis=-len(shape), epsilon=eps)]
