"""One machine register of floats, and the functions of it that cells need."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import torch
from llvmlite import ir

from .assembly import BYTE, INT32, VOID, Function, Value
from .machine_code import FEATURES

REGISTER_BITS = 512 if "+avx512f" in FEATURES else 256 if "+avx2" in FEATURES else 128
#: AVX-512 and NEON have 32 registers; AVX2 has 16.
MANY_REGISTERS = REGISTER_BITS == 512 or "+neon" in FEATURES


def count_of(dtype: torch.dtype) -> int:
    """How many numbers fill a register."""
    return REGISTER_BITS // (8 * dtype.itemsize)


class Vectors:
    """Writes vector instructions into a function. A mask of None stands for all elements."""

    def __init__(self, code: Function, dtype: torch.dtype) -> None:
        self.code, self.count, self._bits = code, count_of(dtype), 8 * dtype.itemsize
        self.element = ir.FloatType() if self._bits == 32 else ir.DoubleType()
        self.kind, self._suffix = self._of(self.element), f"v{self.count}f{self._bits}"

    def _of(self, element: Any) -> Any:
        return ir.VectorType(element, self.count)

    def _numbers(self, numbers: Iterable[int]) -> Value:
        return self.code.literal(self._of(INT32), list(numbers))

    def filled(self, number: float) -> Value:
        return self.code.literal(self.kind, number)

    def splat(self, x: Value) -> Value:
        """A vector with a scalar in every element."""
        nothing = self.code.literal(self._of(x.kind), ir.Undefined)
        single = self.code.emit("insert_element", nothing, x, INT32(0))
        return self.shuffle(single, single, [0] * self.count)

    def shuffle(self, a: Value, b: Value, order: Iterable[int]) -> Value:
        return self.code.emit("shuffle_vector", a, b, self._numbers(order))

    def whole_number(self, x: Value) -> Value:
        return self.splat(x.cast("sitofp", self.element))

    def columns(self, first: Value) -> Value:
        return self.whole_number(first) + self._numbers(range(self.count)).cast("sitofp", self.kind)

    def mask(self, valid: Value) -> Value:
        """A mask that is true for the first so many elements."""
        return self._numbers(range(self.count)) < self.splat(valid.cast("trunc", INT32))

    def at(self, pointer: Value, offset: Any) -> Value:
        return pointer.step(offset, self.element)

    def broadcast(self, pointer: Value) -> Value:
        return self.splat(pointer.load(self.element))

    def _masked(self, kind: Any, name: str, *given: Value) -> Value:
        name = f"llvm.masked.{name}.{self._suffix}.p0{self._suffix}"
        return self.code.external(kind, name, *given)

    def load(self, pointer: Value, mask: Value | None = None) -> Value:
        if mask is None:
            return pointer.load(self.kind)
        place, alignment = pointer.pointing_at(self.kind), self.code.literal(INT32, 4)
        return self._masked(self.kind, "load", place, alignment, mask, self.filled(0))

    def store(self, pointer: Value, x: Value, mask: Value | None = None) -> None:
        if mask is None:
            return pointer.store(x)
        place, alignment = pointer.pointing_at(self.kind), self.code.literal(INT32, 4)
        self._masked(VOID, "store", x, place, alignment, mask)

    def prefetch(self, pointer: Value) -> None:
        hints = (self.code.literal(INT32, n) for n in (0, 3, 1))  # To read, to keep, and data.
        self.code.external(VOID, "llvm.prefetch.p0i8", pointer.pointing_at(BYTE), *hints)

    def transposed(self, rows: list[Value]) -> list[Value]:
        """The transpose of a square of vectors, by log2(count) perfect shuffles."""
        count = self.count
        order = [side * count + place for place in range(count) for side in (0, 1)]
        for _ in range(count.bit_length() - 1):
            rows = [
                self.shuffle(rows[n], rows[n + count // 2], half)
                for n in range(count // 2)
                for half in (order[:count], order[count:])
            ]
        return rows

    def fused(self, a: Any, b: Any, c: Any) -> Value:
        """``a * b + c``. Nothing else is contracted, so an expression has one value in all loops,
        and the backward pass can find a maximum again."""
        return self.library("fmuladd", a, b, c)

    def combine(self, how: str, a: Value, b: Value) -> Value:
        """A ``sum``, or a ``max`` that passes NaN on."""
        if how == "sum":
            return a + b
        return a.compare("!=", a).choose(a, a.compare(">=", b).choose(a, b))

    def total(self, how: str, x: Value) -> Value:
        """All elements combined, as a scalar."""
        half = self.count
        while half := half // 2:
            x = self.combine(how, x, self.shuffle(x, x, [n ^ half for n in range(self.count)]))
        return self.code.emit("extract_element", x, INT32(0))

    def _clamped(self, x: Value, low: float, high: float) -> Value:
        x = (x > high).choose(high, x)
        return (x < low).choose(low, x)

    @property
    def _format(self) -> tuple[int, int]:
        """The digits of a float's fraction, and the bias of its exponent."""
        return (23, 127) if self._bits == 32 else (52, 1023)

    def _exponential(self, x: Value, offset: int) -> tuple[Value, Value]:
        """``n + offset`` in the low bits, and ``exp(r) - 1``, where ``x = n ln(2) + r``."""
        # Adding 1.5 * 2^digits rounds to a whole number, and leaves it in the low bits.
        shift, degree = 1.5 * 2 ** self._format[0] + offset, 6 if self._bits == 32 else 13
        shifted = self.fused(x, 1 / math.log(2), shift)
        whole = shifted - shift
        rest = self.fused(whole, -0.693359375, x)  # ln(2) in two parts, of which this is exact.
        rest = self.fused(whole, 2.121944400546905827679e-4, rest)
        series = self.filled(1 / math.factorial(degree))
        for power in range(degree - 1, 0, -1):
            series = self.fused(series, rest, 1 / math.factorial(power))
        return shifted.cast("bitcast", self._of(ir.IntType(self._bits))), series * rest

    def _power_of_two(self, biased: Value) -> Value:
        digits = self.code.literal(biased.kind, self._format[0])
        return self.code.emit("shl", biased, digits).cast("bitcast", self.kind)

    def exp(self, x: Value) -> Value:
        """``exp(x)``, with ``2^n`` as two factors so that it overflows where it should."""
        digits, bias = self._format
        vanishes = x < -(bias + digits + 1) * math.log(2)
        x = vanishes.choose(0, x)  # An underflow is slow.
        n, rest = self._exponential((x > bias * 0.71).choose(bias * 0.71, x), 2 * bias)
        half = self.code.emit("lshr", n, self.code.literal(n.kind, 1))
        first, second = self._power_of_two(half), self._power_of_two(n - half)
        return vanishes.choose(0, self.fused(first, rest, first) * second)

    def sigmoid(self, x: Value) -> Value:
        """``1 / (1 + exp(-x))``, with both sides halved to keep ``2^n`` in range."""
        bias = self._format[1]
        limit, negated = (bias + 1) * math.log(2), x * -1
        n, rest = self._exponential(self._clamped(negated, -40, limit), bias - 1)
        scale = self._power_of_two(n)
        below = self.fused(scale, rest, scale + 0.5)
        return self.filled(0.5) / negated.compare(">=", limit).choose(math.inf, below)

    def tanh(self, x: Value) -> Value:
        n, rest = self._exponential(self._clamped(x + x, -40, 40), self._format[1])
        scale = self._power_of_two(n)
        less_one = self.fused(scale, rest, scale - 1)
        return self.library("copysign", less_one / (less_one + 2), x)

    def erf(self, x: Value) -> Value:
        if self._bits == 32:  # Abramowitz and Stegun, 7.1.26, as in torch.
            one, series = self.filled(1), self.filled(1.061405429)
            t = one / self.fused(self.library("fabs", x), 0.3275911, 1)
            for factor in (-1.453152027, 1.421413741, -0.284496736, 0.254829592):
                series = self.fused(series, t, factor)
            return self.library("copysign", one - series * t * self.exp(x * x * -1), x)
        for place in map(INT32, range(self.count)):
            one = self.code.emit("extract_element", x, place)
            one = self.code.external(self.element, "erf", one)
            x = self.code.emit("insert_element", x, one, place)
        return x

    def library(self, name: str, *given: Any) -> Value:
        """Call LLVM's function of this name. For ``log``, ``sin`` and ``cos``, that calls C's."""
        vectors = (self.code.literal(self.kind, x) for x in given)
        return self.code.external(self.kind, f"llvm.{name}.{self._suffix}", *vectors)

    def library_once(self, name: str, x: Value) -> Value:
        """As ``library`` for a vector of equal elements, with one call of C's in place of many."""
        first = self.code.emit("extract_element", x, INT32(0))
        return self.splat(self.code.external(self.element, f"llvm.{name}.f{self._bits}", first))
