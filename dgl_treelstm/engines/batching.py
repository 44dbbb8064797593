"""Many trees or DAGs as one graph."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.canonical import topological_order
from dgl_treelstm.trees.dag import Dag
from dgl_treelstm.trees.drawing import to_svg
from dgl_treelstm.trees.foreign import from_foreign, is_foreign
from dgl_treelstm.trees.graph import Graph
from dgl_treelstm.trees.tree import Tree

from .dgl_backend import load_dgl
from .schedule import Indices, Schedule, outside_inference_mode, running_total, uncompiled

Direction = Literal["up", "down"]


class Chain(NamedTuple):
    """Some nodes of each tree as a path, after a start node that holds the initial state."""

    schedule: Schedule
    #: The batch's node at each row of the chain (for a start node, any).
    nodes: Tensor
    #: The chain's row at each node of the batch (for one that is not on it, any).
    rows: Tensor
    #: The last row of each tree's path.
    ends: Tensor


class Batch:
    """Trees or DAGs side by side. Each one's nodes and edges are contiguous and in its own order.

    For a tree that is post-order.

    Attributes:
        trees: The trees or DAGs, in the order given.
        has_dags: Whether any is a DAG. If not, the edges are sorted by their destinations.
        device: Where ``roots``, ``leaves`` and ``data`` are. ``graph`` stays on the host.
    """

    @uncompiled
    def __init__(self, trees: Iterable[Any]) -> None:
        self.trees: tuple[Any, ...] = tuple(as_graphs(trees))
        self.has_dags = any(issubclass(kind, Dag) for kind in set(map(type, self.trees)))
        self._data: dict[str, Tensor] = {}
        self.device = torch.device("cpu")
        sizes = [len(tree.tags) for tree in self.trees]
        self._offsets = running_total(sizes)
        if not self.has_dags:  # The same edges as below, without a sort for each tree.
            parents: Any = np.concatenate([tree.parents for tree in self.trees])
            children = (parents >= 0).nonzero()[0]
            parents = (parents + self._offsets[:-1].repeat(sizes))[children]
            up = Schedule(children, parents, self._offsets)
            up.edge_ids, self._ends = np.arange(len(children)), (up.sources, up.destinations)
        else:
            edges = [tree.edges for tree in self.trees]
            starts = self._offsets[:-1].repeat([len(own) for own in edges])
            sources, destinations = (ends + starts for ends in np.concatenate(edges).T)
            up, self._ends = Schedule(sources, destinations, self._offsets), (sources, destinations)
        self._schedules = {"up": up}

    def __len__(self) -> int:
        return len(self.trees)

    @property
    def num_nodes(self) -> int:
        """The number of nodes in all the trees."""
        return int(self._offsets[-1])

    @property
    def data(self) -> dict[str, Tensor]:
        """Tensors that travel with the batch, such as the ids from a collate function."""
        if torch.is_grad_enabled():  # Autograd refuses what was made in inference mode.
            for name, tensor in self._data.items():
                if isinstance(tensor, Tensor) and tensor.is_inference():
                    self._data[name] = tensor.clone()
        return self._data

    @data.setter
    def data(self, tensors: dict[str, Tensor]) -> None:
        self._data = tensors

    @cached_property
    @torch.inference_mode(False)
    def graph(self) -> Any:
        """The batched ``DGLGraph``.

        Edges run child to parent; ``edata["position"]`` orders siblings.
        """
        ends = tuple(map(torch.from_numpy, self._ends))
        graph = load_dgl().graph(ends, num_nodes=self.num_nodes)
        first_edges = self._schedules["up"].first_edges[self._offsets]
        graph.set_batch_num_nodes(torch.from_numpy(np.diff(self._offsets)))
        graph.set_batch_num_edges(torch.from_numpy(np.diff(first_edges)))
        graph.edata["position"] = torch.from_numpy(self._positions())
        return graph

    @cached_property
    def edges(self) -> Tensor:
        """The rows of each edge's source and destination, of the shape ``(edges, 2)``."""
        return self._tensor(np.stack(self._ends, axis=1))

    @cached_property
    def sinks(self) -> Tensor:
        """The rows that no edge leaves. A tree has one, and a DAG may have many."""
        if not self.has_dags:
            return self._tensor(self._offsets[1:] - 1)
        return self._tensor(
            (np.bincount(self._ends[0], minlength=self.num_nodes) == 0).nonzero()[0]
        )

    @property
    def roots(self) -> Tensor:
        """Each tree's root row, or each DAG's only sink."""
        if len(self.sinks) > len(self):
            raise InputError("a graph with several sinks has no root: see the batch's sinks")
        return self.sinks

    @cached_property
    def leaves(self) -> Tensor:
        """The rows that no edge leads to: a tree's leaves from left to right, a DAG's sources."""
        return self._tensor(self._leaf_rows)

    @cached_property
    def tree_ids(self) -> Tensor:
        """The tree that each row belongs to."""
        return self._tensor(np.repeat(np.arange(len(self)), np.diff(self._offsets)))

    def frontiers(self, direction: Direction = "up") -> list[Tensor]:
        """The rows that are computed together, step by step, as ``prop_nodes`` takes them."""
        return self._schedule(direction).frontiers()

    def to(self, device: torch.device | str) -> Batch:
        """A batch whose tensors are on ``device``."""
        moved = copy.copy(self)
        moved.device = torch.device(device)
        # An asynchronous copy is only safe towards the GPU.
        moved.data = {
            name: t.to(device, non_blocking=moved.device.type == "cuda")
            for name, t in self.data.items()
        }
        for name in ("edges", "sinks", "leaves", "tree_ids"):
            vars(moved).pop(name, None)
        return moved

    def pin_memory(self) -> Batch:
        """Called by a ``DataLoader`` with ``pin_memory=True``."""
        self.data = {name: tensor.pin_memory() for name, tensor in self.data.items()}
        return self

    def _tensor(self, indices: NDArray[Any]) -> Tensor:
        with outside_inference_mode():
            return to_device(indices, self.device)

    def _positions(self) -> Indices:
        """For each edge, its child's place among its siblings."""
        up = self._schedules["up"]
        places = np.arange(len(up.sources)) - up.first_edges[up.destinations]
        if self.has_dags:
            places[up.edge_ids] = places.copy()
        return places

    def _schedule(self, direction: Direction) -> Schedule:
        if direction not in self._schedules:
            self._schedules[direction] = Schedule(self._ends[1], self._ends[0], self._offsets)
        return self._schedules[direction]

    @cached_property
    def _leaf_rows(self) -> Indices:
        return (self._schedules["up"].degrees == 0).nonzero()[0]

    @cached_property
    def _pre_order(self) -> Indices:
        """The rows with every node before its descendants, which come before its right siblings.

        DAGs have no such order, and are in a topological one.
        """
        if self.has_dags:
            orders = zip(map(topological_order, self.trees), self._offsets, strict=False)
            return np.concatenate([order + start for order, start in orders])
        up, first = self._schedules["up"], np.arange(self.num_nodes)
        first[up.degrees > 0] = up.sources[up.first_edges[:-1][up.degrees > 0]]
        while not np.array_equal(first, deeper := first[first]):
            first = deeper
        # Before a node come its ancestors, and all that precedes its first leaf in post-order.
        return np.argsort(first + self._schedule("down").levels)

    @uncompiled
    def chain(self, order: Literal["leaves", "reversed leaves", "pre-order"] = "leaves") -> Chain:
        """Each tree's leaves or nodes as a path, for ``propagate`` to run a sequence along.

        A DAG's nodes come in a topological order that does not depend on their numbers.
        """
        if order not in ("leaves", "reversed leaves", "pre-order"):
            raise InputError(f"a chain is of leaves, reversed leaves or pre-order, not {order!r}")
        nodes = self._pre_order if order == "pre-order" else self._leaf_rows
        if order != "pre-order" and self.has_dags:
            nodes = self._pre_order[self._schedules["up"].degrees[self._pre_order] == 0]
        if order == "reversed leaves":
            nodes = nodes[::-1]
            nodes = nodes[self._offsets.searchsorted(nodes, "right").argsort(kind="stable")]
        trees = self._offsets.searchsorted(nodes, "right")
        places = np.arange(len(nodes)) + trees
        nodes_before = trees.searchsorted(np.arange(1, len(self) + 2))
        offsets = nodes_before + np.arange(len(self) + 1)
        at_row, rows = np.zeros(offsets[-1], np.int64), np.zeros(self.num_nodes, np.int64)
        at_row[places], rows[nodes] = nodes, places
        return Chain(
            Schedule(places - 1, places, offsets),
            self._tensor(at_row),
            self._tensor(rows),
            self._tensor(offsets[1:] - 1),
        )

    def __repr__(self) -> str:
        levels = self._schedules["up"].levels.max() + 1
        return (
            f"Batch(trees={len(self)}, nodes={self.num_nodes}, levels={levels}, "
            f"device='{self.device}')"
        )

    def __str__(self) -> str:
        return "\n\n".join([repr(self), *map(str, self.trees)])

    def _repr_svg_(self) -> str:
        shown = self.trees[:12]
        rows = zip(self._offsets, self._offsets[1:], shown, strict=False)
        captions = [
            f"tree {n + 1} of {len(self)}: rows {a}-{b - 1}" for n, (a, b, _) in enumerate(rows)
        ]
        return to_svg(shown, captions, columns=2)


def as_graphs(given: Any) -> list[Graph]:
    """A batch's members, with a DAG for each graph of networkx, DGL or PyTorch Geometric."""
    if isinstance(given, Graph):
        raise InputError("a batch is made from a list of trees; put a single one in a list")
    if type(given) is list and given and set(map(type, given)) <= {Tree, Dag}:
        return given
    graphs = from_foreign([given] if is_foreign(given) else given)
    if not graphs or not all(isinstance(graph, Graph) for graph in graphs):
        raise InputError("a batch needs at least one Tree or graph, and nothing but those")
    return graphs


def to_device(indices: Indices, device: torch.device) -> Tensor:
    """Copy indices to a device without making the host wait for it."""
    tensor = torch.from_numpy(indices)
    return tensor if device.type == "cpu" else tensor.to(device, non_blocking=True)


def batch(trees: Iterable[Any]) -> Batch:
    """Join trees or DAGs into one graph with its schedule.

    Args:
        trees: Each is a :class:`Tree`, a :class:`Dag`, or a graph of networkx, DGL or PyTorch
            Geometric.
    """
    return Batch(trees)
