"""What a batch knows of its DAGs' shapes, worked out from ``edges`` and ``sizes`` within the file.

A sweep goes by level: a node is computed one step after the last node that has an edge to it.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .forests import Graphs, Route, largest
from .graph import (
    END,
    Body,
    Value,
    checked,
    counting,
    filled,
    loop_inputs,
    new_scope,
    op,
    parameter,
    part,
    results,
)
from .graph import size as size_of

_SIZES = "sizes must have the number of nodes in each graph, which is at least 1"
_WITHIN = "an edge must join two nodes of one graph, counted from 0 through all the graphs"


def _total(x: Value) -> Value:
    return op("ReduceSum", x, keepdims=0)


class Dags(Graphs):
    """The DAGs of a batch, with what follows from their edges and their numbers of nodes."""

    def __init__(self, edges: Value, sizes: Value) -> None:
        sizes = checked(sizes, sizes < 1, _SIZES)
        self.stops, self.size = op("CumSum", sizes, 0), op("ReduceSum", sizes)
        self.nodes, self._zeros = counting(self.size), filled(self.size, 0)
        is_last = op("ScatterElements", self._zeros, self.stops - 1, sizes * 0 + 1)
        self.tree_ids = op("CumSum", is_last, 0, exclusive=1)
        edges = checked(edges, op("Or", edges < 0, edges > self.size - 1), _WITHIN)
        sources, self._destinations = (op("Gather", edges, side, axis=1) for side in (0, 1))
        is_within = op("Equal", self.tree_ids[sources], self.tree_ids[self._destinations])
        self._sources = checked(sources, op("Not", is_within), _WITHIN)
        self.edges, self._numbers = edges, counting(size_of(edges))
        self.is_sink = self._counts(self._sources) < 1
        self.sinks = self.nodes.where(self.is_sink)
        self.leaves = self.nodes.where(self._counts(self._destinations) < 1)
        has_root = op("Equal", size_of(self.sinks), size_of(sizes))
        self.roots = checked(self.sinks, op("Not", has_root), "the model takes one sink a graph")

    def _counts(self, nodes: Value, weights: Value | None = None) -> Value:
        """How often each node is among ``nodes``; or the sum of its ``weights`` there."""
        weights = nodes * 0 + 1 if weights is None else weights
        return op("ScatterElements", self._zeros, nodes, weights, reduction="add")

    def _mailbox_order(self, receivers: Value) -> Value:
        """The edges' numbers, sorted by their receivers. Ties keep the order given."""
        count = size_of(receivers)
        return results("TopK", [receivers * count + self._numbers, count], 2, largest=0)[1]

    @cached_property
    def positions(self) -> Value:
        """Each edge's place among those that lead to the same node."""
        order = self._mailbox_order(self._destinations)
        firsts = op("CumSum", self._counts(self._destinations), 0, exclusive=1)
        return op("ScatterElements", order, order, self._numbers) - firsts[self._destinations]

    def _levels(self, senders: Value, receivers: Value) -> Value:
        """For each node, the length of the longest path that ends at it.

        Each pass marks the nodes at which a path of one more edge ends. They become fewer until
        there are none, unless a cycle keeps them marked.
        """
        scope = new_scope()
        number, going_on = loop_inputs(scope)
        marked, levels = (parameter(np.int64, [None], scope) for _ in range(2))
        further = op("Min", self._counts(receivers, marked[senders]), 1)
        outputs = _total(further) < _total(marked), further, levels + further
        body = Body(scope, (number, going_on, marked, levels), outputs)
        stuck, found = results("Loop", [END, True, self._zeros + 1, self._zeros], 2, body=body)
        return checked(found, stuck > 0, "a graph must have no cycle")

    def route(self, direction: str) -> Route:
        ends = self._sources, self._destinations
        senders, receivers = ends if direction == "up" else ends[::-1]
        levels, order = self._levels(senders, receivers), self._mailbox_order(receivers)
        senders, receivers = senders[order], receivers[order]
        following = part(op("Concat", receivers, [-1], axis=0), 1, END, 0)
        return Route(
            nodes=self.nodes,
            senders=senders,
            receivers=receivers,
            node_steps=levels - 1,
            edge_steps=levels[receivers] - 1,
            steps=largest(levels),
            degrees=self._counts(receivers),
            is_last=op("Not", op("Equal", receivers, following)),
            edge_order=order,
        )
