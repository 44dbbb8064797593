"""The order in which an engine visits a directed acyclic graph."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from dgl_treelstm.trees.cycles import check_acyclic

Indices = NDArray[np.int64]
P = ParamSpec("P")
T = TypeVar("T")


def running_total(counts: Any) -> Indices:
    """``[0, counts[0], counts[0] + counts[1], …]``"""
    totals = np.zeros(len(counts) + 1, dtype=np.int64)
    np.add.accumulate(counts, out=totals[1:])
    return totals


def outside_inference_mode() -> AbstractContextManager[Any]:
    """A context for making tensors that are kept, since a later sweep may need gradients."""
    return torch.inference_mode(False) if torch.is_inference_mode_enabled() else nullcontext()


def uncompiled(function: Callable[P, T]) -> Callable[P, T]:
    """Hide a function from ``torch.compile``, which would unroll it for each graph.

    Torch's own decorator would import the compiler, which takes seconds.
    """
    hidden: list[Callable[P, T]] = []

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        if not hidden:
            if "torch._dynamo" not in sys.modules:
                return function(*arguments, **keywords)
            hidden.append(torch.compiler.disable(function))
        return hidden[0](*arguments, **keywords)

    # The compiler keeps what it knows by code object, and gives up on one that varies too much.
    call.__code__ = call.__code__.replace(co_name=function.__name__)  # type: ignore[attr-defined]
    return call


class Schedule:
    """Edges in mailbox order, and each node's level: the longest path that ends at it.

    Args:
        sources, destinations: The edges, in any order.
        positions: Orders the edges into one node. Ties keep the order given.
        offsets: Where each component's rows start, then the number of nodes. No edge may cross.
        backward: Whether messages go against the edges.
    """

    def __init__(
        self,
        sources: Indices,
        destinations: Indices,
        offsets: Indices,
        positions: Indices | None = None,
        backward: bool = False,
    ) -> None:
        self.offsets = offsets
        self.num_nodes = int(offsets[-1])
        given = sources, destinations
        sources, destinations = given[::-1] if backward else given
        #: 1 if every edge leads to a later row, -1 if to an earlier one, and else 0.
        self.direction = 1
        if np.count_nonzero(sources >= destinations):
            self.direction = -1 if (sources > destinations).all() else 0
        if not self.direction:
            check_acyclic(*given, self.num_nodes, self._name)
        #: Where each edge stood in the arguments.
        self.edge_ids = (
            destinations.argsort(kind="stable")
            if positions is None
            else np.lexsort((positions, destinations))
        )
        self.sources = sources[self.edge_ids].astype(np.int64, copy=False)
        self.destinations = destinations[self.edge_ids].astype(np.int64, copy=False)
        self.degrees = np.bincount(self.destinations, minlength=self.num_nodes)
        if len(self.degrees) > self.num_nodes:
            raise IndexError(f"an edge is out of range for {self.num_nodes} nodes")
        self.first_edges = running_total(self.degrees)
        self._plans: dict[Hashable, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the plans. They hold addresses, which mean nothing in a copy."""
        return vars(self) | {"_plans": {}}

    @cached_property
    def keeps_edge_order(self) -> bool:
        """Whether the edges were given in mailbox order."""
        return not np.count_nonzero(self.edge_ids[1:] < self.edge_ids[:-1])

    @property
    def is_forest(self) -> bool:
        """Whether it has as many edges as trees would, which decides how messages speak of it."""
        return len(self.sources) == self.num_nodes - (len(self.offsets) - 1)

    @cached_property
    def levels(self) -> Indices:
        """Each node's level. The fused engine has this walk as compiled code, in its layout."""
        sources, first = self.sources.tolist(), self.first_edges.tolist()
        readers = np.bincount(self.sources, minlength=self.num_nodes).tolist()
        # Peel the graph from its sinks, then walk that order backwards.
        peeled = [node for node, count in enumerate(readers) if not count]
        for node in peeled:
            for source in sources[first[node] : first[node + 1]]:
                readers[source] -= 1
                if not readers[source]:
                    peeled.append(source)
        levels = [0] * self.num_nodes
        for node in reversed(peeled):
            below = sources[first[node] : first[node + 1]]
            levels[node] = max(map(levels.__getitem__, below)) + 1 if below else 0
        return np.array(levels, np.int64)

    @cached_property
    def depth(self) -> int:
        """The number of levels."""
        return int(self.levels.max()) + 1

    @cached_property
    def distinct_degrees(self) -> tuple[int, ...]:
        """The numbers of children that occur, from 0 up."""
        return tuple(np.bincount(self.degrees).nonzero()[0].tolist())

    def frontiers(self) -> list[torch.Tensor]:
        """The nodes of each level, as ``dgl.topological_nodes_generator`` groups them."""
        order = torch.from_numpy(np.argsort(self.levels, kind="stable"))
        return list(order.split(np.bincount(self.levels).tolist()))

    def _place(self, node: int) -> tuple[int, int]:
        """A row's graph, and its node's number in that graph."""
        graph = int(np.searchsorted(self.offsets, node, side="right")) - 1
        return graph, node - int(self.offsets[graph])

    def _name(self, node: int) -> str:
        graph, number = self._place(node)
        return f"{number} of graph {graph}" if len(self.offsets) > 2 else str(number)

    def describe(self, node: int) -> str:
        """A node's tree or graph and its number in it, for a message."""
        graph, number = self._place(node)
        return f"{'tree' if self.is_forest else 'graph'} {graph}, node {number}"

    def plan(self, make: Callable[..., T], *options: Hashable) -> T:
        """``make(self, *options)``, worked out once for all the sweeps over this graph."""
        key = (make, *options)
        if key not in self._plans:
            with outside_inference_mode():
                self._plans[key] = make(self, *options)
        plan: T = self._plans[key]
        return plan
