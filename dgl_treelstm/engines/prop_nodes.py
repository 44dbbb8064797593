"""The reference engine: DGL's own ``prop_nodes``, on any device.

The DGL graph stays on the host and carries no field. DGL walks the frontiers, finds their edges,
buckets the nodes by degree and orders the mailboxes, all on row numbers. At each frontier, the
function that it calls gathers the real tensors by those rows, wherever they are, for the cell.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .batching import to_device
from .checks import CheckedCell
from .dgl_backend import load_dgl
from .dgl_functions import in_torch
from .fields import Tensors
from .schedule import Schedule
from .views import ID, Edges, LazyFields, Nodes, bucketed


class Frontier(NamedTuple):
    """What DGL worked out for one step, as rows on the tensors' device."""

    nodes: Tensor
    #: In mailbox order: each edge's row in the schedule, its ends, and its id for the caller.
    edges: Tensor
    sources: Tensor
    destinations: Tensor
    edge_ids: Tensor
    #: ``(nodes, children of each)`` for each run of nodes with equally many children.
    buckets: list[tuple[int, int]]


def run(
    schedule: Schedule, cell: Any, ndata: Tensors, edata: Tensors, device: torch.device
) -> Tensors:
    state = State(schedule, cell, ndata, edata)
    traverse(schedule, device, state.step)
    return state.ndata


def traverse(schedule: Schedule, device: torch.device, step: Callable[[Frontier], Any]) -> None:
    """Have DGL's ``prop_nodes`` call ``step`` at each frontier."""
    graph, (leaves, *frontiers) = schedule.plan(_on_the_host)
    nodes, mailboxes = [leaves.numpy()], [np.empty((len(leaves), 0), np.int64)]

    def reduce(bucket: Any) -> Tensors:
        nodes.append(bucket.nodes().numpy())
        mailboxes.append(bucket.mailbox["edge"].numpy())
        return {}

    def apply(_: Any = None) -> Tensors:
        edges = np.concatenate(mailboxes, axis=None)
        ends = schedule.sources[edges], schedule.destinations[edges], schedule.edge_ids[edges]
        rows = to_device(np.concatenate((*nodes, edges, *ends)), device)  # In one transfer.
        parts = rows.split_with_sizes([sum(map(len, nodes)), *[len(edges)] * 4])
        step(Frontier._make((*parts, [mailbox.shape for mailbox in mailboxes])))
        nodes.clear()
        mailboxes.clear()
        return {}

    apply()  # No message reaches a leaf, so DGL would call no reduce function there.
    graph.prop_nodes(frontiers, load_dgl().function.copy_e(ID, "edge"), reduce, apply)


def _on_the_host(schedule: Schedule) -> tuple[Any, list[Tensor]]:
    dgl = load_dgl()
    # DGL fills mailboxes in storage order, so the graph is built anew from edges in child order.
    edges = torch.from_numpy(schedule.sources), torch.from_numpy(schedule.destinations)
    graph = dgl.graph(edges, num_nodes=schedule.num_nodes)
    return graph, list(dgl.topological_nodes_generator(graph))


class State:
    """One cell's fields, which it rewrites frontier by frontier."""

    def __init__(self, schedule: Schedule, cell: Any, ndata: Tensors, edata: Tensors) -> None:
        self.ndata, self._edata, self._size = dict(ndata), edata, schedule.num_nodes
        self._cell = CheckedCell(in_torch(cell), schedule, ndata)
        #: The fields that are no longer the caller's own tensors.
        self._copied: set[str] = set()

    def step(self, frontier: Frontier) -> Tensors:
        """Run the cell at a frontier. Returns what it wrote there."""
        cell, results = self._cell, {}
        if frontier.edges.shape[0] or cell.reduces_leaves:
            buckets = self._buckets(frontier, cell.message(self._edges(frontier)))
            results = cell.join([(nodes, cell.reduce(nodes)) for nodes in buckets])
        if cell.apply is not None:
            data = _gathered(self.ndata, frontier.nodes)
            data.update(results)
            results = cell.apply(Nodes(frontier.nodes, data))
        self.write(frontier.nodes, results)
        return results

    def write(self, rows: Tensor, results: Tensors) -> None:
        for key, tensor in results.items():
            if key not in self.ndata:
                self.ndata[key] = tensor.new_zeros(self._size, *tensor.shape[1:])
            elif key not in self._copied:
                self.ndata[key] = self.ndata[key].clone(memory_format=torch.contiguous_format)
            self._copied.add(key)
            self.ndata[key].index_copy_(0, rows, tensor)

    def _edges(self, frontier: Frontier) -> Edges:
        _, edges, sources, destinations, ids, _ = frontier
        return Edges(
            edges.shape[0],
            lambda: (sources.clone(), destinations.clone(), ids.clone()),
            _gathered(self.ndata, sources),
            _gathered(self.ndata, destinations),
            LazyFields(self._edata, lambda key: self._edata[key].index_select(0, edges), ids.clone),
        )

    def _buckets(self, frontier: Frontier, messages: Tensors) -> Iterator[Nodes]:
        for rows, mailbox in bucketed(frontier.buckets, frontier.nodes, messages):
            yield Nodes(rows, _gathered(self.ndata, rows), mailbox)


def _gathered(fields: Tensors, rows: Tensor) -> LazyFields:
    return LazyFields(fields, lambda key: fields[key].index_select(0, rows), rows.clone)
