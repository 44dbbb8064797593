"""The planned engine: a cell's own functions, called from indices that are worked out once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .checks import CheckedCell
from .fields import Tensors
from .routes import Routes
from .schedule import Schedule
from .views import Edges, LazyFields, Nodes, bucketed, split


def run(
    schedule: Schedule, cell: Any, ndata: Tensors, edata: Tensors, device: torch.device
) -> Tensors:
    """Call the cell's functions at each level, from the leaves on, and return all fields."""
    routes = schedule.plan(Routes, device)
    checked = CheckedCell(cell, schedule, ndata)
    state = _State(routes, ndata, edata)
    for number, level in enumerate(routes.levels):
        results: Tensors = {}
        if number or checked.reduces_leaves:
            messages = checked.message(state.edges(number))
            # This calls the cell's reduce_func, once for each number of children.
            results = checked.reduce_all(state.buckets(number, messages))
        state.write(number, checked.finish(level.nodes, state.nodes(number), results))
    return state.finish()


class _State:
    """Every field, kept level by level. Nothing is sorted or copied until a cell reads it."""

    def __init__(self, routes: Routes, ndata: Tensors, edata: Tensors) -> None:
        self._routes, self._ndata, self._edata = routes, ndata, edata
        #: One tensor of each node field, for its shape and type.
        self._examples = dict(ndata)
        self._written: dict[str, dict[int, Tensor]] = {}
        self._pieces: dict[tuple[Any, str], Sequence[Tensor]] = {}

    def _cut(
        self, kind: Any, key: str, tensor: Tensor, rows: Tensor, sizes: list[int]
    ) -> Sequence[Tensor]:
        """A tensor's chosen rows in pieces of these sizes. Each kind and field is cut only once."""
        if (kind, key) not in self._pieces:
            # Unlike those of split, these pieces may be changed in place. Nothing else holds them.
            self._pieces[kind, key] = tensor.index_select(0, rows).unsafe_split_with_sizes(sizes)
        return self._pieces[kind, key]

    def _at(self, number: int, key: str) -> Tensor:
        """A field's present values at the nodes of a level."""
        routes = self._routes
        if number in self._written.get(key, ()):
            return self._written[key][number]
        if key in self._ndata:
            return self._cut("nodes", key, self._ndata[key], routes.order, routes.node_counts)[
                number
            ]
        example = self._examples[key]
        return example.new_zeros(routes.node_counts[number], *example.shape[1:])

    def _from_sources(self, number: int, key: str) -> Tensor:
        """A field's values at the source of each edge into a level."""
        routes = self._routes
        if key not in self._written and number > 1:
            return self._cut("sources", key, self._ndata[key], routes.sources, routes.edge_counts)[
                number
            ]
        if not number:
            return self._examples[key][:0]
        level, parcels = routes.levels[number], []
        for writer, parcel in level.parcels:
            pieces = self._pieces.get((writer, key))
            if pieces is None:
                sender = routes.levels[writer]
                pieces = self._cut(
                    writer, key, self._at(writer, key), sender.sent, sender.parcel_sizes
                )
            parcels.append(pieces[parcel])
        return (
            parcels[0] if len(parcels) == 1 else torch.cat(parcels).index_select(0, level.unshuffle)
        )

    def nodes(self, number: int) -> LazyFields:
        ids = self._routes.levels[number].nodes
        return LazyFields(self._examples, lambda key: self._at(number, key).clone(), ids.clone)

    def buckets(self, number: int, messages: Tensors) -> Iterator[Nodes]:
        """The level's nodes with their mailboxes, by number of children, as DGL groups them."""
        level = self._routes.levels[number]
        parts: dict[str, Sequence[Tensor]] = {}

        def fetch(bucket: int, key: str) -> Tensor:
            if key not in parts:
                parts[key] = split(self._at(number, key), [count for count, _ in level.buckets])
            return parts[key][bucket].clone()

        for bucket, (ids, mailbox) in enumerate(bucketed(level.buckets, level.nodes, messages)):
            yield Nodes(ids, LazyFields(self._examples, partial(fetch, bucket), ids.clone), mailbox)

    def edges(self, number: int) -> Edges:
        """The edges into a level, as ``message_func`` gets them."""
        routes, level = self._routes, self._routes.levels[number]

        def destinations() -> Tensor:
            return level.nodes.index_select(0, level.receivers)

        def at_destinations(key: str) -> Tensor:
            return self._at(number, key).index_select(0, level.receivers)

        def at_edges(key: str) -> Tensor:
            pieces = self._cut("edges", key, self._edata[key], routes.edges, routes.edge_counts)
            return pieces[number]

        return Edges(
            routes.edge_counts[number],
            lambda: (level.sources.clone(), destinations(), level.edge_ids.clone()),
            LazyFields(self._examples, partial(self._from_sources, number), level.sources.clone),
            LazyFields(self._examples, at_destinations, destinations),
            LazyFields(self._edata, at_edges, level.edge_ids.clone),
        )

    def write(self, number: int, results: Tensors) -> None:
        for key, tensor in results.items():
            self._written.setdefault(key, {})[number] = tensor
            self._examples.setdefault(key, tensor)

    def finish(self) -> Tensors:
        """All fields, with the rows of the written ones back in the graph's order."""
        levels = range(len(self._routes.levels))
        return self._ndata | {
            key: torch.cat([self._at(number, key) for number in levels]).index_select(
                0, self._routes.rank
            )
            for key in self._written
        }
