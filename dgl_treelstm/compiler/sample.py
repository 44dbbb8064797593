"""A few nodes of a batch, on which checking a sweep costs the same however large the batch is."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from dgl_treelstm.engines.batching import to_device
from dgl_treelstm.engines.fields import Field, Fields, Lookup, Tensors
from dgl_treelstm.engines.schedule import Schedule

#: So many nodes of each kernel; then their descendants, for so many levels, up to so many edges.
_EACH, _LEVELS, _EDGES = 2, 3, 96


def _parents(schedule: Schedule, kernels: Sequence[int]) -> list[int]:
    """Choose the nodes that keep their children in the sample: a few for each kernel."""
    degrees, first = schedule.degrees, schedule.first_edges
    narrowest = {kernels[degree]: degree for degree in schedule.distinct_degrees[:0:-1]}
    # The last nodes are the highest, so their children have children too.
    chosen = {
        node: 1
        for degree in narrowest.values()
        for node in np.flatnonzero(degrees == degree)[-_EACH:].tolist()
    }
    waiting, room = list(chosen), _EDGES
    for node in waiting:
        for child in schedule.sources[first[node] : first[node + 1]].tolist():
            if chosen[node] < _LEVELS and child not in chosen and 0 < degrees[child] <= room:
                chosen[child], room = chosen[node] + 1, room - degrees[child]
                waiting.append(child)
    return sorted(chosen)


def sample_of(
    schedule: Schedule, kernels: Sequence[int], ndata: Fields, edata: Tensors
) -> tuple[Schedule, Fields, Tensors]:
    """A graph that runs every kernel, with its own copies of the fields."""
    first = schedule.first_edges
    edges = np.concatenate([np.arange(first[n], first[n + 1]) for n in _parents(schedule, kernels)])
    nodes, ends = np.unique(
        np.concatenate([schedule.sources[edges], schedule.destinations[edges]]), return_inverse=True
    )

    def taken(tensor: Tensor, rows: np.ndarray) -> Tensor:
        own = tensor.detach().index_select(0, to_device(rows, tensor.device))
        return own.requires_grad_(tensor.requires_grad and torch.is_grad_enabled())

    def field(given: Field) -> Field:
        if not isinstance(given, Lookup):
            return taken(given, nodes)
        used, rows = np.unique(taken(given.rows, nodes).cpu().numpy(), return_inverse=True)
        return Lookup(taken(given.table, used), to_device(rows, given.rows.device))

    return (
        Schedule(ends[: len(edges)], ends[len(edges) :], np.array([0, len(nodes)])),
        {key: field(given) for key, given in ndata.items()},
        {key: taken(given, edges) for key, given in edata.items()},
    )
