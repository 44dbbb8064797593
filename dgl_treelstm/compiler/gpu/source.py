"""The Triton source of a sweep's passes.

One program takes one tree through all its levels, sixteen nodes at a time, so that a whole pass is
one launch. Stages hand values on through global memory, with a barrier between them.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from dgl_treelstm.compiler.deriving.kernels import Pass
from dgl_treelstm.compiler.deriving.stages import Loop, Multiply, Write
from dgl_treelstm.compiler.expressions import EACH, NOTHING, Array, Expression, Place, once

#: The layout's arrays, whose offsets are the kernel's first numbers.
TABLES = ("order", "edge_rows", "first_edges", "sources", "steps", "lane_steps")
#: The fewest that ``tl.dot`` takes.
_ROWS = 16
_FORMS = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "div": "{0} / {1}",
    "gt": "tl.where({0} > {1}, 1.0, 0.0)",
    "ge": "tl.where({0} >= {1}, 1.0, 0.0)",
    "eq": "tl.where({0} == {1}, 1.0, 0.0)",
    "where": "tl.where({0} != 0, {1}, {2})",
    "detach": "{0}",
    "ruled": "{0}",
    "tanh": "tanh({0})",
} | {op: f"tl.{op}({{0}})" for op in ("exp", "log", "sqrt", "sigmoid", "erf", "sin", "cos")}
_PREAMBLE = """\
import triton
import triton.language as tl


@triton.jit
def tanh(x):
    square = x * x
    series = x * (1 + square * (-1 / 3 + square * (2 / 15 - square * (17 / 315))))
    return tl.where(square < 0.02, series, 2 * tl.sigmoid(2 * x) - 1)


@triton.jit
def larger(a, b):
    return tl.maximum(a, b, propagate_nan=tl.PropagateNan.ALL)

"""


def _tile(width: int, least: int, most: int) -> int:
    """The power of two, within limits, that covers a width."""
    return max(least, min(most, 1 << (width - 1).bit_length()))


def _number(value: float) -> str:
    return repr(value) if math.isfinite(value) else f'float("{value}")'


class Source:
    """The ``text`` of the Triton kernel that runs some passes.

    ``parameters`` maps what to pass (a kind, a kernel's number, and which array) to its name.
    """

    def __init__(self, passes: Sequence[Pass], backward: bool, looked_up: frozenset[Array]) -> None:
        self.parameters: dict[tuple[Any, ...], str] = {("layout", None, None): "layout"}
        self._lines: list[str] = []
        self._depth, self._looked_up, self._kernel = 1, looked_up, 0
        for table in TABLES:
            self._say(f"{table} = layout + {self._parameter('offset', None, table)}")
        first = self._let("tl.load(lane_steps + tl.program_id(0))")
        last = self._let("tl.load(lane_steps + tl.program_id(0) + 1)")
        with self._block(f"for number in range({first}, {last})"):
            step = self._let(f"steps + 3 * ({f'{first} + {last} - 1 - ' * backward}number)")
            self._say(f"kernel = tl.load({step})")
            self._say(f"start = tl.load({step} + 1)")
            self._say(f"stop = tl.load({step} + 2)")
            for self._kernel, source in enumerate(passes):
                for stage in source.stages:
                    with self._block(f"if kernel == {self._kernel}"):
                        self._loop(stage) if isinstance(stage, Loop) else self._multiply(stage)
                        self._say("tl.debug_barrier()")
        # Triton would compile anew for each number that happens to be 1, or a multiple of 16.
        numbers = [name for (kind, *_), name in self.parameters.items() if kind in NUMBERS]
        head = (
            f"@triton.jit(do_not_specialize={numbers})\n"
            f"def sweep({', '.join(self.parameters.values())}):"
        )
        self.text = "\n".join([_PREAMBLE, head, *self._lines, ""])

    def _parameter(self, kind: str, kernel: int | None, which: Any) -> str:
        return self.parameters.setdefault((kind, kernel, which), f"{kind}{len(self.parameters)}")

    def _say(self, line: str) -> None:
        self._lines.append("    " * self._depth + line)

    def _name(self) -> str:
        """A new name. Triton would carry one that is assigned twice to a loop's next turn."""
        return f"v{len(self._lines)}"

    def _let(self, value: str) -> str:
        """Write an assignment to a new name, and return that name."""
        name = self._name()
        self._say(f"{name} = {value}")
        return name

    @contextmanager
    def _block(self, head: str) -> Iterator[None]:
        self._say(f"{head}:")
        self._depth += 1
        yield
        self._depth -= 1

    @contextmanager
    def _tiles(self, start: Any, stop: Any, size: int) -> Iterator[tuple[str, str]]:
        """The indices of each tile in turn, and which of them are in range."""
        first = self._name()
        with self._block(f"for {first} in range({start}, {stop}, {size})"):
            indices = self._let(f"{first} + tl.arange(0, {size})")
            yield indices, self._let(f"{indices} < {stop}")

    def _rows(self, array: Array, rows: str, valid: str) -> str:
        """A column of the rows' addresses."""
        if array.kind == "work":
            first = self._parameter("first", self._kernel, array.name.per_edge)
            offsets = f"({rows} - {first}) * {array.name.width}"
            return self._let(
                f"{self._parameter('work', self._kernel, array)} + ({offsets})[:, None]"
            )
        if array in self._looked_up:
            rows = (
                f"tl.load({self._parameter('rows', None, array)} + {rows}, mask={valid}, other=0)"
            )
        stride = self._parameter("stride", None, array)
        return self._let(f"{self._parameter('array', None, array)} + ({rows} * {stride})[:, None]")

    def _multiply(self, stage: Multiply) -> None:
        (_, depth, per_edge), width = stage.source.name, stage.target.name.width
        ends = [
            self._let(f"tl.load(edge_rows + {n})") if per_edge else n for n in ("start", "stop")
        ]
        array = Array("weight", stage.weight.matrix)
        weight, stride = (self._parameter(kind, None, array) for kind in ("array", "stride"))
        down, across = (stride, 1) if stage.weight.backward else (1, stride)
        with self._tiles(ends[0], ends[1], _ROWS) as (rows, valid):
            left, result = (self._rows(a, rows, valid) for a in (stage.source, stage.target))
            with self._tiles(0, width, size := _tile(width, 16, 128)) as (n, has_n):
                total = self._let(f"tl.zeros(({_ROWS}, {size}), tl.float32)")
                with self._tiles(0, depth, 16) as (k, has_k):
                    mask = f"{valid}[:, None] & {has_k}[None, :]"
                    a = self._let(f"tl.load({left} + {k}[None, :], mask={mask}, other=0.0)")
                    place = f"{weight} + {k}[:, None] * {down} + {n}[None, :] * {across}"
                    mask = f"{has_k}[:, None] & {has_n}[None, :]"
                    b = self._let(f"tl.load({place}, mask={mask}, other=0.0)")
                    self._say(f'{total} = tl.dot({a}, {b}, {total}, input_precision="ieee")')
                mask = f"{valid}[:, None] & {has_n}[None, :]"
                self._say(f"tl.store({result} + {n}[None, :], {total}, mask={mask})")

    def _loop(self, loop: Loop) -> None:
        size = _tile(loop.width, 1, 64)
        with self._tiles("start", "stop", _ROWS) as (step, valid):
            node = self._let(f"tl.load(order + {step}, mask={valid}, other=0)")
            first = self._let(f"tl.load(first_edges + {node})")
            degree = self._let(f"tl.load(first_edges + {node} + 1) - {first}")
            tile = _Tile(self, step, node, first, degree, valid, size)
            plain = [write for write in loop.writes if not write.mode.startswith("across")]
            if plain:
                with self._tiles(0, loop.width, size) as columns:
                    totals = {w: tile.nothing(w) for w in plain if w.mode.startswith("children")}
                    with tile.children(loop.per_edge):
                        tile.write(plain, totals, *columns)
                    for write, total in totals.items():
                        tile.store(write, total, *columns)
            if reduced := [write for write in loop.writes if write not in plain]:
                with tile.children(loop.per_edge):
                    totals = {write: tile.nothing(write) for write in reduced}
                    with self._tiles(0, loop.width, size) as columns:
                        tile.write(reduced, totals, *columns)
                    for write, total in totals.items():
                        tile.store_reduced(write, total)


#: The kinds of parameter that are numbers. The others are tensors.
NUMBERS = ("offset", "first", "stride")


class _Tile:
    """Writes the code for sixteen nodes within a loop, or for one child of each."""

    def __init__(
        self, source: Source, step: str, node: str, first: str, degree: str, valid: str, size: int
    ) -> None:
        self._source, self._let, self._say = source, source._let, source._say
        self._step, self._node, self._first, self._degree = step, node, first, degree
        self._valid, self._child, self._shape = valid, "", f"({_ROWS}, {size})"

    @contextmanager
    def children(self, per_edge: bool) -> Iterator[None]:
        """If ``per_edge``, write a loop over the children around what is written within."""
        if not per_edge:
            yield
            return
        valid, most = (
            self._valid,
            self._let(f"tl.max(tl.where({self._valid}, {self._degree}, 0), 0)"),
        )
        self._child = self._source._name()
        with self._source._block(f"for {self._child} in range(0, {most})"):
            self._valid = self._let(f"{valid} & ({self._child} < {self._degree})")
            yield
        self._valid = valid

    def _rows(self, place: Place) -> str:
        child, valid = self._child if place.child == EACH else place.child, self._valid
        rows = {
            "node": self._node,
            "child": f"tl.load(sources + {self._first} + {child}, mask={valid}, other=0)",
            "edge": f"({self._first} + {child})",
            "shared": f"({self._node} * 0)",
            "step": self._step,
            "step edge": f"(tl.load(edge_rows + {self._step}, mask={valid}, other=0) + {child})",
        }[place.row]
        return f"{self._source._rows(place.array, rows, valid)} + {place.start}"

    def nothing(self, write: Write) -> str:
        """The value that a reduction starts from."""
        start = _number(0.0 if write.mode.endswith("sum") else -math.inf)
        return self._let(f"tl.full({self._shape}, {start}, tl.float32)")

    def write(self, writes: list[Write], totals: dict[Write, str], column: str, has: str) -> None:
        """Compute the writes for a tile of columns, and store them or add them to their totals."""
        mask = self._let(f"{self._valid}[:, None] & {has}[None, :]")

        def compute(x: Expression, below: Any) -> str:
            if x.op == "read":
                # Atomic additions pass the first-level cache by.
                fresh = ', cache_modifier=".cg"' * (x.detail.array.kind == "gradient")
                place = self._rows(x.detail) + f" + {column}[None, :]" * (x.width > 1)
                valid = mask if x.width > 1 else f"{self._valid}[:, None]"
                return self._let(f"tl.load({place}, mask={valid}, other=1.0{fresh})")
            if x.op == "constant":
                sign = " * -1.0" * (x is NOTHING)  # Triton takes -0.0 for 0.
                size = _number(0.0 if sign else x.detail)
                return self._let(f"tl.full((1, 1), {size}, tl.float32){sign}")
            if x.op in ("column", "degree", "position"):
                whole = {
                    "column": f"({column} + {x.detail})[None, :]",
                    "degree": f"{self._degree}[:, None]",
                    "position": f"({self._degree} * 0 + {self._child})[:, None]",
                }[x.op]
                return self._let(f"{whole}.to(tl.float32)")
            return self._let(_FORMS[x.op].format(*map(below, x.arguments)))

        value_of = once(compute)
        for write, value in [(write, value_of(write.value)) for write in writes]:
            if total := totals.get(write):
                both = (
                    f"{total} + {value}"
                    if write.mode.endswith("sum")
                    else f"larger({total}, {value})"
                )
                self._say(f"{total} = tl.where({mask}, {both}, {total})")
            else:
                self.store(write, f"tl.broadcast_to({value}, {self._shape})", column, has)

    def store(self, write: Write, value: str, column: str, has: str) -> None:
        mask = f"{self._valid}[:, None] & {has}[None, :]"
        if write.place.row == "shared":
            array = self._source._parameter("array", None, write.place.array)
            place, total = (
                f"{array} + {write.place.start} + {column}",
                f"tl.where({mask}, {value}, 0.0)",
            )
            self._say(f'tl.atomic_add({place}, tl.sum({total}, 0), mask={has}, sem="relaxed")')
            return
        given = f"{self._rows(write.place)} + {column}[None, :], {value}, mask={mask}"
        self._say(
            f'tl.atomic_add({given}, sem="relaxed")'
            if write.mode == "add"
            else f"tl.store({given})"
        )

    def store_reduced(self, write: Write, total: str) -> None:
        result = f"tl.sum({total}, 1)"
        if write.mode.endswith("max"):  # tl.max passes over NaN.
            result = f"tl.max({total}, 1) + tl.sum(tl.where({total} == {total}, 0.0, {total}), 1)"
        place = self._rows(write.place)
        self._say(f"tl.store({place}, ({result})[:, None], mask={self._valid}[:, None])")
