"""torch's elementwise functions, by name, in terms of expressions.

Where the chain rule would differ from torch at a tie, a zero, an infinity or NaN, a function states
torch's own gradient: from its result ``y``, that result's gradient ``d``, and its arguments.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any

from dgl_treelstm.compiler.expressions import ONE, ZERO, Expression, Unfusable, apply, ruled, where

exp, log, sqrt, tanh, sigmoid, equal = (
    partial(apply, op) for op in ("exp", "log", "sqrt", "tanh", "sigmoid", "eq")
)
#: Torch rounds it to float32, whatever the type.
_SIXTH = 0.1666666716337204


def _with_gradient(rule: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A decorator that gives a function the gradients ``rule(y, d, *arguments)``."""
    return lambda value: lambda *given: ruled(rule, value(*given), *given)


def _as_expression(x: Any) -> Any:
    """A number as an expression."""
    return x if isinstance(x, Expression) else apply("mul", x, 1)


def larger(a: Any, b: Any) -> Any:
    """The greater of two values, or NaN if either is NaN."""
    return where(_as_expression(a) >= b, a, where(equal(a, a), b, a))


def _smaller(a: Any, b: Any) -> Any:
    return where(_as_expression(a) <= b, a, where(equal(a, a), b, a))


@_with_gradient(lambda y, d, x: [ZERO])
def _sign(x: Any) -> Any:
    return (x > 0) - (x < 0)


@_with_gradient(lambda y, d, x: [d * _sign(x)])
def _abs(x: Any) -> Any:
    return where(x <= 0, 0 - x, x)


def _shared_by_ties(y: Any, d: Any, a: Any, b: Any) -> Any:
    share = where(equal(a, b), d * 0.5, d)
    return where(a < b, 0, share), where(a > b, 0, share)


_maximum = _with_gradient(_shared_by_ties)(larger)
_minimum = _with_gradient(lambda y, d, a, b: _shared_by_ties(y, d, b, a))(_smaller)
_at_least = _with_gradient(lambda y, d, x, b: [where(x >= b, d, 0), where(x < b, d, 0)])(larger)
_at_most = _with_gradient(lambda y, d, x, b: [where(x <= b, d, 0), where(x > b, d, 0)])(_smaller)


@_with_gradient(
    lambda y, d, x, low, high: [
        where((x >= low) * (x <= high), d, 0),
        where((x < low) * (low < high), d, 0),
        where((x > high) + (high < low), d, 0),
    ]
)
def _between(x: Any, low: Any, high: Any) -> Any:
    return _smaller(larger(x, low), high)


def clamp(x: Any, min: Any = None, max: Any = None) -> Any:
    if min is None or max is None:
        return _at_most(x, max) if min is None else _at_least(x, min)
    return _between(x, min, max)


@_with_gradient(lambda y, d, x, low, high: [where((x > low) * (x < high), d, 0), None, None])
def _hardtanh(x: Any, low: Any, high: Any) -> Any:
    return where(x < low, low, where(x > high, high, x))


@_with_gradient(lambda y, d, x: [where((x > -3) * (x < 3), d * _SIXTH, 0)])
def _hardsigmoid(x: Any) -> Any:
    return _hardtanh(x + 3, 0, 6) / 6


@_with_gradient(lambda y, d, x: [where(x <= 0, 0, d)])
def _relu(x: Any) -> Any:
    return where(x < 0, 0, x)


@_with_gradient(lambda y, d, x: [-d * (y * y)])
def _reciprocal(x: Any) -> Any:
    return 1 / x


@_with_gradient(lambda y, d, x: [d * -0.5 * (y * y * y)])
def rsqrt(x: Any) -> Any:
    return 1 / sqrt(x)


@_with_gradient(lambda y, d, x: [d / (x + 1)])
def _log1p(x: Any) -> Any:
    """``log(1 + x)``. The second term gives back what rounding ``1 + x`` lost."""
    y = x + 1
    lost = where((y > 0) * (y < math.inf), (x - (y - 1)) / y, 0)
    return where(equal(y, 1), x, log(y) + lost)


@_with_gradient(
    lambda y, d, x, beta, limit: [
        where(x * beta > limit, d, d * exp(x * beta) / (exp(x * beta) + 1)),
        None,
        None,
    ]
)
def _softplus(x: Any, beta: Any, limit: Any) -> Any:
    return where(x * beta > limit, x, _log1p(exp(x * beta)) / beta)


@_with_gradient(lambda y, d, x: [d * (where(x < 0, 1, z := exp(-_abs(x))) / (z + 1))])
def _log_sigmoid(x: Any) -> Any:
    return _smaller(0, x) - _log1p(exp(-_abs(x)))


@_with_gradient(
    lambda y, d, x, alpha, scale: [where(x > 0, d * scale, d * alpha * scale * exp(x)), None, None]
)
def _elu(x: Any, alpha: Any, scale: Any) -> Any:
    half = tanh(x * 0.5)  # It gives exp(x) - 1 without cancelling.
    return where(x > 0, x, half * 2 / (1 - half) * alpha) * scale


def _normal_share(x: Any) -> Any:
    return (apply("erf", x * math.sqrt(0.5)) + 1) * 0.5


@_with_gradient(
    lambda y, d, x: [d * (_normal_share(x) + x * (exp(x * x * -0.5) / math.sqrt(2 * math.pi)))]
)
def _exact_gelu(x: Any) -> Any:
    return x * _normal_share(x)


def _gelu(x: Any, approximate: str = "none") -> Any:
    if approximate == "tanh":
        return x * 0.5 * (tanh((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)) + 1)
    return _exact_gelu(x)


@_with_gradient(lambda y, d, x: [d * sigmoid(x) * (1 + x * (1 - sigmoid(x)))])
def _silu(x: Any) -> Any:
    return x * sigmoid(x)


def _mish_gate(x: Any) -> Any:
    return tanh(_log1p(exp(x)))


@_with_gradient(
    lambda y, d, x: [d * ((gate := _mish_gate(x)) + x * sigmoid(x) * (1 - gate * gate))]
)
def _mish(x: Any) -> Any:
    return x * _mish_gate(x)


@_with_gradient(lambda y, d, a, b, weight: [d * (1 - weight), d * weight, d * (b - a)])
def _lerp(a: Any, b: Any, weight: Any) -> Any:
    return where(
        _abs(_as_expression(weight)) < 0.5,
        a + (b - a) * weight,
        b - (b - a) * (1 - _as_expression(weight)),
    )


def _raised(x: Any, exponent: float) -> Any:
    """``x`` to a whole or half power, by products and a square root."""
    if exponent in (0.5, -0.5):
        return sqrt(x) if exponent > 0 else 1 / sqrt(x)
    if exponent % 1:  # Unlike a square root, this power takes -0 and -inf for their opposites.
        x = where(equal(x, 0) + equal(x, -math.inf), _abs(x), x)
    base = 1 / x if exponent < 0 and exponent != -2 else x
    whole = reduce(Expression.__mul__, [base] * int(abs(exponent)), ONE)
    return 1 / whole if exponent == -2 else whole * sqrt(base) if exponent % 1 else whole


@cache
def _power_rule(exponent: float) -> Callable[..., Any]:
    return lambda y, d, x: [d * (_raised(x, exponent - 1) * exponent) if exponent else ZERO]


def _power(x: Any, exponent: Any) -> Any:
    if not isinstance(x, Expression) and 0 < x < math.inf and x != 1:
        return ruled(_exponent_rule, exp(exponent * math.log(x)), exponent, math.log(x))
    if isinstance(exponent, Expression) or not abs(exponent) <= 8 or exponent % 0.5:
        raise Unfusable("it takes a power other than a small whole or half one")
    return ruled(_power_rule(exponent), _raised(x, exponent), x)


def _exponent_rule(y: Any, d: Any, exponent: Any, rate: Any) -> Any:
    return d * (y * rate), None


def _divide(a: Any, other: Any, rounding_mode: None = None) -> Any:
    if rounding_mode:
        raise Unfusable("it divides with rounding")
    return a / other


def _is_true(x: Any) -> Any:
    return 1 - equal(x, 0)


_COMPARISONS: dict[str, Callable[..., Any]] = {
    "gt greater": lambda a, other: a > other,
    "ge greater_equal": lambda a, other: a >= other,
    "lt less": lambda a, other: a < other,
    "le less_equal": lambda a, other: a <= other,
    "eq": lambda a, other: equal(a, other),
    "ne not_equal": lambda a, other: 1 - equal(a, other),
}
_CONNECTIVES: dict[str, Callable[..., Any]] = {
    "invert logical_not": lambda x: equal(x, 0),
    "and logical_and": lambda a, other: _is_true(a) * _is_true(other),
    "or logical_or": lambda a, other: _is_true(a) + _is_true(other) > 0,
}
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add radd": lambda a, other, alpha=1: a + other * alpha,
    "sub subtract": lambda a, other, alpha=1: a - other * alpha,
    "rsub": lambda a, other, alpha=1: other - a * alpha,
    "mul rmul multiply": lambda a, other: a * other,
    "div truediv divide true_divide": _divide,
    "rdiv rtruediv": lambda a, other: _reciprocal(a) * other,
    "neg negative": lambda x: -x,
    "reciprocal": _reciprocal,
    "square": lambda x: _power(x, 2),
    "pow": _power,
    "rpow": lambda x, base: _power(base, x),
    "rsqrt": rsqrt,
    "log1p": _log1p,
    "abs absolute": _abs,
    "sign sgn": _sign,
    "maximum max": lambda a, other: _maximum(a, other),
    "minimum min": lambda a, other: _minimum(a, other),
    "clamp clip clamp_min": clamp,
    "clamp_max": lambda x, max: clamp(x, max=max),
    "addcmul": lambda x, a, b, value=1: x + a * value * b,
    "addcdiv": lambda x, a, b, value=1: x + a * value / b,
    "lerp": lambda x, end, weight: _lerp(x, end, weight),
    "masked_fill": lambda x, mask, value: where(mask, value, x),
    "where": lambda condition, input, other: where(condition, input, other),
    "relu": _relu,
    "leaky_relu": lambda x, negative_slope=0.01: where(x > 0, x, x * negative_slope),
    "hardtanh": lambda x, min_val=-1.0, max_val=1.0: _hardtanh(x, min_val, max_val),
    "relu6": lambda x: _hardtanh(x, 0, 6),
    "hardsigmoid": _hardsigmoid,
    "elu": lambda x, alpha=1.0: _elu(x, alpha, 1),
    "selu": lambda x: _elu(x, 1.6732632423543772, 1.0507009873554805),
    "gelu": _gelu,
    "silu": _silu,
    "softplus": lambda x, beta=1.0, threshold=20.0: _softplus(x, beta, threshold),
    "mish": _mish,
    "softsign": lambda x: x / (_abs(x) + 1),
    "log_sigmoid logsigmoid": _log_sigmoid,
    **{
        op: partial(apply, op)
        for op in ("exp", "log", "sqrt", "tanh", "sigmoid", "erf", "sin", "cos", "detach")
    },
}


def _by_name(table: dict[str, Callable[..., Any]]) -> dict[str, Callable[..., Any]]:
    return {name: function for names, function in table.items() for name in names.split()}


FUNCTIONS = _by_name(_ARITHMETIC | _COMPARISONS | _CONNECTIVES)
COMPARISONS = frozenset(_by_name(_COMPARISONS))
#: What gives truth values. All others must give floats.
LOGICAL = COMPARISONS | _by_name(_CONNECTIVES).keys()
