"""The graphs of DGL and PyTorch Geometric, as ``propagate`` reads them. Neither is imported."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from dgl_treelstm.support.errors import InputError

from .batching import Direction
from .fields import Fields, Lookup, Tensors
from .schedule import Indices, Schedule, running_total

#: For each graph that is still alive, by direction: what a schedule was made from, and that one.
_SCHEDULES = WeakIdKeyDictionary()
#: These of PyG are edge fields even with a wrong number of rows, which is then reported.
_OF_EDGES = ("edge_attr", "edge_type")


class AdaptedGraph(NamedTuple):
    """Another library's graph, or batch of graphs."""

    #: The object that holds the edges. Their schedules are kept for as long as it lives.
    owner: Any
    #: The sources, and below them the destinations.
    ends: Indices
    #: Where each graph's nodes start, then the number of nodes.
    offsets: Indices
    ndata: Tensors
    edata: Tensors
    device: torch.device

    def schedule(self, direction: Direction, positions: Tensor | None) -> Schedule:
        """The schedule, which is worked out again only if the edges are not as they were.

        Their values are compared, since a change through NumPy or ``.data`` leaves no other trace.
        """
        has_order = isinstance(positions, Tensor) and positions.shape == self.ends.shape[1:]
        order = [positions.numpy(force=True)] if positions is not None and has_order else []
        given, known = [self.ends, self.offsets, *order], _SCHEDULES.setdefault(self.owner, {})
        before, schedule = known.get(direction, ((), None))
        if len(before) != len(given) or not all(map(np.array_equal, before, given)):
            schedule = self._scheduled(direction, *order)
            known[direction] = [array.copy() for array in given], schedule
        assert isinstance(schedule, Schedule)
        return schedule

    def _scheduled(self, direction: Direction, positions: Indices | None = None) -> Schedule:
        ends, offsets, size = self.ends, self.offsets, self.offsets[-1]
        if not size:
            raise InputError("the graph has no nodes")
        if len(outside := ends[(ends < 0) | (ends >= size)]):
            raise InputError(f"an edge ends at node {outside[0]}, but the graph has {size} nodes")
        graph_of = np.arange(len(offsets) - 1).repeat(np.diff(offsets))
        if (graph_of[ends[0]] != graph_of[ends[1]]).any():  # Edges were added after batching.
            offsets = running_total([size])
        return Schedule(ends[0], ends[1], offsets, positions, backward=direction == "down")


def adapted(graph: Any, ndata: Fields) -> AdaptedGraph:
    """Read a ``DGLGraph``, or PyG's ``Data`` or ``Batch``, for a sweep with these node fields."""
    if hasattr(graph, "ndata"):
        return _of_dgl(graph)
    if hasattr(graph, "edge_stores"):
        return _of_pyg(graph, ndata)
    raise InputError(
        "propagate takes dt.batch(graphs), a DGLGraph, or PyTorch Geometric's Data or Batch, "
        f"not a {type(graph).__name__}"
    )


def _offsets(sizes: Tensor | None, total: int) -> Indices:
    """Where each graph of a batch starts. If the sizes do not add up, it counts as one graph."""
    is_right = sizes is not None and sizes.sum() == total and sizes.min() >= 0
    return running_total(sizes.cpu().numpy() if sizes is not None and is_right else [total])


def _of_dgl(graph: Any) -> AdaptedGraph:
    if not graph.is_homogeneous:
        raise InputError("the graph has several node or edge types: see dgl.to_homogeneous")
    *stored, ids = (column.cpu().long().numpy() for column in graph.edges("all", order=None))
    offsets = _offsets(graph.batch_num_nodes(), graph.num_nodes())
    ends = np.stack(stored)[:, np.argsort(ids, kind="stable")]
    return AdaptedGraph(graph, ends, offsets, graph.ndata, graph.edata, graph.device)


def _of_pyg(graph: Any, ndata: Fields) -> AdaptedGraph:
    """Its tensors with a row for each node are node fields, and likewise for the edges."""
    if hasattr(type(graph), "to_homogeneous"):
        raise InputError("the graph has several node or edge types: see its to_homogeneous()")
    own = graph.to_dict()
    index, starts = own.pop("edge_index", None), own.pop("ptr", None)
    if not isinstance(index, Tensor) or index.shape[:-1] != (2,) or index.is_floating_point():
        raise InputError("the graph needs an edge_index of whole numbers, of the shape (2, edges)")
    size = _node_count(graph, ndata)
    rows = {key: x for key, x in own.items() if isinstance(x, Tensor) and x.dim()}
    rows = {key: x for key, x in rows.items() if x.layout == torch.strided}
    return AdaptedGraph(
        index,
        index.numpy(force=True).astype(np.int64, copy=False),
        _offsets(None if starts is None else starts.diff(), size),
        {key: x for key, x in rows.items() if len(x) == size and not key.startswith("edge_")},
        {key: x for key, x in rows.items() if len(x) == index.shape[1] or key in _OF_EDGES},
        index.device,
    )


def _node_count(graph: Any, ndata: Fields) -> int:
    """PyG's number of nodes. Where it would guess from the edges, the given fields know better."""
    first = next(iter(ndata.values()), None)
    rows = first.rows if isinstance(first, Lookup) else first
    is_stated = any(key in graph for key in ("num_nodes", "x", "batch"))
    return len(rows) if isinstance(rows, Tensor) and not is_stated else graph.num_nodes or 0
