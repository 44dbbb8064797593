"""The reference engine: DGL's own ``prop_nodes``, on any device.

The DGL graph stays on the host and carries no field. DGL walks the frontiers, finds their edges,
buckets the nodes by degree and orders the mailboxes, all on row numbers. The cell then gets the
real tensors at those rows, wherever they are. DGL takes longer over a frontier than a cell does,
so all sweeps over one batch share its walk.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .batching import to_device
from .checks import CheckedCell
from .dgl_backend import load_dgl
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
    """Call the cell's functions at each frontier, from the leaves on, and return all fields."""
    checked, states = CheckedCell(cell, schedule, ndata), dict(ndata)
    for frontier in schedule.plan(_walk, device):
        results: Tensors = {}
        if len(frontier.edges) or checked.reduces_leaves:
            messages = checked.message(_edges_into(frontier, states, edata))
            results = checked.reduce_all(
                Nodes(rows, _gathered(states, rows), mailbox)
                for rows, mailbox in bucketed(frontier.buckets, frontier.nodes, messages)
            )
        results = checked.finish(frontier.nodes, _gathered(states, frontier.nodes), results)
        for key, rows in results.items():
            if key not in states:
                states[key] = rows.new_zeros(schedule.num_nodes, *rows.shape[1:])
            elif states[key] is ndata.get(key):  # The caller's tensor stays as it is.
                states[key] = states[key].clone(memory_format=torch.contiguous_format)
            states[key].index_copy_(0, frontier.nodes, rows)
    return states


def _walk(schedule: Schedule, device: torch.device) -> list[Frontier]:
    """Run DGL's ``prop_nodes`` with edge ids as messages, and note what arrives where."""
    dgl, frontiers = load_dgl(), []
    # DGL fills mailboxes in storage order, so the graph is built anew from edges in child order.
    ends = torch.from_numpy(schedule.sources), torch.from_numpy(schedule.destinations)
    graph = dgl.graph(ends, num_nodes=schedule.num_nodes)
    leaves, *later = dgl.topological_nodes_generator(graph)
    nodes, mailboxes = [leaves.numpy()], [np.empty((len(leaves), 0), np.int64)]

    def note_bucket(bucket: Any) -> Tensors:
        nodes.append(bucket.nodes().numpy())
        mailboxes.append(bucket.mailbox["edge"].numpy())
        return {}

    def end_frontier(_: Any = None) -> Tensors:
        edges = np.concatenate(mailboxes, axis=None)
        ends = schedule.sources[edges], schedule.destinations[edges], schedule.edge_ids[edges]
        rows = to_device(np.concatenate((*nodes, edges, *ends)), device)  # In one transfer.
        parts = rows.split_with_sizes([sum(map(len, nodes)), *[len(edges)] * 4])
        frontiers.append(Frontier._make((*parts, [mailbox.shape for mailbox in mailboxes])))
        nodes.clear()
        mailboxes.clear()
        return {}

    end_frontier()  # No message reaches a leaf, so DGL would call no reduce function there.
    graph.prop_nodes(later, dgl.function.copy_e(ID, "edge"), note_bucket, end_frontier)
    return frontiers


def _edges_into(frontier: Frontier, ndata: Tensors, edata: Tensors) -> Edges:
    _, edges, sources, destinations, ids, _ = frontier
    return Edges(
        len(edges),
        lambda: (sources.clone(), destinations.clone(), ids.clone()),
        _gathered(ndata, sources),
        _gathered(ndata, destinations),
        LazyFields(edata, lambda key: edata[key].index_select(0, edges), ids.clone),
    )


def _gathered(fields: Tensors, rows: Tensor) -> LazyFields:
    return LazyFields(fields, lambda key: fields[key].index_select(0, rows), rows.clone)
