"""The indices that the planned engine works out once per graph."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from .batching import to_device
from .schedule import Indices, Schedule, running_total


@dataclass
class Level:
    """The indices for one level: its nodes, the edges into them, and what it sends and receives."""

    nodes: Tensor
    #: The tail of each incoming edge, and its id in the caller's graph.
    sources: Tensor
    edge_ids: Tensor
    #: The level's row at the head of each incoming edge.
    receivers: Tensor
    #: Puts the parcels that this level reads into mailbox order.
    unshuffle: Tensor
    #: The rows that later levels read, grouped by reader into parcels.
    sent: Tensor
    parcel_sizes: list[int] = field(default_factory=list)
    #: ``(level, parcel)`` for what this level reads.
    parcels: list[tuple[int, int]] = field(default_factory=list)
    #: ``(nodes, children of each)`` for each run of nodes with equally many children.
    buckets: list[tuple[int, int]] = field(default_factory=list)


def _runs(*keys: Indices) -> list[list[int]]:
    """For each run of equal keys: the keys, then the run's length."""
    table = np.stack(keys)
    if not table.size:
        return []
    starts = np.flatnonzero(np.r_[True, (table[:, 1:] != table[:, :-1]).any(0)])
    runs: list[list[int]] = np.vstack(
        [table[:, starts], np.diff(starts, append=table.shape[1])]
    ).T.tolist()
    return runs


class Routes:
    """Nodes sorted by level and number of children, so that every step works on whole tensors.

    A level's results are cut into one parcel for each later level that reads them. No step, forward
    or backward, touches a tensor larger than its own level, which keeps the cost linear.
    """

    def __init__(self, schedule: Schedule, device: torch.device) -> None:
        levels, degrees = schedule.levels, schedule.degrees
        order = np.lexsort((degrees, levels))
        rank = np.empty_like(order)
        rank[order] = np.arange(len(order))
        node_counts = np.bincount(levels)
        row = rank - running_total(node_counts)[levels]

        edges = np.argsort(rank[schedule.destinations], kind="stable")
        sources, destinations = schedule.sources[edges], schedule.destinations[edges]
        writers, readers = levels[sources], levels[destinations]
        edge_counts = np.bincount(readers, minlength=len(node_counts))
        as_sent = np.argsort(writers, kind="stable")
        as_received = np.lexsort((writers, readers))
        unshuffle = np.empty_like(edges)
        unshuffle[as_received] = np.arange(len(edges)) - running_total(edge_counts)[readers]

        self.node_counts: list[int] = node_counts.tolist()
        self.edge_counts: list[int] = edge_counts.tolist()
        self.order, self.rank = to_device(order, device), to_device(rank, device)
        self.edges, self.sources = to_device(edges, device), to_device(sources, device)
        columns = (
            self.order.split(self.node_counts),
            self.sources.split(self.edge_counts),
            to_device(schedule.edge_ids[edges], device).split(self.edge_counts),
            to_device(row[destinations], device).split(self.edge_counts),
            to_device(unshuffle, device).split(self.edge_counts),
            to_device(row[sources[as_sent]], device).split(
                np.bincount(writers, minlength=len(node_counts)).tolist()
            ),
        )
        self.levels = [Level(*parts) for parts in zip(*columns, strict=True)]
        for number, degree, count in _runs(levels[order], degrees[order]):
            self.levels[number].buckets.append((count, degree))
        for writer, reader, count in _runs(writers[as_sent], readers[as_sent]):
            self.levels[reader].parcels.append((writer, len(self.levels[writer].parcel_sizes)))
            self.levels[writer].parcel_sizes.append(count)
