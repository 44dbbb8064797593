"""The likeliest columns under each of several softmaxes, in one call of compiled code."""

from __future__ import annotations

import numpy as np
import torch
from llvmlite import ir
from numpy.typing import NDArray
from torch import Tensor

from .assembly import BYTE, Function, Module, Value, Variable
from .machine_code import address_of, addresses, callable_at
from .rows import exponentials
from .vectors import Vectors

_DOUBLE = ir.DoubleType()


def _insert(code: Function, best: Value, where: Value, width: Value, new: Value, at: Value) -> None:
    """Put a number in its place among the best, and move those after it down. NaN comes first."""
    number, column = Variable(new), Variable(at)
    with code.loop(0, width) as rank:
        place = best.step(rank, _DOUBLE)
        old, old_column = place.load(_DOUBLE), where[rank]
        is_below = code.emit("and_", column.get().compare("==", at), old.compare(">=", new))
        with code.when(is_below.compare("==", 0)):
            place.store(number.get())
            where[rank] = column.get()
            number.set(old)
            column.set(old_column)


def _write(module: Module, dtype: torch.dtype) -> None:
    code = Function(module, "rank", "ptr ptr ptr ptr ptr i64 i64 i64 i64")
    logits, barred, bounds, chances, picked, rows, columns, groups, width = code.parameters
    v = Vectors(code, dtype)
    with code.loop(0, rows) as row, code.loop(0, groups) as group:
        own, start, stop = v.at(logits, row * columns), bounds[group], bounds[group + 1]
        greatest, total = exponentials(v, v.at(own, start), stop - start, keep=False)
        logarithm = code.external(v.element, f"llvm.log.f{8 * dtype.itemsize}", total)
        first = (row * groups + group) * width
        best, where = chances.step(first, _DOUBLE), picked.step(first)
        with code.loop(start, stop) as column:
            chance = v.at(own, column).load(v.element) - greatest - logarithm
            chance = chance if dtype == torch.float64 else chance.cast("fpext", _DOUBLE)
            is_worse = chance.compare("<=", best.step(width - 1, _DOUBLE).load(_DOUBLE))
            is_barred = barred.step(row * columns + column, BYTE)
            with code.when(is_worse.compare("==", 0)), code.when(code.emit("load", is_barred) < 1):
                _insert(code, best, where, width, chance, column)


def rank(
    logits: Tensor,
    barred: NDArray[np.bool_],
    bounds: NDArray[np.int64],
    chances: NDArray[np.float64],
    picked: NDArray[np.int64],
) -> None:
    """Fill the first rows of ``chances``, which is all -inf, and of ``picked``, which is all -1.

    Both are ``(rows, groups, width)``. The columns of a group lie between two of the ``bounds``.
    """
    logits, barred = logits.contiguous(), np.ascontiguousarray(barred)
    assert logits.shape == barred.shape
    places = map(address_of, (barred, bounds, chances, picked))
    (address,) = addresses("rank", _write, logits.dtype)
    callable_at(address, 9)(logits.data_ptr(), *places, *barred.shape, *chances.shape[1:])
