"""The order in which a fused sweep visits nodes."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from dgl_treelstm.engines.schedule import Indices, Schedule, running_total

from .cpu.assembly import INT64, Function, Module, Value, Variable
from .cpu.machine_code import address_of, addresses, callable_at

#: The arrays of a layout, which lie one after another.
_PARTS = (
    *("order", "edge_rows", "first_edges", "sources", "steps", "lane_steps", "identity"),
    *("bounds", "ends", "keys", "levels", "offsets", "kernels"),
)


def _peel(code: Function, first_edges: Value, sources: Value, peeled: Value, size: Value) -> None:
    """Write code that lists the nodes, each before its sources. It needs as much room again."""
    readers = peeled.step(size)
    count = Variable(code.literal(INT64, 0))

    def peel_if_unread(node: Value) -> None:
        with code.when(readers[node] < 1):
            peeled[count.get()] = node
            count.set(count.get() + 1)

    with code.loop(0, first_edges[size]) as edge:
        readers[sources[edge]] += 1
    with code.loop(0, size) as node:
        peel_if_unread(node)
    with code.loop(0, size) as number:
        node = peeled[number]
        with code.loop(first_edges[node], first_edges[node + 1]) as edge:
            readers[sources[edge]] -= 1
            peel_if_unread(sources[edge])


def _levels(module: Module) -> None:
    """Write ``Schedule.levels`` as code. After the levels come their number, and working room."""
    code = Function(module, "levels", "ptr ptr ptr i64 i64")
    first_edges, sources, levels, size, direction = code.parameters
    peeled, is_unordered = levels.step(size + 1), direction.compare("==", 0)
    with code.when(is_unordered):
        _peel(code, first_edges, sources, peeled, size)
    with code.loop(0, size) as number:
        place = (direction > 0).choose(number, size - number - 1)
        node = is_unordered.choose(peeled[place], place)
        with code.loop(first_edges[node], first_edges[node + 1]) as edge:
            above = levels[sources[edge]] + 1
            levels[node] = (above > levels[node]).choose(above, levels[node])
        levels[size] = (levels[node] < levels[size]).choose(levels[size], levels[node] + 1)


def _sort(module: Module) -> None:
    """Write the counting sort that fills a layout.

    NumPy's thirty calls for it would take longer than a sentence's whole sweep.
    """
    code = Function(module, "sort", "ptr " * len(_PARTS) + "i64 i64 i64 i64")
    order, edge_rows, first_edges, _, steps, lane_steps, identity, *rest = code.parameters
    bounds, ends, keys, levels, offsets, kernels, trees, count, lanes, depth = rest
    size, span, zero = offsets[trees], lanes * depth, code.literal(INT64, 0)
    with code.loop(0, trees) as tree:
        first, last = offsets[tree], offsets[tree + 1]
        lane = (lanes < trees).choose((first + last) * lanes // (size * 2 + 1), tree)
        with code.loop(first, last) as node:
            kernel = kernels[first_edges[node + 1] - first_edges[node]]
            keys[node] = key = kernel * span + lane * depth + levels[node]
            ends[key + 1] += 1
    with code.loop(0, count * span) as key:
        ends[key + 1] += ends[key]
    made = Variable(zero)
    with code.loop(0, lanes) as lane:
        with code.loop(0, depth) as level, code.loop(0, count) as kernel:
            key, step = kernel * span + lane * depth + level, steps.step(made.get() * 3)
            with code.when(ends[key + 1] > ends[key]):
                step[0], step[1], step[2] = kernel, ends[key], ends[key + 1]
                made.set(made.get() + 1)
        lane_steps[lane + 1] = made.get()
    with code.loop(0, size) as node:
        order[ends[keys[node]]] = identity[node] = node
        ends[keys[node]] += 1
    with code.loop(0, size) as row:
        edge_rows[row + 1] = edge_rows[row] + first_edges[order[row] + 1] - first_edges[order[row]]
    with code.loop(1, count + 1) as kernel:
        bounds[kernel * 2] = ends[kernel * span - 1]
        bounds[kernel * 2 + 1] = edge_rows[bounds[kernel * 2]]


def _levels_of(schedule: Schedule) -> tuple[Indices, int]:
    """Each node's level, and the number of levels."""
    size = schedule.num_nodes
    levels = np.zeros(3 * size + 1, np.int64)
    arrays = map(address_of, (schedule.first_edges, schedule.sources, levels))
    callable_at(addresses("levels", _levels)[0], 5)(*arrays, size, schedule.direction)
    return levels[:size], int(levels[size])


class Layout:
    """Nodes sorted by kernel, lane and level, so that each kernel's work arrays are one matrix.

    A lane is a run of whole graphs for one thread. A step is the nodes of one kernel, lane and
    level. Edges are in the order of the nodes that they lead to. Its arrays, by name:

    ``order``: the nodes.  ``edge_rows``: where each of them starts among the edges.  ``steps``:
    lane by lane and level by level, a kernel, and where its nodes start and stop in ``order``.
    ``lane_steps``: where each lane starts among the steps.  ``identity``: a lookup that changes
    nothing.  ``first_edges`` and ``sources``: the schedule's.

    Args:
        kernels: For each number of children, up to the most, its kernel's number.
    """

    #: Of a ``part``, the arrays behind the last two of its addresses.
    _steps: tuple[Indices, Indices]

    def __init__(self, schedule: Schedule, kernels: tuple[int, ...], lanes: int) -> None:
        self.lanes, self.widest = lanes, len(kernels) - 1
        levels, self.depth = _levels_of(schedule)
        size, depth, count = schedule.num_nodes, self.depth, max(kernels) + 1
        groups, trees = count * lanes * depth, len(schedule.offsets) - 1
        sizes = (
            *(size, size + 1, size + 1, len(schedule.sources), 3 * min(groups, size), lanes + 1),
            *(size, 2 * count + 2, groups + 1, size, size, trees + 1, len(kernels)),
        )
        firsts = list(accumulate(sizes, initial=0))
        self.spans = dict(zip(_PARTS, pairwise(firsts), strict=True))
        self.numbers = np.zeros(firsts[-1], np.int64)
        self["kernels"][:], self["levels"][:] = kernels, levels
        for name in ("first_edges", "sources", "offsets"):
            self[name][:] = getattr(schedule, name)
        base = address_of(self.numbers)
        places = [base + 8 * first for first in firsts[:-1]]
        callable_at(addresses("sort", _sort)[0], len(_PARTS) + 4)(
            *places, trees, count, lanes, depth
        )
        *self.addresses, self.identity = places[:7]
        bounds = self["bounds"].reshape(-1, 2).tolist()
        #: For each kernel, its first node and edge, and how many of each it has.
        self.starts: list[list[int]] = bounds[:-1]
        self.counts = [(b[0] - a[0], b[1] - a[1]) for a, b in pairwise(bounds)]

    def __getitem__(self, name: str) -> Indices:
        return self.numbers[slice(*self.spans[name])]

    def steps(self) -> Indices:
        """All steps, lane after lane, which is also an order for a single thread."""
        return self["steps"].reshape(-1, 3)[: self["lane_steps"][-1]]

    def part(self, spans: Indices, lanes: Sequence[Indices]) -> Layout:
        """For the CPU's backend, a layout with only these steps in each lane.

        ``spans`` says where their nodes start and stop in ``order``, for each kernel.
        """
        part, rows = copy.copy(self), np.stack([spans, self["edge_rows"][spans]], axis=2)
        part.starts, part.counts = rows[:, 0].tolist(), (rows[:, 1] - rows[:, 0]).tolist()
        part._steps = np.concatenate(lanes), running_total(list(map(len, lanes)))
        part.lanes, part.addresses = (
            len(lanes),
            [*self.addresses[:4], *map(address_of, part._steps)],
        )
        return part

    def nodes_of(self, kernel: int) -> Indices:
        start = self.starts[kernel][0]
        return self["order"][start : start + self.counts[kernel][0]]
