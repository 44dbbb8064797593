"""A register-blocked matrix product, which compiled stages call.

A level of a tree has a few rows, where a BLAS call spends most of its time repacking the weights.
Here they are packed once for the whole sweep, into panels three registers wide.
"""

from __future__ import annotations

from functools import cache
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from .assembly import Function, Module, Variable
from .machine_code import addresses
from .threads import add_lanes, lane_count, run_lanes
from .vectors import MANY_REGISTERS, Vectors, count_of

_TALLEST, _PANEL = 8 if MANY_REGISTERS else 4, 3
#: So many rows of a panel stay in the first-level cache.
_DEPTH = 256
#: So many rows of the left matrix stay in the second-level cache.
_BAND = 128
#: A thread is worth waking for this many multiplications.
_PRODUCTS_PER_LANE = 500_000


def _tile(module: Module, dtype: torch.dtype, rows: int, registers: int) -> None:
    """Write the product for a tile of the result, whose sums all stay in registers."""
    code = Function(module, f"tile{rows}x{registers}", "ptr i64 i64 ptr i64 ptr i64 i64 i64", False)
    a, down, across, b, depth, c, stride, left, adds = code.parameters
    v = Vectors(code, dtype)
    sums = [[Variable(v.filled(0)) for _ in range(registers)] for _ in range(rows)]
    with code.loop(0, depth) as k:
        panel = [v.load(v.at(b, (k * _PANEL + n) * v.count)) for n in range(registers)]
        for m, row in enumerate(sums):
            x = v.broadcast(v.at(v.at(a, down * m), k * across))
            for total, y in zip(row, panel, strict=True):
                total.set(v.fused(x, y, total.get()))
    masks = [None] * (registers - 1) + [v.mask(left - (registers - 1) * v.count)]
    cells = [
        (v.at(c, stride * m + n * v.count), sums[m][n], masks[n])
        for m in range(rows)
        for n in range(registers)
    ]
    with code.when(adds > 0):
        for place, total, mask in cells:
            total.set(total.get() + v.load(place, mask))
    is_whole = left > registers * v.count - 1  # Without AVX-512, a masked store is slow.
    with code.when(is_whole):
        for place, total, _ in cells:
            v.store(place, total.get())
    with code.when(is_whole.compare("==", 0)):
        for place, total, mask in cells:
            v.store(place, total.get(), mask)


def _multiply(module: Module, dtype: torch.dtype) -> None:
    """Write the routine ``C = A B``. ``A[m, k]`` is ``a[m * down + k * across]``; B is packed."""
    code = Function(module, "multiply", "ptr i64 i64 i64 ptr i64 i64 ptr i64")
    a, down, across, rows, packed, depth, columns, c, stride = code.parameters
    v = Vectors(code, dtype)
    width, padded = _PANEL * v.count, (depth + v.count - 1) // v.count * v.count
    parts = (depth + _DEPTH - 1) // _DEPTH
    part = (depth + parts - 1) // parts
    with (
        code.loop(0, rows, _BAND) as top,
        code.loop(0, depth, part) as k,
        code.loop(0, columns, width) as column,
        code.loop(top, bottom := (top + _BAND).at_most(rows), _TALLEST) as m,
    ):
        height, left = (bottom - m).at_most(_TALLEST), (columns - column).at_most(width)
        shape = height * _PANEL + (left - 1) // v.count
        arguments = (
            *(v.at(a, m * down + k * across), down, across),
            *(v.at(packed, column * padded + k * width), (depth - k).at_most(part)),
            *(v.at(c, m * stride + column), stride, left, k),
        )
        for tall in range(_TALLEST, 0, -1):
            for registers in range(_PANEL, 0, -1):
                with code.when(shape.compare("==", tall * _PANEL + registers - 1)):
                    code.call(f"tile{tall}x{registers}", *arguments)


def _pack(module: Module, dtype: torch.dtype) -> None:
    """Pack the matrix whose ``[k, n]`` is ``b[k * down + n * across]``. One of the two is 1."""
    code = Function(module, "pack", "ptr ptr i64 i64 i64 i64")
    packed, b, down, across, depth, columns = code.parameters
    v = Vectors(code, dtype)
    width, padded = _PANEL * v.count, (depth + v.count - 1) // v.count * v.count
    with code.loop(0, columns, width) as first:
        panel, last = v.at(packed, first * padded), (first + width).at_most(columns)
        with code.when(across.compare("==", 1)), code.loop(0, depth) as k:  # noqa: SIM117
            with code.loop(first, last, v.count) as n:
                row = v.load(v.at(b, k * down + n), v.mask(columns - n))
                v.store(v.at(panel, k * width + n - first), row)
        with code.when(across.compare("!=", 1)), code.loop(first, last, v.count) as n:  # noqa: SIM117
            with code.loop(0, depth, v.count) as k:
                mask = v.mask(depth - k)
                square = [
                    v.load(v.at(b, (n + i).at_most(columns - 1) * across + k), mask)
                    for i in range(v.count)
                ]
                for i, row in enumerate(v.transposed(square)):
                    v.store(v.at(panel, (k + i) * width + n - first), row)


def _share(module: Module, dtype: torch.dtype) -> None:
    """One lane of a whole product. Its row of the job has the arguments of both steps."""
    code = Function(module, "share", "ptr i64", False)
    job, lane = code.parameters
    own = job.step(lane * 15 + 2)
    given = [own.pointer(n) if n in (0, 1, 6, 10, 13) else own[n] for n in range(15)]
    code.call("pack", *given[:6])
    code.call("multiply", *given[6:])


class Routines(NamedTuple):
    """The addresses of the compiled routines."""

    multiply: int
    pack: int
    whole: int


def _write(module: Module, dtype: torch.dtype) -> None:
    for rows, registers in product(range(_TALLEST), range(_PANEL)):
        _tile(module, dtype, rows + 1, registers + 1)
    for write in (_multiply, _pack, _share):
        write(module, dtype)
    add_lanes(module, "share")


@cache
def routines(dtype: torch.dtype) -> Routines:
    return Routines(*addresses("multiply pack lanes", _write, dtype))


def packed_size(dtype: torch.dtype, depth: int, columns: int) -> int:
    """How many numbers a matrix takes once it is packed into panels."""
    count = count_of(dtype)
    return -(depth // -count) * count * -(columns // -(_PANEL * count)) * _PANEL * count


def compiled_matmul(a: Tensor, b: Tensor) -> Tensor:
    """Each thread takes some of the columns, or of the rows if there are few columns."""
    (rows, depth), columns, size = a.shape, b.shape[1], a.element_size()
    if not rows * depth * columns:
        return a.new_zeros(rows, columns)
    b = b if 1 in b.stride() else b.clone(memory_format=torch.contiguous_format)
    result, width = a.new_empty(rows, columns), _PANEL * count_of(a.dtype)
    lanes, panels = lane_count(rows * depth * columns // _PRODUCTS_PER_LANE), -(columns // -width)
    job, rooms = [], []
    for lane in range(lanes):
        top, bottom, first, last = 0, rows, 0, columns
        if panels < 4 * lanes:
            top, bottom = rows * lane // lanes, rows * (lane + 1) // lanes
        else:
            first, last = (min(panels * n // lanes * width, columns) for n in (lane, lane + 1))
        rooms.append(b.new_empty(packed_size(b.dtype, depth, last - first)))
        room, shape = rooms[-1].data_ptr(), (depth, last - first)
        job += [room, b.data_ptr() + first * b.stride(1) * size, *b.stride(), *shape]
        job += [a.data_ptr() + top * a.stride(0) * size, *a.stride(), bottom - top, room, *shape]
        job += [result.data_ptr() + (top * columns + first) * size, columns]
    run_lanes(routines(a.dtype).whole, lanes, job)
    return result
