"""Ordering expressions into loops and matrix products, each of which runs for a whole level."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from dgl_treelstm.compiler.expressions import (
    POINTWISE,
    Array,
    Expression,
    Place,
    Weight,
    once,
    read,
    rebuilt,
)

#: How many products must come first, then how many loops after the last of them.
Time = tuple[int, int]


class Write(NamedTuple):
    """A value, the place that it goes to, and how it joins what is there."""

    place: Place
    value: Expression
    #: ``set`` or ``add``; or a reduction: ``children`` or ``across``, then ``sum`` or ``max``.
    mode: str


class Loop(NamedTuple):
    """One pass over the columns of each node or edge. Its values are pointwise."""

    width: int
    per_edge: bool
    writes: tuple[Write, ...]


class Multiply(NamedTuple):
    """A matrix product of one work array and a weight, into another work array."""

    source: Array
    weight: Weight
    target: Array


Stage = Loop | Multiply


class Work(NamedTuple):
    """The name of a work array."""

    number: int
    width: int
    per_edge: bool


def _is_computed(x: Expression) -> bool:
    """Whether an expression takes arithmetic, and is not merely read."""
    return _is_computed(x.arguments[0]) if x.op in ("spread", "detach") else x.op in POINTWISE


class Stager:
    """Orders writes into stages, one pass after another. A later pass reads what is stored."""

    def __init__(self) -> None:
        self._count = 0
        self._stored: dict[Expression, Place] = {}
        self._gathered: dict[tuple[Expression, ...], tuple[Array, int]] = {}
        self._results: dict[Expression, Place] = {}
        self._start()

    def _start(self) -> None:
        self._times: dict[Expression, Time] = dict.fromkeys((*self._stored, *self._results), (0, 0))
        self._gathered = {parts: (array, 0) for parts, (array, _) in self._gathered.items()}
        self._loops: dict[tuple[Time, int, bool], list[Write]] = defaultdict(list)
        self._products: dict[int, list[Multiply]] = defaultdict(list)
        self._handed_down: set[Expression] = set()

    def _new(self, width: int, per_edge: bool) -> Place:
        """The place of a new work array."""
        self._count += 1
        array = Array("work", Work(self._count, width, per_edge))
        return Place(array, "step edge" if per_edge else "step")

    def write(self, place: Place, value: Expression, mode: str = "set") -> Time:
        """Plan a write, as early as its value allows, and return that time."""
        time = self._time(value)
        self._loops[time, value.width, value.per_edge].append(Write(place, value, mode))
        return time

    def gather(self, parts: Sequence[Expression]) -> Array:
        """A work array that holds the parts side by side."""
        parts = tuple(parts)
        if parts not in self._gathered:
            place, stage = self._new(sum(part.width for part in parts), parts[0].per_edge), 0
            for part in parts:
                if part.op == "children" and part not in self._times:
                    time = self._reduce(part, place)
                else:
                    time = self.write(place, part)
                stage = max(stage, time[0])
                place = place._replace(start=place.start + part.width)
            self._gathered[parts] = place.array, stage
        return self._gathered[parts][0]

    def _reduce(self, x: Expression, place: Place) -> Time:
        """Plan a reduction into a place. Its result is there for the next loop."""
        stage, rank = self.write(place, x.arguments[0], f"{x.op} {x.detail}")
        self._results[x], self._times[x] = place, (stage, rank + 1)
        return self._times[x]

    def _time(self, x: Expression) -> Time:
        """When an expression can first be computed. Its products and reductions are planned too."""
        if x in self._times:
            return self._times[x]
        if x.op in ("children", "across"):
            return self._reduce(x, self._new(x.width, x.per_edge))
        if x.op == "product":
            source = self.gather(x.arguments)
            stage = self._gathered[x.arguments][1]
            self._results[x] = self._new(x.width, x.per_edge)
            self._products[stage].append(Multiply(source, x.detail, self._results[x].array))
            time = stage + 1, 0
        else:
            time = max((self._time_for(argument, x) for argument in x.arguments), default=(0, 0))
        self._times[x] = time
        return time

    def _time_for(self, x: Expression, user: Expression) -> Time:
        """When ``user`` can have ``x``. What it would compute repeatedly is stored first."""
        stage, rank = self._time(x)
        repeats = x.per_edge < user.per_edge or x.width < user.width
        if not repeats or not _is_computed(x) or x in self._stored:
            return stage, rank
        if x not in self._handed_down:
            self._handed_down.add(x)
            self.write(self._new(x.width, x.per_edge), x)
        return stage, rank + 1

    def _loop(self, width: int, per_edge: bool, writes: Iterable[Write]) -> Loop:
        """A loop of these writes, which reads what earlier stages have stored."""

        def lower(x: Expression, below: Callable[[Expression], Expression]) -> Expression:
            if x.op == "columns":
                return read(self._results[x.arguments[0]]._replace(start=x.detail), x.width)
            if place := self._results.get(x) or self._stored.get(x):
                return read(place, x.width)
            return (
                below(x.arguments[0]) if x.op == "spread" else rebuilt(x, map(below, x.arguments))
            )

        lowered, writes = once(lower), list(writes)
        loop = Loop(width, per_edge, tuple(w._replace(value=lowered(w.value)) for w in writes))
        for place, value, mode in writes:
            if mode == "set" and _is_computed(value):
                self._stored.setdefault(value, place)
        return loop

    def finish(self) -> tuple[Stage, ...]:
        """The pass that makes all the writes since the last one."""
        stages: list[Stage] = []
        keys = sorted(self._loops)
        for stage in range(max((*self._products, *(key[0][0] for key in keys)), default=-1) + 1):
            stages += [self._loop(*key[1:], self._loops[key]) for key in keys if key[0][0] == stage]
            stages += self._products[stage]
        self._start()
        return tuple(stages)
