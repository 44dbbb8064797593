"""torch's reductions, products and layers, on shadows. Each method has its function's name."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from operator import add, mul, neg, sub, truediv
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dgl_treelstm.compiler.expressions import (
    NOTHING,
    Array,
    Expression,
    Unfusable,
    Weight,
    apply,
    make,
    product,
    ruled,
    where,
)
from dgl_treelstm.compiler.shared import Shared

from .pointwise import clamp, equal, exp, log, rsqrt, sigmoid, sqrt, tanh
from .shadows import Codes, Shadows


def _axes(x: Codes, dim: Any) -> list[int]:
    if dim is None or dim == () or dim == []:
        return list(range(x.ndim))
    return sorted((axis % x.ndim for axis in np.atleast_1d(dim).tolist()), reverse=True)


def _sloped(y: Expression, d: Expression, x: Expression, slope: Expression) -> Any:
    """The gradient rule of a value whose derivative by ``x`` is ``slope``."""
    return d * slope, None


def _finite(x: Expression) -> Expression:
    return where(equal(x, math.inf) + equal(x, -math.inf), 0, x)


class Operations:
    """The traced functions that are not elementwise. Each gives the shadow of its result.

    Operands are the tensors that the cell passed, or codes.

    Args:
        codes: Gives any operand's shadow.
        shared: Gives the recipe of a tensor that is the same for all nodes, and else None.
    """

    def __init__(
        self, shadows: Shadows, codes: Callable[[Any], Codes], shared: Callable[[Any], Any]
    ) -> None:
        self._shadows, self._codes, self._shared = shadows, codes, shared
        #: Fields of whole numbers that choose among so many options.
        self.choices: dict[Array, int] = {}

    def _map(self, function: Callable[..., Expression], *operands: Any) -> Codes:
        return self._shadows.map(function, *map(self._codes, operands))

    def _reduce(self, how: str, x: Any, dim: Any, keepdim: bool = True) -> Codes:
        x = self._codes(x)
        for axis in (axes := _axes(x, dim)):
            x = self._shadows.reduce(how, x, axis)
        return x if keepdim else x.squeeze(tuple(axes))

    def _peak(self, x: Any, dim: Any) -> Codes:
        """The maximum, without a gradient."""
        return self._map(partial(apply, "detach"), self._reduce("max", x, dim))

    def _with_slopes(self, y: Codes, x: Any, slopes: Codes, dim: Any, keepdim: bool) -> Codes:
        """``y``, which is a reduction of ``x``, with these derivatives by the elements of ``x``."""
        carriers = self._map(lambda x, slope: ruled(_sloped, NOTHING, x, slope), x, slopes)
        total = self._reduce("sum", carriers, dim)
        result = self._map(lambda y, zero: ruled(_sloped, y, zero, 1), y, total)
        return result if keepdim else result.squeeze(tuple(_axes(result, dim)))

    def sum(self, x: Any, dim: Any = None, keepdim: bool = False) -> Codes:
        return self._reduce("sum", x, dim, keepdim)

    def mean(self, x: Any, dim: Any = None, keepdim: bool = False) -> Codes:
        return self._reduce("mean", x, dim, keepdim)

    def max(self, x: Any, dim: Any = None, keepdim: bool = False) -> Codes:
        return self._reduce("max", x, dim, keepdim)

    def min(self, x: Any, dim: Any = None, keepdim: bool = False) -> Codes:
        return self._map(neg, self.max(self._map(neg, x), dim, keepdim))

    def amax(self, x: Any, dim: Any = None, keepdim: bool = False) -> Codes:
        """Unlike ``max``, it shares the gradient among ties."""
        peak = self._peak(x, dim)
        ties = self._map(equal, x, peak)
        shares = self._map(truediv, ties, self.sum(ties, dim, True))
        return self._with_slopes(peak, x, shares, dim, keepdim)

    def amin(self, x: Any, dim: Any = None, keepdim: bool = False) -> Codes:
        return self._map(neg, self.amax(self._map(neg, x), dim, keepdim))

    def softmax(self, x: Any, dim: int, _stacklevel: int = 0) -> Codes:
        if dim is None:
            raise Unfusable("it calls softmax without dim")
        raised = self._map(lambda x, peak: exp(x - peak), x, self._peak(x, dim))
        return self._map(truediv, raised, self._reduce("sum", raised, dim))

    def _log_total(self, shifted: Codes, dim: Any) -> Codes:
        return self._map(log, self._reduce("sum", self._map(exp, shifted), dim))

    def logsumexp(self, x: Any, dim: Any, keepdim: bool = False) -> Codes:
        peak = self._map(_finite, self._peak(x, dim))
        rest = self._log_total(self._map(sub, x, peak), dim)
        y = self._map(add, rest, peak)
        return self._with_slopes(y, x, self._map(lambda x, y: exp(x - y), x, y), dim, keepdim)

    def log_softmax(self, x: Any, dim: int, _stacklevel: int = 0) -> Codes:
        if dim is None:
            raise Unfusable("it calls log_softmax without dim")
        shifted = self._map(sub, x, self._peak(x, dim))
        return self._map(sub, shifted, self._log_total(shifted, dim))

    def norm(self, x: Any, p: Any = 2, dim: Any = None, keepdim: bool = False) -> Codes:
        if p not in (2, "fro"):
            raise Unfusable("it takes a norm other than the Euclidean")
        squares = self.sum(self._map(lambda x: x * x, x), dim, keepdim)
        return self._map(lambda s: where(equal(s, 0), 0, sqrt(where(equal(s, 0), 1, s))), squares)

    def normalize(self, x: Any, p: float = 2.0, dim: int = 1, eps: float = 1e-12) -> Codes:
        return self._map(lambda x, n: x / clamp(n, eps), x, self.norm(x, p, dim, True))

    def _scaled(
        self, x: Any, shape: Any, eps: float, weight: Any, bias: Any, inverse_root: Any = rsqrt
    ) -> Codes:
        """``x`` over the root of its mean square, then times ``weight``, plus ``bias``."""
        squares = self._reduce("mean", self._map(lambda x: x * x, x), range(-len(shape), 0))
        scale = self._map(lambda squares: inverse_root(squares + eps), squares)
        weight, bias = 1 if weight is None else weight, -0.0 if bias is None else bias
        return self._map(lambda x, s, w, b: x * s * w + b, x, scale, weight, bias)

    def layer_norm(
        self, x: Any, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5
    ) -> Codes:
        # From the first element, so that equal ones give zeros however large they are.
        corner: Any = (..., *[slice(1)] * len(normalized_shape))
        first = self._codes(x)[corner]
        x = self._map(lambda x, first: x - apply("detach", first), x, first)
        mean = self._reduce("mean", x, range(-len(normalized_shape), 0))
        centred = self._map(sub, x, mean)
        # The slope of rsqrt has a cube, which underflows where torch's own layer norm does not.
        return self._scaled(centred, normalized_shape, eps, weight, bias, lambda x: 1 / sqrt(x))

    def rms_norm(
        self, x: Tensor, normalized_shape: Any, weight: Any = None, eps: float | None = None
    ) -> Codes:
        eps = torch.finfo(x.dtype).eps if eps is None else eps
        return self._scaled(x, normalized_shape, eps, weight, None)

    def glu(self, x: Any, dim: int = -1) -> Codes:
        return self._map(lambda a, b: a * sigmoid(b), *np.split(self._codes(x), 2, dim))

    def _product(self, x: Any, matrix: Shared, width: int, bias: Shared | None = None) -> Codes:
        weight = Weight(matrix, bias=bias)
        return self._shadows.rows(lambda p: product(p, weight, width), self._codes(x), width)

    def linear(self, x: Any, weight: Tensor, bias: Tensor | None = None) -> Codes:
        matrix, offset = self._shared(weight), self._shared(bias)
        if matrix is None or weight.dim() != 2:
            raise Unfusable("it gives a linear layer weights that depend on the node")
        if bias is None or (offset is not None and bias.shape == weight.shape[:1]):
            return self._product(x, matrix, weight.shape[0], offset)
        return self._map(add, self._product(x, matrix, weight.shape[0]), bias)

    def matmul(self, a: Tensor, other: Tensor) -> Codes:
        if other.dim() == 1:
            return self.sum(self._map(mul, a, other), -1)
        if (matrix := self._shared(other)) is not None and other.dim() == 2:
            return self._product(a, Shared(torch.t, (matrix,)), other.shape[1])
        left, right = self._codes(a), self._codes(other)
        if (matrix := self._shared(a)) is not None and a.dim() == 2:
            return self._product(right.swapaxes(-1, -2), matrix, a.shape[0]).swapaxes(-1, -2)
        # The axis along which the right operand's columns run goes last.
        if right.shape[-2] > 1 and (right[..., 1, :] - right[..., 0, :] == 1).all():
            right, axis = right.swapaxes(-1, -2)[..., None, :, :], -1
            return self.sum(self._map(mul, left[..., None, :], right), axis)
        return self.sum(self._map(mul, left[..., None], right[..., None, :, :]), -2)

    mm = bmm = mv = matmul

    def addmm(self, bias: Any, a: Tensor, b: Tensor) -> Codes:
        return self._map(add, self.matmul(a, b), bias)

    def einsum(self, equation: str, *operands: Any) -> Codes:
        operands = tuple(operands[0]) if isinstance(operands[0], list | tuple) else operands
        given, arrow, wanted = equation.replace(" ", "").partition("->")
        terms = list(zip(given.split(","), operands, strict=True))
        if (
            not arrow
            or "." in given
            or len(terms) != 2
            or any(len({*t}) < len(t) for t, _ in terms)
        ):
            raise Unfusable("its einsum is not of two operands, with every axis named once")
        terms.sort(key=lambda term: self._shared(term[1]) is not None)
        (first, a), (second, b) = terms
        summed = [letter for letter in second if letter not in wanted]
        if self._shared(b) is not None and len(second) == 2 and len({*second} & {*first}) == 1:
            (inner,), (outer,) = {*second} & {*first}, {*second} - {*first}
            if summed == [inner]:
                matrix = self._shared(b)
                matrix = matrix if second[1] == inner else Shared(torch.t, (matrix,))
                moved = np.moveaxis(self._codes(a), first.index(inner), -1)
                result = self._product(moved, matrix, b.shape[second.index(outer)])
                return self._arranged(result, first.replace(inner, "") + outer, wanted)
        last = max(terms, key=lambda term: term[1].shape[-1] * len(term[0]))[0][-1]
        letters = "".join(dict.fromkeys((first + second).replace(last, "") + last))
        aligned = [
            np.einsum(f"{term}->{''.join(c for c in letters if c in term)}", self._codes(x))[
                tuple(slice(None) if c in term else None for c in letters)
            ]
            for term, x in terms
        ]
        return self._arranged(self._map(mul, *aligned), letters, wanted)

    def _arranged(self, x: Codes, letters: str, wanted: str) -> Codes:
        """Sum the axes whose letters are not wanted, and put the others in the wanted order."""
        summed = [axis for axis, letter in enumerate(letters) if letter not in wanted]
        left = [letter for letter in letters if letter in wanted]
        return (self.sum(x, summed) if summed else x).transpose([left.index(c) for c in wanted])

    def lstm_cell(self, x: Any, state: Any, w: Any, u: Any, b: Any = None, d: Any = None) -> Any:
        gates = self._map(add, self.linear(x, w, b), self.linear(state[0], u, d))
        i, f, g, o = np.split(gates, 4, -1)
        c = self._map(lambda i, f, g, c: sigmoid(f) * c + sigmoid(i) * tanh(g), i, f, g, state[1])
        return self._map(lambda o, c: sigmoid(o) * tanh(c), o, c), c

    def gru_cell(self, x: Any, h: Any, w: Any, u: Any, b: Any = None, d: Any = None) -> Codes:
        def step(x_r: Any, x_z: Any, x_n: Any, h_r: Any, h_z: Any, h_n: Any, h: Any) -> Any:
            n = tanh(x_n + sigmoid(x_r + h_r) * h_n)
            return n + sigmoid(x_z + h_z) * (h - n)

        sides = self.linear(x, w, b), self.linear(h, u, d)
        return self._map(step, *(gate for side in sides for gate in np.split(side, 3, -1)), h)

    def rnn_tanh_cell(self, x: Any, h: Any, w: Any, u: Any, b: Any = None, d: Any = None) -> Codes:
        return self._map(lambda x, h: tanh(x + h), self.linear(x, w, b), self.linear(h, u, d))

    def embedding(
        self,
        rows: Any,
        weight: Tensor,
        padding_idx: int | None = None,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        norm_type: float = 2.0,
    ) -> Codes:
        table, width = self._shared(weight), weight.shape[1]
        if table is None or scale_grad_by_freq or sparse:
            raise Unfusable("its embedding is sparse, or scales gradients")

        def look_up(parts: list[Expression]) -> Expression:
            per_edge = parts[0].per_edge
            whole = make("embedding", tuple(parts), width, per_edge, (table, padding_idx))
            return make("columns", (whole,), width, per_edge, 0)

        return self._shadows.rows(look_up, self._codes(rows)[..., None], width)

    def gather(self, x: Any, dim: int, index: Tensor) -> Codes:
        options = np.moveaxis(self._codes(x), dim, 0)
        if len(options) > 16:
            raise Unfusable("it gathers from more than 16 options")

        def choose(index: Expression, *values: Expression) -> Expression:
            if index.op != "read" or index.detail.array.kind not in ("field", "edge"):
                raise Unfusable("it gathers by an index that is not a field")
            array = index.detail.array
            self.choices[array] = min(len(values), self.choices.get(array, math.inf))  # type: ignore[assignment]
            result = values[0]
            for number, value in enumerate(values[1:], 1):
                result = where(equal(index, number), value, result)
            return result

        return self._map(choose, index, *(np.expand_dims(option, dim) for option in options))

    def rand_like(self, x: Any) -> Codes:
        return self._shadows.noise("uniform", self._codes(x))

    def randn_like(self, x: Any) -> Codes:
        return self._shadows.noise("normal", self._codes(x))

    def dropout(self, x: Any, p: float = 0.5, training: bool = True) -> Codes:
        scale = 1 / (1 - p) if p < 1 else 0
        return self._map(lambda x, noise: x * ((noise >= p) * scale), x, self.rand_like(x))
