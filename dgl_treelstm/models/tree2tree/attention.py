"""Attention over the source tree's nodes."""

from __future__ import annotations

from typing import NamedTuple

from torch import Tensor, nn

from ...graphs.batching import Batch
from .encoder import Encoded, padded_rows


class Memory(NamedTuple):
    states: Tensor  # (trees, most nodes, width)
    hidden: Tensor  # (trees, 1, most nodes)

    @staticmethod
    def of(source: Encoded) -> Memory:
        grid, real, _ = padded_rows(source.batch)
        states = source.nodes.index_select(0, grid.flatten()).unflatten(0, grid.shape)
        return Memory(states, ~(real & source.visible[grid]).unsqueeze(1))


class Attention(nn.Module):
    """``softmax(M W q) M`` over the nodes M of the query's own source tree."""

    def __init__(self, query_width: int, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(query_width, width, bias=False)

    @staticmethod
    def _read(queries: Tensor, states: Tensor, hidden: Tensor) -> Tensor:
        return (queries @ states.mT).masked_fill(hidden, -1e4).softmax(-1) @ states

    def forward(self, queries: Tensor, memory: Memory, owners: Batch | Tensor) -> Tensor:
        """``owners`` is the batch with a row for each query, or each query's tree."""
        queries = self.query(queries)
        if isinstance(owners, Tensor):
            return self._read(
                queries.unsqueeze(1), memory.states[owners], memory.hidden[owners]
            ).squeeze(1)
        grid, _, cells = padded_rows(owners)
        read = self._read(queries.index_select(0, grid.flatten()).unflatten(0, grid.shape), *memory)
        return read.flatten(0, 1).index_select(0, cells)
