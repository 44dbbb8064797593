"""What a batch knows of its trees' shapes, worked out from ``parents`` within the graph.

A sweep goes by depth, so that a node's children are all in the step before its own. An edge has the
number of its lower node.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from .graph import (
    END,
    Body,
    Value,
    checked,
    column,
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

_POST_ORDER = "parents must be in post-order, counted through all the trees, with -1 at each root"


class Route(NamedTuple):
    """The order of one sweep. Its members have an entry for each node or for each edge."""

    nodes: Value
    #: The node whose state each edge carries, and the node that gets it. None stands for the node
    #: of the edge's own number. Without ``receivers``, no node therefore gets several messages.
    senders: Value | None
    receivers: Value | None
    #: The step at which a node is computed, or -1; that at which its edge is used; and how many.
    node_steps: Value
    edge_steps: Value
    steps: Value
    #: How many messages a node gets.
    degrees: Value
    #: Whether an edge is the last one to its receiver. Within a step, edges are in their order.
    is_last: Value | None = None
    #: For DAGs: the number that each edge has in the batch.
    edge_order: Value | None = None
    #: For chains: whether there is only one.
    is_one_chain: Value | None = None


def largest(x: Value) -> Value:
    """The greatest element, as a scalar."""
    return op("ReduceMax", x, keepdims=0)


def _downward(nodes: Value, parents: Value, depths: Value) -> Route:
    """The route from the roots down, on which a node is computed one step after its parent."""
    steps = depths - 1
    return Route(nodes, parents, None, steps, steps, largest(depths), (depths > 0).to(np.int64))


class Path(NamedTuple):
    """The values of a :class:`Chain`, and the route along it."""

    route: Route
    nodes: Value
    rows: Value
    ends: Value


class Graphs:
    """The trees or the DAGs of a batch. The members are values of the file, as a batch has them."""

    size: Value
    nodes: Value
    tree_ids: Value
    roots: Value
    sinks: Value
    is_sink: Value
    leaves: Value
    #: The row after each graph's last.
    stops: Value

    @cached_property
    def positions(self) -> Value:
        """The edge field ``position``."""
        raise NotImplementedError

    def route(self, direction: str) -> Route:
        """The order of a sweep that goes ``up`` or ``down``."""
        raise NotImplementedError

    def per_tree(self, values: Value, how: str, of_sinks: bool) -> Value:
        """A row for each graph: the ``Sum``, ``Mean`` or ``Max`` of its nodes' or sinks' rows."""
        of_each = op("CumSum", self.is_sink.to(np.int64), 0)[self.stops - 1]
        scope, stops = new_scope(), column(of_each if of_sinks else self.stops)
        tree, going_on = loop_inputs(scope)
        own = op("Slice", values, op("Concat", [[0]], stops, axis=0)[tree], stops[tree])
        row = op(f"Reduce{how}", own, [0], keepdims=0)
        body = Body(scope, (tree, going_on), (going_on, row))
        return results("Loop", [op("Size", stops), True], 1, body=body)[0]


class Forest(Graphs):
    """The trees of a batch, with what follows from their ``parents`` as values of the graph."""

    def __init__(self, parents: Value) -> None:
        self.size = size_of(parents)
        self.nodes = counting(self.size)
        self.is_root = op("Equal", parents, -1)
        is_last = op("Equal", parents, self.nodes + 1)
        self.is_inner = op("Concat", [False], part(is_last, 0, -1, 0), axis=0)
        is_child = op("And", parents > self.nodes, self.is_inner[parents])
        self.parents = checked(parents, op("Equal", is_child, self.is_root), _POST_ORDER)
        self.is_leaf = op("Not", self.is_inner)
        self.roots, self.leaves = self.nodes.where(self.is_root), self.nodes.where(self.is_leaf)
        self.tree_ids = op("CumSum", self.is_root.to(np.int64), 0, exclusive=1)
        self.sinks, self.is_sink, self.stops = self.roots, self.is_root, self.roots + 1

    @cached_property
    def _counts(self) -> Value:
        """The number of each node's children, and after them the number of roots."""
        zeros, ones = filled(self.size + 1, 0), filled(self.size, 1)
        return op("ScatterElements", zeros, self.parents, ones, reduction="add")

    @cached_property
    def positions(self) -> Value:
        """Each node's place among its siblings; 0 for a root."""
        keys = op("Mod", self.parents, self.size + 1) * self.size + self.nodes
        _, order = results("TopK", [keys, self.size], 2, largest=0)
        ranks = op("ScatterElements", self.nodes, order, self.nodes)
        places = ranks - op("CumSum", self._counts, 0, exclusive=1)[self.parents]
        return op("Where", self.is_root, 0, places)

    @cached_property
    def depths(self) -> Value:
        """How far each node is below its root.

        Each pass doubles how far up a node's pointer reaches. Past a root, it stays at -1.
        """
        scope = new_scope()
        number, going_on = loop_inputs(scope)
        above, depths = (parameter(np.int64, [None], scope) for _ in range(2))
        higher = above[above]
        outputs = largest(higher) > -1, higher, depths + depths[above]
        body = Body(scope, (number, going_on, above, depths), outputs)
        first = op("Concat", self.parents, [-1], axis=0)
        _, found = results("Loop", [64, True, first, (first > -1).to(np.int64)], 2, body=body)
        return part(found, 0, -1, 0)

    def route(self, direction: str) -> Route:
        if direction == "down":
            return _downward(self.nodes, self.parents, self.depths)
        count = largest(self.depths)
        edge_steps = count - self.depths
        node_steps = edge_steps * self.is_inner.to(np.int64) - 1
        return Route(
            nodes=self.nodes,
            senders=None,
            receivers=self.parents,
            node_steps=node_steps,
            edge_steps=edge_steps,
            steps=count,
            degrees=part(self._counts, 0, -1, 0),
            is_last=op("Equal", self.parents, self.nodes + 1),  # In post-order, its parent follows.
        )

    def path(self, order: str) -> Path:
        """Each tree's ``leaves`` or ``reversed leaves`` as a chain, after a row to start from."""
        rows = op("CumSum", self.is_leaf.to(np.int64), 0) + self.tree_ids
        ends = rows.where(self.is_root)
        starts = op("Concat", [0], ends + 1, axis=0)
        first, length = starts[self.tree_ids], part(starts, -1, END, 0)
        zeros = filled(length, 0)
        if order == "reversed leaves":
            rows = first + ends[self.tree_ids] + 1 - rows
        places = rows.where(self.is_leaf)
        depths = op("ScatterElements", zeros, places, (rows - first).where(self.is_leaf))
        steps = counting(length)
        route = _downward(steps, steps - 1, depths)._replace(is_one_chain=op("Size", ends) < 2)
        return Path(route, op("ScatterElements", zeros, places, self.leaves), rows, ends)
